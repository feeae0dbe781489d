"""The options of Arm NN's delegate."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass

from ..core.backends.registry import DEFAULT_BACKENDS, find_backends
from ..core.errors import UnsupportedError
from ..core.runtime.settings import CompileOptions

SEVERITIES = ("trace", "debug", "info", "warning", "error", "fatal")
SWITCH_POSITIONS = {"true": True, "1": True, "false": False, "0": False}

HONOURED = (
    "backends",
    "number-of-threads",
    "reduce-fp32-to-fp16",
    "reduce-fp32-to-bf16",
    "enable-fast-math",
    "logging-severity",
    "disable-tflite-runtime-fallback",
)
IGNORED = {
    "shapes are always inferred": ("infer-output-shape", "allow-expanded-dims"),
    "tensors are always used in place": ("memory-import",),
    "compiled code is always cached": ("save-cached-network", "cached-network-filepath"),
    "kernels are generated for the model's shapes": ("gpu-tuning-level", "gpu-tuning-file", "gpu-mlgo-tuning-file"),
    "armnn-run --profile times the kernels": (
        "enable-internal-profiling",
        "internal-profiling-detail",
        "gpu-enable-profiling",
        "gpu-kernel-profiling-enabled",
        "enable-external-profiling",
        "timeline-profiling",
        "counter-capture-period",
        "profiling-file-format",
    ),
}
REFUSED = {
    "Arm NN's backend libraries cannot be loaded": ("dynamic-backends-path",),
    "armnn-run --trace writes a profile": (
        "file-only-external-profiling",
        "outgoing-capture-file",
        "incoming-capture-file",
    ),
    "armnn-convert writes a model as dot": ("serialize-to-dot",),
    "armnn-run --print-intermediate-layers shows the results of layers": ("debug-data",),
}
"""Unless they are empty or off. A script that sets one of these waits for something that would not come."""


@dataclass(frozen=True)
class DelegateOptions:
    backends: list[str]
    """Those that may take an operator."""
    settings: CompileOptions
    severity: str
    may_leave_operators: bool

    def log(self, severity: str, message: str) -> None:
        if SEVERITIES.index(severity) >= SEVERITIES.index(self.severity):
            print(f"{severity.capitalize()}: {message}", file=sys.stderr)


def parsed(options: Mapping[str, object]) -> DelegateOptions:
    """LiteRT gives a delegate each key and value as text, so 2 and True stand for "2" and "True"."""
    if not isinstance(options, Mapping):
        raise UnsupportedError(f"the options must be a dictionary, not a {type(options).__name__}")
    texts = {str(name): str(value).strip() for name, value in options.items()}
    for name, text in texts.items():
        _check_name(name, text)
    backends = _backends(texts.get("backends", ",".join(DEFAULT_BACKENDS)))
    settings = CompileOptions(
        threads=_threads(texts.get("number-of-threads", "0")),
        fp16_turbo_mode=_switch(texts, "reduce-fp32-to-fp16"),
        bf16_turbo_mode=_switch(texts, "reduce-fp32-to-bf16"),
        fast_math=_switch(texts, "enable-fast-math"),
    )
    severity = _severity(texts.get("logging-severity", "fatal"))
    result = DelegateOptions(backends, settings, severity, not _switch(texts, "disable-tflite-runtime-fallback"))
    for name in texts:
        if reason := _reason(IGNORED, name):
            result.log("warning", f"the option {name} is ignored: {reason}")
    return result


def _reason(table: Mapping[str, tuple[str, ...]], name: str) -> str | None:
    return next((reason for reason, names in table.items() if name in names), None)


def _check_name(name: str, text: str) -> None:
    if reason := _reason(REFUSED, name):
        if text and SWITCH_POSITIONS.get(text.lower(), True):
            raise UnsupportedError(f"the option {name} is not supported; leave it out: {reason}")
    elif name not in HONOURED and not _reason(IGNORED, name):
        raise UnsupportedError(f"there is no option {name!r}; choose from {', '.join(HONOURED)}")


def _backends(text: str) -> list[str]:
    """LiteRT's own kernels are faster than CpuRef, which therefore takes operators only where it is alone."""
    backends = find_backends(text.replace(",", " ").split())
    if all(backend.why_unavailable() for backend in backends):
        raise UnsupportedError("; ".join(f"{b.name} is not available: {b.why_unavailable()}" for b in backends))
    return [backend.name for backend in backends if backend.name != "CpuRef"] or ["CpuRef"]


def _threads(text: str) -> int | None:
    if not (text.isdecimal() and len(text) < 10):
        raise UnsupportedError(f"number-of-threads is {text!r}, but must be a whole number, or 0 for the default")
    return int(text) or None


def _switch(texts: Mapping[str, str], name: str) -> bool:
    text = texts.get(name, "false")
    if text.lower() not in SWITCH_POSITIONS:
        raise UnsupportedError(f"{name} is {text!r}, but must be true or false")
    return SWITCH_POSITIONS[text.lower()]


def _severity(text: str) -> str:
    if text.lower() not in SEVERITIES:
        raise UnsupportedError(f"logging-severity is {text!r}; choose from {', '.join(SEVERITIES)}")
    return text.lower()
