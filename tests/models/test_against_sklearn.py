import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import naive_bayes
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from bayescmp import (
    BayesianNB,
    CalibratedNB,
    ComplementNB,
    FrequentistNB,
    Prior,
    StackedNB,
    UserError,
    WeightedNB,
)

RNG = np.random.default_rng(0)
Y = RNG.integers(0, 4, 600)
COUNTS = RNG.poisson(RNG.uniform(0.3, 1.5, (4, 7))[Y]).clip(0, 3)
NUMBERS = RNG.normal(RNG.normal(size=(4, 7))[Y], RNG.uniform(0.5, 2, (4, 7))[Y])


@pytest.mark.parametrize("weights", [None, RNG.random(600)])
@pytest.mark.parametrize(
    ("ours", "theirs", "X"),
    [
        (FrequentistNB(), naive_bayes.GaussianNB(var_smoothing=0), NUMBERS),
        (
            FrequentistNB(0.5, 0, families="categorical"),
            naive_bayes.CategoricalNB(alpha=0.5),
            COUNTS,
        ),
        (FrequentistNB(0.5, 0, families="bernoulli"), naive_bayes.BernoulliNB(alpha=0.5), COUNTS),
        (
            FrequentistNB(0.5, 0, families="multinomial"),
            naive_bayes.MultinomialNB(alpha=0.5),
            COUNTS,
        ),
        (ComplementNB(0.5), naive_bayes.ComplementNB(alpha=0.5), COUNTS),
    ],
)
def test_point_estimates_equal_scikit_learns(ours, theirs, X, weights):
    ours.fit(X, Y, weights), theirs.fit(X, Y, weights)
    assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), 0, 1e-10)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), 0, 1e-12)
    assert (ours.predict(X) == theirs.predict(X)).all()


@pytest.mark.parametrize("family", ["poisson", "multinomial"])
def test_count_predictives_equal_scipys(family):
    X = COUNTS * [1, 1, 1, 2, 5, 9, 20]
    model = BayesianNB("exact", Prior(shape=2.0, rate=3.0), "uniform", family).fit(X, Y)
    joint = np.empty((len(X), 4))
    for k in range(4):
        n, sums = (k == Y).sum(), X[k == Y].sum(axis=0)
        if family == "poisson":
            joint[:, k] = stats.nbinom(2 + sums, (3 + n) / (4 + n)).logpmf(X).sum(axis=1)
        else:
            joint[:, k] = stats.dirichlet_multinomial.logpmf(X, 1 + sums, X.sum(axis=1))
    expected = joint - np.logaddexp.reduce(joint, axis=1, keepdims=True)
    assert_allclose(model.predict_log_proba(X), expected, 0, 1e-8)


@pytest.mark.parametrize(
    "model",
    [
        FrequentistNB(),
        BayesianNB("exact"),
        BayesianNB("map"),
        BayesianNB(draws=200, chains=2),
        WeightedNB(),
        StackedNB(),
        CalibratedNB(),
        ComplementNB(),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_estimator_checks(model):
    results = check_estimator(model, on_fail=None)
    failed = {
        each["check_name"]: each["exception"] for each in results if each["status"] == "failed"
    }
    assert len(results) > 40
    assert not failed


def test_a_grid_search_over_a_pipeline_reaches_the_prior():
    pipeline = make_pipeline(StandardScaler(), BayesianNB("exact"))
    search = GridSearchCV(pipeline, {"bayesiannb__prior__kappa": [1e4, 0.1]})
    assert search.fit(*load_iris(return_X_y=True)).best_params_ == {"bayesiannb__prior__kappa": 0.1}


@pytest.mark.parametrize(
    "model", [BayesianNB("exact"), BayesianNB("map"), WeightedNB(), CalibratedNB()], ids=repr
)
def test_default_priors_do_not_depend_on_units(model):
    other = NUMBERS * 10.0 ** np.arange(-9, 12, 3) + [0, 0, 5, -3e4, 0, 1e9, 0]
    expected = model.fit(NUMBERS, Y).predict_proba(NUMBERS)
    assert_allclose(model.fit(other, Y).predict_proba(other), expected, 0, 1e-5)


def test_a_pickled_model_holds_no_training_rows():
    model = WeightedNB().fit(NUMBERS, Y)
    stored = pickle.dumps(model)
    assert NUMBERS[17].tobytes() not in stored
    assert_allclose(pickle.loads(stored).predict_proba(NUMBERS), model.predict_proba(NUMBERS))


@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (FrequentistNB(), [[1.0], [np.inf]], "'x0' holds infinity"),
        (FrequentistNB(families="poisson"), [[1], [-2]], "'x0' holds -2"),
        (FrequentistNB(families="gausian"), [[1], [2]], "Did you mean 'gaussian'"),
        (
            FrequentistNB(families={"hieght": "poisson"}),
            pd.DataFrame({"height": [1, 2]}),
            "'height'",
        ),
        (FrequentistNB(families="gaussian"), [["a"], ["b"]], "must hold numbers"),
        (FrequentistNB(), pd.DataFrame({"day": pd.to_datetime([1, 2])}), "no family models"),
        (FrequentistNB(-1), [[1], [2]], "smoothing must be"),
        (BayesianNB("nuts"), [[1], [2]], "Unknown inference"),
        (ComplementNB(families=None), [[1], [2]], "needs counts"),
    ],
)
def test_mistakes_are_named(model, X, message):
    with pytest.raises(UserError, match=message):
        model.fit(X, [0, 1])


@pytest.mark.parametrize("family", ["gaussian", "categorical", "poisson"])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, pd.DataFrame])
def test_extra_memory_is_under_a_quarter_of_the_input(family, form, monkeypatch):
    monkeypatch.setattr("bayescmp.threads._limit", 2)
    X, y = form(np.tile(COUNTS * 1.0, (300, 7))), np.tile(Y, 300)
    model = BayesianNB("exact", families=family).fit(X[:99], y[:99])
    model.predict_proba(X[:99])  # compiling is not the model's memory
    tracemalloc.start()
    output = model.fit(X, y).predict_proba(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - output.nbytes < np.asarray(X).nbytes / 4


def test_closed_form_methods_never_import_pymc():
    script = (
        "import sys, bayescmp as b; data = b.load('iris');"
        "models = b.FrequentistNB(), b.BayesianNB('exact'), b.WeightedNB();"
        "[model.fit(data).parameters() for model in models];"
        "print({'pymc', 'pytensor', 'nutpie'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
