"""The weights that an LSTM may have, and which of them go together."""

from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple

from ..errors import LayerError
from ..tensor import Shape, TensorInfo


class LstmParameter(Enum):
    """Named as in Arm NN, and listed in the order of TfLite's inputs."""

    INPUT_TO_INPUT = "inputToInputWeights"
    INPUT_TO_FORGET = "inputToForgetWeights"
    INPUT_TO_CELL = "inputToCellWeights"
    INPUT_TO_OUTPUT = "inputToOutputWeights"
    RECURRENT_TO_INPUT = "recurrentToInputWeights"
    RECURRENT_TO_FORGET = "recurrentToForgetWeights"
    RECURRENT_TO_CELL = "recurrentToCellWeights"
    RECURRENT_TO_OUTPUT = "recurrentToOutputWeights"
    CELL_TO_INPUT = "cellToInputWeights"
    CELL_TO_FORGET = "cellToForgetWeights"
    CELL_TO_OUTPUT = "cellToOutputWeights"
    INPUT_BIAS = "inputGateBias"
    FORGET_BIAS = "forgetGateBias"
    CELL_BIAS = "cellBias"
    OUTPUT_BIAS = "outputGateBias"
    PROJECTION = "projectionWeights"
    PROJECTION_BIAS = "projectionBias"
    INPUT_NORM = "inputLayerNormWeights"
    FORGET_NORM = "forgetLayerNormWeights"
    CELL_NORM = "cellLayerNormWeights"
    OUTPUT_NORM = "outputLayerNormWeights"


class Gate(NamedTuple):
    """The parameters that belong to one gate."""

    input: LstmParameter
    recurrent: LstmParameter
    bias: LstmParameter
    norm: LstmParameter
    peephole: LstmParameter | None


def _gate(name: str) -> Gate:
    roles = (f"INPUT_TO_{name}", f"RECURRENT_TO_{name}", f"{name}_BIAS", f"{name}_NORM")
    input_weights, recurrent, bias, norm = (LstmParameter[role] for role in roles)
    return Gate(input_weights, recurrent, bias, norm, LstmParameter.__members__.get(f"CELL_TO_{name}"))


GATES = INPUT_GATE, FORGET_GATE, CELL_GATE, OUTPUT_GATE = tuple(map(_gate, ("INPUT", "FORGET", "CELL", "OUTPUT")))


def gates_of(given: Mapping[LstmParameter, object]) -> tuple[Gate, ...]:
    """Without weights of its own (CIFG), the input gate is whatever the forget gate leaves."""
    return GATES if INPUT_GATE.input in given else GATES[1:]


def check_parameters(given: Mapping[LstmParameter, TensorInfo], features: int, units: int, outputs: int) -> None:
    """Each feature is there for all gates or for none. Parameters of a missing input gate are ignored."""
    if min(features, units, outputs) < 1:
        raise LayerError(f"an LSTM cannot have {features} features, {units} cells and {outputs} outputs")
    shapes: dict[LstmParameter, Shape] = {}
    gates = gates_of(given)
    for gate in gates:
        shapes |= {gate.input: (units, features), gate.recurrent: (units, outputs), gate.bias: (units,)}
    for optional in ([gate.norm for gate in gates], [gate.peephole for gate in gates if gate.peephole]):
        # Arm NN's files may hold the input gate's peephole though they use none.
        if any(parameter in given for parameter in optional if parameter is not INPUT_GATE.peephole):
            shapes |= dict.fromkeys(optional, (units,))
    if LstmParameter.PROJECTION in given:
        shapes[LstmParameter.PROJECTION] = (outputs, units)
        shapes |= {LstmParameter.PROJECTION_BIAS: (outputs,)} if LstmParameter.PROJECTION_BIAS in given else {}
    elif outputs != units:
        raise LayerError(f"without a projection, {units} cells cannot give {outputs} outputs")
    for parameter, shape in shapes.items():
        if parameter not in given or given[parameter].shape != shape:
            found = list(given[parameter].shape) if parameter in given else "missing"
            raise LayerError(f"{parameter.value} is {found}, but must have shape {list(shape)}")
