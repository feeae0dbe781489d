import pytest

import armnn
from armnn.parsers.tflite.metadata import MAX_LABEL_BYTES
from support.tflite_models import applying, tensor, with_metadata


@pytest.fixture
def described():
    return with_metadata(applying("TANH"), "cat\ndog\nbird\n", mean=[1, 2, 3], std=0.5, sample_rate=16000)


def test_metadata_survives_optimizing_and_saving(load, described, tmp_path):
    expected = armnn.Metadata({"y": ("cat", "dog", "bird")}, {"x": ((1, 2, 3), (0.5,))}, {"x": 16000})
    armnn.save(optimized := armnn.optimize(load(described)), tmp_path / "model.armnn")
    assert optimized.metadata == armnn.load(tmp_path / "model.armnn").metadata == expected


@pytest.mark.parametrize("text", ["cat\n\ncafé", "\ufeffcat\r\n\r\ncafé \r\n\r\n"])
@pytest.mark.parametrize("label_type", [2, 3])
def test_each_line_names_a_class(load, text, label_type):
    graph = load(with_metadata(applying("TANH"), text, label_type=label_type))
    assert graph.metadata.labels == {"y": ("cat", "", "café")}


def test_labels_stay_with_their_output_when_the_model_is_cut(load):
    graph = applying("TANH", into=tensor(name="inner"))
    graph.add("NEG", *graph.outputs, into=tensor(name="scores"))
    content = with_metadata(graph, "cat\ndog\nbird")
    assert list(load(content, outputs=["scores", "inner"]).metadata.labels) == ["scores"]
    assert not load(content, outputs=["inner"]).metadata.labels


def test_lost_zip_costs_only_the_labels(load, described):
    metadata = load(described[: described.index(b"PK\3\4")]).metadata
    assert (metadata.labels, metadata.sample_rates) == ({}, {"x": 16000})


def test_oversized_labels_are_left_out(load):
    assert not load(with_metadata(applying("TANH"), "\n" * MAX_LABEL_BYTES + "cat")).metadata.labels


def test_impossible_normalization_is_left_out(load):
    assert not load(with_metadata(applying("TANH"), mean=0, std=0)).metadata.normalization


def test_damaged_metadata_never_stops_a_model(load, described):
    start = described.index(b"M001") - 4
    size = int.from_bytes(described[start - 4 : start], "little")
    for place in [*range(start, start + size), *range(described.index(b"PK\3\4"), len(described), 3)]:
        assert list(load(described[:place] + b"\xf7" + described[place + 1 :]).outputs) == ["y"]


def test_real_detector_names_its_classes(models):
    metadata = armnn.load(models / "ssd_mobilenet_v1_300_uint8.tflite").metadata
    assert metadata.labels["TFLite_Detection_PostProcess:1"][:2] == ("person", "bicycle")
    assert metadata.normalization == {"normalized_input_image_tensor": ((127.5,), (127.5,))}
