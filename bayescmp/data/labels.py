"""What makes a column a usable set of class labels."""

import numpy as np

from bayescmp.data import limits
from bayescmp.errors import UserError

LABEL_NAMES = {"class", "classes", "classlabel", "label", "labels", "target", "类别", "标签"}
FEW = 20  # up to this many distinct values can always be classes or levels


def objection(classes: np.ndarray, rows: int) -> str | None:
    """Why these distinct values of `rows` labels look like something other than classes."""
    count = len(classes)
    if classes.dtype.kind in "fiu":
        whole = (
            classes.dtype.kind != "f"
            or (np.isfinite(classes) & (classes == np.rint(classes))).all()
        )
        scattered = count > max(FEW, rows / 10) and np.ptp(classes) > 2 * count
        if scattered or not whole:
            return f"is continuous ({count:,} different numbers), and naive Bayes needs classes"
    if count > max(FEW, rows / 2):
        return f"has {count:,} different values in {rows:,} rows, too many to be classes"
    return None


def check_count(classes: np.ndarray, target: str) -> None:
    """Refuse too few classes to tell apart, or more than the limit."""
    if len(classes) == 0:
        raise UserError(f"No row has a label in {target!r}.")
    if len(classes) == 1:
        raise UserError(
            f"The target {target!r} has only one class, {str(classes[0])!r}; two are needed."
        )
    limits.check(len(classes), limits.CLASSES, f"classes in {target!r}")


def unlabelled_note(rows: int) -> str:
    return f"Dropped {counted(rows, 'row')} without a label."


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
