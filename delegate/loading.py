"""What a program sees of the delegate."""

import inspect
import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..core.errors import Error, InputError, UnsupportedError, within
from ..parsers.tflite.model import Model
from .attachment import KNOWN_RELEASES, Attachment
from .options import DelegateOptions, parsed
from .report import DelegateReport

_ATTACHMENTS = "_armnn_attachments"
"""The attribute in which an interpreter holds them, so that they last exactly as long as it does."""


class LoadError(Error, ValueError):
    """Programs catch a ValueError from LiteRT's `load_delegate`."""


class Delegate:
    """For the `experimental_delegates` of LiteRT's Interpreter. Any number of interpreters may share one."""

    def __init__(self, options: DelegateOptions) -> None:
        self._options = options

    def report(self, interpreter: object) -> DelegateReport:
        """Which of an interpreter's operators it took, and why it left the others."""
        attachment: Attachment | None = getattr(interpreter, _ATTACHMENTS, {}).get(self)
        if attachment is None:
            raise InputError("this delegate is not among the experimental_delegates of that interpreter")
        return attachment.report()

    def _get_native_delegate_pointer(self) -> int:
        """All that an Interpreter asks of a delegate, once, as it is made."""
        arguments = _interpreter_arguments()
        attachments = vars(arguments["self"]).setdefault(_ATTACHMENTS, {})
        if self in attachments:
            raise InputError("the delegate is among the experimental_delegates twice")
        path = Path(os.fsdecode(arguments["model_path"])) if arguments["model_path"] else None
        source = str(path or "model_content")
        settings = self._options.settings
        settings = replace(settings, threads=settings.threads or arguments["num_threads"])
        may_group = not arguments.get("experimental_disable_delegate_node_fusion")
        with within(source):
            model = Model(path.read_bytes() if path else arguments["model_content"])
            attachment = Attachment(model, source, replace(self._options, settings=settings), may_group)
        attachments[self] = attachment
        return attachment.address


def load_delegate(library: object = None, options: Mapping[str, object] | None = None) -> Delegate:
    """Stands in for LiteRT's `load_delegate` with Arm NN's library, whose path is not used."""
    try:
        if isinstance(library, Mapping):
            raise InputError("the first argument is the library's path; write load_delegate(options=...)")
        if sys.maxsize < 2**32:
            raise UnsupportedError("the delegate needs a 64-bit Python")
        return Delegate(parsed({} if options is None else options))
    except Error as error:
        raise LoadError(str(error)) from None


def _interpreter_arguments() -> Mapping[str, Any]:
    """Those of the Interpreter that is being made, since LiteRT's C interface does not show a delegate the file."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if {"self", "model_path", "model_content", "num_threads"} <= set(frame.f_code.co_varnames):
            return frame.f_locals
    raise UnsupportedError(f"give the delegate to an Interpreter in experimental_delegates; it knows {KNOWN_RELEASES}")
