"""What each structure left naive, and the trees that `tan` chose."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from bayescmp.reporting.document import Block, Caveat, Figure, Paragraph, Section, section
from bayescmp.reporting.figures.tree import tree
from bayescmp.reporting.tables import cut, tabulate
from bayescmp.reporting.views import StudyView
from bayescmp.reporting.wording import apart, counted, joined, shortened

_MOST_NOTES, _MOST_TREES, _MOST_EDGES = 10, 6, 8
_EDGE = ["parent", "child"]


def of_study(study: StudyView) -> list[Section]:
    return section("How columns depend on each other", study, _notes, _trees, _edges)


def _notes(study: StudyView) -> Iterator[Block]:
    if (table := study.table("structure")).empty:
        return
    notes = table[table["note"] != ""].drop_duplicates(["dataset", "note"])
    for row in notes.head(_MOST_NOTES).itertuples():
        yield Caveat(f"{_on(study, row.dataset)}{row.note}")
    if (more := len(notes) - _MOST_NOTES) > 0:
        yield Paragraph(f"The stored table structure has {counted(more, 'more such note')}.")
    tan = table[(table["structure"] == "tan") & (table["note"] == "") & (table["edges"] == 0)]
    for dataset, rows in list(tan.groupby("dataset", sort=False))[:_MOST_NOTES]:
        methods = joined(map(shortened, rows["method"].unique()))
        yield Paragraph(f"{_on(study, dataset)}No edge earned a place in the tree of {methods}.")


def _on(study: StudyView, dataset: str) -> str:
    return f"{shortened(dataset)}: " if len(study.results.datasets) > 1 else ""


def _distinct_trees(study: StudyView) -> list[tuple[str, list[str], pd.DataFrame]]:
    """Each one's dataset, the methods that share it, and its edges, from their first cell."""
    if (table := study.table("edges")).empty:
        return []
    table = table.assign(
        cell=table.groupby(["seed", *study.keys], dropna=False, sort=False).ngroup()
    )
    found: dict[tuple[str, ...], tuple[str, list[str], pd.DataFrame]] = {}
    for (dataset, method), rows in table.groupby(["dataset", "method"], sort=False):
        edges = rows[rows["cell"] == rows["cell"].iloc[0]]
        key = dataset, *edges[_EDGE].to_numpy().ravel()
        found.setdefault(key, (dataset, [], edges))[1].append(method)
    return list(found.values())


def _trees(study: StudyView) -> Iterator[Block]:
    if not (trees := _distinct_trees(study)):
        return
    some = (
        f" These are the first {_MOST_TREES} of {len(trees)}." if len(trees) > _MOST_TREES else ""
    )
    yield Paragraph(
        "Under tan, a column depends on the class and on its parent, to which its line leads up. A "
        "hollow dot is a root, and a column that is not shown has no edge. A bar is the mutual "
        "information of column and parent within the classes. An edge's direction means nothing. "
        f"A tree here is fitted to all the rows. Each split was scored with its own.{some}"
    )
    for dataset, methods, edges in trees[:_MOST_TREES]:
        caption = f"{_on(study, dataset)}The tree of {joined(map(shortened, methods))}."
        yield Figure("tree", caption, partial(tree, edges))


def _edges(study: StudyView) -> Iterator[Block]:
    if (table := study.table("edges")).empty:
        return
    keys = ["dataset", *_EDGE] if len(study.results.datasets) > 1 else _EDGE
    edges = table.sort_values("information", ascending=False, kind="stable")
    pairs = edges.assign(pair=list(map(frozenset, edges[_EDGE].to_numpy())))  # either way round
    edges = edges[~pairs.duplicated(["dataset", "pair"])]
    shown = edges.head(_MOST_EDGES)
    yield tabulate(
        "edges",
        f"The edges, strongest first. The CSV has those of every method.{cut(shown, edges)}",
        table,
        {key.title(): shown[key] for key in keys},
        {"Information, in nats": apart(shown["information"])},
    )
