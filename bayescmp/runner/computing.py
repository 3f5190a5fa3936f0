"""Computing cells. Neighbouring cells share the loaded data, its statistics and a fitted model."""

import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bayescmp.analysis.binary import named_class
from bayescmp.analysis.costs import cost_matrix
from bayescmp.data.dataset import Dataset
from bayescmp.data.large import Stream, is_large
from bayescmp.data.options import ReadOptions
from bayescmp.errors import UserError
from bayescmp.evaluation.regions import plane
from bayescmp.evaluation.splits import Protocol
from bayescmp.evaluation.streaming import StreamedValidation
from bayescmp.evaluation.validation import Validation
from bayescmp.methods.table import METHODS, PRIOR, setting_of
from bayescmp.models.labels import fixed_prior
from bayescmp.runner import unscored
from bayescmp.runner.analyses import ANALYSES
from bayescmp.runner.analyses.base import Context
from bayescmp.runner.plan import Cell, Plan, digest
from bayescmp.runner.settings import GROUP_COPIES, Settings
from bayescmp.store.cells import Record

_SCORES_ONLY = (
    "The file was read in chunks, so there are scores but no other analyses, which need all the "
    "rows at once. If it fits in memory, pass --no-stream."
)

_SAMPLED = METHODS["pymc"]  # stands in for `exact` where a family has no closed form

# Each is made from those before it, and is dropped with them.
_STAGES = ("data", "splits", "training size", "sampled context", "context")


class CellComputer:
    """Computes one study's cells in one process. It keeps only what the last cell used."""

    def __init__(self, progress: Callable[..., object] | None = None) -> None:
        self.progress = progress
        self._kept: dict[str, tuple[object, Any]] = {}  # by stage: a key and its value
        self._large: dict[str, bool] = {}

    def compute(self, cell: Cell) -> Record:
        context = self._context(cell)
        start = time.perf_counter()
        if refusal := self._refusal(cell, context):
            return Record({}, {}, [f"{context.method.name} was left out: {refusal}"], 0.0)
        if not context.scored and cell.analysis not in unscored.ANALYSED:
            notes = [*context.dataset.notes, unscored.why_no_scores(context.dataset)]
            return Record({}, {}, notes, 0.0)
        streamed = isinstance(context.splits, StreamedValidation)
        if streamed and cell.analysis != "scores":
            return Record({}, {}, [_SCORES_ONLY], 0.0)
        output = ANALYSES[cell.analysis].run(context)
        if streamed:
            cell.source.origin.check_unchanged()
        scores = cell.analysis == "scores"
        notes = [*context.dataset.notes, *context.validation.notes] if scores else []
        seconds = time.perf_counter() - start
        return Record(output.tables, output.arrays, [*notes, *output.notes], seconds)

    def attempt(self, cell: Cell) -> Record | str:
        """The cell's record, or why it failed."""
        try:
            return self.compute(cell)
        except Exception as error:
            return explained(error)

    def check(self, plan: Plan) -> None:
        """Refuse a plan of one dataset for the mistakes that show only against its rows."""
        first = plan.cells[0]
        firsts = {cell.label: cell for cell in plan.cells if cell.protocol == first.protocol}
        if not self._context(first).scored:
            self._check_unscored(plan, [x for x in firsts.values() if x.label != plan.unasked])
            return
        for cell in firsts.values():
            context = self._context(cell)
            fixed_prior(cell.settings.get("class_prior"), context.validation.classes)
            if any(setting_of(key) in PRIOR for key in cell.settings):
                context.validation.refusal(context.estimator("exact"))  # checks its names
            if "costs" in cell.settings:
                cost_matrix(cell.settings["costs"], context.validation.classes)
            if "positive" in cell.settings:
                named_class(context.validation.classes, cell.settings["positive"])
            if (refusal := self._refusal(cell, context)) and plan.study.chosen:
                raise UserError(f"{cell.label}: {refusal}")
        if pair := first.settings.get("pair"):
            context = self._context(first)
            if not isinstance(context.validation, StreamedValidation):
                plane(context.dataset, pair)

    def _check_unscored(self, plan: Plan, cells: list[Cell]) -> None:
        for cell in (each for each in cells if each.method):
            context = self._context(cell)
            if not (refusal := unscored.refusal(context)):
                unscored.check_names(context)
            elif plan.study.chosen:
                raise UserError(f"{cell.label}: {refusal}")

    def _refusal(self, cell: Cell, context: Context) -> str | None:
        if not cell.method:
            return None
        if not context.scored:
            return unscored.refusal(context)
        return context.validation.refusal(context.estimator())

    def _context(self, cell: Cell) -> Context:
        dataset, validation = self._in_chunks(cell) or self._in_memory(cell)

        closed_form, named = cell.source.has_closed_form(cell.options), cell.method
        if ANALYSES[cell.analysis].posterior and not closed_form:
            named = _SAMPLED

        # Every method gets the same splits, and random numbers that depend on its name alone.
        seed = int(digest([cell.seed, named and named.name])[:7], 16)
        method = named or Context.method
        settings = _in_force(cell, dataset)
        context = Context(dataset, validation, settings, seed, method, self.progress)
        # This one outlives the other methods' cells, so that all the rows are sampled once.
        stage = "sampled context" if method.key == _SAMPLED.key and not closed_form else "context"
        return self._latest(stage, (method.key, seed, settings), context.checked)

    def _in_chunks(self, cell: Cell) -> tuple[Dataset, Any] | None:
        """A large file under k folds. Any other protocol needs the rows in memory."""
        source, protocol, reading = cell.source, cell.protocol, dict(cell.options)
        if reading.pop(GROUP_COPIES, False):
            if reading.get("stream"):
                raise UserError("group_copies needs all the rows at once. Drop --stream.")
            return None
        options = ReadOptions(**reading)
        folded = protocol["folds"] != "loo" and protocol.keys() == {"folds", "repeats"}
        if source.test or cell.splits or not folded:
            if options.stream:
                raise UserError("Only k-fold validation can read a file in chunks. Drop --stream.")
            return None
        key = "chunks", source.name, cell.options
        if (seen := repr(key)) not in self._large:
            self._large[seen] = is_large(source.origin.content, options)
        if not self._large[seen]:
            return None
        options = ReadOptions(**source.own_families.resolved(vars(options)))
        stream = self._latest("data", key, lambda: Stream.of(source.origin.content, options))
        validation = self._latest(
            "splits",
            (protocol, cell.seed),
            lambda: StreamedValidation(stream, Protocol(**protocol, seed=cell.seed)),
        )
        return self._latest("training size", None, lambda: (validation.dataset, validation))

    def _in_memory(self, cell: Cell) -> tuple[Dataset, Validation | None]:
        protocol = cell.protocol
        # `resized` would turn leave-one-out into folds, where `Validation` refuses the pair.
        keys = () if protocol["folds"] == "loo" else ("train_size", "labelled")
        sizes = [protocol.pop(key, None) for key in keys]
        data: tuple[Dataset, Dataset | None] = self._latest(
            "data", (cell.source.name, cell.options), lambda: cell.source.load(cell.options)
        )
        if unscored.is_unscored(*data):
            return data[0], None
        whole = self._latest(
            "splits",
            (protocol, cell.seed),
            lambda: Validation(
                data[0], Protocol(**protocol, seed=cell.seed, given=cell.splits), data[1]
            ),
        )
        return data[0], self._latest(
            "training size", sizes, lambda: whole.resized(*sizes) if any(sizes) else whole
        )

    def _latest[T](self, stage: str, key: object, make: Callable[[], T]) -> T:
        """The last cell's value of this stage if it had the same key, or else a new one."""
        if stage not in self._kept or self._kept[stage][0] != key:
            for stale in _STAGES[_STAGES.index(stage) :]:
                self._kept.pop(stale, None)
            self._kept[stage] = key, make()
        return self._kept[stage][1]


def _in_force(cell: Cell, dataset: Dataset) -> Settings:
    """Its settings. `unlabelled` holds only for a method's own fits, where they get such rows."""
    hides = ANALYSES[cell.analysis].held_out and "labelled" in cell.settings
    if cell.method and (dataset.unlabelled or hides):
        return cell.settings
    return {key: value for key, value in cell.settings.items() if key != "unlabelled"}


def explained(error: Exception) -> str:
    """A failure in one line, which names no folder of this machine."""
    if isinstance(error, UserError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    message = error.strerror if isinstance(error, OSError) and error.strerror else error
    return f"{type(error).__name__}: {message} ({Path(frame.filename).name}, line {frame.lineno})"
