"""TAN and AODE against published values, and against their definitions written out."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from scipy.sparse.csgraph import minimum_spanning_tree
from sklearn.base import clone
from sklearn.metrics import mutual_info_score

import bayescmp
from bayescmp import BayesianNB, ComplementNB, FrequentistNB, Prior, load, load_model, save_model
from bayescmp.errors import UserError
from bayescmp.evaluation.loo import leave_one_out
from bayescmp.evaluation.splits import Protocol
from bayescmp.evaluation.validation import Validation
from bayescmp.models.structures import LeftNaive

both = pytest.mark.parametrize("structure", ["tan", "aode"])
SIZES = {"a": 2, "b": 3, "c": 4, "d": 3, "e": 2}
_FOLLOWS = {"b": "a", "c": "b", "d": "b", "e": "d"}
# bnlearn 5.1's and Weka 3.6's: rows 1 and 1,000, and the log loss
NURSERY = {
    "tan": (
        [0.000360, 0.006495, 0.576101, 0.417012, 0.000033],
        [0.001480, 0.000382, 0.014948, 0.982137, 0.001053],
        0.157418,
    ),
    "aode": (
        [0.000211, 0.009979, 0.588293, 0.398454, 0.003062],
        [0.000588, 0.000306, 0.088592, 0.873493, 0.037021],
        0.216270,
    ),
}


def chained(rows=400, missing=0.0, seed=0):
    """Each column mostly follows its parent and the class."""
    rng = np.random.default_rng(seed)
    y, columns = rng.integers(3, size=rows), {}
    for name, size in SIZES.items():
        follows = (columns.get(_FOLLOWS.get(name), 0) + y) % size
        columns[name] = np.where(rng.random(rows) < 0.7, follows, rng.integers(size, size=rows))
    X = pd.DataFrame(columns).astype(str).astype(object)
    return X.mask(rng.random(X.shape) < missing), y


def table(X, y, k, column, level, given, smoothing):
    rows = (y == k) & X[column].notna()
    for parent, value in given.items():
        rows &= X[parent] == value
    total = rows.sum() + smoothing * SIZES[column]
    count = (X[column][rows] == level).sum() + smoothing
    return count / total if total else 1 / SIZES[column]


def weka_aode(X, y, row, k):
    known, products = row.dropna().to_dict(), []
    for parent, value in known.items():
        holds = X[parent] == value
        joint = ((holds & (y == k)).sum() + 1) / (X[parent].count() + 3 * SIZES[parent])
        others = [table(X, y, k, j, v, {parent: value}, 1) for j, v in known.items() if j != parent]
        products.append(joint * np.prod(others))
    return np.mean(products) if products else ((y == k).sum() + 1) / (len(y) + 3)


@both
@pytest.mark.parametrize(
    "model", [FrequentistNB(1), BayesianNB("exact")], ids=["smoothed", "exact"]
)
def test_nursery_equals_the_peers(public_data, structure, model):
    data, (first, later, loss) = load(public_data / "uci" / "nursery.arff"), NURSERY[structure]
    model = clone(model).set_params(structure=structure).fit(data)
    prob = pd.DataFrame(model.predict_proba(data), columns=model.classes_)
    order = ["not_recom", "recommend", "very_recom", "priority", "spec_prior"]
    np.testing.assert_allclose(prob[order].iloc[[0, 999]], [first, later], atol=5e-7)
    own = prob.to_numpy()[np.arange(len(prob)), np.searchsorted(model.classes_, data.y)]
    assert -np.log(own).mean() == pytest.approx(loss, abs=5e-7)


def test_the_tree_spans_the_most_information():
    X, y = chained(60)
    information = np.array(
        [
            [sum((y == k).mean() * mutual_info_score(X[a][y == k], X[b][y == k]) for k in range(3))]
            for a, b in product(X, X)
        ]
    ).reshape(5, 5)
    best = -minimum_spanning_tree(-np.triu(information, 1)).sum()
    edges = FrequentistNB(structure="tan").fit(X, y).edges_
    assert edges["information"].sum() == pytest.approx(best)
    assert sorted(edges["child"]) == list("bcde")


@pytest.mark.parametrize("smoothing", [0, 1])
def test_tan_sums_missing_cells_out(smoothing):
    X, y = chained(90, missing=0.1)
    model = FrequentistNB(smoothing, structure="tan").fit(X, y)
    parents = model.edges_.set_index("child")["parent"].to_dict()
    levels = [list(map(str, range(size))) for size in SIZES.values()]
    every = pd.DataFrame(product(*levels), columns=X.columns)
    joint = np.tile((np.bincount(y) + smoothing) / (len(y) + 3 * smoothing), (len(every), 1))
    for column, k in product(X, range(3)):
        keys = [column, *([parents[column]] if column in parents else [])]
        for (level, *given), rows in every.groupby(keys):
            given = dict(zip(keys[1:], given, strict=True))
            joint[rows.index, k] *= table(X, y, k, column, level, given, smoothing)
    new = chained(100, missing=0.45, seed=1)[0]
    expected = [
        joint[((every == row) | row.isna()).all(axis=1)].sum(0) for _, row in new.iterrows()
    ]
    for rows in new, new.fillna("never seen"):
        np.testing.assert_allclose(np.exp(model.predict_joint_log_proba(rows)), expected)


def test_aode_skips_missing_cells_as_weka_does():
    (X, y), new = chained(90, missing=0.15), chained(12, missing=0.5, seed=1)[0]
    new.iloc[0] = None
    expected = [[weka_aode(X, y, row, k) for k in range(3)] for _, row in new.iterrows()]
    model = FrequentistNB(1, structure="aode").fit(X, y)
    np.testing.assert_allclose(np.exp(model.predict_joint_log_proba(new)), expected)


def test_a_declared_level_that_no_row_shows_is_no_parent():
    X = pd.DataFrame({name: pd.Categorical(list("uuv"), list("uvw")) for name in "ab"})
    row, y = pd.DataFrame({"a": ["w"], "b": ["w"]}), [0, 0, 1]
    aode, naive = (FrequentistNB(1, structure=each).fit(X, y) for each in ("aode", "naive"))
    np.testing.assert_allclose(aode.predict_proba(row), naive.predict_proba(row))


def mixed(rows=300):
    X, y = chained(rows, missing=0.1)
    rng = np.random.default_rng(2)
    X.insert(1, "size", rng.normal(y))
    X = X.assign(flag=1.0 * (rng.random(rows) < 0.3 + y / 4), visits=rng.poisson(y + 1))
    return X, y, {"flag": "bernoulli", "visits": "poisson"}


@both
@pytest.mark.parametrize("smoothing", [0, 1])
def test_the_columns_account_for_the_whole_prediction(structure, smoothing):
    X, y, families = mixed()
    model = FrequentistNB(smoothing, families=families, structure=structure).fit(X, y)
    parts = bayescmp.contributions(model, X)
    summed = parts.filter(like="log_odds_").sum(axis=1) + parts["prior_log_odds"]
    np.testing.assert_allclose(summed, parts["log_odds"], atol=1e-9)
    row = X[X["b"].isna()].head(1)
    working = bayescmp.explain(model, row).set_index("factor").filter(like="log_p_")
    assert list(working.index[1:-2]) == list(X)
    np.testing.assert_allclose(working[:-2].sum(), model.predict_joint_log_proba(row)[0])


@both
@pytest.mark.parametrize("numeric", [False, True])
def test_batches_and_weights_equal_one_fit(structure, numeric):
    X, y, families = mixed()
    X = X if numeric else X.drop(columns=["size", "visits"])
    families = {name: family for name, family in families.items() if name in X}
    model = FrequentistNB(1, families=families, structure=structure)
    copies = np.random.default_rng(3).integers(3, size=len(y))
    rows = np.arange(len(y)).repeat(copies)
    rows = rows[np.argsort(y[rows], kind="stable")]  # so that classes and levels come late
    whole, batches = clone(model).fit(X.iloc[rows], y[rows]), clone(model)
    for some in np.split(rows, [3, 200]):
        batches.partial_fit(X.iloc[some], y[some])
    for other in batches, clone(model).fit(X, y, copies):
        np.testing.assert_allclose(other.predict_proba(X), whole.predict_proba(X))


@both
@pytest.mark.parametrize("extra", ["rare", "identifier", "number"])
def test_a_fold_equals_a_fit_to_its_training_rows(structure, extra):
    X, y = chained(120, missing=0.1)
    numbers = np.arange(len(y))
    X["f"] = {"rare": (numbers // 2).clip(50).astype(str), "identifier": numbers.astype(str)}.get(
        extra, numbers % 17 + y
    )
    model = FrequentistNB(1, structure=structure)
    scored = Validation(bayescmp.Dataset(X, y), Protocol(folds=3)).predict(model)
    rows = scored.row[scored.split == 1]
    refit = clone(model).fit(X.drop(rows), np.delete(y, rows))
    expected = refit.predict_log_proba(X.iloc[rows])
    np.testing.assert_allclose(scored.log_prob[scored.split == 1], expected, atol=1e-6)


@both
def test_leave_one_out_refits(structure):
    (X, y), model = chained(30), FrequentistNB(1, structure=structure)
    expected = clone(model).fit(X[1:], y[1:]).predict_log_proba(X[:1])
    np.testing.assert_allclose(leave_one_out(model, X, y)[:1], expected)
    with pytest.raises(UserError, match="a structure"):
        leave_one_out(model, *chained(501))


@both
def test_numbers_with_few_values_are_those_levels(structure):
    X, y = chained()
    numbers, levels = (
        FrequentistNB(1, families=families, structure=structure).fit(X.astype(int), y)
        for families in ("auto", "categorical")
    )
    np.testing.assert_allclose(*(each.predict_proba(X.astype(int)) for each in (numbers, levels)))


@both
def test_past_the_limits_the_most_telling_columns_are_paired(structure):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(2, size=(400, 150))).add_prefix("v").astype(str)
    y = 1 * (X.iloc[:, -3:] == "1").sum(axis=1).gt(1).to_numpy()
    X["postcode"] = (np.arange(400) % 101 * 2 + y).astype(str)
    with pytest.warns(LeftNaive, match="100 most telling of 151 columns"):
        model = FrequentistNB(1, structure=structure).fit(X, y)
    table = model.parameters()
    paired = set(table["parent"]) | set(table["column"][table["parent"] != ""])
    assert {"v147", "v148", "v149"} < paired
    assert "postcode" not in paired
    kept, rest = X.loc[:, X.columns.isin(paired)], X.loc[:, ~X.columns.isin(paired)]
    joint = FrequentistNB(1, structure=structure).fit(kept, y).predict_joint_log_proba(kept)
    naive = FrequentistNB(1, class_prior="uniform").fit(rest, y).predict_joint_log_proba(rest)
    np.testing.assert_allclose(model.predict_joint_log_proba(X), joint + naive + np.log(2))


def test_a_batch_that_passes_the_limits_is_refused():
    X, y = chained()
    model = FrequentistNB(1, structure="tan").partial_fit(X, y)
    with pytest.raises(UserError, match="more levels than"):
        model.partial_fit(X.assign(a=np.arange(len(y)).astype(str)), y)


@both
def test_bags_stay_naive_and_say_so(structure):
    counts, y = sparse.random_array((40, 600), density=0.05, rng=0).ceil(), np.arange(40) % 2
    for model in ComplementNB(), FrequentistNB(1, families="bernoulli"):
        with pytest.warns(LeftNaive, match="the model is naive Bayes"):
            tied = clone(model).set_params(structure=structure).fit(counts, y)
        np.testing.assert_array_equal(
            *(m.predict_proba(counts) for m in (tied, model.fit(counts, y)))
        )


@both
def test_a_named_prior_holds_under_every_parent(structure):
    X, y = chained()
    prior = Prior(columns={("b", 1): Prior(alpha={"0": 50})})
    found = BayesianNB("exact", prior, structure=structure).fit(X, y).parameters()
    rows = found.query("column == 'b' and parent == 'a' and parent_level == '1' and `class` == 1")
    mass = X["b"][(X["a"] == "1") & (y == 1)].value_counts().sort_index() + np.array([50, 1, 1])
    np.testing.assert_allclose(rows["estimate"], mass / mass.sum())
    model = BayesianNB("exact", Prior(columns={"size": Prior(mean=3)}), structure=structure)
    with pytest.raises(UserError, match="cuts column 'size' into bins"):
        model.fit(*mixed()[:2])


@both
def test_the_marginal_likelihood_is_that_of_predicting_each_row_in_turn(structure):
    X, y = chained(25)
    model = BayesianNB("exact", class_prior="uniform", structure=structure).fit(X, y)
    trees = [{j: i for j in X if j != i} for i in X]
    if structure == "tan":
        trees = [model.edges_.set_index("child")["parent"].to_dict()]

    def predicted(at, column, parents):
        given = {parents[column]: X[parents[column]][at]} if column in parents else {}
        return table(X[:at], y[:at], y[at], column, X[column][at], given, 1)

    each = [
        np.log([predicted(*cell, tree) for cell in product(X.index, X)]).sum() for tree in trees
    ]
    expected = special.logsumexp(each) - np.log(len(each)) - len(y) * np.log(3)
    assert model.log_marginal_likelihood() == pytest.approx(expected)


@pytest.mark.parametrize("structure", ["tan", "aode"])
def test_a_model_of_columns_whose_family_was_left_open_is_saved(structure, tmp_path):
    X, y = np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) % 2
    model = FrequentistNB(families="auto", structure=structure).fit(X, y)
    save_model(model, tmp_path / "model.nc")
    assert (load_model(tmp_path / "model.nc").predict_proba(X) == model.predict_proba(X)).all()
