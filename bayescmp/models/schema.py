"""Which family models which columns, and the statistics of a whole model."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayescmp.data.columns import Reader, Table
from bayescmp.data.dataset import USUAL_FAMILIES, Families, usual_families
from bayescmp.data.encoding import Numbers, Words
from bayescmp.data.levels import Levels
from bayescmp.data.ranks import Ordered
from bayescmp.data.text import Text
from bayescmp.errors import UserError, listing, unknown
from bayescmp.families.auto import Auto
from bayescmp.families.base import Arrays, Family, mapped
from bayescmp.families.categorical import Label
from bayescmp.families.registry import FAMILIES
from bayescmp.likelihoods.declaration import SHIPPED, Likelihood, shipped
from bayescmp.likelihoods.kernel import Kernel

MOST_PARAMETERS = 2**27  # classes x slots: a gigabyte for each statistic
_NAMED = ChainMap[str, type[Family]]({"kernel": Kernel, "auto": Auto}, FAMILIES)


class Statistics(NamedTuple):
    """All that a model knows of its training rows."""

    rows: np.ndarray  # (classes,) the weight of each class's rows
    blocks: tuple[Arrays, ...]

    def of_classes(self, classes: slice) -> "Statistics":
        blocks = (mapped(stats, lambda each: each[classes]) for stats in self.blocks)
        return Statistics(self.rows[classes], tuple(blocks))


@dataclass(frozen=True, eq=False)
class Schema:
    """The training columns, the classes, and the blocks that model the columns."""

    names: Sequence[str] | None
    width: int
    classes: np.ndarray
    blocks: tuple[Family, ...]
    chosen: Mapping[str, str] = field(default_factory=dict)  # by column, what `auto` picked
    sparse: bool = False  # the training rows came as a sparse matrix

    def __post_init__(self) -> None:
        slots = sum(block.encoding.width for block in self.blocks)
        if len(self.classes) * slots > MOST_PARAMETERS:
            raise UserError(
                f"{len(self.classes):,} classes x {slots:,} columns, levels and words is over the "
                f"limit of {MOST_PARAMETERS:,} parameters. Drop columns that are identifiers, or "
                "raise the minimum frequency of words."
            )

    @cached_property
    def label(self) -> Label:
        levels = (tuple(map(str, self.classes.tolist())),)
        return Label(Levels(np.zeros(1, int), ["class"], levels, np.ones(1, bool)))

    @cached_property
    def block_names(self) -> list[str]:
        names = [block.name for block in self.blocks]
        repeats = (names[:at].count(name) for at, name in enumerate(names))
        return [f"{name}{n + 1}" if n else name for name, n in zip(names, repeats, strict=True)]

    @property
    def mergeable(self) -> bool:
        return not self.chosen and all(block.encoding.mergeable for block in self.blocks)

    @property
    def undecided(self) -> bool:
        """Whether some columns' families are still to be chosen from the training rows."""
        return any(isinstance(block, Auto) for block in self.blocks)

    def merge(self, a: Statistics, b: Statistics) -> Statistics:
        pairs = zip(self.blocks, a.blocks, b.blocks, strict=True)
        return Statistics(a.rows + b.rows, tuple([block.merge(p, q) for block, p, q in pairs]))

    def locate(self, table: Table, model: str = "the model") -> np.ndarray:
        """Where each training column stands in `table`: by name if both have names."""
        if self.names is not None and table.names is not None and self.names != table.names:
            places = {name: place for place, name in enumerate(table.names)}
            if not (absent := [name for name in self.names if name not in places]):
                return np.array([places[name] for name in self.names], int)
            if named(self.names) and named(table.names):
                raise UserError(
                    f"These columns of the training data are absent: {listing(absent)}."
                )
        if table.width != self.width:
            raise UserError(
                f"X has {table.width} features, but {model} is expecting {self.width} features "
                "as input."
            )
        return np.arange(self.width)


def named(names: Sequence[str] | None) -> bool:
    """Whether columns have names. A frame made from an array has only its positions."""
    return names is not None and any(name != str(place) for place, name in enumerate(names))


def learn_blocks(table: Table, families: Families) -> list[tuple[Family, Reader]]:
    """One block for each family in use and one for each text column, with its training rows."""
    groups = _group(table, families)
    blocks: list[tuple[Family, Reader]] = []
    for name, family in _NAMED.items():
        if len(columns := groups.pop(name, ())):
            encoding, reader = family.encoder.learn(table, np.asarray(columns))
            blocks.append((family(encoding), reader))
    for kind in [kind for kind in groups if kind in SHIPPED or isinstance(kind, Likelihood)]:
        from bayescmp.likelihoods.family import Declared

        likelihood = shipped(kind) if isinstance(kind, str) else kind
        encoder = Ordered if likelihood.ranked else Numbers
        if len(columns := groups.pop(kind)):
            encoding, reader = encoder.learn(table, columns)
            blocks.append((Declared(encoding, likelihood), reader))
    texts = {int(column): text for text, columns in groups.items() for column in columns}
    for column, text in sorted(texts.items()):
        words, reader = Words.count(table, np.array([column]), text)
        blocks.append((FAMILIES[text.family](words), reader))
    return blocks


def _group(table: Table, families: Families) -> dict[Any, Any]:
    """Each family name, `Text` or `Likelihood`, and the positions of its columns."""
    kinds: list[str | Text | Likelihood] = [*USUAL_FAMILIES, "bernoulli"]
    chosen = usual_families(table)
    numeric = chosen != kinds.index("categorical")

    def code(family: Any) -> int:
        family = Text() if family == "text" else family
        if not (isinstance(family, Text | Likelihood) or family in (*_NAMED, *SHIPPED)):
            raise unknown("family", family, [*_NAMED, *SHIPPED, "text"])
        kinds.extend([family] * (family not in kinds))
        return kinds.index(family)

    if isinstance(families, Mapping):
        names = [table.name(place) for place in range(table.width)]
        places: dict[Any, int] = {name: place for place, name in enumerate(names)}
        for column, family in families.items():
            place = places.get(str(column), column)
            if not (isinstance(place, int | np.integer) and -table.width <= place < table.width):
                raise unknown("column", column, names)
            chosen[place] = code(family)
    elif families is not None:
        chosen[:] = code(families)
    # Two named levels, such as yes and no, are the same model under either name.
    for at in np.flatnonzero((chosen == kinds.index("bernoulli")) & ~numeric).tolist():
        if table.column(at).dtype.kind != "b":
            chosen[at] = kinds.index("categorical")
    if "auto" in kinds:  # which is for dense numbers, and leaves other columns as they would be
        usual = usual_families(table)
        others = (chosen == kinds.index("auto")) & (usual != kinds.index("gaussian"))
        chosen[others] = usual[others]
    return {kind: np.flatnonzero(chosen == at) for at, kind in enumerate(kinds)}
