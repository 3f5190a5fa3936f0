"""What counts as a missing label, and what a fit says of the labels that it was given."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, KFold

from bayescmp import BayesianNB, FrequentistNB, Prior, load, prevalence
from bayescmp.errors import UserError
from bayescmp.models.latent.identification import NotIdentified

TRUTH = np.arange(60) % 2
X = np.random.default_rng(0).normal(2.5 * TRUTH[:, None], size=(60, 2))
KNOWN = np.arange(60) % 5 == 0
GAPPED = np.where(KNOWN, TRUTH, None).tolist()
WORDS = np.array(["a", "b"])[TRUTH]
MODELS = {
    "mle": lambda **more: FrequentistNB(unlabelled="use", **more),
    "map": lambda **more: BayesianNB("map", unlabelled="use", **more),
}
LABELS = {
    "masked": (np.ma.array(TRUTH, mask=~KNOWN), "i"),
    "categorical": (pd.Categorical(GAPPED), "i"),
    "nullable": (pd.array(GAPPED, "Int64"), "i"),
    "polars": (pl.Series(GAPPED), "i"),
    "nan among strings": (np.array([np.nan if k is None else "ab"[k] for k in GAPPED]), "U"),
    "bytes": (np.where(KNOWN, WORDS, "").astype("S"), "S"),
}


@pytest.mark.parametrize("name", LABELS)
def test_gaps_are_unlabelled_and_the_classes_keep_their_type(name):
    y, kind = LABELS[name]
    model, plain = MODELS["mle"]().fit(X, y), MODELS["mle"]().fit(X, GAPPED)
    assert model.unlabelled_rows_ == 48 and model.classes_.dtype.kind == kind
    assert model.predict_proba(X) == pytest.approx(plain.predict_proba(X))


def test_minus_one_is_a_class_and_the_fit_says_so():
    with pytest.warns(UserWarning, match="-1 is taken as a class"):
        assert len(MODELS["mle"]().fit(X, np.where(KNOWN, TRUTH, -1)).classes_) == 3
    with warnings.catch_warnings(action="error"):
        MODELS["mle"]().fit(X, 2 * TRUTH - 1)


@pytest.mark.parametrize("name", MODELS)
def test_one_labelled_class_does_not_take_every_row(name):
    y = np.where(KNOWN & (TRUTH == 1), "b", None)
    with pytest.raises(UserError, match="only one class, so name two"):
        MODELS[name]().fit(X, y)
    assert MODELS[name]().partial_fit(X, y).partial_fit(X, WORDS).classes_.tolist() == ["a", "b"]


@pytest.mark.parametrize("name", MODELS)
def test_a_fixed_prior_may_name_a_class_with_no_label(name):
    more = np.r_[X, X[TRUTH == 0] - 9]
    model = MODELS[name](class_prior={0: 0.3, 1: 0.3, 2: 0.4}).fit(more, GAPPED + [None] * 30)
    assert (model.predict(more[60:]) == 2).all()
    with pytest.raises(UserError, match="one for each class"):  # a misspelling is no new class
        MODELS[name](class_prior={0: 0.5, 7: 0.5}).fit(X, GAPPED)


def test_the_score_is_that_of_the_labelled_rows():
    model, y = MODELS["mle"]().fit(X, GAPPED), np.where(KNOWN, TRUTH, np.nan)
    y[0], weights = 1, np.arange(60.0) + 1
    right = model.predict(X[KNOWN]) == y[KNOWN]
    assert model.score(X, y, weights) == pytest.approx(np.average(right, weights=weights[KNOWN]))
    search = GridSearchCV(model, {"unlabelled_weight": [0.1, 1]}, cv=KFold(3), error_score="raise")
    assert search.fit(X, GAPPED).best_score_ > 0.8
    with pytest.raises(UserError, match="No row has a label"):
        model.score(X, [None] * 60)


def test_chains_that_swap_labels_warn():
    prior = Prior(class_alpha={"a": 1, "b": 1})
    with pytest.warns(ConvergenceWarning, match="swap labels"):
        model = BayesianNB(prior=prior, unlabelled="use", draws=100, random_state=0).fit(X)
    assert model.identified_ is None


@pytest.mark.parametrize("family", ["bernoulli", "categorical"])
def test_a_prior_may_spell_booleans_as_toml_does(family):
    def fitted(true, false):
        prior = Prior(columns={("test", "a"): Prior(alpha={true: 9, false: 2})})
        rows = pd.DataFrame({"test": X[:, 0] > 1})
        return BayesianNB("exact", prior, families=family).fit(rows, WORDS).parameters()

    pd.testing.assert_frame_equal(fitted("true", "false"), fitted(True, False))


def test_probabilities_near_zero_raise_no_overflow(public_data):
    data = load(public_data / "uci/soybean.arff")
    y = np.where(np.arange(len(data.y)) % 17 == 0, data.y, None)
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        assert MODELS["mle"](families=data.families).fit(data.X, y).parameters()["se"].any()


def test_shares_that_one_test_cannot_determine_are_called_so():
    results = np.repeat(["+", "-"] * 3, [9, 1, 5, 5, 1, 9])[:, None]
    with pytest.warns(NotIdentified, match="other shares"):
        prevalence(FrequentistNB().fit(results, np.repeat([0, 1, 2], 10)), results)
    with warnings.catch_warnings(action="error"):
        prevalence(FrequentistNB().fit(results[:20], np.repeat([0, 1], 10)), results)
