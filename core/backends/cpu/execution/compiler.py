"""Turns kernels into an object file, and that into functions at addresses."""

import functools
from collections.abc import Sequence
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir

from ....locks import made_fork_safe
from ....tensor import INT64
from ..codegen.emitter import Emitter
from ..codegen.memory import POINTER
from ..codegen.target import Target
from ..codegen.values import Value, llvm_type
from ..kernels.kernel import Routine
from .cache import cached
from .dispatcher import emit_dispatcher

# llvmlite takes its lock for every call, also when the collector drops an engine in any thread.
_LLVM_LOCK = made_fork_safe(llvm.ffi.lib._lock)


class Library:
    """Machine code in memory, which lasts as long as this object."""

    def __init__(self, routines: Sequence[Routine], target: Target) -> None:
        description = repr((routines, target, llvm.get_process_triple(), llvm.llvm_version_info))
        with _LLVM_LOCK:
            code = cached(description, lambda: target_machine(target).emit_object(build_module(routines, target)))
            self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine(target))
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            self._engine.finalize_object()
        self.kernels = {routine: self.address(f"kernel{number}") for number, routine in enumerate(routines)}

    def address(self, name: str) -> int:
        return int(self._engine.get_function_address(name))


def build_module(routines: Sequence[Routine], target: Target) -> Any:
    """No pass runs on it: the kernels are written as they should be, and go straight to instruction selection."""
    module = ir.Module()
    module.triple = _triple(target)
    for number, routine in enumerate(routines):
        _emit_kernel(module, f"kernel{number}", routine, target)
    emit_dispatcher(module, target)
    parsed = llvm.parse_assembly(str(module))
    parsed.verify()
    return parsed


def _emit_kernel(module: Any, name: str, routine: Routine, target: Target) -> None:
    """void kernel(bases, operands, begin, end), where each operand is a pair: which base, and how far from it."""
    kernel, dtypes = routine.kernel, routine.dtypes
    signature = ir.FunctionType(ir.VoidType(), [POINTER, POINTER, llvm_type(INT64), llvm_type(INT64)])
    code = Emitter(ir.Function(module, signature, name), target)
    code.function.attributes.add("nounwind")
    set.add(code.function.attributes, f'"tune-cpu"="{target.tuned_for}"')  # llvmlite's own method does not know it.
    bases, pairs = (code.pointer(argument, INT64) for argument in code.function.args[:2])
    begin, end = (Value(code.builder, argument, INT64) for argument in code.function.args[2:])
    addresses = ((bases + (pairs + 2 * i).load()).load() + (pairs + 2 * i + 1).load() for i in range(len(dtypes)))
    operands = [code.pointer(address, dtype) for address, dtype in zip(addresses, dtypes, strict=True)]
    with code.walk(kernel.grid, begin, end) as cell:
        kernel.emit(code, cell, *operands)
    code.builder.ret_void()


def target_machine(target: Target) -> Any:
    _initialize()
    features = ",".join(f"+{feature}" for feature in target.features)
    machine = llvm.Target.from_triple(_triple(target))
    return machine.create_target_machine("generic", features, opt=2, reloc="pic", codemodel="small", jit=True)


def _triple(target: Target) -> str:
    host: str = llvm.get_process_triple()
    return f"{target.architecture}-{host.partition('-')[2]}"


@functools.cache
def _initialize() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
