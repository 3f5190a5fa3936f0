"""A study's results as pandas and xarray objects, the same from memory as from a folder."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from bayescmp.analysis.scored import Scored
from bayescmp.errors import UserError, unknown
from bayescmp.store import cells
from bayescmp.store.cells import Columns, Record
from bayescmp.store.manifest import Manifest, Place, cell_path, read_manifest

if TYPE_CHECKING:
    import xarray as xr

WITHOUT = "without."  # starts the arrays of a method's predictions without the unlabelled rows

_NOTHING = Record({}, {}, (), 0.0)


class Entry(NamedTuple):
    place: Place
    record: Record = _NOTHING
    error: str | None = None


class Results:
    """Every cell of a study.

    Methods that take `**where` narrow it by `dataset`, `method`, `seed`, `analysis` or a swept
    key, as in `results.table("summary", dataset="iris", **{"prior.alpha": 1.0})`.

    The base rate is scored even if it was not asked for. It then has the label `unasked`, and only
    `with_baseline` shows it.
    """

    def __init__(
        self,
        entries: Sequence[Entry],
        swept: Iterable[str],
        describe: Callable[[], Manifest],
        unasked: str | None = None,
    ) -> None:
        self.entries = [each for each in entries if not unasked or each.place.method != unasked]
        self.swept, self._describe = tuple(swept), describe
        self._every, self._unasked = entries, unasked

    def __repr__(self) -> str:
        return f"Results(datasets={self.datasets}, methods={self.methods}, swept={self.swept})"

    @cached_property
    def manifest(self) -> Manifest:
        """The resolved config, seeds, data hashes and library versions."""
        return self._describe()

    @cached_property
    def with_baseline(self) -> "Results":
        """The same results, with the base rate among the methods."""
        if len(self.entries) == len(self._every):
            return self
        return Results(self._every, self.swept, lambda: self.manifest)

    def without_unlabelled(self) -> "Results":
        """The predictions that methods which used unlabelled rows make without those rows."""
        entries = []
        for place, record, _ in self.entries:
            names = [name for name in record.arrays if name.startswith(WITHOUT)]
            arrays = {name.removeprefix(WITHOUT): record.arrays[name] for name in names}
            entries.append(Entry(place, _NOTHING._replace(arrays=arrays)))
        return Results(entries, self.swept, lambda: self.manifest)

    def baseline(self, **where: Any) -> Scored | None:
        """The base rate's predictions for the same rows as `runs`. Format 1 has none."""
        label = self.manifest.get("baseline", "")
        return self.with_baseline.runs(method=label, **where).get(label)

    @property
    def datasets(self) -> list[str]:
        return list(dict.fromkeys(entry.place.dataset for entry in self.entries))

    @property
    def methods(self) -> list[str]:
        """The methods' labels. `manifest["methods"]` has each one's method and settings."""
        return list(dict.fromkeys(each.place.method for each in self.entries if each.place.method))

    @property
    def tables(self) -> list[str]:
        """The names that `table` takes."""
        return list(dict.fromkeys(name for entry in self.entries for name in entry.record.tables))

    def select(self, **where: Any) -> "Results":
        known = ["dataset", "method", "seed", "analysis", *self.swept]
        if strange := [key for key in where if key not in known]:
            raise unknown("key", strange[0], known)
        chosen = [entry for entry in self._every if entry.place.matches(where)]
        return Results(chosen, self.swept, lambda: self.manifest, self._unasked)

    def table(self, name: str, **where: Any) -> pd.DataFrame:
        """That table from every cell, after its dataset, method, seed and swept keys."""
        return pd.DataFrame(self.select(**where)._columns(name), copy=False)

    def array(self, name: str, **where: Any) -> np.ndarray | None:
        """That array from the first cell that has it."""
        holders = (entry.record.arrays for entry in self.select(**where).entries)
        return next((arrays[name] for arrays in holders if name in arrays), None)

    def runs(self, **where: Any) -> dict[str, Scored]:
        """Each method's held-out predictions on one dataset, at one seed and point of the grid."""
        found = [each for each in self.select(**where).entries if "log_prob" in each.record.arrays]
        records = {str(entry.place.method): entry.record for entry in found}
        if any(entry.record is not records[str(entry.place.method)] for entry in found):
            keys = ", ".join(["dataset", "seed", *self.swept])
            raise UserError(f"A method has several matching results. Choose one, by {keys}.")
        return {label: Scored.from_arrays(record.arrays) for label, record in records.items()}

    def log_prob(self, method: str, **where: Any) -> "xr.DataArray":
        """A method's held-out log p(class | row), for each time that a row was predicted.

        Of many rows and classes, only a sample is kept: see the coordinates `row` and `split`.
        """
        import xarray as xr

        if (scored := self.runs(method=method, **where).get(method)) is None:
            raise UserError(f"There are no predictions by {method!r} here.")
        rows = {"row": scored.row, "split": scored.split, "truth": scored.classes[scored.truth]}
        coords = {name: ("prediction", each[scored.held]) for name, each in rows.items()}
        dimensions = ("prediction", "class")
        return xr.DataArray(scored.log_prob, coords | {"class": scored.classes}, dimensions)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Each metric's mean and standard error, by dataset, method and swept key.

        Where a swept `train_size` is not the number of rows really used, `train_rows` gives that.
        """
        scores = self._columns("summary")
        names = ["dataset", "method", "metric", "mean", "se", *self.swept]
        if "metric" not in scores:
            return pd.DataFrame(columns=names)
        if "train_size" in self.swept:
            records = [each.record for each in self.entries if "summary" in each.record.tables]
            used = [record.arrays["train_rows"] for record in records]
            scores["train_rows"] = np.repeat(
                used, [len(x.tables["summary"]["se"]) for x in records]
            )
            if (scores["train_rows"] != scores["train_size"]).any():
                names.append("train_rows")
        frame = pd.DataFrame({name: scores[name] for name in names}, copy=False)
        return frame if len(set(scores["seed"])) == 1 else self._pool_seeds(frame)[names]

    def _pool_seeds(self, scores: pd.DataFrame) -> pd.DataFrame:
        """Another seed reshuffles the same rows, so only fresh simulated rows lower the error."""
        keys = ["dataset", "method", "metric", *self.swept]
        groups = scores.assign(se=scores["se"] ** 2).groupby(keys, sort=False, dropna=False)
        pooled = groups.mean(skipna=False).reset_index()
        fresh = [name for name, each in self.manifest["datasets"].items() if each["simulated"]]
        samples = np.where(pooled["dataset"].isin(fresh), groups.size(), 1)
        return pooled.assign(se=np.sqrt(pooled["se"] / samples))

    def to_xarray(self) -> "xr.Dataset":
        """The summary's `mean` and `se` over dataset, method, metric and each swept key.

        `sel` has an argument called `method`, so choose one with `.sel({"method": "exact"})`.
        """
        return self.summary.set_index(["dataset", "method", "metric", *self.swept]).to_xarray()

    @property
    def failed(self) -> list[Entry]:
        """With the baseline's, unless they only repeat a method's error."""
        asked = [entry for entry in self.entries if entry.error]
        known = {None, *(entry.error for entry in asked)}
        return asked + [entry for entry in self._every if entry.error not in known]

    @property
    def failures(self) -> pd.DataFrame:
        return self._listing(self.failed, "error", [entry.error for entry in self.failed])

    @property
    def timings(self) -> pd.DataFrame:
        """The seconds that each cell took, once however many places share it."""
        once = {(id(each.record), each.place.method): each for each in self.entries}
        done = [entry for entry in once.values() if not entry.error]
        return self._listing(done, "seconds", [entry.record.seconds for entry in done])

    @property
    def notes(self) -> pd.DataFrame:
        rows = dict.fromkeys(
            (place.dataset, place.method, place.analysis, note)
            for place, record, _ in self.entries
            for note in record.notes
        )
        return pd.DataFrame(list(rows), columns=["dataset", "method", "analysis", "note"])

    def _front(self, place: Place) -> dict[str, Any]:
        point = {key: place.point.get(key, np.nan) for key in self.swept}
        return {"dataset": place.dataset, "method": place.method, "seed": place.seed} | point

    def _listing(self, entries: list[Entry], name: str, values: list[Any]) -> pd.DataFrame:
        rows = [
            [*self._front(entry.place).values(), entry.place.analysis, value]
            for entry, value in zip(entries, values, strict=True)
        ]
        names = ["dataset", "method", "seed", *self.swept, "analysis", name]
        return pd.DataFrame(rows, columns=names)

    def _columns(self, name: str) -> Columns:
        parts = []
        for place, record, _ in self.entries:
            if name in record.tables:
                table = cells.columns(record.tables[name])
                rows = len(next(iter(table.values()), ()))
                parts.append({k: _repeat(v, rows) for k, v in self._front(place).items()} | table)
        empty = {key: np.empty(0, object) for key in ("dataset", "method", "seed", *self.swept)}
        return _stack(parts) if parts else empty


def _repeat(value: Any, times: int) -> np.ndarray:
    return np.full(times, value, None if isinstance(value, int | float) else object)


def _stack(parts: Sequence[Mapping[str, np.ndarray]]) -> Columns:
    """Rows of all parts, with NaN where one lacks a column. Far quicker than `pd.concat`."""
    filled = [part for part in parts if len(part["dataset"])] or parts
    return {
        name: np.concatenate(
            [
                part[name] if name in part else np.full(len(part["dataset"]), np.nan)
                for part in filled
            ]
        )
        for name in dict.fromkeys(name for part in parts for name in part)
    }


def open_results(folder: str | PathLike[str]) -> Results:
    """The results that `compare`, `run` or `sweep` left in a folder, finished or not."""
    return stored_results(Path(folder), read_manifest(Path(folder)))


def stored_results(folder: Path, manifest: Manifest) -> Results:
    """A cell that cannot be read counts as failed, with its recorded error if it has one."""
    records: dict[str, Record] = {}
    entries = []
    for cell in manifest["cells"]:
        place, key = Place(*(cell[name] for name in Place._fields)), cell["key"]
        path = cell_path(folder.absolute(), key)
        if "error" in cell or not path.exists():
            entries.append(Entry(place, error=cell.get("error", "This cell has not been run.")))
            continue
        try:
            records[key] = records.get(key) or cells.read(path)
            entries.append(Entry(place, records[key]))
        except UserError as error:
            entries.append(Entry(place, error=str(error)))
    unasked = None if manifest.get("baseline") in manifest["methods"] else manifest.get("baseline")
    return Results(entries, manifest["grid"], lambda: manifest, unasked)
