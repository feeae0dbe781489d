"""How every command ends: with one line on standard error if something went wrong, and an exit status."""

import io
import os
import sys
from enum import IntEnum
from typing import Any, NoReturn

import click

from .. import Error
from .text import printable


class Status(IntEnum):
    SUCCESS = 0
    REFUSED = 1
    USAGE = 2
    NO = 3
    # As shells report an end by SIGINT and by SIGPIPE.
    INTERRUPTED = 130
    PIPE_CLOSED = 141


class AnswerIsNo(Error):
    """Nothing is wrong with what was given, but a layer has no backend or a comparison failed."""


class Command(click.Command):
    """A command whose function returns a Status, or None for success."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.no_args_is_help = True
        self.context_settings = {"help_option_names": ["-h", "--help"], "max_content_width": 110}

    def main(self, *args: Any, **kwargs: Any) -> NoReturn:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # Labels and names may be in any script.
        try:
            sys.exit(super().main(*args, **{**kwargs, "standalone_mode": False}))
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
            sys.exit(Status.USAGE)
        except click.UsageError as error:
            self._fail(f"{error.format_message().rstrip('.')} (see {self.name} --help)", Status.USAGE)
        except click.Abort:
            self._fail("interrupted", Status.INTERRUPTED)
        except Error as error:
            self._fail(str(error), Status.NO if isinstance(error, AnswerIsNo) else Status.REFUSED)
        except MemoryError:
            self._fail("there is not enough memory for this model and these shapes", Status.REFUSED)
        except OSError as error:
            _discard_output()
            self._fail(f"{error.filename or 'cannot write the result'}: {error.strerror}", Status.REFUSED)

    def invoke(self, ctx: click.Context) -> Status:
        try:
            return Status(super().invoke(ctx) or Status.SUCCESS)
        except BrokenPipeError:
            _discard_output()
            return Status.PIPE_CLOSED

    def _fail(self, message: str, status: Status) -> NoReturn:
        click.echo(f"{self.name}: {printable(' '.join(message.splitlines()))}", err=True)
        sys.exit(status)


def _discard_output() -> None:
    """Python flushes standard output as it exits, and would report the same failure again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
