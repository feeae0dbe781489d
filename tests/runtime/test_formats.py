"""A file that holds no model of a format that is read is refused as what it is."""

import pytest

import armnn


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "the file is empty"),
        (b"\x10\0\0\0TOSA" + bytes(32), "this is a TOSA file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"<!DOCTYPE html>", "not a TfLite, ONNX or .armnn model"),
    ],
)
def test_a_foreign_file_is_named(content, words, tmp_path):
    (path := tmp_path / "model.tflite").write_bytes(content)
    with pytest.raises(armnn.Error, match=rf"model\.tflite: .*{words}"):
        armnn.load(path)
