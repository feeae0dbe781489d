"""What ExecuteNetwork's parser of options takes, and click's does not."""

import os
from collections.abc import Iterable, Sequence

import click

TRUE = ("true", "True", "t", "T", "1")
FALSE = ("false", "False", "f", "F", "0")


def respelled(words: Sequence[str], parameters: Iterable[click.Parameter]) -> list[str]:
    """A switch may be given a value, as in --fp16-turbo-mode=false. With -m, an empty value leaves its option out."""
    options = {flag: option for option in parameters if isinstance(option, click.Option) for flag in option.opts}
    drops_empty = any(word.startswith(("-m", "--model-path")) for word in words)
    result: list[str] = []
    rest = list(words)
    while rest and rest[0] != "--":
        word = rest.pop(0)
        flag, equals, value = word.partition("=") if word.startswith("--") else (word, "", "")
        if flag not in options:
            result.append(word)
        elif options[flag].is_flag and equals:
            result += [flag] if value in TRUE else [] if value in FALSE else [word]
        elif options[flag].is_flag:
            result.append(flag)
            if rest[:1] == ["true"] and not os.path.lexists("true"):  # As its help suggests for -q and -l.
                rest.pop(0)
        elif equals or rest:
            value = value if equals else rest.pop(0)
            result += [flag, value] if value or not drops_empty else []
        else:
            result.append(word)
    return result + rest
