from itertools import product

import numpy as np
import pytest
from scipy.special import log_softmax

from bayescmp.analysis.metrics import score
from bayescmp.analysis.scored import Scored
from bayescmp.store.cells import Record
from bayescmp.store.manifest import Place
from bayescmp.store.results import Entry, Results


def _invented(
    skill, datasets=("toy",), grid=None, seeds=(0,), rows=300, classes="abc", tables=None
):
    """Results with a known winner.

    `skill` maps each method to how well it sees the true class, or to a function of the dataset
    and the swept point that gives it. None fails the cell. Equal skills give equal predictions.
    """
    grid, entries = grid or {}, []
    points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    truth, split = np.arange(rows) % len(classes), np.arange(rows) * 5 // rows
    for (number, dataset), seed, point, method in product(
        enumerate(datasets), seeds, points, skill
    ):
        place = Place("scores", dataset, method, seed, point)
        sight = skill[method](dataset, point) if callable(skill[method]) else skill[method]
        if sight is None:
            entries.append(Entry(place, error="MemoryError: no room"))
            continue
        noise = np.random.default_rng([number, seed]).normal(size=(rows, len(classes)))
        log_prob = log_softmax(noise + sight * np.eye(len(classes))[truth], axis=1)
        run = Scored(log_prob, truth, np.arange(rows), split, np.array(list(classes)), 1, 0.2)
        held = {"summary": score(run), **(tables or {}).get(method, {})}
        entries.append(Entry(place, Record(held, run.arrays(), (), 0.1)))
    manifest = {
        "version": "0",
        "command": "bayescmp compare toy",
        "datasets": {name: {"simulated": False, "options": {}, "test": None} for name in datasets},
        "methods": {name: {"method": name, "settings": {}} for name in skill},
        "settings": {"folds": 5},
        "grid": grid,
        "seeds": list(seeds),
        "libraries": {},
    }
    return Results(entries, grid, lambda: manifest)


@pytest.fixture(scope="session")
def invented():
    return _invented
