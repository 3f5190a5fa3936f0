"""The rows that every model and command works on."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from bayescmp.data import labels
from bayescmp.data.columns import Table, as_documents, as_table, from_polars
from bayescmp.data.hashing import buffers_of
from bayescmp.data.kinds import FamilyChoice, kind_name
from bayescmp.data.options import check_unlabelled
from bayescmp.data.text import Text
from bayescmp.errors import UserError

if TYPE_CHECKING:
    from bayescmp.data.recipe import Recipe

type Families = FamilyChoice | Text | Mapping[str | int, FamilyChoice | Text] | None
type Features = pd.DataFrame | np.ndarray | sparse.csr_array

USUAL_FAMILIES = ("categorical", "gaussian", "multinomial")


class UnlabelledRows(NamedTuple):
    """The rows that were set aside from a Dataset for lack of a label."""

    X: Features
    groups: np.ndarray | None
    places: np.ndarray  # (all the rows,) True where one of these stood


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Features, labels and what was decided about them while reading.

    In a frame, a `pd.Categorical` column has declared levels, which count even where no training
    row shows them. The levels of any other categorical column are those seen in training.
    """

    X: Features
    y: np.ndarray | pd.Series
    name: str = "data"
    target: str = "class"
    families: Families = None
    columns: tuple[str, ...] | None = None  # names, where X is not a frame
    groups: np.ndarray | None = None  # rows of one group stay in one fold
    ignored: Mapping[str, str] = field(default_factory=dict)  # column -> why it was set aside
    notes: tuple[str, ...] = ()
    recipe: "Recipe | None" = None  # reads another file as this one was read
    truth: pd.DataFrame | None = None  # the parameters that simulated the rows
    as_given: "Dataset | None" = None  # the same rows before reading, for a user's own classifier
    documents: bool = False  # X came as a plain sequence of strings, and is now a frame of them
    unlabelled: UnlabelledRows | None = None  # `with_unlabelled` puts them back

    @classmethod
    def from_arrays(
        cls,
        X: Any,
        y: Any,
        families: Families = None,
        groups: Any = None,
        name: str = "data",
        unlabelled: str = "drop",
    ) -> Self:
        """Wrap arrays, lists, a sparse matrix, or pandas or polars objects, without copying.

        Rows without a label are set aside. With `unlabelled="use"` they stay, and `y` may be None.

        >>> Dataset.from_arrays([[1.5, "u"], [2.5, "v"], [0.5, "u"]], ["a", "b", None])
        <Dataset 'data': 2 rows, 2 columns, target 'class'>
        """
        target = y.name if isinstance(getattr(y, "name", None), str) and y.name else "class"
        if (texts := as_documents(X)) is not None:
            X, families = texts.to_frame(texts.name or "text"), text_families(families)
        check_unlabelled(unlabelled)
        X, use = _features(X), unlabelled == "use"
        y = _vector(np.full(X.shape[0], None) if use and y is None else y, "y")
        if use and y.dtype.kind in "OUT":
            blank = pd.Series(y).isin([""]).to_numpy()
            y = pd.Series(y).mask(blank) if blank.any() else y
        if groups is not None:
            groups = np.asarray(_vector(groups, "groups"))
        for what, vector in ("y", y), ("groups", groups):
            if vector is not None and len(vector) != X.shape[0]:
                raise UserError(f"X has {X.shape[0]:,} rows but {what} has {len(vector):,}.")
        whole = cls(X, y, name, target, families, groups=groups, documents=texts is not None)
        labelled = whole.without_unlabelled()
        classes = np.array(pd.unique(labelled.y).tolist())
        if objection := labels.objection(classes, len(labelled.y)):
            raise UserError(f"The target {target!r} {objection}.")
        labels.check_count(classes, target, partial=use)
        if use or not labelled.unlabelled:
            return whole
        return replace(labelled, notes=(labels.unlabelled_note(len(y) - len(labelled.y)),))

    @property
    def unlabelled_rows(self) -> int:
        """How many were set aside."""
        return self.unlabelled.X.shape[0] if self.unlabelled else 0

    def with_unlabelled(self) -> Self:
        """All the rows in their first order, with `y` missing where there is no label.

        >>> Dataset.from_arrays([[1], [2], [3]], [0, None, 1]).with_unlabelled().y.tolist()
        [0, nan, 1]
        """
        if self.unlabelled is None:
            return self
        X, groups, places = self.unlabelled
        order = places.argsort(kind="stable").argsort()  # undoes putting the labelled rows first
        y = pd.Series(self.y).set_axis(np.flatnonzero(~places))
        y = y.convert_dtypes() if y.dtype.kind in "biu" else y  # or a gap would make them floats
        X, y = take_rows(_stacked(self.X, X), order), y.reindex(range(len(places)))
        if isinstance(X, pd.DataFrame):
            X = X.reset_index(drop=True) if self.recipe else X
            y.index = X.index
        dropped = labels.unlabelled_note(self.unlabelled_rows), labels.HOW_TO_USE
        return replace(
            self,
            X=X,
            y=y,
            groups=None if groups is None else _stacked(self.groups, groups)[order],
            notes=tuple(note for note in self.notes if note not in dropped),
            as_given=self.as_given and self.as_given.with_unlabelled(),
            unlabelled=None,
        )

    def without_unlabelled(self) -> Self:
        """The rows that have a label, with the others set aside."""
        if not (places := np.asarray(pd.isna(self.y))).any():
            return self
        rest = self.take(np.flatnonzero(places))
        return replace(
            self.take(np.flatnonzero(~places)),
            as_given=self.as_given and self.as_given.without_unlabelled(),
            unlabelled=UnlabelledRows(rest.X, rest.groups, places),
        )

    def dropping_unlabelled(self) -> Self:
        """The rows that have a label, and a note on how many others are gone for good."""
        if not (labelled := self.without_unlabelled()).unlabelled:
            return self
        labels.check_count(np.asarray(pd.unique(labelled.y)), self.target)
        notes = *self.notes, labels.unlabelled_note(labelled.unlabelled_rows), labels.HOW_TO_USE
        as_given = labelled.as_given and replace(labelled.as_given, unlabelled=None)
        return replace(
            labelled, notes=tuple(dict.fromkeys(notes)), as_given=as_given, unlabelled=None
        )

    def __repr__(self) -> str:
        rows, columns = self.X.shape
        shape = f"{labels.counted(rows, 'row')}, {labels.counted(columns, 'column')}"
        return f"<Dataset {self.name!r}: {shape}, target {self.target!r}>"

    @cached_property
    def digest(self) -> str:
        """A hash of all that a result can depend on: values, names, families and groups."""
        digest = hashlib.sha256(
            repr((self.X.shape, self.target, self.families, self.columns, self.documents)).encode()
        )
        index = self.as_given and getattr(self.as_given.X, "index", None)
        for values in self.X, self.y, self.groups, index, *(self.unlabelled or ()):
            for buffer in buffers_of(values):
                digest.update(buffer)
        if self.as_given:
            digest.update(self.as_given.digest.encode())
        return digest.hexdigest()

    def take(self, rows: np.ndarray) -> Self:
        """These rows alone, with none set aside."""
        X, y = take_rows(self.X, rows), self.y.take(rows)
        groups = None if self.groups is None else self.groups[rows]
        as_given = self.as_given and self.as_given.take(rows)
        return replace(self, X=X, y=y, groups=groups, as_given=as_given, unlabelled=None)

    def families_given(self, wanted: Families) -> Families:
        """A model's own families, laid over these."""
        own = self.families
        if isinstance(own, Mapping) and isinstance(wanted, Mapping):
            return {**own, **wanted}
        if wanted != "auto" or own is None:
            return wanted or own
        if not isinstance(own, Mapping):
            return under_auto(own)
        names = map(as_table(self.X, self.columns).name, range(self.X.shape[1]))
        everywhere: dict[str | int, FamilyChoice | Text] = dict.fromkeys(names, "auto")
        return everywhere | {column: under_auto(family) for column, family in own.items()}

    def class_counts(self) -> pd.Series:
        """Rows in each class, in the classes' order."""
        counts = pd.Series(self.y).value_counts().sort_index()
        return counts[counts > 0]

    def column_families(self) -> list[FamilyChoice | Text]:
        """For each column of X, the family that was given or else the usual one."""
        source, families = as_table(self.X, self.columns), []
        for index, usual in enumerate(usual_families(source).tolist()):
            family = self.families
            if isinstance(family, Mapping):
                family = family.get(source.name(index), family.get(index))
            family = under_auto(USUAL_FAMILIES[usual]) if family == "auto" else family
            families.append(family or USUAL_FAMILIES[usual])
        return families

    def describe(self) -> pd.DataFrame:
        """Each column's family, levels and missing cells, or the reason it was set aside."""
        X, rows, source = self.X, [], as_table(self.X, self.columns)
        gaps = X.isna() if isinstance(X, pd.DataFrame) else X != X  # NaN alone differs from itself
        missing = gaps.sum(axis=0).tolist()
        for index, family in enumerate(self.column_families()):
            name = "text" if isinstance(family, Text) else kind_name(family)
            levels = _level_count(X, index) if name in ("categorical", "ordinal") else None
            rows.append((source.name(index), name, levels, missing[index], ""))
        rows += [(name, "ignored", None, None, reason) for name, reason in self.ignored.items()]
        if self.recipe:
            order = {name: position for position, name in enumerate(self.recipe.names)}
            rows.sort(key=lambda row: order[row[0]])
        table = pd.DataFrame(rows, columns=["column", "family", "levels", "missing", "reason"])
        return table.astype({"levels": "Int64", "missing": "Int64"})


def usual_families(table: Table) -> np.ndarray:
    """(width,) each column's family where none is given, as a position in `USUAL_FAMILIES`."""
    numeric = USUAL_FAMILIES.index("multinomial" if table.is_sparse else "gaussian")
    return np.where(table.holds_numbers(), numeric, USUAL_FAMILIES.index("categorical"))


def under_auto[F](family: F) -> F | str:
    """`auto` takes the place of `gaussian`, and leaves any other family as it is."""
    return "auto" if family == "gaussian" else family


def text_families(families: Families) -> Families:
    """What `families` means for a plain sequence of strings: a family of counts is its words'."""
    if families in (None, "multinomial", "auto"):
        return "text"
    return Text("bernoulli") if families == "bernoulli" else families


def take_rows(X: Features, rows: np.ndarray) -> Features:
    """By position or by mask, whatever holds them."""
    return X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]


def _stacked(upper: Features, lower: Features) -> Features:
    if isinstance(upper, pd.DataFrame):
        return pd.concat([upper, lower])
    if sparse.issparse(upper):
        return sparse.vstack([upper, lower])
    return np.concatenate([upper, lower])


def _level_count(X: Features, index: int) -> int:
    if not isinstance(X, pd.DataFrame):
        values = X[:, index] if isinstance(X, np.ndarray) else X[:, [index]].toarray()
        return int(pd.Series(values.ravel()).nunique())
    column = X.iloc[:, index]
    return len(column.cat.categories) if column.dtype == "category" else int(column.nunique())


def _features(X: Any) -> Features:
    if isinstance(X, pd.DataFrame):
        return X
    if sparse.issparse(X):
        return sparse.csr_array(X)
    if hasattr(X, "to_pandas"):
        X = from_polars(X) if hasattr(X, "get_columns") else X.to_pandas()
    if isinstance(X, pd.Series | pd.DataFrame):
        return pd.DataFrame(X)
    try:
        array = np.asarray(X)
    except ValueError:
        raise UserError("The rows of X differ in length.") from None
    if array.ndim != 2:
        raise UserError(f"X must have rows and columns, but its shape is {array.shape}.")
    # NumPy would turn the numbers in a list of mixed rows into strings.
    return array if array.dtype.kind in "biuf" else pd.DataFrame(X).infer_objects()


def _vector(values: Any, what: str) -> np.ndarray | pd.Series:
    if hasattr(values, "to_pandas"):
        values = values.to_pandas()
    if isinstance(values, pd.Series):
        return values
    array = np.asarray(values)
    if array.dtype.kind == "U" and not isinstance(values, np.ndarray):
        array = np.asarray(values, object)  # or a NaN among strings becomes the label "nan"
    if array.ndim == 1 or array.shape[1:] == (1,):
        return array.ravel()
    raise UserError(f"{what} must have one value for each row, but its shape is {array.shape}.")
