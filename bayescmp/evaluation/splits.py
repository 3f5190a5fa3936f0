"""How rows are divided into training and test sets. Every method gets the same splits."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from bayescmp.errors import UserError, check_number
from bayescmp.kernels import kernel

NEVER_TESTED = -1

type Split = tuple[int, np.ndarray, np.ndarray]  # its number, training rows and test rows


class Repeat(NamedTuple):
    """One division of the rows into folds."""

    fold: np.ndarray  # (rows,)
    tested: list[np.ndarray]  # each fold's rows, ascending
    trained: Mapping[int, np.ndarray] = {}  # by fold, where they are not all the other rows

    def others(self, fold: int) -> np.ndarray:
        """The rows that may be trained on while this fold is tested."""
        return self.trained.get(fold, np.flatnonzero(self.fold != fold))


@dataclass(frozen=True, eq=False)
class GivenSplits:
    """Those of a user's splitter."""

    rows: int
    repeats: list[Repeat]
    digest: str


@dataclass(frozen=True)
class Protocol:
    """Stratified k-fold unless `holdout` is given, or `folds` is "loo" for leave-one-out."""

    folds: int | Literal["loo"] = 10
    repeats: int = 1
    seed: int = 0
    holdout: float | None = None  # the share of rows to test on
    train_size: float | None = None  # rows, or up to 1.0 a share, of each training set to use
    given: GivenSplits | None = None  # in place of `folds`, `repeats` and `holdout`
    labelled: int | None = None  # rows of each training set that keep their labels

    def __post_init__(self) -> None:
        if self.folds != "loo":
            check_number('folds, unless "loo",', self.folds, 2, 1e9)
        check_number("repeats", self.repeats, 1, 10_000)
        check_number("seed", self.seed, 0, 2**64)
        if self.holdout is not None:
            check_number("holdout", self.holdout, 1e-9, 0.999)
        if self.train_size is not None:
            check_number("train_size", self.train_size, 1e-9)
        if self.labelled is not None:
            check_number("labelled", self.labelled, 1)

    @property
    def thins(self) -> bool:
        """Whether a training set loses rows or labels."""
        return self.train_size is not None or self.labelled is not None

    def assign(self, y: np.ndarray, groups: np.ndarray | None, repeat: int) -> np.ndarray:
        """Each row's test fold, perhaps in a single byte. `y` and `groups` are codes from 0."""
        rng = np.random.default_rng([self.seed, repeat])
        if groups is not None:
            return self._assign_groups(y, groups, rng)
        if self.holdout is not None:
            tested = int(np.clip(round(self.holdout * len(y)), 1, len(y) - 1))
            fold = np.full(len(y), NEVER_TESTED, np.int32)
            fold[interleaved(y, rng)[len(y) - tested :]] = 0
            return fold
        folds = min(int(self.folds), len(y))
        pack = np.tile(np.arange(folds, dtype=np.min_scalar_type(folds)), len(y) // folds + 1)
        sizes, fold = np.zeros(y.max() + 1, np.int64), np.empty(len(y), pack.dtype)
        np.add.at(sizes, y, 1)  # `bincount` would copy y to eight bytes a row
        _deal(y, sizes, sizes.cumsum(), pack, rng, fold)
        return fold

    def _assign_groups(
        self, y: np.ndarray, groups: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Largest group first, each to the fold that is furthest short of its classes."""
        counts = np.zeros((groups.max() + 1, y.max() + 1))
        np.add.at(counts, (groups, y), 1)
        if len(counts) < 2:
            raise UserError("All the rows are in one group, so none can be held out.")
        if self.folds == "loo" and self.holdout is None:
            return groups.astype(np.int32)
        if self.holdout is not None:
            wanted = np.array([self.holdout, 1 - self.holdout])
        else:
            wanted = np.ones(min(int(self.folds), len(counts)))
        shares = counts / np.maximum(counts.sum(axis=0), 1)
        held, fold = np.zeros((len(wanted), shares.shape[1])), np.empty(len(counts), np.int32)
        order = rng.permutation(len(counts))
        # A coarse order by size leaves room for each repeat to differ.
        order = order[np.argsort(-np.log2(counts.sum(axis=1)[order]).astype(int), kind="stable")]
        for done, group in enumerate(order):
            load = (held @ shares[group] + 1e-9 * held.sum(axis=1)) / wanted
            fold[group] = done if done < len(wanted) else load.argmin()
            held[fold[group]] += shares[group]
        return (fold if self.holdout is None else -fold)[groups]

    def used(self, available: int) -> int:
        """How many of a training set's rows `train_size` leaves."""
        size = self.train_size or available
        count = round(size * available) if size <= 1 and isinstance(size, float) else int(size)
        return min(max(count, 1), available)

    def subset(self, rows: np.ndarray, y: np.ndarray, split: int) -> np.ndarray:
        """The training rows to use with their labels. Fewer are always a subset of more."""
        return np.sort(self._drawn(rows, y, split)[: self.labelled]) if self.thins else rows

    def hidden(self, rows: np.ndarray, y: np.ndarray, split: int) -> np.ndarray:
        """The training rows whose labels `labelled` hides."""
        return self._drawn(rows, y, split)[self.labelled :] if self.labelled else rows[:0]

    def _drawn(self, rows: np.ndarray, y: np.ndarray, split: int) -> np.ndarray:
        order = interleaved(y[rows], np.random.default_rng([self.seed, split, 1]))
        return rows[order[: self.used(len(rows))]]


@kernel
def _deal(
    y: np.ndarray,
    left: np.ndarray,
    ends: np.ndarray,
    pack: np.ndarray,
    rng: np.random.Generator,
    fold: np.ndarray,
) -> None:
    """Deal the folds round the classes in turn, which balances both classes and sizes.

    Each row then takes a card at random from what is left of its class's hand.
    """
    for i in range(len(y)):
        top = ends[y[i]] - left[y[i]]
        card = top + int(rng.random() * left[y[i]])
        fold[i], pack[card] = pack[card], pack[top]
        left[y[i]] -= 1


def _by_class(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows in order of class, shuffled within each."""
    shuffled = rng.permutation(len(y))
    return shuffled[y.astype(np.min_scalar_type(y.max())).take(shuffled).argsort(kind="stable")]


def interleaved(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A shuffle in which every prefix is stratified, and the first rows show each class once."""
    order, counts = _by_class(y, rng), np.bincount(y)
    rank = np.arange(len(y)) - (counts.cumsum() - counts).repeat(counts)
    place = (rank + rng.random(len(y))) / counts.repeat(counts) - (rank == 0)
    return order[place.argsort()]
