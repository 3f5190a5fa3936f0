"""Plus and minus as results, as grades, and after a number."""

import numpy as np
import pytest

from bayescmp import load


def read(tmp_path, cells, **options):
    lines = [f"{cell};{'abb'[at % 5 % 3]}" for at, cell in enumerate(cells)]
    (path := tmp_path / "signs.csv").write_text("\n".join(["x;y", *lines]))
    return load(path, target="y", **options)


@pytest.mark.parametrize(("digits", "mark"), [(0, "."), (2, "."), (2, ",")])
def test_a_minus_after_a_number_is_its_sign(tmp_path, digits, mark):
    values = np.random.default_rng(0).normal(0, 100, 60).round(digits)
    cells = [f"{abs(x):.{digits}f}{'-' if x < 0 else ''}".replace(".", mark) for x in values]
    assert read(tmp_path, cells).X["x"].tolist() == values.tolist()


@pytest.mark.parametrize("levels", ["+ -", "- + ++", "- 1+ 2+", "1 1- 2 2- 3", "2- 2 2+"])
def test_results_and_grades_are_levels(tmp_path, levels):
    cells = levels.split() * 12
    assert read(tmp_path, cells).X["x"].tolist() == cells
