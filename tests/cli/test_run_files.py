"""Text, tables, raw bytes and ONNX tensors."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from support.commands import armnn_run, echo, encoded_echo, file_of, onnx_file, outputs_of, perceptron
from support.graphs import quantized

TABLE = np.float32([[1, -2.5, 300], [4, 5, 6]])
SAMPLES = np.array([0, 0.5, -1, 0.25])


@pytest.mark.parametrize(
    "text",
    [
        "1 -2.5 3e2 4 5 6",
        "1:-2.5:300\t4,5\n6\n",
        "1: -2.5: 300: 4: 5: 6",
        "\ufeff1,-2.5,300\r\n4,5,6\r\n\r\n",
        "1;-2.5;300\n;;\n4;5;6",
        'Export of 2024\n\n"a","b","c"\n"1","-2.5","300"\n"4","5","6"',
        "# 2 rows\n1 -2.5 300 # the first\n4 5 6",
        "[[1, -2.5, 300],\n [4, 5, 6]]",
        "Identity:0: 1 -2.5 300 4 5 6 ",
        "495: 1 -2.5 300 4 5 6 \n",
    ],
)
def test_text_as_people_save_it(text):
    for name in ("x.csv", "data"):
        np.testing.assert_array_equal(outputs_of(echo([2, 3]), file_of(text, name))["y"], TABLE, strict=True)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("1 2 3 4 5", "holds 5 values, but input 'x' is [2, 3] and takes 6"),
        ("1,2,3\n4,N/A,6", "'N/A' on line 2"),
        ("#DIV/0!,#N/A,3\n1,2,3\n4,5,6", "'#DIV/0!' on line 1"),
        ("1,,2,3\n4,,5,6", "line 1 has an empty cell"),
        (",5,1\n0,1.5,2.5\n1", "line 1 has an empty cell"),
        ("1,5;2,5;3,5", "write decimals with a point"),
        ("1 2 3 4 5 1e300", "1e+300 does not fit"),
        ("hello", "without numbers"),
        ("1 2 3 4 5 6".encode("utf-16"), "UTF-8"),
    ],
)
def test_text_that_might_be_misread_is_refused(content, words):
    assert words in armnn_run.refusal(echo([2, 3]), file_of(content, "x.txt"))


@pytest.mark.parametrize(
    ("declared", "shape"),
    [(["n", 3], (2, 3)), (["n", "m"], (2, 3)), (["n", 1, "m"], (2, 1, 3)), ([1, "n", 3], (1, 2, 3))],
)
def test_text_decides_open_sizes(declared, shape):
    assert outputs_of(echo(declared), file_of("1 2 3\n4 5 6"))["y"].shape == shape


def test_a_shape_that_the_layers_cannot_take_is_named():
    model = onnx_file([helper.make_node("Add", ["x", "c"], ["y"])], {"x": ["n"]}, constants={"c": np.ones(3, "f")})
    assert armnn_run.refusal(model, file_of("1 2")).count("cannot take input 'x' of [2]") == 1


def test_a_model_in_the_place_of_an_input_is_named():
    assert "this is a model, not an input" in armnn_run.refusal(file_of("1 2"), echo([2]))


def test_a_part_of_a_tensor_s_name_is_completed():
    assert armnn_run.refusal(perceptron([2, 2, 2]), "--outputs", "HID").endswith("try ['hidden1']")


def test_text_cannot_decide_every_shape():
    assert "a multiple of 4" in armnn_run.refusal(echo(["n", 4]), file_of("1 2 3 4 5 6"))
    assert "--shape" in armnn_run.refusal(echo([1, "height", "width"]), file_of("1 2 3 4 5 6"))


def test_text_holds_stored_integers_unless_it_is_to_be_quantized():
    assert outputs_of(echo([1], np.int64), file_of(f"{2**62 + 1}"))["y"].tolist() == [2**62 + 1]
    model = encoded_echo([2], quantized(np.uint8, 0.5, 10))
    assert outputs_of(model, file_of("3 4.0"))["y"].tolist() == [3, 4]
    assert outputs_of(model, file_of("3 -1.5"), "-q")["y"].tolist() == [16, 7]
    assert all("add -q" in armnn_run.refusal(model, file_of(text)) for text in ("3 1.5", "3 256"))


def test_raw_bytes():
    raw = file_of(TABLE.tobytes(), "x.raw")
    np.testing.assert_array_equal(outputs_of(echo([2, 3]), raw)["y"], TABLE)
    assert "6 values of float32, but input 'x' is float32[7] and takes 7" in armnn_run.refusal(echo([7]), raw)
    model = encoded_echo([6], quantized(np.int8, 0.5))
    assert "add -q" in armnn_run.refusal(model, raw)
    assert outputs_of(model, raw, "-q")["y"].tolist() == [2, -5, 127, 8, 10, 12]
    assert outputs_of(echo([2], bool), file_of(b"\0\7", "x.bin"))["y"].tobytes() == b"\0\1"


def test_onnx_tensors():
    tensor = numpy_helper.from_array(TABLE, "anything")
    np.testing.assert_array_equal(outputs_of(echo(["n", 3]), file_of(tensor.SerializeToString(), "x.pb"))["y"], TABLE)
    assert "an ONNX tensor" in armnn_run.refusal("model.onnx", file_of(tensor.SerializeToString()[:-3], "x.pb"))
    tensor.data_location = onnx.TensorProto.EXTERNAL
    assert "in another file" in armnn_run.refusal("model.onnx", file_of(tensor.SerializeToString(), "x.pb"))


IRIS = np.float32([[5.1, 3.5, 1.4, 0.25], [4.9, 3, 1.4, 0.2], [4.7, 3.2, 1.3, 0.2], [4.6, 3.1, 1.5, 0.2]])


def table(heading, row, values=IRIS):
    return file_of("\n".join([heading, *(row.format(*cells, n=n) for n, cells in enumerate(values))]), "x.csv")


@pytest.mark.parametrize(
    ("heading", "row"),
    [
        (",a,b,c,d", "{n},{},{},{},{}"),
        (",0,1,2,3", "{n},{},{},{},{}"),
        ("\ta\tb\tc\td", "2024-01-0{n}\t{}\t{}\t{}\t{}"),
        ('"","a","b","c","d"', '"row {n}",{},{},{},{}'),
        ("Run 7\nRI,Na,Mg,x 1", "{},{},{},{},"),
        ("2024_01 2024_02 2024_03 2024_04", "{} {} {} {}"),
        ("", "{}, {}, {}, {}"),
    ],
)
def test_each_row_of_a_table_is_a_sample(heading, row):
    np.testing.assert_array_equal(outputs_of(echo(["n", 4]), table(heading, row))["y"], IRIS, strict=True)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1,2,3\n4,5,6\n7,8,9\n1,2,3", "4 rows of 3 columns, but input 'x' is [n, 4]"),
        ("1,2\n3,4\n5,6\n7,8", "transpose"),
        ("[[1, 2], [3, 4], [5, 6], [7, 8]]", "transpose"),
        ("id,a,b,c,d\n" + "0,1,2,3,4\n" * 4, "remove the one column"),
        ("a,b,c,d,e,f,g,h\n1,2,3,4,5,6,7,8", "1 row of 8 columns"),
        ("a\n" + "1\n" * 8, "8 rows of 1 column"),
        ("1,2,3,4,5\n6,7,8", "line 1 has 5 numbers, but line 2 has 3"),
        ("1,2,3,4\n1,2,3\n4,5,6,7,8", "line 1 has 4 numbers, but line 2 has 3"),
        ('"5,1","3,5","1,4","0,2"', "decimals with a point"),
        ("5,1\t3,5\t1,4\t0,2", "decimals with a point"),
        ("5,1 3,5 1,4 0,2", "decimals with a point"),
        ('"1,200",3,4', "thousands"),
        ("NA,NA,1,2\n1,2,3,4", "'NA' on line 1"),
        ("a,b,c,d\nNA,NA,NA,NA\n1,2,3,4", "'NA' on line 2"),
        ("low,low,high,2\n1,2,3,4", "'low' on line 1"),
        ("12:30,1\n" * 4, "4 rows of 3 columns"),
        ("1\t\t2\t3\t4", "empty cell"),
        ("0,1,2,3\n5.1,3.5,1.4,0.2", "columns' numbers"),
    ],
)
def test_a_table_is_never_reflowed(text, words):
    assert words in armnn_run.refusal(echo(["n", 4]), file_of(text, "x.csv"))


@pytest.mark.parametrize(
    ("declared", "text", "shape"),
    [
        (["n", 4], "1 2 3 4 5 6 7 8", (2, 4)),
        (["n", 4], "1\n2\n3\n4\n5\n6\n7\n8", (2, 4)),
        (["n", 8], "value\n1\n2\n3\n4\n5\n6\n7\n8", (1, 8)),
        (["n", 1, 2, 2], "1,2,3,4\n5,6,7,8", (2, 1, 2, 2)),
        ([1, 2, 4, 1], "1,2,3,4\n5,6,7,8", (1, 2, 4, 1)),
        ([1, 2, 4], "1, 2, 3,\n4, 5, 6,\n7, 8", (1, 2, 4)),
        ([2, 4], "[[1 2 3\n  4]\n [5 6 7\n  8]]", (2, 4)),
    ],
)
def test_lists_and_tables_that_fit(declared, text, shape):
    np.testing.assert_array_equal(outputs_of(echo(declared), file_of(text))["y"], np.arange(1, 9).reshape(shape))


def test_execute_network_reads_any_lines_as_a_list_of_the_inputs_size():
    lines = file_of("1 2\n3 4\n5 6")
    assert "3 rows of 2 columns" in armnn_run.refusal(echo([2, 3]), lines)
    assert outputs_of("model.onnx", "-d", lines)["y"].tolist() == [[1, 2, 3], [4, 5, 6]]
