"""EM with unlabelled rows, against SciPy and scikit-learn."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse, special, stats
from sklearn.mixture import GaussianMixture
from sklearn.naive_bayes import MultinomialNB

from bayescmp import BayesianNB, FrequentistNB, Prior, load_model, save_model
from bayescmp.data.text import Text
from bayescmp.errors import UserError
from bayescmp.models.latent.identification import NotIdentified

RULES = {
    "mle": lambda **more: FrequentistNB(**more),
    "smoothed": lambda **more: FrequentistNB(1, ddof=1, variance_smoothing=2, **more),
    "map": lambda **more: BayesianNB("map", Prior(alpha=2, class_alpha=3, shape=2), **more),
}


def using(**settings):
    return FrequentistNB(unlabelled="use", **settings)


def by_row(free, X, y):
    """The log-likelihood of columns "gcp", in π₁, μ, σ², the first two levels' shares and λ."""
    share, mean, variance, first, second, rate = np.split(free, [1, 3, 5, 7, 9])
    g, c, p = (X[name].to_numpy()[:, None] for name in X)
    levels = np.select([c == 0, c == 1, c == 2], [first, second, 1 - first - second], 1)
    joint = np.log(np.r_[share, 1 - share] * levels)
    joint += np.nan_to_num(stats.norm.logpdf(g, mean, np.sqrt(variance)))
    joint += np.nan_to_num(stats.poisson.logpmf(p, rate))
    own = joint[np.arange(len(y)), np.nan_to_num(y).astype(int)]
    return np.where(np.isnan(y), special.logsumexp(joint, axis=1), own)


FREE = [0, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13]  # their rows in `parameters()`


def hessian(function, at, step=1e-4):
    moves = step * np.eye(len(at))
    corners = [
        [sum(s * t * function(at + s * a + t * b) for s in (1, -1) for t in (1, -1)) for a in moves]
        for b in moves
    ]
    return np.array(corners) / (4 * step**2)


def test_the_estimate_and_its_errors_are_those_of_the_likelihood(simulate):
    X, _, y, families = simulate(400, 20, missing=0.1)
    model = using(families=families).fit(X, y)
    table = model.parameters().iloc[FREE]
    at = table["estimate"].to_numpy()
    assert model.identified_ and not model.identification_ and model.unlabelled_rows_ == 380
    assert model.log_likelihoods_[-1] == pytest.approx(by_row(at, X, y).sum(), abs=1e-7)
    assert np.abs(optimize.approx_fprime(at, lambda free: by_row(free, X, y).sum())).max() < 0.01
    information = -hessian(lambda free: by_row(free, X, y).sum(), at)
    assert table["se"].to_numpy() == pytest.approx(
        np.linalg.inv(information).diagonal() ** 0.5, 1e-3
    )
    assert (table["lower"] < at).all() and (at < table["upper"]).all()
    assert (table["upper"] - table["lower"]).to_numpy() == pytest.approx(3.92 * table["se"], 0.1)


def test_a_weight_scales_the_likelihood_but_is_not_more_rows(simulate):
    X, _, y, families = simulate(3000, 600)
    table = using(families=families, unlabelled_weight=0.1).fit(X, y).parameters().iloc[FREE]
    at, weights = table["estimate"].to_numpy(), np.where(np.isnan(y), 0.1, 1)
    scores = weights[:, None] * optimize.approx_fprime(at, by_row, 1e-7, X, y)
    assert np.abs(scores.sum(axis=0)).max() < 0.01
    bread = np.linalg.inv(hessian(lambda free: weights @ by_row(free, X, y), at))
    sandwich = (bread @ scores.T @ scores @ bread).diagonal() ** 0.5
    assert table["se"].to_numpy() == pytest.approx(sandwich, 0.1)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    ("columns", "structure"),
    [("glcbpmm", "naive"), ("ccc", "naive"), ("ggc", "lda"), ("ggc", "qda")],
)
def test_no_step_lowers_the_likelihood(simulate, rule, columns, structure):
    X, _, y, families = simulate(200, 12, columns, 3, missing=0.1 * (structure == "naive"))
    model = RULES[rule](families=families, structure=structure, unlabelled="use").fit(X, y)
    assert len(model.log_likelihoods_) > 3 and (np.diff(model.log_likelihoods_) >= 0).all()
    # The trace stops at a fall, so here are the bare steps, from far away.
    rows = model.fit_.rows
    states = [rows.step(np.random.default_rng(0).dirichlet([0.3] * 3, len(rows.hidden.y)))]
    states += [rows.step(states[-1].chances)]
    for _ in range(40):
        states.append(rows.step(states[-1].chances))
    assert np.diff([each.objective for each in states]).min() > -1e-9
    assert states[-1].objective <= model.log_likelihoods_[-1] + 1e-6


@pytest.mark.parametrize(
    ("structure", "kind"), [("naive", "diag"), ("lda", "tied"), ("qda", "full")]
)
def test_with_no_labels_it_is_a_gaussian_mixture(simulate, structure, kind):
    X = simulate(400, 0, "ggg")[0]
    with pytest.warns(NotIdentified, match="which class is which"):
        model = using(classes=["a", "b"], structure=structure).fit(X)
    theirs = GaussianMixture(
        2, covariance_type=kind, tol=1e-12, reg_covar=0, max_iter=9999, random_state=0
    )
    assert model.log_likelihoods_[-1] == pytest.approx(len(X) * theirs.fit(X).score(X))
    table = model.parameters()
    assert set(table["class"]) <= {"latent 1", "latent 2", "(all)"}
    assert sorted(table["estimate"][:2]) == pytest.approx(sorted(theirs.weights_), abs=1e-3)


def test_on_words_it_takes_the_steps_of_a_loop_over_multinomial_nb():
    rng = np.random.default_rng(0)
    truth = np.arange(300) % 3
    X = sparse.csr_array(rng.multinomial(20, rng.dirichlet(np.ones(900), 3)[truth]))
    y = np.where(np.arange(300) < 30, truth, np.nan)
    ours = using(smoothing=1, class_smoothing=0).fit(X, y)
    theirs, stacked = (
        MultinomialNB().fit(X[:30], truth[:30]),
        sparse.vstack([X[:30], *[X[30:]] * 3]),
    )
    for _ in ours.log_likelihoods_:
        weights = np.r_[np.ones(30), theirs.predict_proba(X[30:]).T.ravel()]
        theirs.fit(stacked, np.r_[truth[:30], np.arange(3).repeat(270)], weights)
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(X), abs=1e-8)
    assert ours.identified_ is None and "over the limit" in ours.identification_
    assert ours.parameters()["se"].isna().all() and ours.parameters()["estimate"].notna().all()


@pytest.mark.parametrize("family", ["multinomial", "bernoulli"])
def test_sharing_a_row_among_classes_keeps_the_vocabulary(family):
    texts = [f"{'up high' if at % 2 else 'down low'} only{at}" for at in range(60)]
    settings = {"smoothing": 1, "families": Text(min_df=2, family=family)}
    model = using(**settings).fit(texts, [0, 1, 2] + [None] * 57)
    assert set(model.parameters()["level"]) == {"", "up", "high", "down", "low"}


@pytest.mark.parametrize("smoothing", [0, 1])
def test_two_tests_and_no_gold_standard_are_not_identified(strongyloides, smoothing):
    X, counts, _ = strongyloides
    with pytest.warns(NotIdentified, match="flat in 2 directions"):
        model = using(smoothing=smoothing, classes=["sick", "well"]).fit(X, None, counts)
    assert model.identified_ is False
    assert model.parameters()[["estimate", "se", "lower", "upper"]].isna().all(axis=None)


def test_a_few_labels_identify_two_tests_among_any_number_of_rows(strongyloides):
    X, counts, _ = strongyloides
    y = ["sick"] * 4 + ["well"] * 4 + [None] * 4
    weights = [9, 1, 18, 2, 1, 1, 3, 7, *np.multiply(counts, 100)]
    model = using().fit(pd.concat([X] * 3), y, weights)
    assert model.identified_ and model.parameters()["se"].notna().all()


def test_equally_good_maxima_are_not_identified():
    """Four equal clumps at a square's corners split as well one way as the other."""
    corner = np.array([[3, 3], [3, 4], [4, 3], [4, 4]])
    X = np.vstack([corner * [a, b] for a in (1, -1) for b in (1, -1)])
    with pytest.warns(NotIdentified, match="several maxima"):
        model = using(classes=[0, 1], restarts=30).fit(X)
    assert model.parameters()["estimate"].isna().all()


def test_a_level_that_no_labelled_row_shows_is_not_locked_out(simulate):
    X, _, y, families = simulate(600, 4, "ggg")
    X["noise"] = ["u", "v"] * 300
    table = using(families=families, restarts=0).fit(X, y).parameters()
    assert table.query("level == 'v' and `class` == 0")["estimate"].item() > 0.4


def test_restarts_do_not_prefer_a_spike():
    rng = np.random.default_rng(3)
    x = np.r_[0.0, 3.0, rng.normal(0, 1, 20), rng.normal(3, 1, 20)].round(1)
    table = using(restarts=100).fit(x[:, None], [0, 1] + [None] * 40).parameters()
    assert table.query("parameter == 'variance'")["estimate"].min() > 0.1


@pytest.mark.parametrize("family", ["student", "binned", "auto"])
def test_other_families_gain_from_the_rows(simulate, family):
    X, truth, y, _ = simulate(300, 8, "ggg")
    model = using(families=family, restarts=0, smoothing=1, variance_smoothing=1).fit(X, y)
    assert (model.predict(X) == truth).mean() > 0.84
    assert "stopped short" not in model.identification_  # as it would at a fall
    assert model.parameters()["estimate"].notna().all()


@pytest.mark.parametrize("blank", [None, np.nan, pd.NA, "", " "], ids=repr)
def test_every_kind_of_missing_label(simulate, blank):
    X, _, y, _ = simulate(60, 8, "gg")
    names = [blank if np.isnan(each) else "ab"[int(each)] for each in y]
    for labels in (names, np.array(names, object), pd.Series(names)):
        model = using().fit(X, labels)
        assert model.classes_.tolist() == ["a", "b"]
        assert model.predict_proba(X) == pytest.approx(using().fit(X, y).predict_proba(X))


def test_weights_are_copies_and_batches_are_one_fit(simulate):
    X, _, y, families = simulate(120, 12, "gcb")
    copies = np.random.default_rng(0).integers(0, 3, 120) + (np.arange(120) < 12)
    whole = using(families=families).fit(X.loc[X.index.repeat(copies)], y.repeat(copies))
    batches = using(families=families)
    with pytest.warns(NotIdentified):
        batches.partial_fit(X[60:], None, [0, 1], copies[60:])
    batches.partial_fit(X[:60], y[:60], None, copies[:60])
    for other in (using(families=families).fit(X, y, copies), batches):
        assert other.predict_proba(X) == pytest.approx(whole.predict_proba(X), abs=1e-5)


def test_with_no_weight_the_unlabelled_rows_do_nothing(simulate):
    X, _, y, families = simulate(100, 30)
    alone = FrequentistNB(1, families=families).fit(X[:30], y[:30])
    model = using(smoothing=1, families=families, unlabelled_weight=0).fit(X, y)
    assert model.predict_proba(X) == pytest.approx(alone.predict_proba(X))


@pytest.mark.parametrize("rule", RULES)
def test_a_saved_model_keeps_its_errors_and_no_rows(simulate, rule, tmp_path):
    X, _, y, families = simulate(100, 10)
    model = RULES[rule](families=families, unlabelled="use").fit(X, y)
    save_model(model, tmp_path / "model.nc")
    for copy in (load_model(tmp_path / "model.nc"), pickle.loads(pickle.dumps(model))):
        assert copy.fit_.rows is None and copy.identified_ and copy.unlabelled_rows_ == 90
        assert (copy.predict_proba(X) == model.predict_proba(X)).all()
        pd.testing.assert_frame_equal(copy.parameters(), model.parameters())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"unlabelled": "drop"}, 'unlabelled="use"'),
        ({"unlabelled": "keep"}, "Unknown choice"),
        ({"restarts": 1.5}, "whole number"),
        ({"unlabelled_weight": -1}, "unlabelled_weight"),
        ({"classes": "ab"}, "list of names"),
        ({"classes": ["a"]}, "labels are numbers"),
        ({"class_prior": [0, 1]}, "probability 0"),
        ({"families": "kernel"}, "kernel"),
        ({"structure": "tan"}, "needs every label"),
        ({"structure": "aode"}, "needs every label"),
        ({"structure": "qda"}, "missing numeric cells"),
    ],
    ids=str,
)
def test_refusals(simulate, settings, message):
    X, _, y, _ = simulate(40, 8, "gg", missing=0.1)
    with pytest.raises(UserError, match=message):
        FrequentistNB(**{"unlabelled": "use"} | settings).fit(X, y)


def test_with_no_labels_the_classes_need_names(simulate):
    X = simulate(200, 0, "gg")[0]
    with pytest.raises(UserError, match="name two classes"):
        using().fit(X)
    with warnings.catch_warnings(action="error"):  # unequal shares say which is which
        model = using(class_prior={"rare": 0.4, "usual": 0.6}).fit(X, [None] * 200)
    assert model.classes_.tolist() == ["rare", "usual"]
