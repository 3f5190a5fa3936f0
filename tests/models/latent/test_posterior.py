"""The posterior with unlabelled rows, against a sum over every labelling."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from pymc.model.transform.conditioning import remove_value_transforms
from scipy import sparse, special

import bayescmp
from bayescmp import BayesianNB, FrequentistNB, Prior, load_model, save_model
from bayescmp.errors import UserError
from bayescmp.models.latent import chains, gibbs
from bayescmp.sampling.halving import halved

# Runs are short here, and the tests read the checks themselves.
pytestmark = pytest.mark.filterwarnings("ignore:The sampler failed its checks")


def using(*settings, **more):
    return BayesianNB(*settings, **{"unlabelled": "use", "random_state": 0} | more)


def enumerated(X, y, new, **settings):
    """p(x, class) of the `new` rows: each labelling's closed form, weighted by its evidence."""
    hidden, evidence, joints = np.flatnonzero(np.isnan(y)), [], []
    for labels in product(range(int(np.nanmax(y)) + 1), repeat=len(hidden)):
        whole = y.copy()
        whole[hidden] = labels
        model = BayesianNB("exact", **settings).fit(X, whole)
        evidence.append(model.log_marginal_likelihood())
        joints.append(model.predict_joint_log_proba(new))
    return special.logsumexp(np.array(joints) + special.log_softmax(evidence)[:, None, None], 0)


@pytest.fixture(autouse=True)
def no_second_run(monkeypatch):
    monkeypatch.setattr(gibbs, "_WORK", 0)


@pytest.fixture(params=["nuts", "gibbs"])
def sampler(request, monkeypatch):
    if request.param == "gibbs":
        monkeypatch.setattr(chains, "MOST_NUTS_CELLS", 0)
    return request.param


@pytest.mark.parametrize(
    ("columns", "classes", "class_prior"),
    [("glcbpmm", 2, None), ("cg", 3, None), ("bb", 2, [0.3, 0.7])],
    ids=["every family", "three classes", "fixed shares"],
)
def test_predictions_average_the_joint(simulate, sampler, columns, classes, class_prior):
    X, _, y, families = simulate(12 - classes, 4, columns, classes, missing=0.1)
    settings = {"families": families, "class_prior": class_prior, "prior": Prior(kappa=1, shape=2)}
    model = using(**settings).fit(X, y)
    assert model.diagnostics_.sampler == sampler
    exact = enumerated(X, y, X, **settings)
    assert model.predict_proba(X) == pytest.approx(special.softmax(exact, axis=1), abs=0.03)
    total = special.logsumexp(model.predict_joint_log_proba(X), axis=1)
    assert total == pytest.approx(special.logsumexp(exact, axis=1), abs=0.2)


@pytest.mark.parametrize("structure", ["lda", "qda"])
def test_gibbs_takes_a_covariance(simulate, structure):
    X, _, y, _ = simulate(9, 4, "gg")
    settings = {"structure": structure, "prior": Prior(kappa=1, shape=2)}
    model = using(**settings, draws=500).fit(X, y)
    exact = special.softmax(enumerated(X, y, X, **settings), axis=1)
    assert model.predict_proba(X) == pytest.approx(exact, abs=0.04)
    assert "correlation" in set(model.parameters()["parameter"])


def test_a_vocabulary_is_integrated_given_each_draw_of_the_classes(tmp_path):
    rng = np.random.default_rng(0)
    X = sparse.csr_array(np.c_[rng.poisson(0.7, (9, 6)), np.zeros((9, 600))])
    y = np.r_[0, 1, 0, 1, [np.nan] * 5]
    model = using(draws=200).fit(X, y)
    assert model.diagnostics_.sampler == "gibbs" and model.diagnostics_.undrawn_share > 0
    exact = special.softmax(enumerated(X, y, X), axis=1)
    assert model.predict_proba(X) == pytest.approx(exact, abs=0.05)
    assert model.parameters().groupby("class")["estimate"].sum().sum() == pytest.approx(3, 0.01)
    lower, upper = bayescmp.credible_intervals(model, X)
    assert (lower < upper).all() and (lower.argmax(axis=1) == exact.argmax(axis=1))[:4].all()
    save_model(model, tmp_path / "model.nc")
    assert (load_model(tmp_path / "model.nc").predict_proba(X) == model.predict_proba(X)).all()
    with pytest.raises(UserError, match="draws of every one"):
        model.with_posterior(model.posterior_)


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_strongyloides(strongyloides, seed):
    X, counts, prior = strongyloides
    model = using(prior=prior, random_state=seed)
    model = model.fit(X.loc[X.index.repeat(counts)]) if seed else model.fit(X, None, counts)
    assert model.diagnostics_.sampler == "nuts" and not model.diagnostics_.problems
    table = model.parameters().iloc[[0, 2, 5, 6, 9]]
    assert table["median"].tolist() == pytest.approx([0.773, 0.305, 0.96, 0.888, 0.697], abs=0.01)
    assert table["lower"].tolist() == pytest.approx([0.52, 0.22, 0.91, 0.79, 0.37], abs=0.02)
    assert table["upper"].tolist() == pytest.approx([0.92, 0.43, 0.99, 0.95, 0.96], abs=0.02)


@pytest.mark.parametrize("chains_", [1, 4])
def test_a_symmetric_prior_fails_the_checks(simulate, sampler, chains_):
    X, _, _, families = simulate(500, 0, "bbbbb")
    prior = Prior(class_alpha={"a": 1, "b": 1})
    found = using(prior=prior, families=families, chains=chains_, draws=200).fit(X).diagnostics_
    assert found.swapped == pytest.approx(0.5) and "swap labels" in found.problems[-1]
    assert found.r_hat > 1.3 or chains_ == 1


def test_each_naming_of_the_classes_has_its_posterior_weight(sampler):
    """Two clear groups. Only one labelled row, at a level that is 3 times as usual in the first."""
    X = pd.DataFrame([[*"uuuu"], [*"uuuv"], [*"vvvu"], [*"vvvv"], [None, None, None, "u"]])
    prior = Prior(class_alpha={"a": 1, "b": 1})
    model = using(prior=prior, draws=500).fit(X, [None] * 4 + ["a"], [900, 300, 300, 900, 1])
    assert model.predict_proba(X[:1])[0, 0] == pytest.approx(0.75, abs=0.03)
    assert model.diagnostics_.swapped == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize("columns", ["gggg", "cccccc", "ggccp"])
def test_ten_labels_and_many_rows_close_the_gap(simulate, columns):
    X, truth, y, families = simulate(4010, 10, columns)

    def loss(model, rows, labels):
        model.set_params(families=families).fit(X[:rows], labels[:rows])
        return -model.predict_log_proba(X[2010:])[np.arange(2000), truth[2010:]].mean()

    for model in (using(draws=200), FrequentistNB(1, variance_smoothing=1, unlabelled="use")):
        few, every, both = loss(model, 10, truth), loss(model, 2010, truth), loss(model, 2010, y)
        assert few - both > 0.8 * (few - every) > 0


@pytest.mark.parametrize("method", ["mle", "pymc", "exact", "map"])
def test_with_every_row_labelled_nothing_changes(simulate, method):
    X, y, _, families = simulate(60, 0)
    model = FrequentistNB() if method == "mle" else BayesianNB(method, draws=100, random_state=0)
    before = model.set_params(families=families).fit(X, y).predict_proba(X), model.parameters()
    assert (model.set_params(unlabelled="use").fit(X, y).predict_proba(X) == before[0]).all()
    pd.testing.assert_frame_equal(model.parameters(), before[1], check_exact=True)


@pytest.mark.parametrize(
    ("columns", "structure"), [("glcbpmm", "naive"), ("gg", "lda"), ("gg", "qda")]
)
def test_the_pymc_model_has_the_density_that_em_climbs(simulate, columns, structure):
    X, _, y, families = simulate(30, 4, columns, missing=0.1 * (structure == "naive"))
    drawn = using(families=families, structure=structure, draws=20, chains=1).fit(X, y)
    rows = using("map", families=families, structure=structure).fit(X, y).fit_.rows
    model, posterior = remove_value_transforms(drawn.model_), drawn.posterior_["posterior"]
    assert "unlabelled_counts" in [each.name for each in model.observed_RVs]
    logp, gaps = model.compile_logp(mode="FAST_COMPILE"), []
    for at in range(0, 20, 5):
        theirs = logp({each.name: posterior[each.name].values[0, at] for each in model.free_RVs})
        points = [type(each)(*(it[at] for it in each)) for each in drawn.fit_.sample.points]
        gaps.append(theirs - rows.evaluate(points)[0])
    assert np.ptp(gaps) < 1e-6


def test_what_reads_the_draws_works(simulate, tmp_path):
    X, _, y, families = simulate(60, 6)
    model = using(families=families, draws=250).fit(X, y)
    prob = model.predict_proba(X)
    save_model(model, tmp_path / "model.nc")
    saved = load_model(tmp_path / "model.nc"), pickle.loads(pickle.dumps(model))
    for copy in (*saved, model.with_posterior(model.posterior_)):
        assert copy.predict_proba(X) == pytest.approx(prob) and copy.unlabelled_rows_ == 54
    with pytest.raises(UserError, match="unlabelled rows"):
        _ = saved[0].model_
    odds = bayescmp.contributions(model, X)
    assert odds.iloc[:, 3:].sum(axis=1).to_numpy() == pytest.approx(odds["log_odds"])
    working = bayescmp.explain(model, X[:1]).filter(like="log_p_").to_numpy()
    assert working[:-2].sum(axis=0) == pytest.approx(working[-2])
    lower, upper = bayescmp.credible_intervals(model, X)
    assert (lower < prob).all() and (prob < upper).mean() > 0.9


def test_closed_forms_refuse(simulate):
    X, truth, y, _ = simulate(30, 6, "gg")
    model, mode = using(draws=100).fit(X, y), using("map").fit(X, y)
    for attempt in (
        model.log_marginal_likelihood,
        lambda: bayescmp.prior_from(model),
        lambda: bayescmp.to_arviz(model, X, truth),
    ):
        with pytest.raises(UserError, match="24 with none"):
            attempt()
    for attempt in (
        lambda: mode.posterior_,
        lambda: using("exact").fit(X, y),
        lambda: using("hierarchical").fit(X, y),
        lambda: using(families="student").fit(X, y),
        lambda: using("map", Prior(class_alpha=0.5)).fit(X, y),
        lambda: using(structure="lda").fit(X, y, np.full(30, 0.5)),
    ):
        with pytest.raises(UserError, match="unlabelled row"):
            attempt()
    with pytest.raises(UserError, match="name two classes"):
        using().fit(X)


def test_halving_keeps_the_quantiles_and_favours_no_draw():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1600, 3))
    runs = [halved(values, 100, rng) for _ in range(400)]
    below = [(values[kept] < np.median(values, axis=0)).mean(axis=0) for kept in runs]
    assert np.std(below) < 0.02  # of a random hundred, 0.05
    assert np.bincount(np.ravel(runs)).var() < 1.2 * 400 / 16
