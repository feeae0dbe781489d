"""Locks that a fork waits for. Else the child could inherit half a run, and a lock whose thread it does not have."""

from __future__ import annotations

import os
import threading
from contextlib import ExitStack
from weakref import WeakSet

_locks: WeakSet[threading.RLock] = WeakSet()
_guard = threading.RLock()
_held: list[ExitStack] = []


def fork_safe_lock() -> threading.RLock:
    lock = threading.RLock()
    with _guard:
        _locks.add(lock)
    return lock


def _hold_all() -> None:
    stack = ExitStack()
    stack.enter_context(_guard)
    _held.append(stack)
    for lock in list(_locks):
        stack.enter_context(lock)


def _release_all() -> None:
    _held.pop().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_hold_all, after_in_parent=_release_all, after_in_child=_release_all)
