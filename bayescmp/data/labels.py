"""What makes a column a usable set of class labels."""

import numpy as np
import pandas as pd

from bayescmp.data import limits
from bayescmp.errors import UserError

LABEL_NAMES = {"class", "classes", "classlabel", "label", "labels", "target", "类别", "标签"}
FEW = 20  # up to this many distinct values can always be classes or levels
HOW_TO_USE = "To learn from the rows without a label too, pass --unlabelled use."


def objection(classes: np.ndarray, rows: int) -> str | None:
    """Why these distinct values of `rows` labels look like something other than classes."""
    count = len(classes)
    if classes.dtype.kind in "fiu":
        whole = (
            classes.dtype.kind != "f"
            or (np.isfinite(classes) & (classes == np.rint(classes))).all()
        )
        # Classes numbered in turn leave fewer gaps than this, even at two rows a class.
        scattered = count > max(FEW, rows / 10) and np.ptp(classes) > 1.3 * count
        if scattered or not whole:
            return f"is continuous ({count:,} different numbers), and naive Bayes needs classes"
    if count > max(FEW, rows / 2):
        return f"has {count:,} different values in {rows:,} rows, too many to be classes"
    return None


def check_count(classes: np.ndarray, target: str, partial: bool = False) -> None:
    """Refuse more classes than the limit, or too few unless the labels may be `partial`."""
    if len(classes) == 0 and not partial:
        raise UserError(
            f"No row has a label in {target!r}. To learn from the rows without a label, pass"
            " --unlabelled use."
        )
    if len(classes) == 1 and not partial:
        raise UserError(
            f"The target {target!r} has only one class, {str(classes[0])!r}; two are needed."
        )
    limits.check(len(classes), limits.CLASSES, f"classes in {target!r}")


def check_repeated(y: np.ndarray | pd.Series, target: str) -> None:
    """Refuse to hold rows out where most would take their whole class with them."""
    if len(y) > 2 * limits.CLASSES:  # too many rows for that, so they need not be counted
        return
    alone = int((pd.Series(y).value_counts() == 1).sum())
    if 2 * alone > len(y):
        raise UserError(
            f"Nothing can be validated: {alone:,} of the {len(y):,} rows are the only row of their"
            f" class in {target!r}, which a model that holds them out has never seen. Choose"
            " another --target, add rows, or give a --test set."
        )


def unlabelled_note(rows: int) -> str:
    return f"Dropped {counted(rows, 'row')} without a label."


def counted(count: int, noun: str) -> str:
    """A number and its noun, for a message.

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
