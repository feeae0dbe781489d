"""The exported program's helpers. They spin between runs that follow closely, and else sleep on a semaphore."""

from llvmlite import ir

from ....tensor import INT32, INT64
from ..codegen.memory import Pointer
from ..codegen.values import Value
from ..layout import Control
from .context import Own
from .functions import Function
from .interface import CFunctions

_CPU_SET_WORDS = 16
"""Of a cpu_set_t, which has a bit for each of 1,024 cores."""


def usable(code: Function, wanted: Value) -> Value:
    """How many threads to run on. More than there are cores for this thread would only take turns on them."""
    cores = code.address_of(code.builder.alloca(ir.IntType(64), _CPU_SET_WORDS))
    failed = code.call("sched_getaffinity", INT32, code.constant(0, INT32), code.size(8 * _CPU_SET_WORDS), cores)
    count = code.variable(code.constant(0))
    with code.loop(_CPU_SET_WORDS) as word:
        count.value += (code.pointer(cores, INT64) + word).load().intrinsic("ctpop")
    allowed = failed.compare("!=", 0).select(wanted.astype(INT64).at_least(1), count.value)
    return (wanted > 0).select(allowed.at_most(wanted.astype(INT64)), allowed)


def emit_helper(interface: CFunctions) -> None:
    """What a helper's thread runs."""
    code = interface.define("helper", interface.address, interface.address, hosted=True)
    code.function.linkage = "internal"
    (context,) = code.arguments
    thread = _exchange(code, "add", code.word(context, Own.NUMBERED), 1) + 1
    with code.repeat() as again:
        code.builder.call(interface.module.globals["help"], [interface.control(code, context).address, thread.ir])
        _exchange(code, "add", code.word(context, Own.SLEEPERS), 1)
        with code.repeat() as was_interrupted:
            was_interrupted.append(code.call("sem_wait", INT32, _semaphore(context)).compare("!=", 0))
        is_ending = _exchange(code, "or", interface.control(code, context, Control.IS_ENDING), 0)
        again.append(is_ending.compare("==", 0))
    code.returns(code.size(0))


def emit_wake(interface: CFunctions) -> None:
    """Sets every helper that has gone to sleep to work again. The run does not wait for them."""
    code = interface.define("wake", None, interface.address, hosted=True)
    code.function.linkage = "internal"
    (context,) = code.arguments
    _post(code, context, _exchange(code, "xchg", code.word(context, Own.SLEEPERS), 0))
    code.returns()


def start(interface: CFunctions, code: Function, context: Value, count: Value) -> None:
    """Starts all but the caller's. The others take over the tasks of one that cannot be started."""
    symbols, address = interface.module.globals, interface.address
    helper, wake = (code.address_of(symbols[f"{interface.prefix}_{name}"]) for name in ("helper", "wake"))
    if "sched_yield" not in symbols:
        ir.Function(interface.module, ir.FunctionType(ir.IntType(32), []), "sched_yield")
    handles = code.call("malloc", address, count.astype(address) * address.itemsize)
    code.word(context, Own.HANDLES).store(handles.astype(INT64))
    with code.when((count > 1) & handles.compare("!=", 0)):
        code.call("sem_init", INT32, _semaphore(context), *[code.constant(0, INT32)] * 2)
        code.word(context, Own.WAKE).store(wake.astype(INT64))
        interface.control(code, context, Control.THREADS).store(count)
        interface.control(code, context, Control.YIELD).store(code.address_of(symbols["sched_yield"]).astype(INT64))
        started = code.word(context, Own.HELPERS)
        with code.loop(count - 1):
            handle = handles + started.load().astype(address) * address.itemsize
            failure = code.call("pthread_create", INT32, handle, code.size(0), helper, context)
            started.store(started.load() + failure.compare("==", 0).astype(INT64))


def stop(interface: CFunctions, code: Function, context: Value) -> None:
    started = code.word(context, Own.HELPERS).load()
    handles = code.load_address(code.word(context, Own.HANDLES))
    with code.when(started > 0):
        _exchange(code, "xchg", interface.control(code, context, Control.IS_ENDING), 1)
        _post(code, context, started)
        with code.loop(started) as number:
            handle = (code.pointer(handles, interface.address) + number).load()
            code.call("pthread_join", INT32, handle, code.size(0))
        code.call("sem_destroy", INT32, _semaphore(context))
    code.call("free", None, handles)


def _semaphore(context: Value) -> Value:
    return context + 8 * Own.SEMAPHORE


def _post(code: Function, context: Value, count: Value) -> None:
    with code.when(count > 0), code.loop(count):
        code.call("sem_post", INT32, _semaphore(context))


def _exchange(code: Function, operation: str, word: Pointer, operand: int) -> Value:
    """Changes the word atomically, and gives what it held."""
    before = code.builder.atomic_rmw(operation, word.address, code.constant(operand).ir, "acq_rel")
    return Value(code.builder, before, INT64)
