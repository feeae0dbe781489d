"""What a model would take on the CPU that the user named."""

from dataclasses import asdict, dataclass

from ... import Error, Footprint, Graph, Report, footprint
from ...data.words import counted
from ..common.options import Placing


@dataclass(frozen=True)
class Export:
    sizes: Footprint | None
    refusal: str | None

    @classmethod
    def asked_for(cls, graph: Graph, report: Report, placing: Placing) -> "Export | None":
        """Only naming a CPU asks for it, since it takes a compilation."""
        if not placing.cpu or all(backend.name != "CpuAcc" for backend in report.backends):
            return None
        options = {name: value for name, value in vars(placing).items() if name not in ("backends", "device")}
        try:
            return cls(footprint(graph, **options), None)
        except Error as error:
            return cls(None, str(error).removeprefix(f"{graph.source}: "))

    def __str__(self) -> str:
        if self.sizes is None:
            return f"not possible: {self.refusal}"
        code, weights, working = (counted(size, "byte") for size in asdict(self.sizes).values())
        return f"{code} of code, {weights} of weights, and {working} of working memory"
