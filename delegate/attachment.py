"""The delegate within one interpreter, and the three functions of ours that LiteRT calls."""

import ctypes
from weakref import WeakValueDictionary

from ..core.errors import Error, UnsupportedError, within
from ..parsers.tflite.model import Model
from .callbacks import native_callback
from .context import Context, integers_at
from .options import DelegateOptions
from .partition import DelegatedPartition, Surroundings
from .piece import callees, name_of
from .recognition import subgraph_of
from .report import DelegateReport, OperatorReport
from .selection import Subject, reasons_to_leave
from .structures import (
    ALLOW_DYNAMIC_TENSORS,
    ERROR,
    OK,
    TfLiteDelegate,
    TfLiteDelegateParams,
    TfLiteNode,
    TfLiteRegistration,
)

KNOWN_RELEASES = "ai-edge-litert 1.2 to 2.4 and tflite-runtime 2.14"

# LiteRT holds only addresses, and the interpreter owns what they stand for.
_attachments: WeakValueDictionary[int, "Attachment"] = WeakValueDictionary()
_partitions: WeakValueDictionary[int, DelegatedPartition] = WeakValueDictionary()


class Attachment:
    def __init__(self, model: Model, source: str, options: DelegateOptions, may_group: bool) -> None:
        self._model = model
        self._source = source
        self._options = options
        self._entries = {0, *(signature.subgraph for signature in model.signatures().values())}
        self._may_hide_state = model.has_resources and len(self._entries) == 1 and may_group
        self._called: set[int] = set()
        """The subgraphs that LiteRT runs for the operators that it keeps."""
        self._indices: dict[int, int] = {}
        """Of the subgraphs, by the addresses of their contexts."""
        self._sites: dict[int, Surroundings] = {}
        self._reports: dict[int, DelegateReport] = {}
        self._partitions: dict[tuple[int, tuple[int, ...]], DelegatedPartition] = {}
        self._native = TfLiteDelegate(Prepare=_TAKE_OPERATORS, flags=ALLOW_DYNAMIC_TENSORS)
        self.address = ctypes.addressof(self._native)
        _attachments[self.address] = self

    def report(self) -> DelegateReport:
        reports = self._reports.values()
        operators = tuple(operator for report in reports for operator in report.operators)
        return DelegateReport(operators, sum(report.partition_count for report in reports))

    def take_operators(self, context: Context) -> None:
        """LiteRT offers each subgraph in turn, and does so again where another delegate has to start anew."""
        with within(self._source):
            index = self._index_of(context)
            if index in self._entries or index in self._called:
                self._take(index, context)

    def partition(self, context: Context, parameters: TfLiteDelegateParams) -> DelegatedPartition:
        positions = integers_at(parameters.nodes_to_replace)
        key = (context.address, positions)
        if key not in self._partitions:
            ends = map(integers_at, (parameters.input_tensors, parameters.output_tensors))
            self._partitions[key] = DelegatedPartition(self._sites[context.address], positions, *ends)
        return self._partitions[key]

    def _index_of(self, context: Context) -> int:
        if context.address not in self._indices:
            later = range(max(self._indices.values(), default=-1) + 1, self._model.subgraph_count)
            index = subgraph_of(context, self._model, later)
            if index is None:
                raise UnsupportedError(
                    "this LiteRT's structures are not those that the delegate knows, or the file has just changed; "
                    f"the delegate works with {KNOWN_RELEASES}"
                )
            self._indices[context.address] = index
        return self._indices[context.address]

    def _take(self, index: int, context: Context) -> None:
        subgraph = self._model.subgraph(index)
        plan = set(integers_at(context.execution_plan()))
        is_whole = plan == set(range(len(subgraph.operators)))
        is_called = index not in self._entries
        subject = Subject(self._model, index, plan, is_called, self._may_hide_state and is_whole and not is_called)
        reasons = reasons_to_leave(subject, self._options)
        left = [subgraph.operators[position] for position in reasons]
        self._called.update(callee for operator in left for callee in callees(operator))
        read = {*subgraph.outputs, *(tensor for operator in left for tensor in operator.inputs)}
        self._sites.setdefault(
            context.address, Surroundings(self._model, self._source, index, context, self._options, read)
        )

        context.replace([p for p in range(len(subgraph.operators)) if p not in reasons], _REGISTRATION, self.address)
        operators = tuple(
            OperatorReport(index, position, operator.kind, name_of(operator, subgraph), reasons.get(position))
            for position, operator in enumerate(subgraph.operators)
        )
        report = DelegateReport(operators, len(set(integers_at(context.execution_plan())) - plan))
        if report != self._reports.get(index):
            self._options.log("warning" if left else "info", f"subgraph {index}: {report}")
        self._reports[index] = report
        if left and not self._options.may_leave_operators:
            raise UnsupportedError(f"disable-tflite-runtime-fallback is set, but {report}")


def _take_operators(context: int, delegate: int) -> int:
    _attachments[delegate].take_operators(Context(context))
    return OK


def _prepare(context: int, address: int) -> int:
    try:
        node = TfLiteNode.from_address(address)
        parameters = TfLiteDelegateParams.from_address(node.builtin_data)
        partition = _attachments[parameters.delegate].partition(Context(context), parameters)
        node.user_data = id(partition)
        _partitions[id(partition)] = partition
        partition.prepare()
    except Exception as error:
        return _reported(context, error)
    return OK


def _invoke(context: int, address: int) -> int:
    try:
        _partitions[TfLiteNode.from_address(address).user_data].invoke()
    except Exception as error:
        return _reported(context, error)
    return OK


def _reported(context: int, error: Exception) -> int:
    text = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
    Context(context).report_error(f"Arm NN: {text}")
    return ERROR


# With success as the status, LiteRT lets a refusal through as it is, and we need not trust its ReportError.
_TAKE_OPERATORS = native_callback(_take_operators, rescue=lambda context, delegate: OK)
# After Ctrl-C a step is done again, so that, as with LiteRT's own operators, it is heard when the call is complete.
_REGISTRATION = TfLiteRegistration(
    prepare=native_callback(_prepare, rescue=_prepare),
    invoke=native_callback(_invoke, rescue=_invoke),
    custom_name=b"ArmNN",
    version=1,
)
