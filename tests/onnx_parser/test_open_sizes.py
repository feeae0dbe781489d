"""Each operator with its axes declared open gives what it gives for exact shapes, without compiling for each."""

import re

import pytest
from onnx_parser import test_quantized, test_sequence_models, test_spatial, test_tensors

from support.onnx_models import Case, saved
from support.open_sizes import free_sizes, variants_for_growth

MOST_VARIANTS = {"Attention": 3, "LogCumSumExp": 2, "LpPool": 2, "Slice": 2}
"""Attention's scale goes by the width of a head, which is open here. LogCumSumExp has a pass for each doubling of a
size. The others crop some sizes and not others.
"""

LEFT_OUT = "Det|DeformConv|LSTM|GRU|RNN"
"""The first two are compiled for each size. Recurrent layers are tested with the loops."""


def first_cases(module):
    lists = (value for value in vars(module).values() if isinstance(value, list))
    cases = [case for values in lists for case in values if isinstance(case, Case)]
    return {case.kind: case for case in reversed(cases) if not re.search(LEFT_OUT, case.kind)}


def declare_open(model, sizes):
    for axis in (axis for info in model.graph.input for axis in info.type.tensor_type.shape.dim):
        if axis.dim_value in sizes:
            axis.dim_param = f"was_{axis.dim_value}"


@pytest.mark.parametrize("module", [test_tensors, test_spatial, test_quantized, test_sequence_models])
def test_each_operator_takes_other_sizes_without_compiling_again(module, tmp_path, rng):
    variants = {}
    for kind, case in first_cases(module).items():
        print(case)
        model, feeds = case.build(rng)
        if free := free_sizes(saved(model, tmp_path), feeds, rng):
            declare_open(model, free)
            variants[kind] = variants_for_growth(saved(model, tmp_path), feeds, free, rng, "CpuRef", case.tolerance)
    assert len(variants) > 5
    assert {kind: count for kind, count in variants.items() if count > MOST_VARIANTS.get(kind, 1)} == {}
