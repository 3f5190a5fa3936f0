"""lda and qda at a point and in closed form, against scikit-learn, SciPy and the naive model."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.utils.estimator_checks import check_estimator

from bayescmp import (
    BayesianNB,
    FrequentistNB,
    Prior,
    UserError,
    compare_parameters,
    contributions,
    explain,
    leave_one_out,
    load,
    load_model,
    prior_from,
    save_model,
)
from bayescmp.data import jointly
from bayescmp.evaluation.conflict import prior_conflict
from bayescmp.families import wishart
from bayescmp.models.structures import LeftNaive

both = pytest.mark.parametrize("structure", ["lda", "qda"])
CLOSED = {
    "mle": FrequentistNB(),
    "smoothed": FrequentistNB(1, ddof=1, variance_smoothing=1),
    "map": BayesianNB("map"),
    "exact": BayesianNB("exact"),
}
SAMPLED = {
    "pymc": BayesianNB(draws=100, chains=2, random_state=0),
    "hierarchical": BayesianNB("hierarchical", draws=50, chains=1, random_state=0),
}
FIXED = Prior(mean=0.5, kappa=0.7, shape=1.6, rate=2.0)


def made(method, structure):
    return clone((CLOSED | SAMPLED)[method]).set_params(structure=structure)


def rows(count=90, width=4, missing=0.0, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(count) % 5 % 3
    mixing = np.eye(width) + 0.4 * np.random.default_rng(9).normal(size=(width, width))
    X = (rng.normal(size=(count, width)) * (1 + 0.2 * y[:, None]) + 0.5 * y[:, None]) @ mixing
    X[rng.random(X.shape) < missing] = np.nan
    return X, y


@pytest.mark.parametrize(
    ("structure", "peer"),
    [
        ("lda", LinearDiscriminantAnalysis()),
        ("lda", LinearDiscriminantAnalysis("lsqr")),
        ("qda", QuadraticDiscriminantAnalysis()),
    ],
    ids=["svd", "lsqr", "qda"],
)
def test_the_mle_is_scikit_learns(structure, peer):
    (X, y), new = rows(), rows(seed=1)[0]
    found = made("mle", structure).fit(X, y).predict_proba(new)
    assert_allclose(found, peer.fit(X, y).predict_proba(new), atol=1e-12)


@both
def test_ddof_1_gives_the_unbiased_covariance_and_the_joint_is_whole(structure):
    X, y = rows()
    covariances = [np.cov(X[y == k].T) for k in range(3)]
    if structure == "lda":
        covariances = [np.average(covariances, 0, np.bincount(y) - 1)] * 3
    new = rows(12, missing=0.2, seed=1)[0]
    expected = [
        [
            np.log(np.mean(y == k))
            + stats.multivariate_normal(X[y == k].mean(0)[at], each[np.ix_(at, at)]).logpdf(x[at])
            for k, each in enumerate(covariances)
        ]
        for x, at in zip(new, ~np.isnan(new), strict=True)
    ]
    model = FrequentistNB(ddof=1, structure=structure).fit(X, y)
    assert_allclose(model.predict_joint_log_proba(new), expected)


@pytest.mark.parametrize("method", CLOSED)
@pytest.mark.parametrize("prior", [None, FIXED], ids=["scaled", "fixed"])
def test_on_one_column_qda_is_the_naive_model(method, prior):
    X, y = rows(20, 1, missing=0.2)
    X, y = np.r_[X, [[3.0], [np.nan]]], np.r_[y, 3, 4]  # a class of one value, and one of none
    settings = {"prior": prior} if method in ("map", "exact") else {}
    naive, qda = (made(method, each).set_params(**settings).fit(X, y) for each in ("naive", "qda"))
    assert_allclose(qda.predict_joint_log_proba(X), naive.predict_joint_log_proba(X), rtol=1e-9)
    pd.testing.assert_frame_equal(qda.parameters(), naive.parameters())
    if settings:
        assert_allclose(qda.log_marginal_likelihood(), naive.log_marginal_likelihood())


def test_exact_is_the_textbooks_multivariate_t():
    (X, y), new = rows(), rows(8, missing=0.25, seed=1)[0]
    found = BayesianNB("exact", FIXED, "uniform", structure="qda").fit(X, y)
    own, n = X[y == 2], np.sum(y == 2)
    kappa, dof, gap = 0.7 + n, 2 * 1.6 + n, own.mean(0) - 0.5
    psi = 4 * np.eye(4) + n * np.cov(own.T, ddof=0) + 0.7 * n / kappa * np.outer(gap, gap)
    mean, scale = 0.5 + n * gap / kappa, psi * (kappa + 1) / (kappa * dof)
    expected = [
        stats.multivariate_t(mean[at], scale[np.ix_(at, at)], dof).logpdf(x[at])
        for x, at in zip(new, ~np.isnan(new), strict=True)
    ]
    assert_allclose(found.predict_joint_log_proba(new)[:, 2] + np.log(3), expected)


@both
def test_the_marginal_likelihood_is_the_product_of_the_predictives(structure):
    (X, y), model = rows(15), BayesianNB("exact", FIXED, structure=structure)
    total = model.partial_fit(X[:1], y[:1], classes=[0, 1, 2]).log_marginal_likelihood()
    for at in range(1, 15):
        total += model.predict_joint_log_proba(X[[at]])[0, y[at]]
        model.partial_fit(X[[at]], y[[at]])
    assert_allclose(clone(model).fit(X, y).log_marginal_likelihood(), total)
    with pytest.raises(UserError, match="missing numeric cells"):
        model.fit(*rows(missing=0.1)).log_marginal_likelihood()


@both
def test_map_is_where_an_optimiser_finds_the_posterior_highest(structure):
    X, y = rows(15, 2)
    part = BayesianNB("map", FIXED, structure=structure).fit(X, y).fitted.parts[1]
    groups = len(part.mode().variance)

    def point(values):
        a, b, c = values[6:].reshape(3, groups)
        return wishart.MultivariateNormal(
            values[:6].reshape(3, 2), np.exp(np.c_[a, b]), np.tanh(c)[:, None]
        )

    def loss(values):
        mean, covariance, total = point(values).mean, point(values).covariance, 0.0
        for each in covariance:
            total += stats.wishart.logpdf(np.linalg.inv(each), 2 * 1.6 + 1, np.eye(2) / 4)
        for k in range(3):
            own = covariance[k % groups]
            total += stats.multivariate_normal.logpdf(mean[k], [0.5, 0.5], own / 0.7)
            total += stats.multivariate_normal.logpdf(X[y == k], mean[k], own).sum()
        return -total

    best = optimize.minimize(loss, start := np.zeros(6 + 3 * groups), method="L-BFGS-B").x
    for found, expected in zip(part.mode(), point(best), strict=True):
        assert_allclose(found, expected, atol=2e-3)
    rise = np.subtract(*(wishart.log_density(part.posterior(), point(v)) for v in (best, start)))
    assert_allclose(rise, loss(start) - loss(best))


@both
@pytest.mark.parametrize("method", CLOSED)
@pytest.mark.parametrize("missing", [0.0, 0.2])
def test_units_order_batches_and_weights_change_nothing(structure, method, missing):
    (X, y), model = rows(missing=missing), made(method, structure)
    expected = model.fit(X, y).predict_proba(X)
    moved = (X * [1e-8, 1, 1e8, -1] + [0, 1e9, 0, 0])[:, ::-1]
    assert_allclose(model.fit(moved, y).predict_proba(moved), expected, atol=1e-5)
    model = clone(model)
    for some in np.split(np.argsort(-y), [1, 20, 50]):
        model.partial_fit(X[some], y[some])
    assert_allclose(model.predict_proba(X), expected, atol=1e-10)
    times = np.arange(len(y)) % 4
    copies = model.fit(X.repeat(times, axis=0), y.repeat(times)).predict_proba(X)
    assert_allclose(model.fit(X, y, times).predict_proba(X), copies, atol=1e-10)


@both
def test_a_copied_or_constant_column_does_not_change_the_mle(structure):
    (X, y), model = rows(), made("mle", structure)
    expected, wider = model.fit(X, y).predict_proba(X), np.c_[X, 7 + 1e4 * X[:, 0], np.ones(90)]
    assert_allclose(model.fit(wider, y).predict_proba(wider), expected, atol=1e-5)
    assert model.parameters().query("column == 'x0' and other_column == 'x4'").degenerate.all()


AWKWARD = {
    "more columns than rows": lambda: rows(9, 12),
    "and missing cells": lambda: rows(9, 12, missing=0.3),
    "one row a class": lambda: rows(3),
    "one row": lambda: rows(1),
    "constant": lambda: (np.ones((6, 2)), rows(6)[1]),
    "nothing known": lambda: rows(6, missing=1.0),
    "constant in a class": lambda: (np.c_[rows(20)[0], rows(20)[1], np.ones(20)], rows(20)[1]),
    "absent from a class": lambda: (
        np.c_[rows(20)[0], np.where(rows(20)[1] == 0, np.nan, np.arange(20))],
        rows(20)[1],
    ),
}


@both
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["mle", "map", "exact", *SAMPLED])
@pytest.mark.parametrize("case", AWKWARD)
def test_a_singular_covariance_has_an_answer_that_is_free_of_units(structure, method, case):
    (X, y), model = AWKWARD[case](), made(method, structure)
    new = rows(10, X.shape[1], missing=0.1, seed=1)[0]
    found = model.partial_fit(X, y, classes=[0, 1, 2, 3]).predict_log_proba(new)
    assert np.isfinite(model.predict_joint_log_proba(new)[:, y]).all()
    assert not model.parameters().estimate.isna().any()
    if method in CLOSED:
        units = 10.0 ** (np.arange(X.shape[1]) % 4 * 3 - 4)
        scaled = clone(model).partial_fit(X * units, y, classes=[0, 1, 2, 3])
        assert_allclose(scaled.predict_log_proba(new * units), found, rtol=1e-4, atol=1e-4)


@both
def test_rows_with_missing_cells_recover_the_covariance(structure):
    (X, y), model = rows(5000, 6), made("exact", structure)
    whole = model.fit(X, y).parameters().query("parameter == 'correlation'").estimate
    X[np.arange(5000), np.random.default_rng(0).integers(6, size=5000)] = np.nan  # in every row
    found = model.fit(X, y).parameters().query("parameter == 'correlation'").estimate
    assert np.abs(whole).max() > 0.6
    assert_allclose(found, whole, atol=0.06)


def test_a_sparse_column_keeps_the_wide_intervals_that_it_has_alone():
    X, y = rows(300)
    X[15:, 0] = np.nan
    naive, qda = (made("exact", each).fit(X, y).parameters() for each in ("naive", "qda"))
    pd.testing.assert_frame_equal(qda.query("parameter != 'correlation'")[naive.columns], naive)


def test_confidence_intervals_are_scipys():
    X, y = rows()
    table = made("mle", "qda").fit(X, y).parameters().query("parameter == 'correlation'")
    found = table.set_index(["column", "other_column", "class"]).loc["x1", "x3", 2]
    expected = stats.pearsonr(X[y == 2, 1], X[y == 2, 3])
    assert_allclose(found.estimate, expected.statistic)
    assert_allclose([found.lower, found.upper], expected.confidence_interval())
    table = made("mle", "lda").fit(X, y).parameters().set_index(["parameter", "column", "class"])
    squares = sum(np.var(X[y == k, 0]) * np.sum(y == k) for k in range(3))
    assert_allclose(table.lower["variance", "x0", "(all)"], squares / stats.chi2.ppf(0.975, 87))
    ends = stats.t.interval(0.95, 87, X[y == 2, 0].mean(), np.sqrt(squares / 87 / 18))
    assert_allclose(table.upper["mean", "x0", 2], ends[1])


@pytest.mark.parametrize(("count", "within"), [(10, 0.04), (90, 0.01), (600, 0.005)])
def test_a_correlations_posterior_is_that_of_inverse_wishart_draws(count, within):
    model = made("exact", "qda").fit(*rows(count))
    after = model.fitted.parts[1].posterior()
    draws = stats.invwishart(2 * after.shape[2, 0] + 3, after.scale[2]).rvs(40_000, 0)
    r = wishart.MultivariateNormal.of(np.zeros(4), draws).correlation
    table = model.parameters().query("parameter == 'correlation' and `class` == 2")
    assert_allclose(table[["estimate", "sd"]].T, [r.mean(0), r.std(0)], atol=within / 3)
    assert_allclose(table[["lower", "upper"]].T, np.quantile(r, [0.025, 0.975], 0), atol=within)


def test_named_priors_set_a_columns_mean_and_rate_and_conflict_is_found():
    X, y = rows()
    prior = Prior(kappa=5, columns={"x1": Prior(rate=3.0), ("x2", 1): Prior(mean=40.0)})
    naive, qda = (BayesianNB("exact", prior, structure=s).fit(X, y) for s in ("naive", "qda"))
    assert_allclose(qda.parameters().estimate[:27], naive.parameters().estimate)
    assert_allclose(prior_conflict(qda).p_value, prior_conflict(naive).p_value)
    lda = clone(qda).set_params(structure="lda").fit(X, y)
    assert prior_conflict(lda).name[0] == "mean(x2 | 1)"


@pytest.mark.parametrize(
    ("structure", "columns", "why"),
    [
        ("qda", {"x1": Prior(kappa=20)}, "kappa must be the same for all the numeric columns"),
        ("lda", {("x1", 0): Prior(rate=2.0)}, "the classes share a covariance"),
    ],
)
def test_a_prior_that_no_wishart_can_hold_is_refused(structure, columns, why):
    with pytest.raises(UserError, match=why):
        BayesianNB("exact", Prior(columns=columns), structure=structure).fit(*rows())


def test_a_naive_study_can_be_qdas_prior_but_not_the_reverse():
    X, y = rows()
    prior = prior_from(made("exact", "naive").fit(X, y))
    later = BayesianNB("exact", prior, structure="qda").fit(X, y)
    assert_allclose(later.fitted.parts[1].posterior().kappa[:, 0], 2 * np.bincount(y) + 0.1)
    with pytest.raises(UserError, match="partial_fit"):
        prior_from(later)


@both
@pytest.mark.parametrize("method", ["mle", "exact", *SAMPLED])
def test_beside_other_columns_it_explains_and_saves(structure, method, tmp_path):
    X, y = rows(missing=0.05)
    X = pd.DataFrame(X, columns=list("abcd")).assign(e=np.array(list("uvv"))[np.roll(y, 1) // 2])
    model = made(method, structure).fit(X, y)
    table = explain(model, X.iloc[[0]])
    assert_allclose(table.log_p_1[:-2].sum(), model.predict_joint_log_proba(X[:1])[0, 1])
    shares = contributions(model, X)
    assert_allclose(shares.iloc[:, 3:].sum(axis=1), shares.log_odds, atol=1e-9)
    save_model(model, tmp_path / "model.nc")
    assert_allclose(load_model(tmp_path / "model.nc").predict_proba(X), model.predict_proba(X))


@both
def test_both_schools_parameters_are_set_side_by_side(structure):
    X, y = rows()
    table = compare_parameters(made("exact", structure).fit(X, y)).set_index("name")
    name = "correlation(x0, x2)" if structure == "lda" else "correlation(x0, x2 | 1)"
    mle = made("mle", structure).fit(X, y).parameters()
    assert len(table) == len(mle)
    assert table.mle[name] in mle.query("column == 'x0' and other_column == 'x2'").estimate.values
    assert table.hdi_lower[name] < table["mean"][name] < table.hdi_upper[name]


@both
def test_leave_one_out_is_a_refit(structure):
    (X, y), model = rows(20), made("exact", structure)
    expected = clone(model).fit(X[1:], y[1:]).predict_log_proba(X[:1])
    assert_allclose(leave_one_out(model, X, y)[:1], expected)


@both
@pytest.mark.parametrize("method", ["mle", "exact", "hierarchical"])
def test_past_the_limit_the_most_telling_columns_are_tied(structure, method, monkeypatch):
    monkeypatch.setattr(jointly, "MOST_PRODUCTS", 3 * 2**2)
    X, y = rows(150, 5)
    X[:, [1, 4]] += 4 * y[:, None]
    with pytest.warns(LeftNaive, match="2 most telling of 5"):
        model = made(method, structure).fit(X, y)
    pairs = model.parameters().query("parameter == 'correlation'")
    assert set(pairs.column + pairs.other_column) == {"x1x4"}
    if method in CLOSED:
        tied, rest = X[:, [1, 4]], X[:, [0, 2, 3]]
        joint = made(method, structure).fit(tied, y).predict_joint_log_proba(tied)
        naive = made(method, "naive").fit(rest, y)
        joint += naive.predict_joint_log_proba(rest) - naive.fitted.predictor.log_prior
        assert_allclose(model.predict_joint_log_proba(X), joint)


def test_auto_ties_the_columns_that_it_finds_gaussian():
    X, y = rows(300, 3)
    X = np.c_[X, np.exp(3 * np.random.default_rng(1).normal(y))]
    model = FrequentistNB(families="auto", structure="qda").fit(X, y)
    pairs = model.parameters().query("parameter == 'correlation'")
    gaussian = {name for name, family in model.chosen_families_.items() if family == "gaussian"}
    assert {*pairs.column, *pairs.other_column} == gaussian
    assert 1 < len(gaussian) < 4


@both
@pytest.mark.parametrize("method", ["mle", "exact", "pymc"])
def test_infinity_is_refused(structure, method):
    model = made(method, structure).fit(*rows())
    for cell in (0.0, np.nan):
        with pytest.raises(UserError, match="'x2' holds infinity"):
            model.predict([[0.0, cell, np.inf, 0.0]])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("method", "structure"), [("mle", "lda"), ("exact", "qda")])
def test_it_is_a_scikit_learn_estimator(method, structure):
    results = check_estimator(made(method, structure), on_fail=None)
    assert [each["check_name"] for each in results if each["status"] == "failed"] == []


@pytest.mark.parametrize("structure", ["naive", "lda", "qda"])
@pytest.mark.parametrize("unit", [1e-156, 1e-162])
def test_a_column_whose_squares_underflow_counts_as_constant(structure, unit):
    y = np.arange(200) % 2
    X = np.random.default_rng(0).normal(size=(200, 3)) + y[:, None]
    model, tiny = FrequentistNB(structure=structure), X * [1, 1, unit]
    expected = model.fit(X[:, :2], y).predict_proba(X[:, :2])
    assert_allclose(model.fit(tiny, y).predict_proba(tiny), expected, atol=1e-9)


def test_auto_cannot_take_only_some_columns_of_a_covariance():
    iris = load("iris")
    with pytest.raises(UserError, match="all to auto, or none"):
        FrequentistNB(structure="lda", families={0: "auto"}).fit(iris.X, iris.y)


def test_the_predictive_matches_its_draws_where_a_class_lacks_a_column():
    rng = np.random.default_rng(0)
    y = np.arange(500) % 2
    rows = rng.multivariate_normal(np.zeros(3), 0.1 * np.eye(3) + 0.9, 500) + y[:, None]
    X = rows[:200].copy()
    X[6::2, 0] = np.nan
    exact, drawn = (
        BayesianNB(each, structure="lda", random_state=0).fit(X, y[:200]).predict_proba(rows[200:])
        for each in ("exact", "pymc")
    )
    assert np.abs(exact - drawn).mean() < 0.01
