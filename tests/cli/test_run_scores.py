"""A folder is scored by the truth, beside a second model, and against saved outputs, a backend or a peer."""

import json
from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import armnn
from armnn import data
from support.commands import armnn_convert, armnn_run, array_file, echo, file_of, onnx_file, perceptron

NAMES = ["ant", "sea_lion", "Cat", "dog", "eel", "fox"]
LABELS = "ant\nsea lion, seal\ncat\ndog\neel\nfox"
# Each file's true class, and the classes from the best down.
ANSWERS = {"a": (0, "012345"), "b": (1, "102345"), "c": (1, "201345"), "d": (1, "234501"), "e": (2, "021345")}


def samples(folder_of=lambda truth: NAMES[truth], answers=ANSWERS):
    for name, (truth, order) in answers.items():
        (folder := Path("val", folder_of(truth))).mkdir(parents=True, exist_ok=True)
        array_file(-np.argsort(list(order)).astype(np.float32), folder / f"{name}.npy")
    return echo([1, 6]), "val"


def test_accuracy_by_folders_as_text_json_and_on_the_page():
    arguments = *samples(), "--truth", "folders", "--labels", file_of(LABELS)
    score = armnn_run.json(*arguments)["score"]
    assert (score["samples"], score["top1"], score["top5"]) == (5, 0.4, 0.8)
    assert [(c["truth"]["class"], c["taken_for"]["label"], c["count"]) for c in score["confusions"]] == [
        (1, "cat", 2),
        (2, "ant", 1),
    ]
    text = armnn_run(*arguments, "--report", "page.html").stdout
    assert text.split()[:5] == ["Top-1", "40.0%", "(2", "of", "5)"] and "seal taken for cat, 2 times" in text
    assert "40.0% (2 of 5)" in Path("page.html").read_text()


def test_folders_that_are_numbers_or_all_classes_need_no_labels():
    assert armnn_run.json(*samples(str), "--truth", "folders")["score"]["top1"] == 0.4
    Path("val").rename("numbered")
    assert "add --labels" in armnn_run.refusal(*samples(), "--truth", "folders")
    Path("val").rename("named")
    every = {str(truth): (truth, "012345"[truth:] + "012345"[:truth]) for truth in range(6)}
    assert armnn_run.json(*samples(lambda truth: "uvwxyz"[truth], every), "--truth", "folders")["score"]["top1"] == 1


@pytest.mark.parametrize(
    ("heading", "row"),
    [
        ("", "{file}.npy,{name}"),
        ("\ufeffFile;Class\r", "{file}.npy;{truth}\r"),
        ("Answers\n\nlabel\tfile", "{name}\tval\\{file}.npy"),
        (",id,size,label", "{truth},{file},7,{name}"),
        ("", "{file}.npy {truth}"),
    ],
)
def test_a_table_as_people_save_it(heading, row):
    rows = [row.format(file=file, truth=truth, name=NAMES[truth]) for file, (truth, _) in ANSWERS.items()]
    arguments = samples(lambda truth: "")
    array_file(np.zeros(6), "val/unlisted.npy")
    result = armnn_run.json(
        *arguments, "--truth", file_of("\n".join([heading, *rows]), "val/truth.csv"), "--labels", file_of(LABELS)
    )
    assert (result["score"]["top1"], result["files"]["run"], result["files"]["without_truth"]) == (0.4, 5, 1)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("z.npy,1", "names none of the files"),
        ("a.npy,1\na.npy,2", "is both"),
        ("a.npy,1,2", "head its column"),
        ("a.npy,6", "the model's are 0 to 5"),
        ("a.npy,yak", "the labels lack 'yak'"),
        ("a.npy,1\nb.npy,", "has no class"),
    ],
)
def test_a_truth_that_might_be_misread_is_refused(table, words):
    assert words in armnn_run.refusal(*samples(), "--truth", file_of(table, "truth.csv"), "--labels", file_of(LABELS))


def test_numbers_that_count_from_another_start_are_not_scored_as_mistakes():
    answers = {f"f{n}": (n % 5, "123450"[n % 5 :] + "123450"[: n % 5]) for n in range(10)}
    assert "one below" in armnn_run.refusal(*samples(str, answers), "--truth", "folders")


def test_a_bad_file_is_left_out_and_said():
    arguments = *samples(str), "--truth", "folders"
    file_of("1 2", "val/0/bad.txt")
    result = armnn_run.json(*arguments, status=1)
    assert result["score"]["samples"] == 5 and list(result["files"]["errors"]) == ["val/0/bad.txt"]
    assert "none was given" in armnn_run.refusal("model.onnx", "val/0/a.npy", "--truth", "folders", status=2)


def test_agreement_with_a_second_model():
    shift = np.float32([0, 0, 1.5, 0, 0, 0])
    other = onnx_file([make_node("Add", ["x", "c"], ["z"])], {"x": [1, 6]}, ["z"], {"c": shift}, path="other.onnx")
    against = armnn_run.json(*samples(str), "--truth", "folders", "--against", other)["against"]
    expected = np.stack([np.load(file) for file in Path("val").rglob("*.npy")]) + shift
    assert (against["score"]["top1"], against["agreement"]["top1"]) == (0.6, 0.8)
    assert against["agreement"]["decibels"]["y"] == pytest.approx(10 * np.log10(expected.var() / np.mean(shift**2)))
    assert "y: the same" in armnn_run("model.onnx", "val", "--against", "model.onnx").stdout
    assert "cannot be compared" in armnn_run.refusal("model.onnx", "val", "--against", perceptron([6, 2], "two.onnx"))


def test_the_source_of_a_converted_model_gets_the_pixels_that_were_stored():
    Path("val").mkdir()
    Image.new("RGB", (8, 4), "orange").save("val/a.png")
    armnn_convert(echo([1, 4, 4, 3]), "stored.armnn", "--pixels", "imagenet", "--bgr", "--resize", "letterbox")
    assert armnn_run.json("stored.armnn", "val", "--against", "model.onnx")["against"]["agreement"]["identical"] == [
        "y"
    ]


def coco_case(rng, pictures=12, rows=20):
    """A model that gives the boxes which it is fed, with annotations and detections as pycocotools takes them."""
    categories = [{"id": number, "name": name} for number, name in ((1, "ant"), (3, "cat"), (7, "dog"))]
    truth, found = {"info": {}, "images": [], "annotations": [], "categories": categories}, []
    Path("val").mkdir()
    for image in range(pictures):
        truth["images"].append({"id": image, "file_name": f"{image}.npz", "width": 200, "height": 200})
        objects = np.hstack([rng.uniform(20, 100, (4, 2)), rng.uniform(20, 70, (4, 2))])
        classes = rng.integers(3, size=4)
        for box, index in list(zip(objects, classes, strict=True))[: image % 5]:
            entry = {"id": len(truth["annotations"]) + 1, "image_id": image, "category_id": categories[index]["id"]}
            truth["annotations"].append(entry | {"bbox": list(box), "area": 1, "iscrowd": int(rng.random() < 0.2)})
        near = rng.integers(4, size=rows)
        boxes, scores = objects[near] + rng.normal(0, 2, (rows, 4)), rng.random(rows)
        table = np.float32([*boxes[:, :2].T, *(boxes[:, :2] + boxes[:, 2:]).T, scores, classes[near]]).T
        np.savez(f"val/{image}.npz", x=np.zeros((1, 3, 200, 200), np.float32), rows=table[None])
        found += [
            {"image_id": image, "category_id": categories[index]["id"], "bbox": list(box), "score": score}
            for box, score, index in zip(boxes, scores, classes[near], strict=True)
        ]
    inputs = {"x": [1, 3, 200, 200], "rows": [1, rows, 6]}
    return onnx_file([make_node("Identity", ["rows"], ["y"])], inputs), file_of(json.dumps(truth), "truth.json"), found


@pytest.mark.parametrize("labels", ["ant\ncat\ndog", "ant\ncat\nhound"])
def test_mean_average_precision_is_cocos(rng, labels):
    model, truth, found = coco_case(rng)
    coco = COCO(truth)
    oracle = COCOeval(coco, coco.loadRes(found), "bbox")
    oracle.evaluate(), oracle.accumulate(), oracle.summarize()
    result = armnn_run.json(model, "val", "--truth", truth, "--labels", file_of(labels), "--against", model)
    assert 0.1 < oracle.stats[0] < 0.9
    assert [result["score"][key] for key in ("map", "map50", "map75")] == pytest.approx(oracle.stats[:3])
    assert result["against"]["agreement"]["map50"] == 1


def test_categories_that_cannot_be_matched_and_files_that_are_not_cocos(rng):
    model, truth, _ = coco_case(rng, pictures=5)
    assert "add --labels" in armnn_run.refusal(model, "val", "--truth", truth)
    assert "lack 'ant'" in armnn_run.refusal(model, "val", "--truth", truth, "--labels", file_of("dog\ncat\nbee"))
    for text in ("[]", "{}", "{"):
        assert "COCO" in armnn_run.refusal(model, "val", "--truth", file_of(text, "other.json"))


def test_a_folder_is_compared_with_saved_outputs_a_peer_and_a_backend(more_backends):
    _, folder = samples(str)
    model = perceptron([6, 4, 4, 4])
    armnn_run(model, folder, "--save-outputs", "saved")
    lines = armnn_run(model, folder, "-C", "saved", "-A", "-B", "CpuRef").stdout.splitlines()
    assert [[c["passed"] for c in json.loads(line)["comparisons"]] for line in lines] == [[True] * 3] * 5
    np.savez("saved/1/c.npy.npz", y=np.zeros((1, 4), np.float32))
    assert (
        "1 of 5 files in val did not pass, and first val/1/c.npy"
        in armnn_run(model, folder, "-C", "saved", status=3).stderr
    )
    result = armnn_run.json(model, folder, "-c", "Faulty", "-B", "CpuRef", "--truth", "folders", status=3)
    assert len(result["files"]["differences"]) == 5
    assert "reads this file" in armnn_run.refusal(model, folder, "-C", "saved", "--save-outputs", "saved")


def test_scoring_from_python():
    model, folder = samples(str)
    graph = armnn.load(model)
    preparer, explainer, truth = data.Preparer(graph), data.Explainer(graph), data.Truth(folder)
    scorer, agreement = truth.scorer(explainer), data.Agreement(explainer, explainer)
    for file in truth.files:
        inputs = preparer.prepare(file)
        result = explainer.explain(inputs, {"y": inputs["x"]})
        scorer.add(file, result), agreement.add(result, result)
    assert (scorer.as_json()["top1"], agreement.as_json()["top1"]) == (0.4, 1)
