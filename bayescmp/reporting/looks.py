"""How each series is drawn. Colour, marker and dashes all differ, so grey print works too."""

from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any, NamedTuple


class Look(NamedTuple):
    colour: str
    marker: str = "o"
    dashes: Any = "-"  # a matplotlib line style


type Looks = Mapping[str, Look]

# Okabe and Ito's colour-blind-safe set, then Paul Tol's. Warm is frequentist and cool is Bayesian.
METHOD_LOOKS = {
    "mle": Look("#d55e00", "s"),
    "smoothed": Look("#e69f00", "D", (0, (3, 3))),
    "calibrated": Look("#a6761d", "p", (0, (4, 1.5))),
    "map": Look("#cc79a7", "v", (0, (1, 1))),
    "exact": Look("#56b4e9", "o"),
    "pymc": Look("#0072b2", "^", (0, (1.5, 2))),
    "hierarchical": Look("#332288", "P", (0, (5, 1.5, 1, 1.5))),
    "weighted": Look("#009e73", "X"),
    "stacked": Look("#114b2a", "*", (0, (6, 1.5))),
    "complement": Look("#666666", "<", (0, (1, 1))),
    "logistic": Look("#000000", ">", (0, (2, 1.5))),
    "forest": Look("#555555", "h", (0, (5, 1.5, 1, 1.5))),
    "base_rate": Look("#8c8c8c", ".", (0, (6, 2))),
}
_SPARE = (
    Look("#882255", ">"),
    Look("#44aa99", "p", (0, (4, 1.5))),
    Look("#999933", "h", (0, (2, 1.5))),
    Look("#661100", "*", (0, (1, 1))),
    Look("#aa4499", "d"),
    Look("#117733", "8", (0, (5, 1.5, 1, 1.5))),
    Look("#cc6677", "H", (0, (4, 1.5))),
    Look("#88ccee", "o", (0, (2, 1.5))),
)
FREQUENTIST, BAYESIAN = METHOD_LOOKS["mle"], Look("#0072b2")
NEUTRAL = Look("#59636e")


def method_looks(methods: Mapping[str, str]) -> Looks:
    """A look for each label (label -> method). A method's first label takes the method's own."""
    free = {name: look for name, look in METHOD_LOOKS.items() if name not in methods}
    spare = cycle(_SPARE)
    return {
        label: METHOD_LOOKS.get(label) or free.pop(method, None) or next(spare)
        for label, method in methods.items()
    }


def other_looks(names: Iterable[str]) -> Looks:
    """Looks for classes, chains and the like, in colours other than those that the methods keep."""
    looks = map(Look, cycle(look.colour for look in _SPARE), cycle("o^sDvPX"))
    return dict(zip(dict.fromkeys(names), looks, strict=False))
