"""Choosing a device, and doing without one. None of this needs OpenCL."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import armnn
from armnn.core.backends.opencl.device import Device, choose
from armnn.core.layers import Activation
from support.graphs import build, graph_of, variable


def described(name, kind):
    return Device(name, kind, 4, 64, 2**15, 2**27, has_float64=False, divides_exactly=False)


DEVICES = [described("pthread-0", "CPU"), described("DSP", "accelerator"), described("Mali-G710", "GPU")]


@pytest.fixture
def graph():
    x = variable((3,))
    return graph_of(x, build.add(Activation.clamp(0), x))


@pytest.mark.parametrize(
    ("wanted", "name"),
    [(None, "Mali-G710"), ("0", "Mali-G710"), ("2", "pthread-0"), ("cpu", "pthread-0"), (" MALI ", "Mali-G710")],
)
def test_a_gpu_is_preferred_unless_another_device_is_named(wanted, name):
    assert choose(DEVICES, wanted).name == name


@pytest.mark.parametrize("wanted", ["Adreno", "3", "²"])
def test_an_unknown_device_is_answered_with_the_list(wanted):
    with pytest.raises(armnn.Error, match=r"0: Mali-G710 \(GPU\); 1: DSP \(accelerator\); 2: pthread-0 \(CPU\)$"):
        choose(DEVICES, wanted)


def test_an_embedded_device_without_64_bit_integers_is_passed_over_or_refused():
    narrow = replace(described("Vivante", "GPU"), has_int64=False)
    assert choose([narrow, DEVICES[0]], None) == DEVICES[0]
    for devices, wanted in [([narrow], None), ([narrow, *DEVICES], "vivante")]:
        with pytest.raises(armnn.Error, match=r"Vivante \(GPU\) has no 64-bit integers"):
            choose(devices, wanted)


def test_without_pyopencl_the_next_backend_takes_over(graph, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyopencl", None)
    monkeypatch.delitem(sys.modules, "armnn.core.backends.opencl.driver", raising=False)
    network = armnn.compile(graph, ["GpuAcc", "CpuRef"])
    assert "pip install 'armnn-tools[gpu]'" in network.report.backends[0].why_unavailable
    assert network.run({"0": np.array([-1, 2, 3], np.float32)})["0"].tolist() == [0, 2, 3]
    with pytest.raises(armnn.Error, match=r"pip install 'armnn-tools\[gpu\]'"):
        armnn.compile(graph, ["GpuAcc"])


def test_without_a_driver_the_report_says_what_to_install(graph, tmp_path):
    pytest.importorskip("pyopencl")
    armnn.save(graph, tmp_path / "model.armnn")
    (tmp_path / "drivers").mkdir()
    command = [sys.executable, "-c", "from armnn.cli.check import main; main()", "model.armnn", "--json"]
    environment = os.environ | {"OCL_ICD_VENDORS": str(tmp_path / "drivers"), "OCL_ICD_FILENAMES": ""}
    result = subprocess.run([*command, "-c", "GpuAcc,CpuRef"], cwd=tmp_path, env=environment, capture_output=True)
    (layer,) = json.loads(result.stdout)["layers"]
    assert (result.returncode, layer["backend"]) == (0, "CpuRef")
    assert "apt install pocl-opencl-icd" in layer["reasons"]["GpuAcc"][0]


def test_without_a_cache_folder_the_report_says_what_to_set(graph, tmp_path, monkeypatch):
    pytest.importorskip("pyopencl")
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file" / "cache"))
    report = armnn.check(graph, ["GpuAcc", "CpuRef"])
    assert report.layers[0].backend == "CpuRef"
    assert report.backends[0].why_unavailable.endswith("(Not a directory); set XDG_CACHE_HOME to a writable folder")
