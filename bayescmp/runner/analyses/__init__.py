"""Everything that a plan can ask for. Each function's docstring lists its tables' columns."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from bayescmp.runner.analyses.base import Context, Output


class Analysis(NamedTuple):
    home: str  # module.function in this package; imported on use, so that planning stays light
    per_method: bool
    settings: tuple[str, ...] = ()  # the keys it reads, besides its method's and the protocol's
    methods: tuple[str, ...] | None = None  # per method: the only ones that it applies to
    held_out: bool = False  # it reads the protocol
    default: bool = True  # part of `compare` unless others are asked for

    def run(self, context: "Context") -> "Output":
        module, function = self.home.split(".")
        return getattr(import_module(f"{__name__}.{module}"), function)(context)


ANALYSES = {
    "scores": Analysis("accuracy.scores", True, ("costs",), held_out=True),
}
