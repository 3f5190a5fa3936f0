"""A forest of columns as an outline, one to a line, so that a hundred names can still be read."""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from bayescmp.reporting.figures.export import FONT_SIZE, GREY
from bayescmp.reporting.figures.layout import LINE, MARGIN, WIDTH, panels
from bayescmp.reporting.looks import BAYESIAN
from bayescmp.reporting.wording import shortened

_INDENT, _DEEPEST = 11, 8  # in points, and in steps
_ROW = LINE + 2
_BARS = 96  # points of width


def tree(edges: pd.DataFrame) -> Figure:
    """From `parent, child, information`. A bar beside each child gives its information."""
    places = _outline(edges)
    left, height = WIDTH - _BARS - MARGIN, _ROW * len(places)
    figure, (bars,) = panels([""], "Information, in nats", "", height=height, left=left)
    box = bars.get_position()
    names = figure.add_axes((0, box.y0, box.x0, box.height), xlim=(-MARGIN, left - MARGIN))
    names.set_axis_off()
    points = {name: (_INDENT * step, row) for row, (name, step) in enumerate(places.items())}
    elbows = [
        [points[parent], (points[parent][0], points[child][1]), points[child]]
        for parent, child in zip(edges["parent"], edges["child"], strict=True)
    ]
    names.add_collection(LineCollection(elbows, colors=GREY, linewidths=1), autolim=False)
    children = set(edges["child"])
    fills = [BAYESIAN.colour if name in children else "white" for name in points]
    x, y = zip(*points.values(), strict=True)
    names.scatter(x, y, 18, fills, edgecolors=BAYESIAN.colour, zorder=3)
    for name, (across, row) in points.items():
        room = (left - MARGIN - across - 12) / FONT_SIZE
        names.text(across + 6, row, shortened(name, room), va="center_baseline")
    rows = [points[child][1] for child in edges["child"]]
    bars.barh(rows, edges["information"], 0.6, color=BAYESIAN.colour)
    bars.set(yticks=[], xlim=(0, max(1.05 * edges["information"].max(), 1e-3)))
    bars.locator_params(axis="x", nbins=2)
    bars.grid(axis="x")
    for ax in (names, bars):
        ax.set_ylim(len(places) - 0.5, -0.5)
    return figure


def _outline(edges: pd.DataFrame) -> dict[str, int]:
    """Each column's indent, in the order of the lines.

    In a deep tree the largest branch goes straight down, so that the indent stays logarithmic.
    """
    below = defaultdict(list)
    for parent, child in zip(edges["parent"], edges["child"], strict=True):
        below[parent].append(child)

    def size(name: str) -> int:
        return 1 + sum(map(size, below[name]))

    def lines(name: str, step: int, straight: bool) -> Iterator[tuple[str, int]]:
        yield name, step
        children = sorted(below[name], key=size)
        for child in children:
            yield from lines(child, step + (not straight or child != children[-1]), straight)

    roots = edges["parent"][~edges["parent"].isin(edges["child"])].unique()
    plain, compact = (
        dict(line for root in roots for line in lines(root, 0, straight))
        for straight in (False, True)
    )
    return plain if max(plain.values()) <= _DEEPEST else compact
