"""`compare`: a study of one dataset, run in this process and kept in memory."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayescmp.analysis.gaps import gaps
from bayescmp.data.dataset import Dataset, Families
from bayescmp.data.frame_and_labels import load_pair
from bayescmp.errors import UserError, unknown
from bayescmp.families.prior import Prior
from bayescmp.methods.base import Classifier
from bayescmp.methods.fitting import ClassifierError
from bayescmp.runner.analyses import ANALYSES, FOR_THE_ANSWER
from bayescmp.runner.computing import CellComputer
from bayescmp.runner.config import Study, make_study
from bayescmp.runner.execution import store
from bayescmp.runner.plan import Cell, Plan, provenance
from bayescmp.runner.settings import DEFAULTS, READING, Settings
from bayescmp.runner.sources import Origin
from bayescmp.store.cells import Record
from bayescmp.store.folder import claim
from bayescmp.store.manifest import Manifest
from bayescmp.store.results import Entry, Results
from bayescmp.studies import complete, score_table

if TYPE_CHECKING:
    import xarray as xr

type MethodEntry = str | Mapping[str, object] | Classifier

_FOR_FILES = [key for key in READING if key != "unlabelled"]
_FOR_FRAMES = [key for key in _FOR_FILES if key not in ("target", "stream")]


def compare(
    X: Any,
    y: Any = None,
    methods: Iterable[MethodEntry] | Mapping[str, MethodEntry] | None = None,
    folds: int | str = 10,
    repeats: int = 1,
    seed: int = 0,
    *,
    families: Families = None,
    groups: Any = None,
    test: Any = None,
    cv: Any = None,
    analyses: Iterable[str] | str = "default",
    prior: Prior | Mapping[str, Any] | None = None,
    **settings: Any,
) -> "Comparison":
    """Score methods on the same held-out rows.

    Give features `X` with labels `y`, or only a `Dataset`, a file or a built-in name. `test` is a
    test set to use instead of folds: a pair `(X, y)`, a `Dataset` or a file. `folds` may be "loo".
    `cv` gives the splits as scikit-learn takes them: a splitter, a number or pairs of row numbers.
    A method is a name, a mapping such as `{"method": "smoothed", "smoothing": 0.5}`, or any
    scikit-learn classifier. `methods` is a list of them, or a mapping from labels to them.
    `settings` are those of a study, such as `holdout`, `smoothing`, `costs` or `rope`.
    With `unlabelled="use"`, rows with no label join the training sets, and `y` may be None.

    A frame is read as `load` reads it, and `settings` may then hold its options, such as `keep`.
    The rows are not copied: leave them unchanged while you use the comparison.

    >>> scores = compare("iris", methods=["mle", "exact"]).summary
    >>> bool(scores.query("metric == 'accuracy'")["mean"].min() > 0.9)
    True
    """
    arrays, choice = None, settings.get("unlabelled", "drop")
    if y is None and isinstance(X, str | PathLike):
        settings |= {"families": families, "groups": groups}
    elif y is None and not isinstance(X, Dataset) and choice != "use":
        raise UserError("Give the labels as `y`, or give a Dataset, a file or a built-in name.")
    elif y is not None or not isinstance(X, Dataset):
        arrays = partial(_from_arrays, X, y, families, groups, dict(settings))
        X = arrays(choice)
        if X.recipe:
            settings = {key: settings[key] for key in settings if key not in _FOR_FRAMES}
    elif families is not None or groups is not None:
        raise UserError("A Dataset has its own families and groups. Pass them to `load`.")
    if isinstance(X, Dataset) and (misplaced := [key for key in _FOR_FILES if key in settings]):
        raise UserError(f"`{misplaced[0]}` is for reading a file. Pass it to `load`.")
    if isinstance(test, tuple | list) and len(test) == 2:
        test = Dataset.from_arrays(test[0], test[1], families, name="test")
    elif not isinstance(test, Dataset | str | PathLike | None):
        raise UserError("Give the test set as a pair (X, y), a Dataset or a file.")
    declared = {
        "datasets": [{"source": _origin(X), "test": _origin(test)}],
        "methods": methods,
        "analyses": analyses,
        "folds": folds,
        "repeats": repeats,
        "seeds": seed,
        "prior": prior,
    }
    study = make_study(declared | settings, open_ended=True)
    if arrays and choice != "use" and study.uses_unlabelled(source := study.sources[0]):
        study = replace(study, sources=[replace(source, origin=Origin(X.name, arrays("use")))])
    if cv is None:
        return Comparison(study)
    if y is not None and len(y) != len(X.y) and not hasattr(cv, "split") and not np.isscalar(cv):
        raise UserError("cv numbers the rows, but some have no label. Drop those first.")
    return Comparison(_split_by(cv, study))


def _from_arrays(
    X: Any, y: Any, families: Families, groups: Any, settings: Settings, unlabelled: str
) -> Dataset:
    dataset = Dataset.from_arrays(X, y, families, groups, unlabelled=unlabelled)
    if isinstance(dataset.X, pd.DataFrame):
        options = {key: settings[key] for key in _FOR_FRAMES if key in settings}
        dataset = load_pair(dataset, unlabelled, **options)
    return dataset.without_unlabelled()


def _split_by(cv: object, study: Study) -> Study:
    from bayescmp.evaluation.given_splits import given_splits

    [source], (seed, *more) = study.sources, study.seeds
    given, schemes = study.settings | study.grid, ("folds", "repeats", "holdout")
    if source.test or more or any(given.get(key) != DEFAULTS.get(key) for key in schemes):
        raise UserError("cv decides the splits, so give no folds, repeats, holdout, test or seeds.")
    name, splits = given_splits(
        cv, source.load(source.options(study.settings | study.reading(source), seed))[0], seed
    )
    settings = study.settings | {"cv": name} | ({} if splits else {"folds": "loo"})
    return replace(study, settings=settings, splits=splits)


def _origin(data: Any) -> Origin | str | None:
    return Origin(data.name, data) if isinstance(data, Dataset) else data and fspath(data)


class Comparison:
    """The scores are computed at once, and every other analysis when it is first needed."""

    def __init__(self, study: Study) -> None:
        self._study, self._computer = study, CellComputer()
        plan = Plan(replace(study, analyses=["scores"]), with_baseline=False)
        self._computer.check(plan)
        self._outcomes: dict[str, Record | str] = {}
        self._asked = self._computed(plan)

    @cached_property
    def scores(self) -> Results:
        """The methods' scores, with the base rate as their baseline."""
        return self.analysis("scores")

    def __repr__(self) -> str:
        header, *rows = score_table(self._answered if self.summary.empty else self.scores)
        return pd.DataFrame(rows, columns=header).to_string(index=False)

    def _repr_html_(self) -> str:
        from bayescmp.reporting.report import notebook_html

        return notebook_html(self._answered)

    @property
    def summary(self) -> pd.DataFrame:
        """Columns `dataset, method, metric, mean, se`."""
        return self._asked.summary

    @property
    def gaps(self) -> pd.DataFrame:
        """For each pair of methods, the difference in log loss and accuracy, and its tests."""
        return gaps(self.scores.runs(), self._study.settings["rope"])

    @property
    def verdict(self) -> str:
        """The answer that the command line prints: five sentences at most."""
        from bayescmp.reporting.answer import answer

        return " ".join(answer(self._answered))

    @cached_property
    def _answered(self) -> Results:
        """The scores, and the checks that the answer reads."""
        from bayescmp.reporting.answer import READS

        return self._results(self._plan([x for x in self._whole_plan.study.analyses if x in READS]))

    def log_prob(self, method: str) -> "xr.DataArray":
        """That method's held-out log p(class | row)."""
        return self.scores.log_prob(method)

    @cached_property
    def results(self) -> Results:
        """All the analyses that were asked for. One that fails is listed in `failures`."""
        return self._results(self._whole_plan)

    def table(self, name: str, **where: Any) -> pd.DataFrame:
        """One table. If an analysis has the same name, only that is run."""
        results = self.analysis(name) if name in ANALYSES else self.results
        if name not in results.tables:
            raise unknown("table", name, results.tables)
        return results.table(name, **where)

    def analysis(self, name: str) -> Results:
        """The results of any one analysis, such as "parameters" or "recovery"."""
        if name not in ANALYSES:
            raise unknown("analysis", name, ANALYSES)
        return self._computed(self._plan([name]))

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write the results and their report, as the command line does. Returns the report."""
        path, plan = Path(folder).expanduser(), self._whole_plan

        def run(cells: Sequence[Cell]) -> dict[str, str]:
            failures = {cell.key: store(path, cell, self._outcome(cell)) for cell in cells}
            return {key: failure for key, failure in failures.items() if failure}

        with claim(path, warnings.warn) as claimed:
            outcome = complete(claimed, self._manifest(plan), plan.cells, run, lambda stage: None)
        for failure in outcome.failures:
            warnings.warn(f"Failed: {failure}", stacklevel=2)
        return path / "report.html"

    @cached_property
    def _whole_plan(self) -> Plan:
        return self._plan(list(dict.fromkeys([*FOR_THE_ANSWER, *self._study.analyses])))

    def _plan(self, analyses: list[str]) -> Plan:
        return Plan(replace(self._study, analyses=analyses))

    def _computed(self, plan: Plan) -> Results:
        """Unlike `_results`, this raises where a cell fails."""
        for cell in plan.cells:
            try:
                if not isinstance(self._outcomes.get(cell.work), Record):
                    self._outcomes[cell.work] = self._computer.compute(cell)
            except ClassifierError as error:
                raise UserError(f"{cell.label}: {error}") from error
        return self._results(plan)

    def _outcome(self, cell: Cell) -> Record | str:
        if cell.work not in self._outcomes:
            self._outcomes[cell.work] = self._computer.attempt(cell)
        return self._outcomes[cell.work]

    def _results(self, plan: Plan) -> Results:
        outcomes = ((place, self._outcome(cell)) for place, cell in plan.places)
        entries = [
            Entry(place, error=each) if isinstance(each, str) else Entry(place, each)
            for place, each in outcomes
        ]
        return Results(entries, self._study.grid, lambda: self._manifest(plan), plan.unasked)

    def _manifest(self, plan: Plan) -> Manifest:
        study = self._study
        given = {"methods": [each.label for each in study.contenders], "seed": study.seeds[0]}
        arguments = ", ".join(f"{key}={value!r}" for key, value in given.items())
        return plan.manifest() | provenance(study, f"bayescmp.compare(X, y, {arguments}, ...)")
