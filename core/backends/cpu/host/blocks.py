"""Keeps blocks of weights in the cache apart from the Images that share them, and maps each only once."""

import os
from weakref import WeakKeyDictionary, WeakValueDictionary

from .... import cache
from ..image.weights import Block

LARGE_BLOCK = 2**25

_names: WeakKeyDictionary[Block, str] = WeakKeyDictionary()
_fetched: WeakValueDictionary[str, Block] = WeakValueDictionary()


def stored_name(block: Block) -> str:
    """It is stored the first time that it is asked for."""
    if block not in _names:
        _names[block] = f"weights {os.urandom(16).hex()}"
        _fetched[_names[block]] = block
        cache.store(_names[block], block)
    return _names[block]


def put_away(block: Block) -> Block:
    """A large new block as mapped from the cache, so that it takes no memory while LLVM needs some."""
    if block in _names or block.content.nbytes < LARGE_BLOCK:
        return block
    name = stored_name(block)
    del _fetched[name]
    try:
        return stored_block(name)
    except cache.Gone:
        return block


def stored_block(name: str) -> Block:
    block: Block | None = _fetched.get(name) or cache.fetch(name)
    if block is None:
        raise cache.Gone(name)
    _fetched[name] = block
    _names[block] = name
    return block
