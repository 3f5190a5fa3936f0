"""Seeded inputs. Each returns X and y."""

import numpy as np
import pandas as pd
from scipy import sparse


def _labels(rows: int, classes: int) -> tuple[np.random.Generator, np.ndarray]:
    rng = np.random.default_rng(0)
    return rng, rng.permutation(np.arange(rows) % classes)


def numbers(rows: int, columns: int, classes: int):
    rng, y = _labels(rows, classes)
    X = rng.standard_normal((rows, columns))
    X += rng.normal(0, 0.3, (classes, columns))[y]
    return X, y


def levels(rows: int, columns: int, classes: int, count: int = 8):
    """Each class favours one level, and shows them all."""
    rng, y = _labels(rows, classes)
    X = rng.integers(0, count, (rows, columns))
    return np.where(rng.random(X.shape, np.float32) < 0.2, y[:, None] % count, X), y


def counts(rows: int, columns: int, classes: int):
    rng, y = _labels(rows, classes)
    return rng.poisson(rng.gamma(2, 0.5, (classes, columns))[y]), y


def documents(rows: int, words: int, classes: int, length: int = 80):
    """Word counts whose frequencies fall off with rank, as a language's do."""
    rng, y = _labels(rows, classes)
    ranks = (words ** rng.random((rows, length))).astype(np.int32)
    indices = (
        rng.permutation(words).astype(np.int32)[ranks] + y[:, None] * (ranks % 3 == 0)
    ) % words
    indptr = np.arange(0, rows * length + 1, length, dtype=np.int32)
    X = sparse.csr_array(
        (np.ones(indices.size), indices.ravel().astype(np.int32), indptr), (rows, words)
    )
    X.sum_duplicates()
    return X, y


def mixed(rows: int, numeric: int = 8, categorical: int = 4, classes: int = 3):
    """A frame of numbers and strings."""
    (X, y), (codes, _) = numbers(rows, numeric, classes), levels(rows, categorical, classes, 4)
    names = np.array(["north", "south", "east", "west"])
    strings = {f"s{at}": names[column] for at, column in enumerate(codes.T)}
    return pd.DataFrame(X).add_prefix("x").assign(**strings), y
