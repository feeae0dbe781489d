"""For backends that generate code: spells layers that need no kernel of their own in layers that have one.

Those that a backend applies only where its own kernels end, as `expand_softmax`, are not in the list.
"""

from . import elementwise, indexing, pooling, reductions, transposed

REWRITES = (*reductions.REWRITES, *pooling.REWRITES, *indexing.REWRITES, *elementwise.REWRITES, *transposed.REWRITES)
