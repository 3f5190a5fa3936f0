"""The kernel family, against SciPy and against sums over every pair of rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from bayescmp import (
    BayesianNB,
    FrequentistNB,
    UserError,
    contributions,
    credible_intervals,
    leave_one_out,
    load,
    load_model,
    save_model,
    to_arviz,
)
from bayescmp.data.dataset import Dataset
from bayescmp.data.large import Stream
from bayescmp.data.options import ReadOptions
from bayescmp.evaluation.splits import Protocol
from bayescmp.evaluation.streaming import StreamedValidation
from bayescmp.evaluation.validation import Validation

METHODS = {
    "mle": lambda: FrequentistNB(families="kernel"),
    "smoothed": lambda: FrequentistNB(1, families="kernel", variance_smoothing=1),
    "map": lambda: BayesianNB("map", families="kernel"),
    "pymc": lambda: BayesianNB(class_prior="uniform", families="kernel", random_state=0),
}
every_method = pytest.mark.parametrize("make", METHODS.values(), ids=METHODS)


def rows(count=120, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(count) % 2
    two_humps = rng.normal(3 * y * rng.choice([-1, 1], count))
    return np.c_[two_humps, rng.gamma(2 + y)], y


def bandwidths(model):
    return model.parameters().query("parameter == 'bandwidth'")


def log_densities(model, x):
    """(values, classes), for a model of one column."""
    model.fitted.predictor.scorers[0].add(x[:, None], out := np.zeros((len(x), 2)))
    return out


def left_out(x, h):
    terms = stats.norm.logpdf(x[:, None], x, h)
    terms[x[:, None] == x] = -np.inf
    return special.logsumexp(terms, axis=1).sum()


@pytest.mark.parametrize("count", [20, 600, 30_000])
def test_densities_are_scipys_even_far_from_the_data(count):
    X, y = rows(count)
    model, x = METHODS["mle"]().fit(X[:, :1], y), np.r_[np.linspace(-9, 9, 101), -300, 1e5]
    for k, h in enumerate(bandwidths(model)["estimate"]):
        own = X[y == k, 0]
        expected = stats.gaussian_kde(own, h / own.std(ddof=1)).logpdf(x)
        assert_allclose(log_densities(model, x)[:, k], expected, 1e-6, 3e-3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("column", range(2))
def test_the_bandwidth_and_its_interval_are_those_of_a_search(seed, column):
    X, y = rows(seed=seed)
    found = bandwidths(METHODS["mle"]().fit(X[:, [column]], y)).iloc[1]
    grid = np.geomspace(0.05, 3, 400)
    heights = np.array([left_out(X[y == 1, column], h) for h in grid])
    inside = grid[heights > heights.max() - stats.chi2(1).ppf(0.95) / 2]
    expected = grid[heights.argmax()], inside[0], inside[-1]
    assert_allclose(found[["estimate", "lower", "upper"]].astype(float), expected, 0.015)


def test_condensed_values_do_not_pass_for_ties():
    x = np.random.default_rng(0).normal(size=200_000)
    found = bandwidths(METHODS["mle"]().fit(x[:, None], np.arange(len(x)) % 2))["estimate"]
    assert_allclose(found, 1.06 * 100_000**-0.2, 0.4)


def test_draws_follow_the_prior_times_the_likelihood_and_predictions_average_them():
    X, y = rows(24)
    model, own = METHODS["pymc"]().fit(X[:, :1], y), X[y == 1, 0]
    draws = model.posterior_.posterior["kernel_bandwidth"].to_numpy()[..., 1, 0].ravel()
    grid, centre = np.geomspace(0.1, 30, 500), stats.iqr(X[:, 0]) / 1.349 * 12**-0.2
    heights = [left_out(own, h) + stats.norm.logpdf(np.log(h / centre)) for h in grid]
    cumulative = special.softmax(heights).cumsum()
    assert stats.kstest(draws, lambda h: np.interp(h, grid, cumulative)).statistic < 0.03
    x = np.linspace(-9, 9, 19)
    expected = stats.norm.pdf(x[:, None, None], own[:, None], draws).mean(axis=(1, 2))
    assert_allclose(log_densities(model, x)[:, 1], np.log(expected), 0, 3e-3)
    assert model.diagnostics_.sampler == "grid"


def test_prior_draws_are_lognormal_around_scotts_rule():
    X, y = rows()
    part = METHODS["map"]().fit(X, y).fitted.parts[1]
    draws = part.family.prior_draws(part.stats, 2000, np.random.default_rng(0)).bandwidth[:, 0, 0]
    prior = stats.lognorm(1, scale=stats.iqr(X[:, 0]) / 1.349 * 60**-0.2)
    assert stats.kstest(draws, prior.cdf).pvalue > 0.01


def test_predictions_follow_the_draws_that_they_are_given():
    X, y = rows()
    model, x = METHODS["pymc"]().fit(X[:, :1], y), np.linspace(-5, 5, 11)
    posterior = model.posterior_.posterior.to_dataset()
    expected = stats.norm.pdf(x[:, None], X[y == 0, 0], 7).mean(axis=1)
    assert_allclose(
        log_densities(model.with_posterior(posterior * 0 + 7), x)[:, 0], np.log(expected), 0, 1e-3
    )
    with pytest.raises(UserError, match="out of its range"):
        model.with_posterior(-posterior)


def test_the_pymc_model_has_the_same_posterior():
    X, y = rows(40)
    model = METHODS["pymc"]().fit(np.c_[X[:, 0], np.ones(40)], y).model_
    (variable,), grid = model.free_RVs, np.array([0.5, 0.8, 1.3, 2.5])
    logp = model.compile_logp(jacobian=False, mode="FAST_COMPILE")
    floor = np.median(np.diff(np.sort(X[:, 0]))) / 2
    points = (np.log([[1 - floor], [h - floor]]) for h in grid)
    found = [logp({model.rvs_to_values[variable].name: point}) for point in points]
    prior = stats.lognorm(1, scale=stats.iqr(X[:, 0]) / 1.349 * 20**-0.2)
    expected = [left_out(X[y == 1, 0], h) + prior.logpdf(h) for h in grid]
    assert variable.name == "kernel_bandwidth"
    assert_allclose(np.diff(found), np.diff(expected), 0, 0.01)


def test_the_pymc_model_starts_above_the_floor_and_reaches_arviz():
    X, y = rows(40)
    X[:, 1] = X[:, 1] > 3
    fitted = METHODS["pymc"]().fit(X, y)
    assert np.isfinite(list(fitted.model_.point_logps().values())).all()
    assert np.isfinite(to_arviz(fitted, X, y)["log_prior"]["kernel_bandwidth"]).all()


@every_method
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (-1e9, 0), (1, 1e6)])
def test_units_and_offsets_change_nothing(make, scale, offset):
    X, y = rows()
    X[:, 1] = X[:, 1].round()
    moved = X * scale + offset
    assert_allclose(
        make().fit(moved, y).predict_proba(moved), make().fit(X, y).predict_proba(X), 0, 1e-3
    )


@every_method
def test_awkward_columns_give_finite_answers(make):
    y, nan = np.array([0, 0, 0, 1, 1, 1, 2]), np.nan
    X = pd.DataFrame(
        {
            "constant in a class": [1, 1, 1, 2, 3, 4, 5],
            "absent from a class": [1, 2, 3, nan, nan, nan, 2],
            "outlier": [1, 2, 3, 4, 5, 1e100, 6],
            "constant": 3,
            "empty": nan,
        }
    )
    model = make().fit(X, y)
    assert model.predict(X).tolist() == y.tolist()
    assert np.isfinite(model.predict_log_proba(X + 1e6)).all()
    found = bandwidths(model)
    assert set(found["column"]) == set(X.columns[:3])
    assert (found["estimate"] >= 0.5 - 1e-9).all()


def test_ties_are_left_out_together():
    X, y = rows()
    x = np.where(X[:, 1] < 1.5, 0, X[:, 1].round(1))
    found = bandwidths(METHODS["mle"]().fit(x[:, None], y))["estimate"].iloc[1]
    grid = np.geomspace(0.05, 5, 400)
    assert_allclose(found, grid[np.argmax([left_out(x[y == 1], h) for h in grid])], 0.015)


def test_an_outlier_does_not_widen_the_kernel():
    X, y = rows()
    clean = bandwidths(METHODS["mle"]().fit(X, y))["estimate"]
    spoilt = bandwidths(METHODS["mle"]().fit(np.r_[X, [[1e9, -1e9]]], np.r_[y, 0]))["estimate"]
    assert_allclose(spoilt, clean, 0.01)


@every_method
def test_weights_are_copies_and_batches_are_one_fit(make):
    X, y = rows(60)
    copies = np.random.default_rng(0).integers(0, 3, 60)
    batched = make()
    for some in np.array_split(np.arange(60).repeat(copies), 3):
        batched.partial_fit(X[some], y[some])
    weighted = make().fit(X, y, sample_weight=copies)
    assert_allclose(weighted.predict_proba(X), batched.predict_proba(X), 0, 1e-9)


@pytest.mark.parametrize("weight", [0.3, 5])
def test_equal_weights_leave_the_bandwidth_alone(weight):
    X, y = rows()
    found = bandwidths(METHODS["mle"]().fit(X, y, sample_weight=np.full(len(y), weight)))
    assert_allclose(found["estimate"], bandwidths(METHODS["mle"]().fit(X, y))["estimate"], 0.01)


@every_method
def test_it_saves_and_explains(make, tmp_path):
    X, y = rows()
    save_model(model := make().fit(X, y), tmp_path / "model.nc")
    loaded = load_model(tmp_path / "model.nc")
    assert_allclose(loaded.predict_proba(X), model.predict_proba(X), 0, 1e-12)
    table = contributions(loaded, X)
    assert_allclose(
        table.filter(like="_log_odds").sum(axis=1) + table.filter(like="log_odds_").sum(axis=1),
        table["log_odds"],
    )


def test_credible_intervals_surround_the_prediction():
    X, y = rows()
    model = METHODS["pymc"]().fit(X, y)
    (lower, upper), prob = credible_intervals(model, X[:9]), model.predict_proba(X[:9])
    assert np.median(upper - lower) > 1e-3
    assert ((lower - 0.01 < prob) & (prob < upper + 0.01)).all()


def test_folds_and_leave_one_out_equal_refits():
    (X, y), make = rows(20), METHODS["mle"]
    scored = Validation(Dataset(X, y, families="kernel"), Protocol(4)).predict(FrequentistNB())
    first = scored.row[scored.split == 0]
    refit = make().fit(np.delete(X, first, 0), np.delete(y, first))
    assert_allclose(scored.log_prob[: len(first)], refit.predict_log_proba(X[first]))
    assert_allclose(
        leave_one_out(make(), X, y)[:1], make().fit(X[1:], y[1:]).predict_log_proba(X[:1])
    )


def test_a_file_read_in_chunks_gives_the_same_scores(tmp_path):
    X, y = rows()
    pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv(path := tmp_path / "x.csv", index=False)
    stream = Stream.of(str(path), ReadOptions(families="kernel"))
    streamed = StreamedValidation(stream, Protocol(3)).predict(FrequentistNB())
    held = Validation(load(path, families="kernel"), Protocol(3)).predict(FrequentistNB())
    assert_allclose(streamed.log_prob, held.log_prob, 0, 1e-9)


def test_simulated_rows_follow_the_density():
    X, y = rows()
    part = METHODS["mle"]().fit(X, y).fitted.parts[1]
    point, like = part.family.estimate(part.stats, part.rule), np.zeros((4000, 2))
    like[0] = np.nan
    x = part.family.simulate(point, np.ones(4000, int), np.random.default_rng(0), like)
    mixture = stats.norm(X[y == 1, 0], point.bandwidth[1, 0])
    assert np.isnan(x[0]).all()
    assert stats.kstest(x[1:, 0], lambda at: mixture.cdf(at[:, None]).mean(axis=1)).pvalue > 0.01


def test_what_has_no_answer_is_refused():
    X, y = rows()
    with pytest.raises(UserError, match="Sample it with pymc"):
        BayesianNB("exact", families="kernel").fit(X, y)
    with pytest.raises(UserError, match="holds inf"):
        METHODS["mle"]().fit(np.r_[X, [[np.inf, 1]]], np.r_[y, 0])
    with pytest.raises(UserError, match="holds infinity"):
        METHODS["mle"]().fit(X, y).predict([[np.inf, 1]])
