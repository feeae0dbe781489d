import re
from itertools import chain as chained
from pathlib import Path

import numpy as np
import pytest

import armnn
from armnn.core.backends.cpu.backend import CpuAcc
from armnn.delegate.options import HONOURED, IGNORED, REFUSED, parsed
from support.delegated import chain, interpreter_with, invoked
from support.tflite_models import Subgraph, packed, tensor

PAGE = (Path(__file__).parents[2] / "docs/delegate.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "CpuAcc"}, "there is no option 'backend'; choose from backends, "),
        ({"backends": "CpuAcc,Npu"}, "there is no backend named 'Npu'"),
        ({"backends": ""}, "no backend was named"),
        ({"number-of-threads": "-1"}, "number-of-threads is '-1'"),
        ({"enable-fast-math": "maybe"}, "enable-fast-math is 'maybe'"),
        ({"logging-severity": "loud"}, "logging-severity is 'loud'"),
        ({"reduce-fp32-to-fp16": 1, "reduce-fp32-to-bf16": 1}, "exclude each other"),
        ({"serialize-to-dot": "graph.dot"}, "serialize-to-dot is not supported"),
        ("backends:CpuAcc", "must be a dictionary"),
    ],
)
def test_a_wrong_option_is_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message) as refusal:
        armnn.load_delegate("libarmnnDelegate.so", options)
    assert isinstance(refusal.value, armnn.Error)


def test_options_in_the_place_of_the_library_are_not_dropped():
    with pytest.raises(armnn.Error, match=r"options=\.\.\."):
        armnn.load_delegate({"backends": "CpuRef"})


def test_a_backend_that_is_not_available_is_refused(monkeypatch):
    monkeypatch.setattr(CpuAcc, "why_unavailable", lambda backend: "it is on holiday")
    with pytest.raises(ValueError, match="CpuAcc is not available: it is on holiday"):
        armnn.load_delegate(options={"backends": "CpuAcc"})
    delegate = armnn.load_delegate(options={"backends": "CpuAcc,CpuRef"})
    assert "on holiday" in delegate.report(interpreter_with(chain("NEG"), delegate)).left[0].reason


def test_values_may_be_written_as_people_do():
    options = parsed({"backends": "cpuacc, CpuRef", "enable-fast-math": True, "logging-severity": "Info"})
    assert (options.backends, options.settings.fast_math, options.severity) == (["CpuAcc"], True, "info")


def test_an_option_without_meaning_here_is_mentioned_only_in_the_log(capsys):
    armnn.load_delegate(options={"memory-import": "true", "debug-data": "false"})
    assert capsys.readouterr().err == ""
    armnn.load_delegate(options={"memory-import": "true", "logging-severity": "warning"})
    assert "memory-import is ignored" in capsys.readouterr().err


@pytest.mark.parametrize("option", ["reduce-fp32-to-fp16", "reduce-fp32-to-bf16"])
def test_precision_is_reduced_on_request(floats, option):
    graph = Subgraph([x := tensor((4, 32))])
    graph.add("FULLY_CONNECTED", x, weights := floats(8, 32), None)
    x = floats(4, 32)
    errors = [
        abs(invoked(interpreter_with(graph, armnn.load_delegate(options={option: on})), x)[0] - x @ weights.T).max()
        for on in ("false", "true")
    ]
    assert errors[0] < 1e-4 < errors[1] < 0.3


def test_fallback_can_be_forbidden(without_sin):
    delegate = armnn.load_delegate(options={"disable-tflite-runtime-fallback": "true"})
    with pytest.raises(armnn.Error, match=r"disable-tflite-runtime-fallback is set.*SIN"):
        interpreter_with(chain("NEG", "SIN"), delegate)


def test_the_manual_has_every_option():
    assert set(chained(HONOURED, *IGNORED.values(), *REFUSED.values())) <= set(re.findall(r"`([\w-]+)`", PAGE))


def test_the_manual_s_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.tflite").write_bytes(packed(chain("NEG")))
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)), names)
    assert invoked(names["interpreter"], np.ones((1, 3), np.float32))[0].tolist() == [[-1, -1, -1]]
