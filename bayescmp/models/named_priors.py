"""Matching the names in a `Prior` to a schema's classes, columns, levels and words."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from bayescmp.data.discrete import Discrete
from bayescmp.data.encoding import OUTCOMES
from bayescmp.data.names import name_of
from bayescmp.errors import UserError, listing, unknown
from bayescmp.families.base import Family
from bayescmp.families.prior import OTHERS, Alpha, BlockPrior, Prior, PriorArrays, column_and_class
from bayescmp.models.column_slots import column_name, columns_of
from bayescmp.models.schema import Schema

_IF_NEW = " If it is real but no training row shows it, set the prior's allow_new."


class NotSeenYet(UserWarning):
    """The prior names something that the rows so far do not show."""


class _Entry(NamedTuple):
    name: str
    label: str | None
    prior: Prior


class Match:
    """One prior against one schema. Each result is worked out once, however many folds ask."""

    def __init__(self, prior: Prior, schema: Schema) -> None:
        self.prior, self._label, self._blocks = prior, schema.label, schema.blocks
        self._classes = {name_of(label): k for k, label in enumerate(schema.classes.tolist())}
        self._columns = columns_of(schema.blocks) if prior.names_columns else {}
        entries = []
        for key, each in prior.columns.items():
            column, label = column_and_class(key)
            label = None if label is None else name_of(label)
            entries.append(_Entry(column_name(column, self._columns), label, each))
        self._entries = sorted(entries, key=lambda entry: entry.label is not None)
        self._positions: dict[str, Mapping[str, int]] = {}

    @staticmethod
    def of(prior: Prior, schema: Schema) -> "Match":
        if (match := _LATEST.get(schema)) is None or match.prior is not prior:
            match = _LATEST[schema] = Match(prior, schema)
        return match

    def _known(self, name: str) -> Mapping[str, int]:
        if name not in self._positions:
            self._positions[name] = self._columns[name].positions()
        return self._positions[name]

    def check_columns(self) -> None:
        """Refuse what no further rows could put right."""
        for name, _, prior in self._entries:
            if name not in self._columns:
                raise unknown("column in the prior:", name, self._columns)
            if isinstance((column := self._columns[name]).family.encoding, Discrete):
                continue  # it was checked under its own family
            family, fields = column.family.name, column.family.prior_fields
            if prior.family not in (None, family):
                raise UserError(
                    f"The prior of column {name!r} is for the {prior.family} family, but the "
                    f"column is {family}. Give the column that family."
                )
            if idle := sorted(prior.given.keys() - {*fields, "family"}):
                raise UserError(
                    f"The prior of column {name!r} sets {idle[0]}, which its family, {family}, "
                    f"does not read. It takes {listing(fields) or 'no field of a Prior'}."
                )
            self._check_alpha(name, prior.alpha)
        if self.prior.family is not None:
            raise UserError("family belongs in a column's prior, not in the outer one.")
        if any(isinstance(each, dict) for each in _table(self.prior.alpha).values()):
            raise UserError("A word's outcomes belong in its column's prior, not the outer one.")

    @cached_property
    def refusal(self) -> str | None:
        """Why the prior, which suits a column's own family, does not suit the column as levels."""
        for name, _, prior in self._entries:
            column, idle = self._columns.get(name), prior.given.keys() - {"alpha"}
            if not (column and idle and isinstance(column.family.encoding, Discrete)):
                continue
            if column.family.encoding.is_binned[column.at]:
                return (
                    f"structure={column.family.name} cuts column {name!r} into bins, which cannot "
                    f"use its prior's {min(idle)}. Leave that out of the prior."
                )
        return None

    def _check_alpha(self, name: str, alpha: Alpha) -> None:
        column = self._columns[name]
        for level, value in _table(alpha).items():
            if isinstance(value, dict) and not column.has_outcomes:
                raise UserError(f"In the prior of {name!r}, alpha[{level!r}] must be a number.")
            for outcome in _table(value).keys() - OUTCOMES.keys():
                raise unknown(f"outcome in the prior of {name!r}:", outcome, OUTCOMES)
            if not (column.grows or level == OTHERS or level in self._known(name)):
                if not self._known(name):
                    raise UserError(f"The bins of {name!r} have no names. Give alpha as a number.")
                raise unknown(f"{column.kind} in the prior of {name!r}:", level, self._known(name))

    @cached_property
    def unknown_name(self) -> str | None:
        """The complaint about a class, level or word that these rows do not show, if any."""
        return None if self.prior.allow_new else next(self._unknown_names(), None)

    def _unknown_names(self) -> Iterator[str]:
        for label in class_names(self.prior):
            if label not in self._classes:
                yield f"{unknown('class in the prior:', label, self._classes)}{_IF_NEW}"
        for name, _, prior in self._entries:
            for level in self._unseen(name, prior):
                if level not in self._declared.get(name, ()):
                    kind = f"{self._columns[name].kind} in the prior of {name!r}:"
                    yield f"{unknown(kind, level, self._known(name))}{_IF_NEW}"
        if names := _table(self.prior.alpha).keys() - {OTHERS}:
            known = dict.fromkeys(level for name in self._columns for level in self._known(name))
            for level in sorted(names - known.keys()):
                yield str(unknown("level or word in the prior:", level, known))

    def _unseen(self, name: str, prior: Prior) -> list[str]:
        known = self._known(name)
        return [level for level in _table(prior.alpha) if level not in known and level != OTHERS]

    @cached_property
    def _declared(self) -> dict[str, list[str]]:
        """New levels by column. A table that lists every level in the rows holds no misspelling."""
        declared: dict[str, set[str]] = {}
        for name, _, prior in self._entries:
            if unseen := self._unseen(name, prior):
                known = self._known(name)
                listed = {known.get(level) for level in _table(prior.alpha)}
                if self.prior.allow_new or listed.issuperset(known.values()):
                    declared.setdefault(name, set()).update(unseen)
        return {name: sorted(levels) for name, levels in declared.items()}

    @cached_property
    def wider_blocks(self) -> tuple[Family, ...] | None:
        """With slots for the levels and words that only the prior knows. None if there are none."""
        if not self._declared:
            return None
        new = [[self._declared.get(name, []) for name in b.encoding.names] for b in self._blocks]
        return tuple(
            block.having(block.encoding.declaring(names)) if any(names) else block
            for block, names in zip(self._blocks, new, strict=True)
        )

    @cached_property
    def for_label(self) -> BlockPrior:
        if not isinstance(self.prior.class_alpha, dict):
            return self.prior.for_classes
        table = _table(self.prior.class_alpha)
        alpha = [table.get(label, table.get(OTHERS, 1.0)) for label in self._classes]
        return PriorArrays(np.ones(len(alpha), bool), np.array(alpha, np.float64))

    @cached_property
    def for_blocks(self) -> list[BlockPrior]:
        """The outer prior, overlaid by each column's, and then by those of single classes."""
        outer, arrays = self.prior, dict[int, PriorArrays]()
        plain = replace(outer, alpha=1.0 if _table(outer.alpha) else outer.alpha or 1.0, columns={})
        reading = [name for name, it in self._columns.items() if "alpha" in it.family.prior_fields]
        levels = [_Entry(name, None, Prior(outer.alpha)) for name in reading if _table(outer.alpha)]
        for name, label, prior in [*levels, *self._entries]:
            if (column := self._columns.get(name)) is None or label not in {None, *self._classes}:
                continue
            if column.block not in arrays:
                arrays[column.block] = self._filled(column.block, plain)
            block = arrays[column.block]
            rows = slice(None) if label is None else self._row_of(label)
            for field in prior.given.keys() & set(column.family.prior_fields):
                cells, value = getattr(block, field)[rows, column.slots], getattr(prior, field)
                if isinstance(value, dict):
                    self._overlay(name, _table(value), cells, block.named[column.slots])
                else:
                    cells[:] = value
        return [arrays.get(at, plain) for at in range(len(self._blocks))]

    def _row_of(self, label: str) -> slice:
        return slice(self._classes[label], self._classes[label] + 1)

    def _filled(self, block: int, plain: Prior) -> PriorArrays:
        width = max(it.slots.stop for it in self._columns.values() if it.block == block)
        values = {
            field: np.full((len(self._classes), width), getattr(plain, field), np.float64)
            for field in self._blocks[block].prior_fields
        }
        return PriorArrays(np.zeros(width, bool), **values)

    def _overlay(
        self, name: str, table: dict[str, Any], cells: np.ndarray, named: np.ndarray
    ) -> None:
        """Write pseudo-counts into a column's (classes, slots) `cells`, and mark their slots."""
        column, known = self._columns[name], self._known(name)
        step = 2 if column.has_outcomes else 1
        for level in sorted(table, key=lambda level: level != OTHERS):
            if level == OTHERS:
                slots = slice(None)
            elif level in known:
                slots = slice(step * known[level], step * (known[level] + 1))
                named[slots] = True
            else:
                continue
            if isinstance(table[level], dict):
                for outcome, value in _table(table[level]).items():
                    cells[:, slots][:, OUTCOMES[outcome] :: 2] = value
            else:
                cells[:, slots] = table[level]


_LATEST: WeakKeyDictionary[Schema, Match] = WeakKeyDictionary()


def class_names(prior: Prior) -> dict[str, Any]:
    """The classes that it names: each as text, and as it was given."""
    by_class = prior.class_alpha if isinstance(prior.class_alpha, dict) else {}
    labels = [*by_class, *(column_and_class(key)[1] for key in prior.columns)]
    return {name_of(label): label for label in labels if label is not None and label != OTHERS}


def _table(alpha: Alpha) -> dict[str, Any]:
    """With its names as text. Empty for a number."""
    return {name_of(key): each for key, each in alpha.items()} if isinstance(alpha, dict) else {}
