import pytest

from bayescmp import UserError, compare, load
from bayescmp.runner.sources import find_one


def test_a_folders_own_results_are_neither_read_nor_hashed(write, tmp_path):
    for number in range(4):
        write(f"the cell divides {number} times", f"cells/{number}.txt")
        write(f"the team wins {number} games", f"results/{number}.txt")
    before = load(tmp_path).digest, find_one(".", tmp_path).digest
    comparison = compare(tmp_path, methods=["exact"], folds=2, analyses="scores")
    comparison.save(tmp_path / "results" / "first")
    assert (load(tmp_path).digest, find_one(".", tmp_path).digest) == before
    assert load(tmp_path).recipe.classes == ["cells", "results"]
    with pytest.raises(UserError, match="holds results"):
        load(tmp_path / "results" / "first")
