"""The options that reduce precision, which running and exporting share."""

from functools import partial

import click

from .command import option

fp16_flag = partial(option, "--fp16-turbo-mode", is_flag=True, help="Run float32 layers in float16.")
bf16_flag = partial(option, "--bf16-turbo-mode", is_flag=True, help="Multiply by weights in bfloat16.")
fast_math_flag = partial(option, "--enable-fast-math", is_flag=True, help="Use either of the two where it is faster.")


def refuse_both_turbo_modes(fp16: bool, bf16: bool) -> None:
    if fp16 and bf16:
        raise click.UsageError("Give --fp16-turbo-mode or --bf16-turbo-mode, not both")
