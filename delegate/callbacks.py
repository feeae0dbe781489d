"""Makes Python functions callable by LiteRT.

A callback of ctypes will not do. It drops an exception and returns whatever was on the stack, which LiteRT may take for
success, and no `try` helps, since Python raises Ctrl-C on entry to a function. So each is called by a few instructions
of our own, which keep the exception for the moment when LiteRT returns to Python.
"""

import ctypes
import re
from collections.abc import Callable
from typing import TypeAlias

import llvmlite.binding as llvm

from ..core.backends.cpu.this_machine import architecture, system_name
from .structures import ERROR

Callback: TypeAlias = Callable[[int, int], int]
"""From the addresses of a TfLiteContext and of a node or a delegate, to a TfLiteStatus."""

_FUNCTION = """
@format = private constant [3 x i8] c"KK\\00"

define i32 @callback(ptr %context, ptr %subject) {
entry:
  %type = alloca ptr
  %value = alloca ptr
  %traceback = alloca ptr
  %lock = call i32 $PyGILState_Ensure()
  ; An earlier callback may have left an exception.
  call void $PyErr_Fetch(ptr %type, ptr %value, ptr %traceback)
  %first = call ptr (ptr, ptr, ...) $PyObject_CallFunction(ptr $function, ptr @format, ptr %context, ptr %subject)
  %has_raised = icmp eq ptr %first, null
  br i1 %has_raised, label %raised, label %returned
raised:
  call void $PyErr_Fetch(ptr %type, ptr %value, ptr %traceback)
  %second = call ptr (ptr, ptr, ...) $PyObject_CallFunction(ptr $rescue, ptr @format, ptr %context, ptr %subject)
  %has_raised_again = icmp eq ptr %second, null
  br i1 %has_raised_again, label %exit, label %returned
returned:
  %result = phi ptr [%first, %entry], [%second, %raised]
  %number = call i32 $PyLong_AsLong(ptr %result)
  call void $Py_DecRef(ptr %result)
  br label %exit
exit:
  %status = phi i32 [%number, %returned], [ERROR, %raised]
  %kept_type = load ptr, ptr %type
  %kept_value = load ptr, ptr %value
  %kept_traceback = load ptr, ptr %traceback
  call void $PyErr_Restore(ptr %kept_type, ptr %kept_value, ptr %kept_traceback)
  call void $PyGILState_Release(i32 %lock)
  ret i32 %status
}
""".replace("ERROR", str(ERROR))


def native_callback(function: Callback, rescue: Callback) -> int:
    """The address of a C function that lasts as long as the process. If `function` raises, `rescue` gives the status.

    The exception comes out of the call that Python made to LiteRT, unless LiteRT has an error of its own to raise.
    """

    def pointer(match: re.Match[str]) -> str:
        ours = {"function": id(function), "rescue": id(rescue)}
        address = ours.get(match[1]) or ctypes.cast(ctypes.pythonapi[match[1]], ctypes.c_void_p).value
        return f"inttoptr (i64 {address} to ptr)"

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(f"{architecture()}-{system_name()}").create_target_machine(opt=0, jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(re.sub(r"\$(\w+)", pointer, _FUNCTION)), machine)
    engine.finalize_object()
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((engine, function, rescue)))
    return int(engine.get_function_address("callback"))
