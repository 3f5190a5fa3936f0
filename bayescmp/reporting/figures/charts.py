"""Curves and intervals, drawn from tidy frames."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from bayescmp.reporting.figures.export import FAINT, FONT_SIZE, GREY
from bayescmp.reporting.figures.layout import LINE, logarithmic, panels, style, wrapped
from bayescmp.reporting.looks import Look, Looks
from bayescmp.reporting.wording import ems, settings_apart, shortened

_GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": (0, (3, 2)), "zorder": 1}
_MOST_MARKERS = 14  # on one line
_STRIP = 64  # the height of a panel that takes the whole width, among several


def curves(
    points: pd.DataFrame,
    looks: Looks,
    xlabel: str,
    ylabel: str,
    guide: float | Literal["diagonal"] | None = None,
    log: str = "",
    ylim: tuple[float, float] | None = None,
    steps: bool = False,
) -> Figure:
    """A line for each `series` through (`x`, `y`), in each `panel` if there is that column.

    Columns `lower` and `upper` add error bars. An axis named in `log` is logarithmic where its
    values are positive and span a factor of ten. An `x` that is not numeric is spaced evenly.
    Panels share their vertical axis if `ylim` is given.
    """
    points = points if "panel" in points else points.assign(panel="")
    groups = dict(list(points.groupby("panel", sort=False)))
    present = set(points["series"])
    keyed = present - set(groups) - {""}  # a panel's title may name its one series
    legend = {name: look for name, look in looks.items() if name in keyed}
    titles = list(map(str, groups))
    shared = ylim is not None
    columns = 3 if shared and len(titles) != 4 and max(map(ems, titles)) < 10 else 2
    height = None
    if len(titles) > 1 and points["x"].dtype.kind not in "fiu" and points["x"].nunique() > 3:
        columns, height = 1, _STRIP  # or the names along x would not fit
    figure, axes = panels(
        titles, xlabel, ylabel, columns=columns, height=height, legend=legend, shared=shared
    )
    for ax, panel in zip(axes, groups.values(), strict=True):
        if panel["x"].dtype.kind not in "fiu":
            panel = panel.assign(x=_spaced_evenly(ax, panel["x"]))
        _scale(ax, panel, log)
        lines = panel.sort_values("x", kind="stable").groupby("series", sort=False)
        for position, (name, line) in enumerate(lines):
            _line(ax, line, looks[str(name)], steps, 1.5 * (position - (len(lines) - 1) / 2))
        if guide == "diagonal":
            ax.plot((0, 1), (0, 1), **_GUIDE)
        elif guide is not None:
            ax.axhline(guide, **_GUIDE)
        if ylim:
            ax.set_ylim(ylim)
        ax.grid(axis="y")
    return figure


def _line(ax: Axes, line: pd.DataFrame, look: Look, steps: bool, aside: float) -> None:
    """Its error bars stand `aside` by some points, clear of the other lines'."""
    x = line["x"].to_numpy(float)
    options: dict[str, Any] = {"markevery": -(-len(x) // _MOST_MARKERS)}
    if look.dashes == "none":
        options = {"alpha": 0.7}
    elif steps:
        options = {"drawstyle": "steps-mid", "linewidth": 1}
    layer = 2 if look.dashes == "-" else 3  # so that lines which coincide both show
    ax.plot(x, line["y"].to_numpy(float), **style(look), **options, zorder=layer)
    if "lower" in line:
        ends = np.stack([np.c_[x, line["lower"]], np.c_[x, line["upper"]]], axis=1)
        shift = offset_copy(ax.transData, ax.get_figure(root=True), x=aside, units="points")
        bars = LineCollection(list(ends), colors=look.colour, linewidths=0.8, transform=shift)
        ax.add_collection(bars, autolim=False).set(alpha=0.55, zorder=1)
        ax.update_datalim(ends.reshape(-1, 2))


def barred(scores: pd.DataFrame, x: str, series: str) -> pd.DataFrame:
    """Points for `curves` from a `mean`, which cannot be negative, and its `se`."""
    mean, se = scores["mean"], scores["se"]
    is_share = scores["metric"].isin(["accuracy", "coverage"])
    ends = {
        "lower": (mean - se).clip(lower=0),
        "upper": (mean + se).mask(is_share & (mean + se > 1), 1),
    }
    return scores.assign(x=scores[x], series=scores[series], y=mean, **ends)


def _spaced_evenly(ax: Axes, values: pd.Series) -> np.ndarray:
    codes, levels = pd.factorize(pd.Series(settings_apart(values)))
    room = 34 * ax.get_position().width / len(levels)
    ax.set_xticks(range(len(levels)), [shortened(level, max(room, 2)) for level in levels])
    return codes


def _scale(ax: Axes, panel: pd.DataFrame, log: str) -> None:
    for name in log:
        values = panel[name].to_numpy(float)
        values = values[np.isfinite(values)]
        if len(values) and 0 < 10 * values.min() <= values.max():
            ax.set(**{f"{name}scale": "log"})
            logarithmic(getattr(ax, f"{name}axis"), values.min(), values.max())
            if name == "y":  # a bar that reaches zero has no end on this scale
                ax.set_ylim(values.min() / 1.6, values.max() * 1.6)


def forest(
    rows: pd.DataFrame,
    looks: Looks,
    xlabel: str,
    guide: float | None = None,
    band: float | None = None,
    within: tuple[float, float] = (-np.inf, np.inf),
) -> Figure:
    """For each `label`, each `series`' `value` with its interval from `lower` to `upper`.

    `band` shades that distance either side of zero. Intervals run off the edge beyond `within`.
    """
    places, labels = pd.factorize(rows["label"])
    seat = rows.groupby(places).cumcount().to_numpy()
    seats = np.bincount(places)[places]
    room = min(max(ems(str(label)[:99]) for label in labels) * FONT_SIZE + 1, 140)
    texts = [wrapped(str(label), room) for label in labels]
    pitch = max(max(map(len, texts)) * LINE + 2, 5 * seats.max() + 7, min(110 / len(labels), 26))
    keyed = seats.max() > 1 or not set(rows["series"]) <= set(labels)
    legend = {name: looks[name]._replace(dashes="-") for name in rows["series"] if name and keyed}
    figure, (ax,) = panels(
        [""], xlabel, "", height=pitch * len(labels), left=room + 8, legend=legend
    )

    y = places + (seat - (seats - 1) / 2) * 5 / pitch
    value, lower, upper = (rows[name].to_numpy(float) for name in ("value", "lower", "upper"))
    drawn = np.concatenate([value, np.clip([lower, upper], *within).ravel()])
    drawn = np.append(drawn[np.isfinite(drawn)], [-band, band] if band else [])
    drawn = np.append(drawn, [] if guide is None else guide)
    low, high = (drawn.min(), drawn.max()) if len(drawn) else (0, 1)
    pad = 0.05 * (high - low or abs(high) or 1)
    ax.set(xlim=(low - pad, high + pad), ylim=(len(labels) - 0.5, -0.5), yticks=[])
    ax.locator_params(axis="x", nbins=5)
    for name in rows["series"].unique():
        chosen, look = (rows["series"] == name).to_numpy(), looks[name]
        ends = np.clip([lower[chosen], upper[chosen]], low - 2 * pad, high + 2 * pad)
        ax.hlines(y[chosen], *ends, color=look.colour, linewidth=1.5)
        ax.plot(value[chosen], y[chosen], **style(look._replace(dashes="none")), markersize=5)

    beside = ax.get_yaxis_transform()
    for place, lines in enumerate(texts):
        for line, text in enumerate(lines):
            at = place + ((line - (len(lines) - 1) / 2) * (LINE - 1) + 3) / pitch
            ax.text(-0.02, at, text, ha="right", transform=beside)
    ax.hlines(np.arange(len(labels)) - 0.5, 0, 1, FAINT, linewidth=0.6, transform=beside, zorder=0)
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="x", length=2.5, color=GREY, pad=2)
    if band:
        ax.axvspan(-band, band, color=GREY, alpha=0.22, linewidth=0, zorder=0)
    if guide is not None:
        ax.axvline(guide, **_GUIDE)
    return figure
