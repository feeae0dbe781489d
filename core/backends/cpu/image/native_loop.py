"""The native loop that walks an Image's table, on the calling thread and on any helpers that happen to be awake.

The calling thread goes from step to step. It offers a step of several tasks to the helpers; all claim tasks, each
starting with its own, and the caller waits until all are done. Since anyone may take any task, a helper that sleeps,
or that a fork left behind, delays nothing. Offers are numbered, so a helper that comes late claims nothing.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir

from ....tensor import BOOL, INT64, UINT8, UINT64
from ..codegen.emitter import Emitter
from ..codegen.memory import POINTER, Pointer
from ..codegen.target import Target
from ..codegen.values import Value, call, llvm_type
from ..layout import BASE_BITS, CLAIM_WORDS, STEP_BITS, CallWord, Control, Outcome, StepWord
from .schedule import WORK_BETWEEN_PAUSES

WORD = llvm_type(INT64)
SPINS_BEFORE_YIELDING = 2000
SPINS_BEFORE_SLEEPING = 4000


def emit_native_loop(module: Any, kernels: Sequence[Any], target: Target) -> None:
    """Adds `int64 run(control)` and `void help(control, int64 thread)`."""
    loop = _Loop(module, target)
    loop.emit_perform(kernels)
    if not target.is_bare_metal:  # That has no threads, nor atomic words of 64 bits.
        loop.emit_work()
        loop.emit_help()
    loop.emit_run()


def locate(code: Emitter, bases: Pointer, operand: Value) -> Value:
    """An operand's address."""
    return (bases + (operand & (1 << BASE_BITS) - 1)).load() + (operand >> BASE_BITS)


class _Loop:
    """Writes one function after the other. Each takes the control block first."""

    code: Emitter
    control: Pointer

    def __init__(self, module: Any, target: Target) -> None:
        self.module = module
        self.target = target

    def emit_perform(self, kernels: Sequence[Any]) -> None:
        """perform(control, step, task) makes a task's calls."""
        step, task = self._begin("perform", 2, is_internal=True)
        code, table = self.code, self._pointer(Control.TABLE)
        bounds = table + (self._step(step) + StepWord.TASKS).load() + task
        bases, end = self._pointer(Control.BASES), (bounds + 1).load()
        place = code.variable(bounds.load())
        with code.repeat() as again:
            words = table + place.value
            cells = ((words + word).load().ir for word in (CallWord.BEGIN, CallWord.END))
            self._switch(
                (words + CallWord.KERNEL).load(), kernels, [bases.address, (words + CallWord.OPERANDS).address, *cells]
            )
            place.value += (words + CallWord.SIZE).load()
            again.append(place.value < end)
        code.builder.ret_void()

    def emit_work(self) -> None:
        """work(control, thread, offer) performs as many of the offered tasks as it can claim."""
        thread, offer = self._begin("work", 2, is_internal=True)
        code, step = self.code, offer & (1 << STEP_BITS) - 1
        count = (self._step(step) + StepWord.TASK_COUNT).load()
        own = thread * (count / (self.control + Control.THREADS).load()).at_least(1)
        with code.loop(count) as turn:
            task = (own + turn) % count
            claim = self.control + Control.CLAIMS + task * CLAIM_WORDS
            with code.when(_is_later(offer, self._observe(claim))), code.when(self._claim(claim, offer)):
                self._call("perform", step, task)
                code.builder.atomic_rmw("add", (self.control + Control.FINISHED_TASKS).address, WORD(1), "acq_rel")
        code.builder.ret_void()

    def emit_run(self) -> None:
        self._begin("run", 0, result=WORD)
        code, control = self.code, self.control
        count = self._pointer(Control.TABLE).load()
        step = code.variable((control + Control.NEXT_STEP).load())
        spent = code.variable(code.constant(0))
        (control + Control.FAULT).store(code.constant(0))
        with code.when(step.value < count), code.repeat() as again:
            self._take_step(step.value)
            (control + Control.FAULTY_STEP).store(step.value)
            spent.value += (self._step(step.value) + StepWord.COST).load()
            step.value = self._is_faulty().select(count, self._following(step.value))
            again.append((step.value < count) & (spent.value < WORK_BETWEEN_PAUSES))
        is_paused = step.value < count
        (control + Control.NEXT_STEP).store(is_paused.select(step.value, 0))
        ending = self._is_faulty().select(code.constant(Outcome.FAULT), Outcome.DONE)
        code.builder.ret(is_paused.select(Outcome.PAUSED, ending).ir)

    def emit_help(self) -> None:
        (thread,) = self._begin("help", 1)
        code = self.code
        taken = code.variable(code.constant(0))
        idle = code.variable(code.constant(0))
        with code.repeat() as again:
            offer = self._observe(self.control + Control.PUBLISHED)
            with code.when(offer.compare("!=", taken.value)):
                self._call("work", thread, offer)
                taken.value = offer
                idle.value = code.constant(0)
            idle.value += 1
            self._relax(idle.value)
            is_wanted = self._observe(self.control + Control.IS_ENDING).compare("==", 0)
            again.append(is_wanted & (idle.value < SPINS_BEFORE_SLEEPING))
        code.builder.ret_void()

    def _take_step(self, step: Value) -> None:
        code, count = self.code, (self._step(step) + StepWord.TASK_COUNT).load()
        is_shared = code.constant(False, BOOL)
        if not self.target.is_bare_metal:
            is_shared = (count > 1) & ((self.control + Control.THREADS).load() > 1)
            with code.when(is_shared):
                self._share(step, count)
        with code.when(~is_shared & (count > 0)), code.loop(count) as task:
            self._call("perform", step, code.index(task))
        stopwatch = (self.control + Control.STOPWATCH).load()
        with code.when(stopwatch.compare("!=", 0)):
            self._call_address(stopwatch, step)

    def _share(self, step: Value, count: Value) -> None:
        code, published = self.code, self.control + Control.PUBLISHED
        finished = self.control + Control.FINISHED_TASKS
        goal = self._observe(finished) + count
        offer = (self._observe(published) >> STEP_BITS) + 1 << STEP_BITS | step
        code.builder.atomic_rmw("xchg", published.address, offer.ir, "acq_rel")
        self._call("work", code.constant(0), offer)
        spins = code.variable(code.constant(0))
        with code.repeat() as again:
            is_waiting = self._observe(finished) < goal
            with code.when(is_waiting):
                spins.value += 1
                self._relax(spins.value)
            again.append(is_waiting)

    def _following(self, step: Value) -> Value:
        code, words = self.code, self._step(step)
        following, condition = code.variable(step + 1), (words + StepWord.CONDITION).load()
        with code.when(condition.compare("!=", 0)):
            byte = code.pointer(locate(code, self._pointer(Control.BASES), condition), UINT8).load()
            following.value = byte.compare("==", 0).select((words + StepWord.TARGET).load(), following.value)
        return following.value

    def _begin(self, name: str, words: int, result: Any = None, is_internal: bool = False) -> list[Value]:
        """Starts a function, and gives its arguments after the control block."""
        function = ir.Function(self.module, ir.FunctionType(result or ir.VoidType(), [POINTER, *[WORD] * words]), name)
        function.attributes.add("nounwind")
        function.linkage = "internal" if is_internal else ""
        self.code = Emitter(function, self.target)
        self.control = self.code.pointer(function.args[0], INT64)
        return [Value(self.code.builder, argument, INT64) for argument in function.args[1:]]

    def _pointer(self, field: Control) -> Pointer:
        return self.code.pointer((self.control + field).load(), INT64)

    def _step(self, number: Value) -> Pointer:
        return self._pointer(Control.TABLE) + 1 + number * StepWord.SIZE

    def _is_faulty(self) -> Value:
        return (self.control + Control.FAULT).load().compare("!=", 0)

    def _switch(self, number: Value, kernels: Sequence[Any], arguments: list[Any]) -> None:
        """Kernels are called by number, so that no table needs an address."""
        builder, after = self.code.builder, self.code.function.append_basic_block()
        switch = builder.switch(number.ir, after)
        for case, kernel in enumerate(kernels):
            builder.position_at_end(self.code.function.append_basic_block())
            switch.add_case(WORD(case), builder.block)
            builder.call(kernel, arguments)
            builder.branch(after)
        builder.position_at_end(after)

    def _call(self, name: str, *arguments: Value) -> None:
        self.code.builder.call(self.module.globals[name], [self.control.address, *(value.ir for value in arguments)])

    def _call_address(self, address: Value, *arguments: Value) -> None:
        builder, signature = self.code.builder, ir.FunctionType(ir.VoidType(), [WORD] * len(arguments))
        builder.call(builder.inttoptr(address.ir, signature.as_pointer()), [value.ir for value in arguments])

    def _observe(self, counter: Pointer) -> Value:
        builder = self.code.builder
        return Value(builder, builder.load_atomic(counter.address, "acquire", 8, typ=WORD), INT64)

    def _claim(self, claim: Pointer, offer: Value) -> Value:
        before = self.code.builder.atomic_rmw("umax", claim.address, offer.ir, "acq_rel")
        return _is_later(offer, Value(self.code.builder, before, INT64))

    def _relax(self, spins: Value) -> None:
        builder = self.code.builder
        if self.target.is_x86:
            call(builder, "llvm.x86.sse2.pause", ir.VoidType())
        elif self.target.architecture.startswith(("aarch64", "arm", "thumb")):
            family = "aarch64" if self.target.architecture == "aarch64" else "arm"
            call(builder, f"llvm.{family}.hint", ir.VoidType(), ir.IntType(32)(1))  # Hint 1 is `yield`.
        with self.code.when(spins > SPINS_BEFORE_YIELDING):
            self._call_address((self.control + Control.YIELD).load())


def _is_later(offer: Value, other: Value) -> Value:
    return offer.view(UINT64) > other.view(UINT64)
