"""Which family models which columns, given the user's `families`."""

from collections import ChainMap
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayescmp.data.columns import Reader, Table
from bayescmp.data.dataset import USUAL_FAMILIES, Families, usual_families
from bayescmp.data.encoding import Numbers, Words
from bayescmp.data.ranks import Ordered
from bayescmp.data.text import Text
from bayescmp.errors import unknown
from bayescmp.families.auto import Auto
from bayescmp.families.base import Family
from bayescmp.families.registry import FAMILIES
from bayescmp.likelihoods.declaration import SHIPPED, Likelihood, shipped
from bayescmp.likelihoods.kernel import Kernel

_NAMED = ChainMap[str, type[Family]]({"kernel": Kernel, "auto": Auto}, FAMILIES)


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
    usual = usual_families(table)
    chosen, numeric = usual.copy(), usual != kinds.index("categorical")  # as places in `kinds`

    def code(family: Any) -> int:
        family = Text() if family == "text" else family
        if not (isinstance(family, Text | Likelihood) or family in (*_NAMED, *SHIPPED)):
            raise unknown("family", family, [*_NAMED, *SHIPPED, "text"])
        if family not in kinds:
            kinds.append(family)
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
        others = (chosen == kinds.index("auto")) & (usual != kinds.index("gaussian"))
        chosen[others] = usual[others]
    return {kind: np.flatnonzero(chosen == at) for at, kind in enumerate(kinds)}
