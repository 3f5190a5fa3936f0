"""What a given test set shares with the training rows, and what it does not."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bayescmp.errors import listing
from bayescmp.evaluation.validation import Validation


class Overlap(NamedTuple):
    tested: int
    of_trained_groups: int  # test rows whose group has training rows too
    of_new_classes: int  # test rows whose class has none
    new_classes: str


def overlap(validation: Validation) -> Overlap | None:
    """None where the test rows are held out from the one dataset."""
    if (test := validation.test) is None:
        return None
    truth, groups = validation.splitting.truth, validation.dataset.groups
    new = truth[~np.isin(truth, validation.y)]
    grouped = groups is not None and test.groups is not None
    shared = pd.Index(test.groups).isin(groups).sum() if grouped else 0
    return Overlap(
        len(truth), int(shared), len(new), listing(validation.classes[np.unique(new)], 3)
    )
