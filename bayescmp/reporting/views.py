"""The two views of results that a report takes: the whole study, and one dataset in it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import pandas as pd

from bayescmp import __version__
from bayescmp.analysis.agreement import coinciding
from bayescmp.analysis.gaps import ROPE
from bayescmp.analysis.metrics import METRICS
from bayescmp.analysis.ranks import signed_ranks
from bayescmp.analysis.scored import Scored
from bayescmp.analysis.seeds import as_repeats
from bayescmp.methods.table import METHODS, PRIOR, among
from bayescmp.reporting.averages import comparable, geometric_mean
from bayescmp.reporting.looks import Looks, method_looks
from bayescmp.reporting.wording import exactly, joined, setting
from bayescmp.store.results import Results

HEADLINE_METRICS = ("log_loss", "accuracy")
FEW_DATASETS = 6  # up to this many, each is shown on its own
FEWEST_TO_TEST = 5  # datasets
LEAST_TRAINING = 5  # rows, for a finding in words
FOLD_KEYS = ("folds", "repeats", "holdout", "group_copies")  # they change which rows are tested
_FORMAT_1_SUMMARIES = {"smoothed": "plug-in estimate with additive smoothing"}  # as it then was

type GridPoint = Mapping[str, Any]  # swept key -> value


def _remembered[R](method: Callable[..., R]) -> "cached_property[Callable[..., R]]":
    """Cache a method's results on its instance. A plain `cache` would keep the instance alive."""
    return cached_property(lambda self: cache(partial(method, self)))


@dataclass(frozen=True, eq=False)
class StudyView:
    results: Results

    @_remembered
    def table(self, name: str) -> pd.DataFrame:
        return self.results.table(name)

    @cached_property
    def described(self) -> dict[str, dict[str, Any]]:
        """Label -> its `method`, `settings`, `school`, `summary`, `description`, `reads`."""
        return {label: described(each) for label, each in self.results.manifest["methods"].items()}

    @cached_property
    def methods(self) -> dict[str, str]:
        """Label -> the method behind it."""
        return {label: each["method"] for label, each in self.described.items()}

    @cached_property
    def compared(self) -> list[str]:
        """The methods that have results: not those that were left out, or failed throughout."""
        found = {each.place.method for each in self.results.entries if each.record.tables}
        return [label for label in self.results.methods if label in found]

    @property
    def is_current(self) -> bool:
        """Whether this version computed the results, so that its constants describe them."""
        return self.results.manifest["version"] == __version__

    @property
    def baseline(self) -> str | None:
        """The base rate's label, whether or not it is among the methods. Format 1 has none."""
        return self.results.manifest.get("baseline")

    @cached_property
    def labels(self) -> list[str]:
        """What a table of scores lists: the methods, and the base rate once."""
        return list(self.looks)

    @cached_property
    def looks(self) -> Looks:
        return method_looks(self.methods | ({self.baseline: "base_rate"} if self.baseline else {}))

    @property
    def settings(self) -> Mapping[str, Any]:
        return {**self.results.manifest["settings"], **self.focus}

    @property
    def prior_remark(self) -> str:
        """To follow a sentence on the posterior, where some methods have a prior of their own."""
        own = [
            label
            for label, each in self.described.items()
            if among(each["settings"], PRIOR) or "Prior(" in each["description"]
        ]
        return (
            f" The posterior is under the study's prior, not that of {joined(own)}." if own else ""
        )

    @property
    def rope(self) -> float:
        return self.settings.get("rope", ROPE)

    @property
    def probability(self) -> float:
        """Of the parameters' intervals."""
        return self.settings.get("level", 0.95)

    @property
    def level(self) -> str:
        return f"{100 * self.probability:g}%"

    @cached_property
    def keys(self) -> list[str]:
        """The swept keys that take more than one value."""
        return [key for key, values in self.results.manifest["grid"].items() if len(values) > 1]

    @property
    def dataset_key(self) -> list[str]:
        """The column that names a table's dataset, or none where there is only one."""
        return ["dataset"] if len(self.results.datasets) > 1 else []

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The summary, with each row's `point` as a position in `points`."""
        scores = self.scores_with_baseline
        return scores[scores["method"].isin(self.methods)]

    @cached_property
    def scores_with_baseline(self) -> pd.DataFrame:
        summary = self.results.with_baseline.summary
        places = summary.groupby(self.keys, sort=False, dropna=False).ngroup() if self.keys else 0
        scores = summary.assign(point=places)
        if "train_size" not in self.keys or "train_rows" not in scores:
            return scores
        # Sizes that always come to the same rows, as all those above the data's do, count once.
        used = scores.groupby("train_size")["train_rows"].agg(tuple)
        return scores[scores["train_size"].isin(used.drop_duplicates().index)]

    @cached_property
    def points(self) -> dict[int, GridPoint]:
        firsts = self.scores.drop_duplicates("point")
        return {row["point"]: {key: row[key] for key in self.keys} for _, row in firsts.iterrows()}

    @cached_property
    def shown(self) -> dict[int, GridPoint]:
        """The points as the reader sees them: `train_size` is the rows that were really used."""
        if "train_size" not in self.keys or "train_rows" not in self.scores:
            return self.points
        by_dataset = self.scores.groupby(["point", "dataset"])["train_rows"].mean()
        rows = by_dataset.groupby("point").mean().round(6)
        return {at: {**point, "train_size": rows[at]} for at, point in self.points.items()}

    def title(self, key: str) -> str:
        """What to call a swept key's values in `shown`."""
        if key != "train_size" or "train_rows" not in self.scores:
            return key
        by_point = self.scores.groupby("point")["train_rows"].nunique()
        return "mean train_size" if by_point.max() > 1 else key

    def named(self, at: int, keys: Iterable[str] | None = None) -> str:
        """A point in words, or only some of its keys."""
        return named({self.title(key): self.shown[at][key] for key in keys or self.keys})

    @_remembered
    def wide(self, metric: str, baseline: bool = False) -> pd.DataFrame:
        """Datasets x (point, method), in the plan's order."""
        scores = self.scores_with_baseline if baseline else self.scores
        rows = scores[scores["metric"] == metric]
        return rows.set_index(["dataset", "point", "method"])["mean"].pipe(_unstacked)

    @_remembered
    def profile(self, metric: str, baseline: bool = False) -> pd.DataFrame:
        """Points x methods, averaged over the same datasets throughout."""
        table = comparable(self.wide(metric))
        if baseline and self.baseline not in self.methods:
            whole = self.wide(metric, True).loc[table.index]
            beside = [(point, self.baseline) for point in table.columns.unique("point")]
            table = whole.loc[:, whole.columns.isin([*table.columns, *beside])].dropna(axis=1)
        means = geometric_mean(table) if metric == "log_loss" else table.mean()
        present = list(dict.fromkeys(means.index.get_level_values("method")))
        return means.unstack("method")[present]

    @cached_property
    def best_point(self) -> int:
        """The point at which the methods' log losses are lowest together, on the first folds."""
        if not self.keys or self.scores.empty or (losses := self.profile("log_loss")).empty:
            return 0
        for key in set(self.keys) & set(FOLD_KEYS):
            values = [setting(self.points[at][key]) for at in losses.index]
            losses = losses[[value == values[0] for value in values]]
        scored = losses.count(axis=1)
        return geometric_mean(losses[scored == scored.max()].T).idxmin()

    @cached_property
    def focus(self) -> GridPoint:
        """The one point of a sweep that is shown in detail."""
        grid = self.results.manifest["grid"]
        first = {key: values[0] for key, values in grid.items()}
        return first | dict(self.points.get(self.best_point, {}))

    @_remembered
    def along(self, *keys: str) -> pd.DataFrame:
        """The points, as shown, that differ from the focus in these keys alone, in their order."""
        points, shown = (pd.DataFrame.from_dict(x, "index") for x in (self.points, self.shown))
        fixed = [key for key in self.keys if key not in keys]
        held = points[fixed].map(exactly).eq([exactly(self.focus[key]) for key in fixed])
        numeric = [key for key in keys if points[key].dtype.kind in "fi"]
        shown = shown.loc[held.all(axis=1), list(keys)].drop_duplicates()
        return shown.sort_values(numeric, kind="stable")

    @property
    def best_setting(self) -> str:
        return self.named(self.best_point)

    def board(self, metric: str, baseline: bool = False) -> pd.DataFrame:
        """Datasets x methods at the focus."""
        return self.wide(metric, baseline)[self.best_point].dropna(how="all")

    @cached_property
    def ranked(self) -> pd.DataFrame:
        """The log losses that can be ranked across datasets: best mean rank first.

        The base rate is left out: coming last everywhere, it would make any ranking look real.
        """
        board = self.board("log_loss")
        if board.shape[1] > 1:
            board = board.loc[:, board.columns != self.baseline]
        losses = comparable(board)
        return losses[losses.round(10).rank(axis=1).mean().sort_values(kind="stable").index]

    @_remembered
    def signed_rank(self, a: str, b: str, metric: str) -> pd.Series:
        """`p_better, p_equivalent, p_worse` for `a`, across the datasets at the focus."""
        return signed_ranks(METRICS[metric].sign * self.board(metric)[[a, b]], self.rope).iloc[0]

    @cached_property
    def cases(self) -> list["Case"]:
        return [Case(self, name, self.focus) for name in self.results.datasets]


def described(entry: dict[str, Any]) -> dict[str, Any]:
    """A method's entry in a manifest, made whole: format 1 has only its name and its settings."""
    named = METHODS.get(entry["method"])
    school, summary = (named.school, named.summary) if named else ("reference", "")
    summary = _FORMAT_1_SUMMARIES.get(entry["method"], summary)
    reads = named.settings if named else ()
    return {"school": school, "summary": summary, "description": "", "reads": reads} | entry


def _unstacked(means: pd.Series) -> pd.DataFrame:
    order = means.index.droplevel("dataset").unique()
    return means.unstack(["point", "method"]).reindex(means.index.unique("dataset"), columns=order)


def named(point: GridPoint) -> str:
    return joined(f"{key} = {setting(value)}" for key, value in point.items())


@dataclass(frozen=True, eq=False)
class Case:
    """One dataset at one point of the sweep."""

    study: StudyView
    dataset: str
    point: GridPoint

    @cached_property
    def results(self) -> Results:
        return self.study.results.select(dataset=self.dataset, **self.point)

    @property
    def about(self) -> Mapping[str, Any]:
        return self.study.results.manifest["datasets"][self.dataset]

    @property
    def settings(self) -> Mapping[str, Any]:
        return {**self.study.settings, **self.point, **self.about["options"]}

    @property
    def title(self) -> str:
        return self.about.get("title") or self.dataset

    @_remembered
    def table(self, name: str, baseline: bool = False) -> pd.DataFrame:
        """A table from the first seed that has it, without the columns that say where it is."""
        table = (self.results.with_baseline if baseline else self.results).table(name)
        if len(table):
            table = table[table["seed"] == table["seed"].iloc[0]].reset_index(drop=True)
        shared = ["method"] if table["method"].isna().all() else []
        return table.drop(columns=["dataset", "seed", *shared, *self.results.swept])

    @cached_property
    def runs(self) -> dict[str, Scored]:
        """Each method's predictions, over the seeds at which the most methods have them."""
        whole, fresh = list(self._by_seed.values()), self.about["simulated"]
        return {label: as_repeats([runs[label] for runs in whole], fresh) for label in whole[0]}

    @cached_property
    def baseline(self) -> Scored | None:
        """The base rate's predictions for the same rows as `runs`, if the results hold them."""
        found = [run for seed in self._by_seed if (run := self.results.baseline(seed=seed))]
        whole = len(found) == len(self._by_seed)
        return as_repeats(found, self.about["simulated"]) if whole else None

    @cached_property
    def runs_with_baseline(self) -> dict[str, Scored]:
        label, run = self.study.baseline, self.baseline
        return self.runs | ({label: run} if label and run and self.runs else {})

    @cached_property
    def first_run(self) -> Scored | None:
        """One method's predictions at one seed, which show how the rows were split."""
        return next((run for runs in self._by_seed.values() for run in runs.values()), None)

    @property
    def sampled(self) -> bool:
        """Whether the runs hold only some of a large file's rows. K folds test every row."""
        run = self.first_run
        if run is None or not run.folded or "folds" not in self.settings:
            return False
        return len(run.row) <= run.repeats * int(run.row.max())

    @cached_property
    def _by_seed(self) -> dict[int, dict[str, Scored]]:
        seeds = {seed: self.results.runs(seed=seed) for seed in self.results.manifest["seeds"]}
        fullest = max(seeds.values(), key=len)
        return {seed: runs for seed, runs in seeds.items() if runs.keys() == fullest.keys()}

    @cached_property
    def distinct(self) -> dict[str, Scored]:
        """The runs, with those that coincide given once, under the first of their labels."""
        twins = {label for group in coinciding(self.runs) for label in group[1:]}
        return {label: run for label, run in self.runs.items() if label not in twins}

    @cached_property
    def losses(self) -> pd.Series:
        """Each run's log loss."""
        scores = self.results.summary
        return scores[scores["metric"] == "log_loss"].set_index("method")["mean"][list(self.runs)]

    @property
    def best(self) -> str:
        return self.losses.round(9).idxmin()
