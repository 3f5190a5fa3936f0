"""Reading a file of new rows for a fitted model."""

import pandas as pd

from bayescmp.data.dataset import Dataset
from bayescmp.data.encoding import Words
from bayescmp.data.labels import counted
from bayescmp.data.levels import Levels
from bayescmp.data.options import MISSING
from bayescmp.data.ranks import Ordered
from bayescmp.data.recipe import Column, Recipe
from bayescmp.data.text import Text
from bayescmp.errors import listing
from bayescmp.models.base import NaiveBayes
from bayescmp.models.schema import Schema


def recipe_of(model: NaiveBayes) -> Recipe:
    """How the training file was read or, if the rows came from Python, what the model expects."""
    if recipe := getattr(model, "recipe_", None):
        return recipe
    schema = model.fitted.schema
    columns: dict[int, Column] = {}
    for block in schema.blocks:
        encoding = block.encoding
        for at, (place, name) in enumerate(zip(encoding.columns, encoding.names, strict=True)):
            if isinstance(encoding, Levels):
                levels = encoding.levels[at]
                columns[place] = Column(name, "categorical", levels, keep_case=_by_case(levels))
            elif isinstance(encoding, Ordered) and (levels := encoding.levels[at]):
                columns[place] = Column(name, "ordinal", levels, True, _by_case(levels))
            else:
                columns[place] = Column(name, "text" if isinstance(encoding, Words) else "gaussian")
    ordered = tuple(columns[place] for place in sorted(columns))
    target = Column("(class)", "categorical", tuple(map(str, schema.classes.tolist())))
    names = (*(column.name for column in ordered), target.name)
    named = schema.names is not None
    return Recipe(names, named, None, MISSING, target, False, None, ordered, None, {}, Text())


def _by_case(levels: tuple[str, ...]) -> bool:
    return len(set(map(str.casefold, levels))) < len(levels)


def silence_notes(schema: Schema, dataset: Dataset) -> list[str]:
    """On empty rows and new levels, which say nothing of the class and may be mistakes."""
    X, notes = dataset.X, []
    if not isinstance(X, pd.DataFrame) or X.empty:
        return []
    if empty := X.isna().all(axis=1).sum():
        notes.append(
            f"Found {counted(empty, 'row')} with no values, and gave each the class prior."
        )
    for encoding in (block.encoding for block in schema.blocks):
        if isinstance(encoding, Levels):
            for name, levels in zip(encoding.names, encoding.levels, strict=True):
                if X[name].dtype == "str" and len(new := X[name][~X[name].isin(levels)].dropna()):
                    notes.append(
                        f"In {name!r}, left out {counted(len(new), 'cell')} with a level that the "
                        f"model has not seen: {listing(map(repr, new.unique()[:100]), 3)}."
                    )
    return notes
