"""What a user would do with a file. Anything but a result or an armnn.Error escapes from here."""

import numpy as np
from click.testing import CliRunner

import armnn
from armnn.cli import run
from armnn.core.layers import ControlFlow
from armnn.core.provenance import provenance_of
from support.armnn_files import random_arguments
from support.graphs import graph_of, variable

MAX_BYTES, MAX_MULTIPLIES, MAX_LAYERS = 2**24, 2**26, 5000
"""A mutant above these is slow by rights, so it is only checked."""
OPEN_SIZES = (6, 17, 3, 1, 0)

_seen = set()


def try_model(path):
    """How far it got."""
    stage = "refused"
    try:
        graph, stage = armnn.load(path), "loaded"
        example = provenance_of(graph).example or graph
        if (fingerprint := _fingerprint(example)) in _seen:
            return "loaded as an earlier one"
        _seen.add(fingerprint)
        if _is_large(example):
            armnn.check(graph)
            return stage
        for backends in (["CpuAcc", "CpuRef"], ["CpuRef"]):
            _run_each(armnn.compile(graph, backends, threads=1), list(_runs(graph)))
            stage = "ran"
        armnn.save(graph, saved := path.with_name("saved.armnn"))
    except armnn.Error as error:
        _check_refusal(error)
        return stage
    armnn.load(saved)
    return stage


def try_input(path, arguments):
    """`arguments` are those of armnn-run, but for the last."""
    result = CliRunner().invoke(run.main, [*arguments, str(path)], catch_exceptions=False)
    assert result.exit_code in (0, 1) and "MemoryError" not in result.stderr, result.stderr
    return "refused" if result.exit_code else "ran"


def _runs(graph):
    """All open axes of a run have one size, which is what most models take."""
    infos = [tensor.info for tensor in graph.inputs.values()]
    rng = np.random.default_rng(0)
    for size in OPEN_SIZES if any(None in info.shape for info in infos) else [None]:
        exact = [variable([size if each is None else each for each in info.shape], info.encoding) for info in infos]
        yield dict(zip(graph.inputs, random_arguments(graph_of(exact, exact), rng), strict=True))


def _run_each(network, runs):
    """A size that is refused must not keep the others from being tried."""
    refusals = []
    for inputs in runs:
        try:
            network.run(inputs)
        except armnn.Error as error:
            _check_refusal(error)
            refusals.append(error)
    if len(refusals) == len(runs):
        raise refusals[0]


def _check_refusal(error):
    """The limit on memory is this fuzzer's. Without it, a small file would have taken all that there is."""
    while error:
        if isinstance(error, MemoryError):
            raise error
        error = error.__context__


def _nodes(graph):
    for node in graph.nodes:
        yield node
        for inner in node.layer.graphs if isinstance(node.layer, ControlFlow) else ():
            yield from _nodes(inner)


def _is_large(graph):
    nodes = list(_nodes(graph))
    tensors = {*graph.arguments, *graph.results, *(x for node in nodes for x in (*node.inputs, *node.outputs))}
    multiplies = sum(node.layer.multiplies(node.input_infos, node.output.info) for node in nodes)
    nbytes = sum(tensor.info.nbytes for tensor in tensors)
    return nbytes > MAX_BYTES or multiplies > MAX_MULTIPLIES or len(nodes) > MAX_LAYERS


def _fingerprint(graph):
    """Many mutations change only a name or a weight, and compiling is most of the cost."""

    def described(tensor):
        return tensor.info, None if tensor.value is None or tensor.info.size > 16 else tensor.value.tobytes()

    layers = ((repr(node.layer), *map(described, (*node.inputs, *node.outputs))) for node in _nodes(graph))
    return hash((*layers, *map(described, (*graph.arguments, *graph.results))))
