import numpy as np
import pytest

from bayescmp import BayesianNB, FrequentistNB, Prior, load
from bayescmp.analysis.metrics import score
from bayescmp.analysis.scored import Scored
from bayescmp.analysis.studies import learning_curve, prior_sensitivity
from bayescmp.evaluation.splits import Protocol
from bayescmp.evaluation.validation import Validation


@pytest.fixture(scope="module")
def validation():
    return Validation(load("sim-mixed", knobs={"rows": 1000}), Protocol())


def log_loss(table, by):
    return table[table["metric"] == "log_loss"].set_index(by)["mean"]


def plain_log_loss(model, validation):
    table = score(Scored.of(validation.predict(model), validation.classes))
    return table.set_index("metric")["mean"]["log_loss"]


def test_the_gap_is_widest_where_rows_are_few(validation):
    models = FrequentistNB(), BayesianNB("exact")
    mle, exact = (log_loss(learning_curve(model, validation), "train_rows") for model in models)
    assert exact.index[[0, -1]].tolist() == [2 * len(validation.classes), 900]
    assert exact.iloc[-1] == plain_log_loss(models[1], validation)
    assert (mle - exact).iloc[0] > 1
    assert abs((mle - exact).iloc[-1]) < 0.02


def test_sizes_may_be_rows_or_shares(validation):
    curve = learning_curve(FrequentistNB(1), validation, sizes=[20, 0.5])
    assert curve["train_rows"].unique().tolist() == [20, 450]


def test_a_curve_against_a_test_set_does_not_depend_on_what_ran_before():
    data, model = load("iris"), FrequentistNB(1)
    train, test = (data.take(np.arange(start, 150, 2)) for start in (0, 1))
    fresh, used = (Validation(train, Protocol(repeats=3), test) for _ in range(2))
    used.predict(model)
    assert used.resized(9).predict(model).repeats == 3
    assert learning_curve(model, used, [9]).equals(learning_curve(model, fresh, [9]))


def test_a_stronger_prior_keeps_its_centre(validation):
    model = BayesianNB("exact", Prior(mean=1, shape=2, rate=3))
    losses = log_loss(prior_sensitivity(model, validation, [1, 10, 1e6]), "strength")
    tenfold = Prior(alpha=10, class_alpha=10, mean=1, kappa=1, shape=20, rate=30)
    assert losses[1] == plain_log_loss(model, validation)
    assert losses[10] == pytest.approx(plain_log_loss(BayesianNB("exact", tenfold), validation))
    assert losses[1e6] == pytest.approx(np.log(len(validation.classes)), abs=0.01)
