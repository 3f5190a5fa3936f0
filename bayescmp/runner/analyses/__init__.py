"""Everything that a plan can ask for. Each function's docstring lists its tables' columns."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from bayescmp.models.methods import METHODS, PRIOR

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


_SAMPLED = tuple(name for name, method in METHODS.items() if method.sampled)
_NOT_SAMPLED = tuple(name for name in METHODS if name not in _SAMPLED)
_FOR_NUMBERS = tuple(name for name in METHODS if name != "complement")
_CLOSED_FORM = ("mle", "smoothed", "map", "exact")
_EXACT = METHODS["exact"].settings

ANALYSES = {
    "scores": Analysis("accuracy.scores", True, ("costs",), held_out=True),
    "learning_curve": Analysis("accuracy.learning_curve", True, (), _NOT_SAMPLED, held_out=True),
    "elpd": Analysis("accuracy.elpd", True, (), _CLOSED_FORM),
    "sampler": Analysis("sampling.sampler", True, (), _SAMPLED),
    "psis": Analysis("sampling.psis", True, (), ("pymc",)),
    "weights": Analysis("parameters.weights", True, (), ("weighted",)),
    "regions": Analysis("predictions.regions", True, ("pair",), _FOR_NUMBERS),
    "data": Analysis("data.summary", False),
    "parameters": Analysis("parameters.parameters", False, (*_EXACT, "level")),
    "uncertainty": Analysis("predictions.uncertainty", False, (*_EXACT, "level")),
    "sensitivity": Analysis("accuracy.sensitivity", False, _EXACT, held_out=True),
    "checks": Analysis("data.checks", False, (*PRIOR, "level")),
    "recovery": Analysis(
        "parameters.recovery",
        False,
        (*PRIOR, "level", "recovery.sizes", "recovery.repeats"),
        default=False,
    ),
    "calibration": Analysis(
        "sampling.calibration", False, (*PRIOR, "calibration.repeats"), default=False
    ),
}
