"""Columns of words that have an order."""

import numpy as np
import pandas as pd
import pytest

from bayescmp import FrequentistNB, UserError, load
from bayescmp.data import kinds
from bayescmp.data.columns import as_table
from bayescmp.data.large import Stream
from bayescmp.data.loading import load_like
from bayescmp.data.options import ReadOptions
from bayescmp.data.ranks import Ordered
from bayescmp.families.registry import FAMILIES

SIZES = ["small", "medium", "large"]
ROWS = pd.DataFrame({"size": ["large", "Small", "medium", "small"] * 3, "class": list("abb") * 4})
RANKS = [2, 0, 1, 0] * 3
DECLARED = ROWS.assign(size=pd.Categorical.from_codes(RANKS, SIZES))


@pytest.fixture
def csv(tmp_path):
    ROWS.to_csv(path := tmp_path / "rows.csv", index=False)
    return path


def ranks(dataset):
    assert dataset.families == {"size": "ordinal"}
    return dataset.X["size"].cat.codes.tolist()


@pytest.mark.parametrize("order", [{"size": SIZES}, {"s*": "small, medium,large"}])
def test_a_stated_order_makes_a_column_ordinal(csv, order):
    assert ranks(load(csv, order=order)) == RANKS
    assert ranks(next(iter(Stream.of(csv, ReadOptions(order=order))))) == RANKS


@pytest.mark.parametrize("families", ["ordinal", {"size": "ordinal"}])
def test_a_declared_order_is_kept_and_shown(tmp_path, families):
    DECLARED.to_parquet(parquet := tmp_path / "rows.parquet")
    head = "@relation r\n@attribute size {small,medium,large}\n@attribute class {a,b}\n@data\n"
    (arff := tmp_path / "rows.arff").write_text(head + DECLARED.to_csv(index=False, header=False))
    for source in DECLARED, parquet, arff:
        dataset = load(source, "class", families=families)
        assert ranks(dataset) == RANKS
        assert "declared order: small, medium, large" in dataset.notes[-1]


def test_a_polars_enum_declares_an_order():
    pl = pytest.importorskip("polars")
    size = pl.Series(["c", "a", "b", "a"] * 3, dtype=pl.Enum(["a", "b", "c"]))
    frame = pl.DataFrame({"size": size, "class": list(ROWS["class"])})
    assert ranks(load(frame, "class", families="ordinal")) == RANKS


def test_words_are_never_ordered_by_the_alphabet(csv):
    merely_sorted = ROWS.astype({"size": "category"})
    for source in csv, ROWS, merely_sorted:
        with pytest.raises(UserError, match=r"no known order.*--order 'size="):
            load(source, "class", families={"size": "ordinal"})
    with pytest.raises(UserError, match="ordered=True"):
        Ordered.learn(as_table(merely_sorted), pd.RangeIndex(1).to_numpy())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": {"size": "small,large"}}, "leaves out 'medium'"),
        ({"order": {"size": [*SIZES, "small"]}}, "each once"),
        ({"order": {"sise": SIZES}}, "Did you mean 'size'"),
        ({"order": SIZES}, "by its name"),
        ({"order": {"size": SIZES}, "families": {"size": "student"}}, "must be ordinal"),
    ],
)
def test_a_wrong_order_is_refused(csv, options, message):
    with pytest.raises(UserError, match=message):
        load(csv, **options)


def test_a_new_level_is_missing_with_a_note(csv):
    recipe = load(csv, order={"size": SIZES}).recipe
    new = load_like(pd.DataFrame({"size": ["LARGE", "huge"]}), recipe, labelled=False)
    assert ranks(new) == [2, -1]
    assert new.notes == ("In 'size', took as missing 1 cell outside its order: 'huge'.",)


def test_the_readers_know_which_families_are_conjugate():
    assert set(kinds.CONJUGATE) == {*FAMILIES, "text", "auto"}


def ranked(values, levels):
    return pd.DataFrame({"o": pd.Categorical(values, levels, ordered=True)})


def test_whole_levels_still_match_when_a_gap_makes_them_floats():
    rows = ranked([1, 2, 1, 1, 2, 2, 3, 3, 3, 1], [1, 2, 3])
    model = FrequentistNB(families="ordinal").fit(rows, [0] * 5 + [1] * 5)
    whole, floats = (model.predict_proba(pd.DataFrame({"o": x})) for x in ([1, 3], [1, 3, None]))
    assert whole[0, 0] > 0.6 and np.allclose(floats[:2], whole)


def test_a_later_batch_cannot_bring_a_new_ordered_level():
    model = FrequentistNB(families="ordinal")
    model.partial_fit(ranked(list("abcabcbc"), list("abc")), [0, 0, 0, 1, 1, 1, 0, 1])
    with pytest.raises(UserError, match="new levels: d"):
        model.partial_fit(ranked(list("ad"), list("abcd")), [0, 1])
