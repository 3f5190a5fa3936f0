"""The posteriors of TAN and AODE: their draws, their PyMC models and their learnt priors."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from pymc.model.transform.conditioning import remove_value_transforms

import bayescmp
from bayescmp import BayesianNB

both = pytest.mark.parametrize("structure", ["tan", "aode"])


def rows(count=150):
    """b follows a, and c is independent of both."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=count)
    a = (y + (rng.random(count) < 0.3)) % 2
    b = np.where(rng.random(count) < 0.8, a, 2 * y)
    X = pd.DataFrame({"a": a.astype(str), "b": b.astype(str), "c": rng.normal(y)})
    return X.mask(rng.random(X.shape) < 0.05), y


def test_a_learnt_prior_keeps_only_the_edges_that_earn_it():
    X, y = rows(600)
    model = BayesianNB("hierarchical", structure="tan", draws=100, random_state=0).fit(X, y)
    assert model.edges_[["parent", "child"]].to_numpy().tolist() == [["a", "b"]]
    assert len(BayesianNB("exact", structure="tan").fit(X, y).edges_) == 2


def test_a_forest_with_no_edge_is_hierarchical_naive_bayes():
    X, y = rows(600)
    X = X.assign(c=X["c"].gt(0.5).astype(str))[["a", "c"]]
    tan, naive = (
        BayesianNB("hierarchical", structure=each, draws=100, random_state=0).fit(X, y)
        for each in ("tan", "naive")
    )
    np.testing.assert_allclose(tan.predict_proba(X), naive.predict_proba(X))


@both
@pytest.mark.parametrize("inference", ["pymc", "hierarchical"])
def test_draws_agree_with_the_predictive_and_are_saved(structure, inference, tmp_path):
    X, y = rows()
    model = BayesianNB(inference, structure=structure, draws=300, random_state=0).fit(X, y)
    expected = model if model.hierarchical else BayesianNB("exact", structure=structure).fit(X, y)
    prob = model.with_posterior(model.posterior_).predict_proba(X)
    np.testing.assert_allclose(prob, expected.predict_proba(X), atol=0.02)
    lower, upper = bayescmp.credible_intervals(model, X)
    assert ((lower < prob) & (prob < upper)).all()
    bayescmp.save_model(model, tmp_path / "model.nc")
    opened = bayescmp.load_model(tmp_path / "model.nc")
    np.testing.assert_array_equal(opened.predict_proba(X), model.predict_proba(X))
    pd.testing.assert_frame_equal(opened.parameters(), model.parameters())


def test_pymc_samples_the_same_hierarchy():
    X, y = rows()
    X = X[["a", "b"]]
    model = BayesianNB("hierarchical", class_prior="uniform", structure="tan", random_state=0)
    tree = pm.sample(
        800, tune=300, chains=1, model=model.fit(X, y).model_, random_seed=0, quiet=True
    )
    np.testing.assert_allclose(
        model.with_posterior(tree).predict_proba(X), model.predict_proba(X), atol=0.02
    )
    trees = tree["posterior"], model.posterior_["posterior"]
    logs = [np.log(each["tan_prior_concentration"]).mean(["chain", "draw"]) for each in trees]
    np.testing.assert_allclose(*logs, atol=0.25)


@both
def test_the_pymc_models_density_is_the_posteriors(structure):
    model = BayesianNB("exact", class_prior="uniform", structure=structure).fit(*rows())
    posterior, plain = model.posterior_["posterior"], remove_value_transforms(model.model_)
    assert {each.name for each in plain.free_RVs + plain.deterministics} == set(posterior.data_vars)
    logp = plain.compile_logp(mode="FAST_COMPILE")
    found = [
        logp({each.name: posterior[each.name][0, draw].to_numpy() for each in plain.free_RVs})
        for draw in range(3)
    ]
    counts = model.parameters()["count"].to_numpy().reshape(-1, 2).T
    expected = (counts * np.log(posterior[f"{structure}_probability"][0, :3].to_numpy())).sum(
        (1, 2)
    )
    np.testing.assert_allclose(np.diff(found), np.diff(expected))


@both
def test_simulated_rows_keep_the_dependence(structure):
    X, y = rows(400)
    X, y = X.dropna(), y[X.notna().all(axis=1)]
    model = BayesianNB("exact", structure=structure, draws=100).fit(X, y)
    tree = bayescmp.to_arviz(model, X, y)
    seen, copies = tree["observed_data"], tree["posterior_predictive"]
    # Under AODE a third of the rows have c for parent, which leaves a and b independent.
    agreement = [float((each["a"] == each["b"]).mean()) for each in (seen, copies)]
    assert agreement[1] == pytest.approx(agreement[0], abs=0.02 if structure == "tan" else 0.12)
    np.testing.assert_allclose(copies["c"].mean(), seen["c"].mean(), atol=0.05)
