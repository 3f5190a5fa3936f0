"""Panels placed by arithmetic, in points. Matplotlib's layout engines would treble the time.

Every figure has one width, at which its text can be read on a phone and in a journal's column.
"""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from bayescmp.reporting.escape import one_line
from bayescmp.reporting.figures.export import FONT_SIZE
from bayescmp.reporting.looks import Look, Looks
from bayescmp.reporting.wording import ems, fitting, shortened

WIDTH = 324
LINE = 11  # the height of a line of text
MARGIN = 10
GAP = 12
_HANDLE = 20  # the width of a legend's sample of a line
_KEY_EMS = 30


def panels(
    titles: Sequence[str],
    xlabel: str,
    ylabel: str,
    *,
    columns: int = 2,
    height: float | None = None,
    left: float = 44,
    right: float = MARGIN,
    below: float = 16,
    shared: bool = False,
    legend: Looks | None = None,
) -> tuple[Figure, list[Axes]]:
    """A figure with one panel for each title. `left` and `below` are room for tick labels.

    Panels whose vertical axis is `shared` have its numbers once, and so sit closer.
    """
    columns, between = min(len(titles), columns), GAP if shared else 32
    rows = math.ceil(len(titles) / columns)
    width = (WIDTH - left - right - between * (columns - 1)) / columns
    height = height or (170 if columns == 1 else max(0.8 * width, 80))
    headings = [
        wrapped(title, width + min(between, 2 * right) - 4) if title else [] for title in titles
    ]
    above = max(map(len, headings)) * LINE + 5
    legend = legend or {}
    key_height = len(_key_rows(legend)) * (LINE + 2) + 4 * bool(legend)
    body = rows * (above + height + below)
    total = key_height + body + LINE + 3

    figure = Figure(figsize=(WIDTH / 72, total / 72))
    axes = []
    for position, heading in enumerate(headings):
        row, column = divmod(position, columns)
        x = left + column * (width + between)
        y = total - key_height - (row + 1) * (above + height + below) + below
        ax = figure.add_axes((x / WIDTH, y / total, width / WIDTH, height / total))
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_label_coords(0, 0)  # a fixed place spares measuring every tick
            axis.set_major_locator(MaxNLocator(6 if columns == 1 else 4, steps=[1, 2, 5, 10]))
        if columns > 1:
            ax.locator_params(axis="x", nbins=3)
        if shared and column:
            ax.tick_params(labelleft=False)
        for line, text in enumerate(reversed(heading)):
            place = (x + width / 2) / WIDTH, (y + height + 4 + line * (LINE - 1)) / total
            figure.text(*place, text, ha="center")
        axes.append(ax)

    xlabel = shortened(xlabel, (WIDTH - MARGIN) / FONT_SIZE)
    centre = min((left + WIDTH - right) / 2, WIDTH - 4 - ems(xlabel) * FONT_SIZE / 2)
    figure.text(centre / WIDTH, 4 / total, xlabel, ha="center")
    middle = (LINE + 3 + below + (body - above - below) / 2) / total
    ylabel = shortened(ylabel, body / FONT_SIZE)
    figure.text(9 / WIDTH, middle, ylabel, ha="center", rotation=90, rotation_mode="anchor")
    _key(figure, legend, total)
    return figure, axes


def _key_rows(legend: Looks) -> list[dict[str, float]]:
    """The legend's names and their widths, in rows that fit."""
    rows: list[dict[str, float]] = []
    for name in legend:
        width = ems(shortened(name, _KEY_EMS)) * FONT_SIZE + _HANDLE + 7
        if not rows or sum(rows[-1].values()) + width > WIDTH:
            rows.append({})
        rows[-1][name] = width
    return rows


def _key(figure: Figure, legend: Looks, total: float) -> None:
    for number, row in enumerate(_key_rows(legend)):
        x, y = (WIDTH - sum(row.values())) / 2 + 2, total - (number + 0.5) * (LINE + 2)
        for name, width in row.items():
            handle = [(x + share * (_HANDLE - 4)) / WIDTH for share in (0, 0.5, 1)], [y / total] * 3
            figure.add_artist(Line2D(*handle, markevery=[1], **style(legend[name])))
            figure.text((x + _HANDLE) / WIDTH, (y - 3) / total, shortened(name, _KEY_EMS))
            x += width


def style(look: Look) -> dict:
    """A look as the keywords of a line."""
    return {"color": look.colour, "marker": look.marker, "linestyle": look.dashes, "mew": 0}


def logarithmic(axis: Axis, low: float, high: float) -> None:
    """Give a log axis a few plain numbers as ticks."""
    decades = math.log10(high / low)
    narrow = axis.axes.get_position().width < 0.5
    if decades < 0.8:
        axis.set_major_locator(MaxNLocator(3 if narrow else 5, steps=[1, 2, 5, 10]))
    else:
        subs = (1,) if decades > (1.9 if narrow else 2.6) else (1, 3)
        axis.set_major_locator(LogLocator(subs=subs, numticks=5 if narrow else 8))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


def wrapped(name: str, room: float) -> list[str]:
    """A label on at most two lines of `room` points."""
    text, room = one_line(name), room / FONT_SIZE
    cut = fitting(text, room)
    if cut == len(text):
        return [text]
    cut = max(text.rfind(" ", cut // 2, cut + 1), text.rfind("_", cut // 2, cut) + 1) or cut
    return [text[:cut], shortened(text[cut:].strip(), room)]
