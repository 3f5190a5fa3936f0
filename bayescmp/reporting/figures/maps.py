"""Heat maps, and maps of a plane."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, PowerNorm
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from bayescmp.reporting.figures.export import FONT_SIZE, INK
from bayescmp.reporting.figures.layout import GAP, WIDTH, panels, style
from bayescmp.reporting.looks import Looks
from bayescmp.reporting.wording import ems, settings_apart, shortened

_SMALL = FONT_SIZE - 1
_BAR = 52  # room for a colour bar, its numbers and its label
_MOST_KEYS = 12


def heat(
    grids: Mapping[str, pd.DataFrame],
    xlabel: str,
    ylabel: str,
    shade: str,
    write: Callable[[float], str],
    by_row: bool = False,
) -> Figure:
    """A panel for each frame, all with the same rows and columns and on one colour scale.

    Cells hold their value as `write` gives it, if it fits. `by_row` shades by share of the row.
    """
    first = next(iter(grids.values()))
    columns = min(len(grids), 2)
    rows = [shortened(name, 11 if columns == 1 else 6) for name in settings_apart(first.index)]
    names = [shortened(name, 7) for name in settings_apart(first.columns)]
    left = 20 + max(map(ems, rows)) * _SMALL
    width = (WIDTH - left - _BAR - GAP * (columns - 1)) / columns / len(names)
    height = min(
        max(width, 14 if len(rows) < 12 else 8.5 if len(rows) <= 30 else 0),
        30 if columns == 1 else 22,
    )
    upright = max(map(ems, names)) * _SMALL < width + 3
    below = 15 if upright else 8 + max(map(ems, names)) * _SMALL
    figure, axes = panels(
        list(grids),
        xlabel,
        ylabel,
        height=height * len(rows),
        left=left,
        right=_BAR,
        below=below,
        shared=True,
    )
    values = np.stack([grid.to_numpy(float) for grid in grids.values()])
    shades = values / np.maximum(values.sum(2, keepdims=True), 1e-300) if by_row else values
    scale = PowerNorm(0.5, 0, 1) if by_row else Normalize()
    scale.autoscale_None(np.ma.masked_invalid(shades))
    for position, ax in enumerate(axes):
        extent = (-0.5, len(names) - 0.5, len(rows) - 0.5, -0.5)
        image = _paint(ax, shades[position], scale, extent)
        ax.set(xticks=[], yticks=[])
        ax.spines[:].set_visible(True)
        for column in _spaced(len(names), width):
            place = {"ha": "center", "va": "top"} if upright else {"ha": "right", "rotation": 90}
            at = column + (0 if upright else 3 / width), len(rows) - 0.5 + 3 / height
            ax.text(*at, names[column], size=_SMALL, rotation_mode="anchor", **place)
        for row in _spaced(len(rows), height) if position % columns == 0 else ():
            ax.text(-0.5 - 3 / width, row + 3 / height, rows[row], size=_SMALL, ha="right")
        if height >= 12 and width >= 16:
            _write_cells(ax, values[position], scale(shades[position]) > 0.55, write, width)
    _colour_bar(figure, axes[columns - 1], image, shade)
    return figure


def _spaced(count: int, pitch: float) -> range:
    """The labels that there is room for."""
    return range(0, count, int(np.ceil((_SMALL - 0.5) / pitch)))


def _write_cells(
    ax: Axes, values: np.ndarray, dark: np.ndarray, write: Callable[[float], str], room: float
) -> None:
    texts = {place: write(value) for place, value in np.ndenumerate(values)}
    if max(map(ems, texts.values())) * _SMALL <= room + 1:
        for (row, column), text in texts.items():
            colour = "white" if dark[row, column] else INK
            ax.text(column, row, text, size=_SMALL, ha="center", va="center", color=colour)


def _paint(ax: Axes, values: np.ndarray, scale: Normalize, extent: tuple) -> AxesImage:
    times = max(120 // max(values.shape), 1)  # some PDF readers blur an image of few pixels
    pixels = values.repeat(times, 0).repeat(times, 1)
    return ax.imshow(pixels, "Purples", scale, aspect="auto", interpolation="none", extent=extent)


def _colour_bar(figure: Figure, beside: Axes, image: AxesImage, label: str) -> None:
    box, total = beside.get_position(), figure.get_figheight() * 72
    height = min(max(box.height, 60 / total), box.y1 - 4 / total)
    ax = figure.add_axes((box.x1 + 6 / WIDTH, box.y1 - height, 6 / WIDTH, height))
    figure.colorbar(image, ax, ticks=MaxNLocator(4, steps=[1, 2, 5, 10])).outline.set_linewidth(0.4)
    half = ems(label) * FONT_SIZE / 2 / total
    middle = min(box.y1 - height / 2, 1 - half)
    figure.text(1 - 4 / WIDTH, middle, label, ha="center", rotation=90, rotation_mode="anchor")


def regions(
    grids: Mapping[str, pd.DataFrame], points: pd.DataFrame, looks: Looks, xlabel: str, ylabel: str
) -> Figure:
    """For each grid (`x` fastest, `y`, `class`, `probability`), where each class wins.

    Classes that are too many for a legend are named on their regions.
    """
    legend = {name: look._replace(dashes="none") for name, look in looks.items()}
    keys = legend if len(legend) <= _MOST_KEYS else None
    figure, axes = panels(list(grids), xlabel, ylabel, legend=keys, shared=True)
    for ax, grid in zip(axes, grids.values(), strict=True):
        x, y = grid["x"].unique(), grid["y"].unique()
        # Signed by who wins, this crosses zero between grid points about where the boundary does.
        margin = np.maximum(grid["probability"].to_numpy(float) - 0.5, 0.05)
        for name in grid["class"].unique():
            field = np.where(grid["class"] == name, margin, -margin).reshape(len(y), len(x))
            ax.contourf(x, y, field, [0, 1], colors=[looks[name].colour], alpha=0.25)
            if keys is None and len(inside := grid[grid["class"] == name]) > len(grid) / 60:
                middle = inside.iloc[_central(inside[["x", "y"]])]
                text = shortened(name, 4)
                ax.text(
                    middle["x"],
                    middle["y"],
                    text,
                    size=_SMALL,
                    ha="center",
                    va="center",
                    clip_on=True,
                )
        _scatter(ax, points, looks, x, y)
    return figure


def _central(places: pd.DataFrame) -> int:
    """The row nearest the middle, which itself may lie outside a region that is in two pieces."""
    ranks = places.rank().to_numpy()
    return int(np.abs(ranks - ranks.mean(axis=0)).sum(axis=1).argmin())


def surface(
    grid: pd.DataFrame, points: pd.DataFrame, looks: Looks, xlabel: str, ylabel: str, shade: str
) -> Figure:
    """A grid's `value` as shading, under the points."""
    figure, (ax,) = panels([""], xlabel, ylabel, height=190, right=_BAR)
    x, y = grid["x"].unique(), grid["y"].unique()
    values = grid["value"].to_numpy(float).reshape(len(y), len(x))
    image = _paint(ax, values[::-1], Normalize(0), (x[0], x[-1], y[0], y[-1]))
    _scatter(ax, points, looks, x, y)
    _colour_bar(figure, ax, image, shade)
    return figure


def _scatter(ax: Axes, points: pd.DataFrame, looks: Looks, x: np.ndarray, y: np.ndarray) -> None:
    size = 6 if len(points) < 40 else 3.2 if len(looks) <= _MOST_KEYS else 2.2
    for name, rows in points.groupby("class", sort=False):
        look = looks[str(name)]._replace(dashes="none")
        ax.plot(*rows[["x", "y"]].to_numpy().T, **style(look), markersize=size, clip_on=False)
    ax.set(xlim=(x[0], x[-1]), ylim=(y[0], y[-1]))
