"""Values that may be absent. Whether one is there is known while parsing, so one that is there is just itself."""

import numpy as np

from ....core.errors import LayerError
from ....core.graph import Tensor
from ....core.layers import Builder
from ....core.tensor import BOOL
from ..operator import Operator, handles
from ..values import Exotic, Value
from .common import constant

ABSENT = Exotic(np.array(None))


@handles("Optional")
def optional(op: Operator, build: Builder) -> Value:
    op.ignore("type")
    return op.value(0) if op.has(input=0) else ABSENT


@handles("OptionalHasElement")
def has_element(op: Operator, build: Builder) -> Tensor:
    return constant(op.has(input=0) and op.value(0) is not ABSENT, BOOL)


@handles("OptionalGetElement")
def get_element(op: Operator, build: Builder) -> Value:
    if op.value(0) is ABSENT:
        raise LayerError("its input holds no value")
    return op.value(0)
