"""Expressions of open sizes are held to Python's own integers."""

import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from armnn.core.sizes import Evaluator, Symbol, bounds, example, guarding, is_open, same

LOW, HIGH = -3, 12
OPERATIONS = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, min, max]
OPERATIONS += [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
values = st.tuples(*[st.integers(LOW, HIGH)] * 2)
leaves = st.integers(-8, 8) | st.sampled_from("ab")
formulas = st.recursive(leaves, lambda parts: st.tuples(st.sampled_from(OPERATIONS), parts, parts), max_leaves=8)


def worked_out(formula, sizes):
    if isinstance(formula, tuple):
        function, *parts = formula
        return function(*(worked_out(part, sizes) for part in parts)) + 0
    return sizes["ab".index(formula)] if isinstance(formula, str) else formula


def symbols(*examples, low=LOW):
    return [Symbol(index, "ab"[index], value, low, HIGH).size for index, value in enumerate(examples)]


@settings(max_examples=1500)
@given(formulas, values)
def test_a_result_is_right_for_all_sizes_that_pass_its_guards(formula, examples):
    try:
        expected = worked_out(formula, examples)
    except ZeroDivisionError:
        return
    with guarding() as guards:
        result = worked_out(formula, symbols(*examples))
    admits, value_at = Evaluator.of_guards(guards).evaluate, Evaluator.of_sizes([[result]]).evaluate
    assert example(result) == expected and admits(examples)
    for sizes in filter(admits, ((a, b) for a in range(LOW, HIGH + 1) for b in range(LOW, HIGH + 1))):
        assert value_at(sizes) == [[worked_out(formula, sizes)]]
        assert bounds(result)[0] <= worked_out(formula, sizes) <= bounds(result)[1]


def test_sizes_that_two_layers_work_out_in_two_ways_are_the_same():
    a, b = symbols(9, 5, low=2)
    with guarding() as guards:
        assert same(-(-a // 2), (a - 1) // 2 + 1)
        assert same(((a - 1) // 2 + 1 - 1) // 2 + 1, -(-a // 4))
        assert same(384 * a * (b + 1) // (a * b + a), 384)
        assert same(4 * a % 2, 0)
    assert not guards


@pytest.mark.parametrize("use", [int, float, range, np.zeros, np.arange, lambda a: a * 0.5, lambda a: np.ones(2) + a])
def test_code_that_needs_a_number_pins_the_size(use):
    (a,) = symbols(9, low=2)
    with guarding() as guards:
        np.testing.assert_array_equal(use(a), use(9), strict=True)
    admits = Evaluator.of_guards(guards).evaluate
    assert [size for size in range(2, HIGH) if admits([size])] == [9]


def test_numpys_integers_leave_it_open():
    (a,) = symbols(9)
    assert is_open(np.int64(3) * a) and is_open(a + np.int32(1))


def test_a_name_from_a_model_is_never_evaluated():
    size = Symbol(0, "__import__('os').abort()", 4, 2, 9).size
    assert Evaluator.of_sizes([[size // 2]]).evaluate([7]) == [[3]]
