"""Reductions. A work-item has one vector of the output, or on a GPU shares it with its work-group if there are few."""

from ....arithmetic import mean_multipliers
from ....layers import BinaryOperation, Reduce, ReduceOperation
from ....tensor import FLOAT32, FLOAT64, INT64, UINT64
from ...views import View
from ..codegen.conversions import centred, decode, encode, scale_steps
from ..codegen.kernel import KernelWriter, Value, innermost, locate, power_of_two_within
from ..codegen.operations import divide, operate
from ..site import Site, generates

COMBINATIONS = {
    ReduceOperation.SUM: BinaryOperation.ADD,
    ReduceOperation.MEAN: BinaryOperation.ADD,
    ReduceOperation.PROD: BinaryOperation.MUL,
    ReduceOperation.MAX: BinaryOperation.MAXIMUM,
    ReduceOperation.MIN: BinaryOperation.MINIMUM,
}

BUSY_ITEMS = 2**16
"""About how many work-items it takes to occupy a GPU."""

SHORTEST_SHARE = 8
"""A member of a team has at least so many elements to itself."""


@generates(Reduce)
def reduce(layer: Reduce, site: Site) -> View:
    (x,), combination = site.inputs, COMBINATIONS[layer.operation]
    kept = x.transposed([axis for axis in range(len(x.shape)) if axis not in layer.axes])
    reduced = x.transposed(layer.axes)
    code = site.kernel(kept) if innermost(kept)[1] == 1 else KernelWriter(site.device, 1)
    team = _team_size(code, kept.size, reduced.size)
    member, members = ("get_local_id(0)", "get_local_size(0)") if team > 1 else ("0", "1")
    with site.each_vector(code, kept.size, team) as at:
        first = code.address(x.dtype, f"{code.pointer(x)} + {locate(kept, at)}")
        total = _term(layer, site, code, code.read(x.dtype, f"{first} + {locate(reduced, member)}"))
        with code.block(f"for (uint i = {member} + {members}; i < {reduced.size}; i += {members})"):
            term = _term(layer, site, code, code.read(x.dtype, f"{first} + {locate(reduced, 'i')}"))
            code.line(f"{total} = {operate(code, combination, total, term)};")
        if team > 1:
            total = _combine_team(code, combination, total, team)
        site.finish(code, at, _result(layer, site, code, total))
    return site.output


def _is_quantized_sum(layer: Reduce, site: Site) -> bool:
    is_quantized = site.infos[0].quantization and site.result.quantization
    return bool(is_quantized) and COMBINATIONS[layer.operation] is BinaryOperation.ADD


def _term(layer: Reduce, site: Site, code: KernelWriter, stored: Value) -> Value:
    """Sums are taken in 64 bits, as on CpuRef, if the device has such floats."""
    (source,) = site.infos
    if _is_quantized_sum(layer, site):
        return code.convert(centred(code, stored, source.encoding), INT64)
    term = decode(code, stored, source.encoding)
    if COMBINATIONS[layer.operation] is not BinaryOperation.ADD or source.dtype == UINT64:
        return term
    return code.convert(term, INT64 if not source.is_real else FLOAT64 if code.device.has_float64 else FLOAT32)


def _result(layer: Reduce, site: Site, code: KernelWriter, total: Value) -> Value:
    (source,), output = site.infos, site.result
    count = layer.count(source) if layer.operation is ReduceOperation.MEAN else 1
    if _is_quantized_sum(layer, site):
        return scale_steps(code, total, code.number(float(mean_multipliers(source, output, count))), output.encoding)
    return encode(code, divide(code, total, code.number(count, total.dtype)) if count > 1 else total, output.encoding)


def _team_size(code: KernelWriter, outputs: int, count: int) -> int:
    device = code.device
    # Half of the local memory is left to the driver, which may keep a kernel's arguments there.
    fitting = min(device.max_group_size, device.local_bytes // 2 // (code.lanes * INT64.itemsize))
    useful = min(count // SHORTEST_SHARE, BUSY_ITEMS * code.lanes // outputs)
    return 1 if device.is_cpu else power_of_two_within(min(fitting, useful))


def _combine_team(code: KernelWriter, combination: BinaryOperation, total: Value, team: int) -> Value:
    """Halves the members' totals in local memory until one is left. Only the first member goes on."""
    code.line(f"local {code.type(total.dtype)} totals[{team}];")
    member = code.index("get_local_id(0)")
    own, partner = (Value(f"totals[{place}]", total.dtype) for place in (member, f"{member} + reach"))
    code.line(f"{own} = {total};")
    with code.block("for (int reach = get_local_size(0) / 2; reach > 0; reach /= 2)"):
        code.line("barrier(CLK_LOCAL_MEM_FENCE);")
        with code.block(f"if ({member} < reach)"):
            code.line(f"{own} = {operate(code, combination, own, partner)};")
    code.line(f"if ({member} > 0) return;")
    return code.let(total.dtype, own.name)
