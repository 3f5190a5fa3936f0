"""Everything that a plan can ask for. Each function's docstring lists its tables' columns."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from bayescmp.errors import unknown
from bayescmp.methods.base import Ability, Method
from bayescmp.methods.table import METHODS, PRIOR

if TYPE_CHECKING:
    from bayescmp.runner.analyses.base import Context, Output


class Analysis(NamedTuple):
    home: str  # module.function in this package; imported on use, so that planning stays light
    per_method: bool
    settings: tuple[str, ...] = ()  # the keys it reads, besides its method's and the protocol's
    needs: Ability = Ability.NONE  # of a method
    unless: Ability = Ability.NONE  # a method that has any of these is left out
    follows: tuple[str, ...] = ()  # keys that it obeys where a method has them, as it fits that too
    held_out: bool = False  # it reads the protocol
    posterior: bool = False  # it reads `exact`'s fit, or `pymc`'s where there is no closed form
    default: bool = True  # part of `compare` unless others are asked for

    def suits(self, method: Method, closed_form: bool = True) -> bool:
        """With no `closed_form`, a method that samples `exact`'s model takes its place."""
        if not closed_form and method.can(Ability.SAMPLED | Ability.FROM_STATISTICS):
            return method.can(self.needs)
        return method.can(self.needs) and not method.abilities & self.unless

    def run(self, context: "Context") -> "Output":
        module, function = self.home.split(".")
        return getattr(import_module(f"{__name__}.{module}"), function)(context)


_EXACT = METHODS["exact"].settings

ANALYSES = {
    "scores": Analysis("accuracy.scores", True, ("costs",), held_out=True),
    "twins": Analysis("screening.twins", False, held_out=True),
    "screening": Analysis("screening.screening", False),
    "learning_curve": Analysis(
        "accuracy.learning_curve", True, unless=Ability.SAMPLED, held_out=True
    ),
    "elpd": Analysis("accuracy.elpd", True, needs=Ability.LEAVE_ONE_OUT),
    "sampler": Analysis("sampling.sampler", True, needs=Ability.SAMPLED),
    "psis": Analysis("sampling.psis", True, needs=Ability.SAMPLED | Ability.FROM_STATISTICS),
    "weights": Analysis("estimates.weights", True, needs=Ability.WEIGHTS),
    "gains": Analysis("accuracy.gains", True, needs=Ability.STACKS),
    "regions": Analysis("predictions.regions", True, ("pair",), Ability.ANY_COLUMNS),
    "data": Analysis("data.summary", False),
    "parameters": Analysis("estimates.parameters", False, (*_EXACT, "level"), posterior=True),
    "conflict": Analysis("estimates.conflict", False, (*_EXACT, "level")),
    "uncertainty": Analysis(
        "predictions.uncertainty",
        False,
        (*_EXACT, "level"),
        follows=METHODS["smoothed"].settings,
        posterior=True,
    ),
    "sensitivity": Analysis("accuracy.sensitivity", False, _EXACT, held_out=True),
    "checks": Analysis("data.checks", False, (*PRIOR, "level")),
    "recovery": Analysis(
        "estimates.recovery",
        False,
        (*PRIOR, "level", "recovery.sizes", "recovery.repeats"),
        default=False,
    ),
    "calibration": Analysis(
        "sampling.calibration", False, (*PRIOR, "calibration.repeats"), default=False
    ),
    "unlabelled": Analysis("unlabelled.parameters", True, ("level",), follows=PRIOR, default=False),
}
SCREENS = ("twins", "screening")  # they come with `data`
FOR_THE_ANSWER = ("scores", *SCREENS)  # `compare` runs these, whatever else is asked for


def named_analyses(name: str) -> list[str]:
    """The analysis of this name, or those that "data", "default" or "all" stands for."""
    groups = {each: [each] for each in ANALYSES}
    groups["data"] += SCREENS
    groups |= {"all": list(ANALYSES), "default": [k for k, v in ANALYSES.items() if v.default]}
    if name.strip().lower() not in groups:
        raise unknown("analysis", name, groups)
    return groups[name.strip().lower()]
