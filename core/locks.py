"""Locks that a fork waits for. Else the child could inherit half a job, and a lock whose thread it does not have."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

Lock = TypeVar("Lock", bound=AbstractContextManager[Any])
Value = TypeVar("Value")

_locks: WeakKeyDictionary[AbstractContextManager[Any], None] = WeakKeyDictionary()
"""Oldest first."""
_guard = threading.RLock()
_held: list[ExitStack] = []


def fork_safe_lock() -> threading.RLock:
    """Whoever holds one may take an older one too, as a network takes its backend's, but never make a new one."""
    return made_fork_safe(threading.RLock())


def made_fork_safe(lock: Lock) -> Lock:
    """The same for a library's own reentrant lock."""
    with _guard:
        _locks[lock] = None
    return lock


class cached_property(functools.cached_property[Value]):  # noqa: TID251
    """Without the lock that Python 3.11 shares among all instances, which a fork does not wait for."""

    def __init__(self, function: Callable[[Any], Value]) -> None:
        super().__init__(function)
        self.lock = nullcontext()


def _hold_all() -> None:
    stack = ExitStack()
    stack.enter_context(_guard)
    _held.append(stack)
    for lock in reversed(list(_locks)):
        stack.enter_context(lock)


def _release_all() -> None:
    _held.pop().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_hold_all, after_in_parent=_release_all, after_in_child=_release_all)
