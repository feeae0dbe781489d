"""What an export writes, and what it refuses."""

from dataclasses import asdict
from pathlib import Path

import pytest

import armnn
from armnn.core.backends.cpu.export import program
from armnn.core.backends.cpu.rules import MAX_WINDOW
from armnn.core.graph import Graph
from armnn.core.layers import Activation, Dequantize, FullyConnected, Pooling2d, PoolingAlgorithm
from support.commands import armnn_check, armnn_convert, echo
from support.devices import Device, call
from support.graphs import build, graph_of, quantized, variable

SHAPES = Path(__file__).parents[2] / "examples/shapes.onnx"
HOSTILE = ['"*/ %s \\', "a??/\n#error", "é猫\x019", "${prefix}"]


def relu():
    x = variable((3,))
    return graph_of(x, build.add(Activation.clamp(0), x))


def files():
    return sorted(path.name for path in Path().iterdir())


@pytest.mark.parametrize("compiler", [("gcc", "-std=c99"), ("g++", "-std=c++11", "-x", "c++")], ids=["c", "c++"])
def test_the_header_describes_the_ends_and_names_stay_text(compiler):
    x, flag = variable((2, 3), quantized("i1", [0.5, 1e-5, 3], [1, 2, -3], 1)), variable((), bool)
    metadata = armnn.Metadata(
        {HOSTILE[1]: tuple(HOSTILE)}, {HOSTILE[0]: ((1, 2, 3), (127.5,))}, {"flag": 8000}, {"flag": True}
    )
    graph = Graph({HOSTILE[0]: x, "flag": flag}, {HOSTILE[1]: build.add(Dequantize(), x)}, metadata=metadata)
    armnn.save(graph, "net.o", cpu="Raspberry Pi 5")
    Path("main.c").write_text("""
        #include <stdio.h>
        #include "net.h"
        #include "net.h"
        static void show(const net_tensor *x) {
            printf("%s|%s|%d|", x->name, x->type, (int)x->bytes);
            for (int i = 0; i < x->rank; i++) printf("%d ", (int)x->shape[i]);
            for (int i = 0; i < x->scale_count; i++) printf("%d:%g,%d ", x->axis, x->scales[i], (int)x->zero_points[i]);
            for (int i = 0; i < x->mean_count; i++) printf("%g/%g ", x->means[i], x->stds[i]);
            for (int i = 0; i < x->label_count; i++) printf("<%s>", x->labels[i]);
            printf("%d%d %d|", x->bgr, x->invert, (int)x->sample_rate);
        }
        int main(void) {
            for (int i = 0; i < NET_INPUT_COUNT; i++) show(net_inputs + i);
            for (int i = 0; i < NET_OUTPUT_COUNT; i++) show(net_outputs + i);
            printf("%s %d", NET_CPU, NET_OUTPUT_0_BYTES == NET_OUTPUT_0_ELEMENTS * sizeof(net_output_0_t));
        }""")
    device = Device((*compiler, "-Wall", "-Wextra", "-Werror", "-pedantic"), linking=())
    device.link(Path.cwd(), "main.c")
    assert device.start(Path.cwd()) == (
        f"{HOSTILE[0]}|int8|6|2 3 1:0.5,1 1:1e-05,2 1:3,-3 1/127.5 2/127.5 3/127.5 00 0|flag|bool|1|10 8000|"
        f"{HOSTILE[1]}|float32|24|2 3 {''.join(f'<{label}>' for label in HOSTILE)}00 0|cortex-a76 1"
    )


def test_objects_and_archives_need_no_toolchain_and_a_shared_library_names_one(monkeypatch):
    monkeypatch.setenv("PATH", "")
    armnn.save(relu(), "net.o", cpu="cortex-a53")
    armnn.save(relu(), "libother.a", cpu="cortex-a53")
    with pytest.raises(armnn.Error, match="apt install gcc-arm-linux-gnueabihf"):
        armnn.save(relu(), "libthird.so", cpu="cortex-a7")
    with pytest.raises(armnn.Error, match="cortex-m55 has no shared libraries"):
        armnn.save(relu(), "libthird.so", cpu="cortex-m55")
    assert files() == ["libother.a", "net.h", "net.o", "other.h"]


def test_the_footprint_is_what_the_object_holds_and_the_same_model_gives_the_same_file(cases):
    Device(("size",)).require()
    cases.weighted(FullyConnected(), cases.input((1, 300)), (64, 300), "float32")
    armnn.save(cases.graph, "net.o", cpu="cortex-a72")
    first = Path("net.o").read_bytes()
    armnn.save(cases.graph, "net.o", cpu="cortex-a72")
    assert Path("net.o").read_bytes() == first

    sizes = armnn.footprint(cases.graph, cpu="cortex-a72")
    read_only, data, zeros = map(int, call("size", "net.o").splitlines()[1].split()[:3])
    assert (read_only, data, zeros) == (sizes.code_bytes + sizes.weight_bytes, 0, 0)
    assert 4 * 64 * 301 <= sizes.weight_bytes < 4 * 64 * 310
    assert f"NET_MEMORY_BYTES {sizes.working_bytes}\n" in Path("net.h").read_text()
    assert armnn.footprint(cases.graph, cpu="cortex-a76", fp16_turbo_mode=True).weight_bytes < 0.6 * sizes.weight_bytes


def test_a_header_that_somebody_wrote_is_kept():
    Path("net.h").write_text("/* mine */")
    with pytest.raises(armnn.Error, match=r"net\.h is not from an export"):
        armnn.save(relu(), "net.o")
    assert files() == ["net.h"] and Path("net.h").read_text() == "/* mine */"


@pytest.mark.parametrize("name", ["3d.o", "class.o", "libmain.a", "猫.o", "pthread.o"])
def test_a_name_that_c_cannot_have_is_refused(name):
    with pytest.raises(armnn.Error, match="choose a name such as net"):
        armnn.save(relu(), name)
    assert files() == []


def beyond_cpu_acc():
    x = variable((1, MAX_WINDOW + 2, MAX_WINDOW + 2, 1))
    pools = (Pooling2d(kind, (MAX_WINDOW + 1,) * 2) for kind in (PoolingAlgorithm.MAX, PoolingAlgorithm.AVERAGE))
    return Graph({"x": x}, {str(number): build.add(pool, x) for number, pool in enumerate(pools)})


def test_layers_that_only_cpu_ref_has_are_refused_with_their_reasons():
    reasons = [reason for layer in armnn.check(beyond_cpu_acc()).layers for reason in layer.reasons["CpuAcc"]]
    with pytest.raises(armnn.Error, match=r"and 1 more.*with --outputs") as refusal:
        armnn.save(beyond_cpu_acc(), "net.o")
    assert reasons and all(reason in str(refusal.value) for reason in reasons)
    assert files() == []


def test_an_open_size_is_refused_until_it_is_given():
    model = echo(["batch", "length"])
    assert "one shape for each input" in armnn_convert.refusal(model, "net.o")
    assert files() == [model]
    armnn_convert(model, "net.o", "--shape", "x=1,7")
    assert "NET_OUTPUT_0_BYTES 28\n" in Path("net.h").read_text()


def test_a_scale_that_neon_would_flush_is_refused_there_alone():
    x = variable((3,), quantized("i1", 1e-39))
    graph = graph_of(x, build.add(Dequantize(), x))
    armnn.save(graph, "net.o", cpu="cortex-a53")
    with pytest.raises(armnn.Error, match="cortex-a7 takes a scale as small as 1e-39 for zero"):
        armnn.save(graph, "net.o", cpu="cortex-a7")


def test_a_model_beyond_the_reach_of_its_code_is_refused(monkeypatch):
    monkeypatch.setattr(program, "MAX_BYTES", 100)
    with pytest.raises(armnn.Error, match=r"its weights take [\d,]+ bytes.*quantize the model"):
        armnn.save(relu(), "net.o")


def test_options_for_the_other_kind_of_file_are_refused():
    with pytest.raises(armnn.Error, match="is for machine code"):
        armnn.save(relu(), "net.armnn", cpu="cortex-a53")
    with pytest.raises(armnn.Error, match="is a release of Arm NN"):
        armnn.save(relu(), "net.o", "23.08")
    assert "must end in .o" in armnn_convert.refusal(SHAPES, "net.armnn", "--cpu", "cortex-a53", status=2)
    assert "--target is for" in armnn_convert.refusal(SHAPES, "net.o", "--target", "23.08", status=2)
    assert "nearest names are cortex-a76" in armnn_convert.refusal(SHAPES, "net.o", "--cpu", "a76")
    assert files() == []


def test_the_commands_name_the_core_and_the_sizes():
    assert armnn_convert.json(SHAPES, "net.o", "--cpu", "raspberry-pi-4")["cpu"] == "cortex-a72"
    assert files() == ["net.h", "net.o"]
    sizes = armnn.footprint(armnn.load(SHAPES), cpu="cortex-m55")
    assert armnn_check.json(SHAPES, "-c", "CpuAcc", "--cpu", "cortex-m55")["export"] == {
        "sizes": asdict(sizes),
        "refusal": None,
    }
    assert armnn_check.json(SHAPES)["export"] is None
    armnn.save(beyond_cpu_acc(), "pools.armnn")
    answer = armnn_check("pools.armnn", "-c", "CpuAcc,CpuRef", "--cpu", "armv7").stdout
    assert "not possible: an export has only CpuAcc" in " ".join(answer.split())
