"""The names of the built-in and simulated sets. Planning a study reads this, so it stays light."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

from bayescmp.data import limits
from bayescmp.errors import UserError, unknown

BUILT_IN = {
    "iris": "Fisher's 150 flowers: 4 measurements, 3 species",
    "wine": "178 Italian wines: 13 measurements, 3 cultivars",
    "breast-cancer": "569 Wisconsin tumours: 30 measurements, 2 diagnoses",
    "digits": "1,797 handwritten digits: 8 x 8 pixels, 10 classes",
    "penguins": "344 Palmer penguins: mixed columns, missing cells, 3 species",
    "coin": "49 heads in 80 tosses: a class prior and no columns",
    "li-hang": "Li Hang's example 4.1: 15 rows, 2 categorical columns",
    "six-points": "6 points in the plane, 3 classes",
    "manning": "Manning, Raghavan and Schütze's example 13.1: 4 documents as word counts",
    "abusive-words": "40 invented forum posts, model-labelled abusive or clean",
}
SIMULATORS = {
    "sim-gaussian": "simulated normal columns",
    "sim-categorical": "simulated categorical columns",
    "sim-bernoulli": "simulated 0/1 columns",
    "sim-multinomial": "a simulated block of counts",
    "sim-poisson": "simulated Poisson counts",
    "sim-mixed": "simulated normal, categorical, 0/1 and Poisson columns in turn",
}
DATASETS = BUILT_IN | SIMULATORS


@dataclass(frozen=True)
class Knobs:
    """What can be set in a simulator. At the defaults, the naive Bayes assumptions hold."""

    rows: int = 500
    columns: int = 6
    classes: int = 3
    levels: int = 4  # of a categorical column
    separation: float = 0.7  # spread of the classes' parameters
    imbalance: float = 1.0  # the commonest class's probability over the rarest's
    correlation: float = 0.0  # between any two columns, within a class
    tails: float = 0.0  # 1 / degrees of freedom of the noise: 0 is normal, 1 Cauchy
    missing: float = 0.0  # share of cells
    seed: int = 0

    @classmethod
    def parse(cls, given: Mapping[str, object]) -> Self:
        """Knobs from numbers or their text, each checked against its range."""
        kinds = {field.name: field.type for field in fields(cls)}
        values: dict[str, float] = {}
        for name, value in given.items():
            if name not in kinds:
                raise unknown("knob", name, kinds)
            least, most = _RANGES[name]
            whole = kinds[name] is int
            try:
                number = float(str(value))
            except ValueError:
                number = math.nan
            if not least <= number <= most or (whole and not number.is_integer()):
                kind = "a whole number" if whole else "a number"
                raise UserError(f"{name} must be {kind} from {least:,} to {most:,}, not {value}.")
            values[name] = int(number) if whole else number
        knobs = cls(**values)  # type: ignore[arg-type]
        limits.check_shape(max(knobs.rows, knobs.classes * knobs.levels), knobs.columns)
        return knobs


_RANGES = {
    "rows": (2, limits.CELLS),
    "columns": (1, limits.COLUMNS),
    "classes": (2, limits.CLASSES),
    "levels": (2, limits.LEVELS),
    "separation": (0, 5),
    "imbalance": (1, 1_000_000),
    "correlation": (0, 1),
    "tails": (0, 1),
    "missing": (0, 0.99),
    "seed": (0, 2**53),
}
KNOBS = tuple(_RANGES)
