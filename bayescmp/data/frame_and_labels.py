"""A frame and its labels, given apart, read as `load` reads them in one frame."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayescmp.data.dataset import Dataset
from bayescmp.data.loading import load, load_like
from bayescmp.data.options import ReadOptions
from bayescmp.data.reading import copies, naming
from bayescmp.data.reading.building import filled
from bayescmp.data.reading.cells import cells_of
from bayescmp.data.reading.raw import as_strings, column_of, from_frame, unique_names
from bayescmp.data.reading.sources import DataSource
from bayescmp.data.reading.spelling import name_key
from bayescmp.data.text import Text
from bayescmp.errors import UserError


def load_pair(given: Dataset, unlabelled: str = "drop", **options: Any) -> Dataset:
    """`given` wraps the frame as it came. `options` are those of `load`."""
    frame = pd.DataFrame(given.X)
    extra = [given.y] if given.groups is None else [given.y, given.groups]
    names = unique_names([*frame.columns, given.target, "groups"][: frame.shape[1] + len(extra)])
    features, (target, *groups) = names[: frame.shape[1]], names[frame.shape[1] :]
    wanted = given.families if isinstance(given.families, Mapping) else {"*": given.families}
    families = {_name(each, features): family for each, family in wanted.items() if family}
    plain = {each: "text" if isinstance(f, Text) else f for each, f in families.items()}
    roles: dict[str, Any] = {"families": plain, "groups": groups[0] if groups else None}
    joined = _joined(frame, extra, names)
    dataset = load(joined, target, unlabelled=unlabelled, **options | roles)
    texts = {each: family for each, family in families.items() if isinstance(family, Text)}
    own = naming.by_column(texts, features)
    settled = {
        name: own.get(str(name), texts.get("*", family)) if isinstance(family, Text) else family
        for name, family in dataset.families.items()  # type: ignore[union-attr]
    }
    if len(dataset.y) != len(given.y) and unlabelled == "use":  # empty rows were left out
        given = given.take(_rows_read(joined, dataset))
    y = dataset.y if _is_worded(given.y) or len(dataset.y) != len(given.y) else given.y
    notes = given.notes + dataset.notes
    dataset = replace(dataset, y=y, families=settled, notes=notes, documents=given.documents)
    # What was asked for, such as dropping a column, holds for every method.
    if options:
        return dataset
    return _with_given(dataset, replace(given, X=_without_copies(frame, frame, dataset)))


def _without_copies(frame: pd.DataFrame, training: pd.DataFrame, read: Dataset) -> pd.DataFrame:
    """With each copy of the target held at its first `training` value.

    Dropping it would move the other columns, which a pipeline may know by their positions.
    """
    frame = frame.copy(deep=False)
    for at, name in enumerate(read.recipe.names if read.recipe else ()):
        if read.ignored.get(name) == copies.REASON:
            frame.isetitem(at, training.iloc[np.zeros(len(frame), int), at].array)
    return frame


def load_pair_like(given: Dataset, training: Dataset) -> Dataset:
    """Test rows by the training rows' recipe. The columns of an array are taken in order."""
    recipe = training.recipe
    if recipe is None or recipe.sparse_family or not isinstance(given.X, pd.DataFrame | np.ndarray):
        return given
    frame = pd.DataFrame(given.X)
    names = list(map(str, frame.columns))
    unnamed = given.documents or frame.columns.equals(pd.RangeIndex(len(names)))
    if unnamed and not set(names) >= set(recipe.features):
        offered = [name for name in recipe.names if name not in (recipe.target.name, recipe.groups)]
        names = offered if len(offered) == len(names) else list(recipe.features)
        if len(names) != frame.shape[1]:
            raise UserError(f"The test set has {frame.shape[1]} columns, not {len(offered)}.")
    # A column of the frame that has the target's name gives way to the labels.
    names = unique_names([recipe.target.name, *names])
    test = load_test(_joined(frame, [given.y], [*names[1:], names[0]]), training)
    test = replace(test, name=given.name)
    if training.as_given is None:
        return test
    first = pd.DataFrame(training.as_given.X)
    aligned = _in_order(frame, names[1:], recipe.names[: first.shape[1]])
    aligned = _without_copies(aligned.set_axis(first.columns, axis=1), first, training)
    return _with_given(test, replace(given, X=aligned))


def _in_order(frame: pd.DataFrame, names: list[str], wanted: Sequence[str]) -> pd.DataFrame:
    """The `wanted` of its columns, matched as a file's are. One that it lacks is all missing."""
    exact = {name: at for at, name in enumerate(names)}
    loose = {name_key(name): at for at, name in enumerate(names)}
    places = [exact.get(name, loose.get(name_key(name), -1)) for name in wanted]
    return frame.set_axis(range(len(names)), axis=1).reindex(columns=places)


def load_test(source: DataSource, training: Dataset, options: ReadOptions | None = None) -> Dataset:
    """`load_like`, with the families and the type of label that `load_pair` kept."""
    if training.recipe is None:
        raise UserError("The data is given as arrays, so give the test set as (X, y).")
    test = load_like(source, training.recipe, options)
    if _is_worded(test.y) and not _is_worded(training.y):
        classes = pd.Series(training.y).drop_duplicates()
        by_word = dict(zip(as_strings(column_of(classes)).to_pylist(), classes, strict=True))
        test = replace(test, y=pd.Series([by_word.get(label, label) for label in test.y]))
    return replace(test, families=training.families, documents=training.documents)


def _with_given(read: Dataset, given: Dataset) -> Dataset:
    """`given` loses the rows whose label was read as missing, such as a blank."""
    if len(read.y) < len(given.y) and (recipe := read.recipe):
        names = unique_names([recipe.target.name, "row"])
        numbered = _joined(pd.DataFrame(), [given.y, np.arange(len(given.y))], names)
        kept = load_like(numbered, replace(recipe, columns=(), groups=names[1])).groups
        given = given.take(np.asarray(kept).astype(int))
    return replace(read, as_given=replace(given, y=read.y))


def _rows_read(frame: pd.DataFrame, read: Dataset) -> np.ndarray:
    """The positions of the rows that are not empty."""
    cells = cells_of(from_frame(frame), {}, read.recipe.missing, read.recipe.column_missing)  # type: ignore[union-attr]
    return np.flatnonzero(filled(cells, np.ones(len(frame), bool)))


def _joined(frame: pd.DataFrame, extra: list[Any], names: list[str]) -> pd.DataFrame:
    """Side by side by position, whatever their indices."""
    parts = [part.reset_index(drop=True) for part in (frame, *map(pd.Series, extra))]
    return pd.concat(parts, axis=1).set_axis(names, axis=1)


def _name(column: str | int, names: list[str]) -> str:
    """The estimators count columns from 0, where `load` counts from 1."""
    if isinstance(column, str) or str(column) in names:
        return str(column)
    if not -len(names) <= int(column) < len(names):
        raise UserError(f"There is no column {column}: X has {len(names)}, counted from 0.")
    return names[int(column)]


def _is_worded(y: np.ndarray | pd.Series) -> bool:
    """Labels such as True and 2.0 keep their type, which costs and class priors refer to."""
    return isinstance(next((label for label in y if not pd.isna(label)), ""), str)
