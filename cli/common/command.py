"""How every command takes its options, and how it ends: with an exit status, and one line if something went wrong."""

import gc
import io
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from enum import IntEnum
from typing import Any, ClassVar, NoReturn, TypeAlias

import click

from ... import Error
from ...data.words import printable

FLAGS_WIDTH = 30

Respelling: TypeAlias = Callable[[Sequence[str], Sequence[click.Parameter]], list[str]]


class Status(IntEnum):
    SUCCESS = 0
    REFUSED = 1
    USAGE = 2
    NO = 3
    # As shells report an end by SIGINT and by SIGPIPE.
    INTERRUPTED = 130
    PIPE_CLOSED = 141


class AnswerIsNo(Error):
    """Nothing is wrong with what was given, but a layer has no backend, a comparison failed or a run was too slow."""


@dataclass(frozen=True)
class OptionGroup:
    """Options that stand under one heading in --help, and reach the command's function as one argument."""

    heading: ClassVar[str]


def option(*flags: str, also: str | None = None, **settings: Any) -> Any:
    """A field of an OptionGroup, as for `click.option`. `also` is Arm NN's spelling, which --help leaves out."""
    return field(metadata={"flags": flags, "also": also, **settings})


class _GroupedOption(click.Option):
    def __init__(self, heading: str, name: str, flags: Sequence[str], also: str | None, **settings: Any) -> None:
        super().__init__([*flags, *filter(None, [also]), name], **settings)
        self.heading, self._shown = heading, ", ".join(flags)

    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        return None if self.hidden else (f"{self._shown} {self.metavar or ''}", self.help or "")


def command(name: str, groups: Mapping[str, type[OptionGroup]], **settings: Any) -> Callable[..., "Command"]:
    """Makes a command of a function that returns a Status or None. Each of the groups is an argument of it."""
    return click.command(name, Command, groups=groups, **settings)


class Command(click.Command):
    """`respell` turns the words of a command line that click would refuse into some that it takes."""

    def __init__(
        self, groups: Mapping[str, type[OptionGroup]], respell: Respelling | None = None, **settings: Any
    ) -> None:
        super().__init__(**settings)
        self._respell = respell
        self.no_args_is_help = True
        self.context_settings = {"help_option_names": ["-h", "--help"], "max_content_width": 120}
        self._groups = groups
        self.params += [
            _GroupedOption(group.heading, f"{key}_{member.name}", **member.metadata)
            for key, group in groups.items()
            for member in fields(group)
        ]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, self._respell(args, self.params) if self._respell else args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {group.heading: [] for group in self._groups.values()}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                heading = parameter.heading if isinstance(parameter, _GroupedOption) else "Options"
                sections.setdefault(heading, []).append(record)
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl([(flags.ljust(FLAGS_WIDTH), text) for flags, text in records], FLAGS_WIDTH)

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        """As a process of its own. What has been imported by now is no garbage, and need not be searched at exit."""
        gc.freeze()
        gc.set_threshold(10_000, 2, 2)
        try:
            self.main(*args, **kwargs)
        finally:
            gc.freeze()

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
            if not error.filename:
                _discard_output()
            self._fail(f"{error.filename or 'cannot write the result'}: {error.strerror}", Status.REFUSED)

    def invoke(self, ctx: click.Context) -> Status:
        if os.environ.get("NO_COLOR"):
            ctx.color = False
        for key, group in self._groups.items():
            ctx.params[key] = group(*(ctx.params.pop(f"{key}_{member.name}") for member in fields(group)))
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
