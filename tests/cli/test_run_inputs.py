"""Arrays, numbers and random values reach the right input, or are refused in one line."""

from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node

from support.commands import armnn_run, array_file, echo, encoded_echo, onnx_file, outputs_of
from support.graphs import quantized

A, B = np.float32([[5, 7]]), np.float32([[1, 2]])


@pytest.fixture
def difference():
    array_file(A, "a.npy"), array_file(B, "b.npy")
    np.savez("named.npz", b=B, a=A), np.savez("ordered.npz", A, B), np.savez("one.npz", anything=B)
    return onnx_file([make_node("Sub", ["a", "b"], ["y"])], {"a": ["n", 2], "b": ["n", 2]})


@pytest.mark.parametrize(
    "files",
    [
        "a.npy b.npy",
        "b=b.npy a=a.npy",
        "b.npy a=a.npy",
        "named.npz",
        "ordered.npz",
        "b=named.npz a.npy",
        "a.npy b=one.npz",
    ],
)
def test_files_go_to_inputs_by_name_and_then_by_position(difference, files):
    np.testing.assert_array_equal(outputs_of(difference, *files.split())["y"], [[4, 5]])


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ("a.npy b.npy a.npy", "has 2 inputs"),
        ("c=a.npy", "for 'c', but the inputs are 'a', 'b'"),
        ("one.npz", "for 'anything'"),
        ("a=a.npy named.npz", "'a' is given twice"),
        ("a=ordered.npz", "none of its arrays"),
        ("missing.npy", "missing.npy: cannot be read"),
        ("a.npy", "nothing is given for 'b'"),
        ("b=1", "nothing is given for 'a'"),
        ("--shape 1,2", "must say which"),
        ("a.npy b=0 --mean 3", "apply to pictures"),
    ],
)
def test_files_that_do_not_match_the_inputs(difference, files, words):
    assert words in armnn_run.refusal(difference, *files.split())


def test_a_file_with_an_equals_sign_in_its_name_is_a_file():
    np.testing.assert_array_equal(outputs_of(echo([1, 2]), array_file(A, "lr=3.npy"))["y"], A)


def test_a_number_fills_its_input(difference):
    np.testing.assert_array_equal(outputs_of(difference, "a.npy", "b=0.5")["y"], [[4.5, 6.5]])
    assert outputs_of(encoded_echo([1], quantized(np.int8, 0.5, 3)), "x=2")["y"] == [7]
    assert outputs_of(echo([1], np.int64), f"x={2**62 + 1}")["y"].tolist() == [2**62 + 1]
    for number in ("1.5", "300", "nan"):
        assert "does not fit" in armnn_run.refusal(echo([2], np.uint8), f"x={number}")


def test_files_decide_open_shapes_also_of_other_inputs(difference):
    assert outputs_of(difference, array_file(np.ones((3, 2), np.float32)), "b=random")["y"].shape == (3, 2)


@pytest.mark.parametrize("shape", ["x=2,3", "2,3", "x=[2, 3]", "2x3"])
def test_shape_option(shape):
    assert outputs_of(echo(["rows", "columns"]), "--shape", shape)["y"].shape == (2, 3)


@pytest.mark.parametrize(("held", "taken"), [((2, 3), (1, 2, 3)), ((2, 3), (1, 2, 3, 1)), ((1,), ())])
def test_axes_of_size_one_may_be_left_out(held, taken):
    array = np.arange(np.prod(held), dtype=np.float32).reshape(held)
    np.testing.assert_array_equal(outputs_of(echo(taken), array_file(array))["y"], array.reshape(taken), strict=True)


@pytest.mark.parametrize(("held", "words"), [((1, 3, 4, 5), "transpose"), ((1, 8, 8, 3), "--shape"), ((60,), "[60]")])
def test_a_wrong_shape_is_never_reshaped(held, words):
    line = armnn_run.refusal(echo([1, 4, 5, 3]), array_file(np.zeros(held, np.float32)))
    assert "[1, 4, 5, 3]" in line and "x.npy" in line and words in line


@pytest.mark.parametrize(("held", "taken"), [("f8", "f4"), (">f4", "f4"), ("i8", "i4"), ("i4", "i8"), ("i8", "u1")])
def test_numbers_of_the_same_kind_are_converted(held, taken):
    array = np.asfortranarray([[1, 2], [3, 4]], held)
    np.testing.assert_array_equal(outputs_of(echo([2, 2], taken), array_file(array))["y"], array.astype(taken))


@pytest.mark.parametrize(
    ("array", "taken"),
    [
        (np.uint8([1]), "f4"),
        (np.uint8([1]), "i1"),
        (np.float32([1]), "i4"),
        ([300], "u1"),
        ([1e300], "f4"),
        (["1"], "f4"),
    ],
)
def test_other_types_and_values_that_do_not_fit_are_refused(array, taken):
    assert np.dtype(taken).name in armnn_run.refusal(echo([1], taken), array_file(array))


@pytest.mark.filterwarnings("error")
def test_floats_are_quantized_on_request_and_dequantized_on_request():
    model, file = encoded_echo([4], quantized(np.uint8, 0.5, 10)), array_file(np.float32([-9, 0, 1.2, 3e38]))
    assert "-q" in armnn_run.refusal(model, file)
    np.testing.assert_array_equal(outputs_of(model, file, "-q")["y"], np.uint8([0, 10, 12, 255]), strict=True)
    np.testing.assert_array_equal(outputs_of(model, file, "-q", "-l")["y"], np.float32([-5, 0, 1, 122.5]), strict=True)


@pytest.mark.parametrize("dtype", ["f4", "f2", "u1", "i1", "i8", "?"])
def test_random_inputs_follow_the_seed(dtype):
    model = echo([64], dtype)
    first, again, other = (outputs_of(model, "--seed", seed)["y"] for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize("name", ["x.npy", "x.npz"])
def test_a_file_cut_anywhere_is_refused(name):
    model = echo([1, 2])
    (np.savez if name.endswith("z") else np.save)(name, A)
    whole = Path(name).read_bytes()
    for length in range(0, len(whole), 13):
        Path(name).write_bytes(whole[:length])
        assert name in armnn_run.refusal(model, name)


def test_a_pickle_is_never_loaded():
    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("sprung"),)

    assert "x.npy" in armnn_run.refusal(echo([1]), array_file(np.array([Trap()])))
    assert not Path("sprung").exists()


def test_noise_beside_real_inputs_has_to_be_asked_for(difference):
    assert "nothing is given for 'b'" in armnn_run.refusal("-m", difference, "a.npy")
    noise = outputs_of(difference, "a=0", "b=random")["y"]
    np.testing.assert_array_equal(outputs_of(difference, "a=random", "b=0")["y"] + noise, outputs_of(difference)["y"])
    assert noise.all()
