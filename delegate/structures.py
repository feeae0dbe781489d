"""LiteRT's C structures, as in its tflite/core/c/common.h. Its wheel exports no function that would reach them for us.

Those that only LiteRT makes end at the last field that is used. Those that we make end in zeros, so that a later
LiteRT, which adds fields only at the end, finds the new ones unset.
"""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_float,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint64,
    c_void_p,
)

OK = 0
ERROR = 1
"""Values of TfLiteStatus."""

ALLOW_DYNAMIC_TENSORS = 1
"""The delegate's flag that has its nodes prepared again when shapes change, as LiteRT's own are."""


class TfLiteTensor(Structure):
    _fields_ = (
        ("type", c_int),
        ("data", c_void_p),
        ("dims", c_void_p),
        ("scale", c_float),
        ("zero_point", c_int32),
        ("allocation_type", c_int),
        ("bytes", c_size_t),
        ("allocation", c_void_p),
        ("name", c_void_p),
        ("delegate", c_void_p),
        ("buffer_handle", c_int),
        ("data_is_stale", c_bool),
        ("is_variable", c_bool),
        ("quantization_type", c_int64),  # An int, in an inner structure that is aligned for its pointer.
        ("quantization_params", c_void_p),
        ("sparsity", c_void_p),
        ("dims_signature", c_void_p),
    )


class TfLiteNode(Structure):
    _fields_ = (
        ("inputs", c_void_p),
        ("outputs", c_void_p),
        ("intermediates", c_void_p),
        ("temporaries", c_void_p),
        ("user_data", c_void_p),
        ("builtin_data", c_void_p),
    )


class TfLiteRegistration(Structure):
    _fields_ = (
        ("init", c_void_p),
        ("free", c_void_p),
        ("prepare", c_void_p),
        ("invoke", c_void_p),
        ("profiling_string", c_void_p),
        ("builtin_code", c_int32),
        ("custom_name", c_char_p),
        ("version", c_int),
        ("registration_external", c_void_p),
        ("async_kernel", c_void_p),
        ("inplace_operator", c_uint64),
        ("later_fields", c_uint64 * 16),
    )


class TfLiteDelegate(Structure):
    _fields_ = (
        ("data_", c_void_p),
        ("Prepare", c_void_p),
        ("CopyFromBufferHandle", c_void_p),
        ("CopyToBufferHandle", c_void_p),
        ("FreeBufferHandle", c_void_p),
        ("flags", c_int64),
        ("opaque_delegate_builder", c_void_p),
        ("later_fields", c_uint64 * 16),
    )


class TfLiteDelegateParams(Structure):
    _fields_ = (
        ("delegate", c_void_p),
        ("nodes_to_replace", c_void_p),
        ("input_tensors", c_void_p),
        ("output_tensors", c_void_p),
    )


class TfLiteContext(Structure):
    _fields_ = (
        ("tensors_size", c_size_t),
        ("GetExecutionPlan", CFUNCTYPE(c_int, c_void_p, POINTER(c_void_p))),
        ("tensors", POINTER(TfLiteTensor)),
        ("impl_", c_void_p),
        ("ResizeTensor", CFUNCTYPE(c_int, c_void_p, POINTER(TfLiteTensor), c_void_p)),
        ("ReportError", CFUNCTYPE(None, c_void_p, c_char_p)),
        ("AddTensors", c_void_p),
        ("GetNodeAndRegistration", CFUNCTYPE(c_int, c_void_p, c_int, POINTER(c_void_p), POINTER(c_void_p))),
        ("ReplaceNodeSubsetsWithDelegateKernels", CFUNCTYPE(c_int, c_void_p, TfLiteRegistration, c_void_p, c_void_p)),
    )
