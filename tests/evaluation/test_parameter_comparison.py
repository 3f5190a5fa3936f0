import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from bayescmp import BayesianNB, Dataset, FrequentistNB, Prior, Text, UserError, load
from bayescmp.evaluation.parameters import compare_parameters, highest_density, parameter_curves
from bayescmp.evaluation.words import telling_words


def coin(heads, tails, prior=None):
    X = pd.DataFrame({"side": ["H"] * heads + ["T"] * tails + ["H", "T"]})
    return BayesianNB("exact", prior).fit(X, ["coin"] * (heads + tails) + ["other"] * 2)


def heads_of(model):
    return compare_parameters(model).set_index("name").loc["P(side = H | coin)"]


def test_the_coin_under_both_schools():
    row = heads_of(coin(49, 31))
    expected = {"mle": 0.6125, "ci_lower": 0.502937, "ci_upper": 0.711754, "mean": 0.609756}
    expected |= {"eti_lower": 0.502575, "eti_upper": 0.711864, "shrinkage": 2 / 82}
    assert row[list(expected)].to_dict() == pytest.approx(expected, abs=1e-6)
    assert not row["degenerate"]


def test_two_heads_in_two_are_degenerate_and_their_densest_interval_ends_at_one():
    row = heads_of(coin(2, 0))
    assert row["degenerate"]
    assert (row["eti_lower"], row["eti_upper"]) == pytest.approx((0.292402, 0.991596), abs=1e-6)
    assert (row["hdi_lower"], row["hdi_upper"]) == pytest.approx((0.05 ** (1 / 3), 1))


@given(
    st.sampled_from([stats.beta, stats.gamma, stats.invgamma, stats.t]),
    st.floats(0.3, 50),
    st.floats(0.3, 50),
)
def test_no_interval_is_shorter_than_the_densest(distribution, a, b):
    def width(below):
        return np.diff(distribution(a, b).ppf([below, below + 0.9])).item()

    lower, upper = highest_density(distribution(np.array([a]), np.array([b])), 0.9).ravel()
    best = optimize.minimize_scalar(width, bounds=(0, 0.1), method="bounded")
    assert upper - lower <= best.fun * (1 + 1e-6)
    assert np.diff(distribution(a, b).cdf([lower, upper])) == pytest.approx(0.9, abs=1e-4)


@pytest.mark.parametrize("name", ["sim-mixed", "sim-multinomial", "abusive-words"])
def test_each_side_equals_its_own_models_table(name):
    dataset, keys = load(name), ["column", "parameter", "level", "class"]
    model = BayesianNB("exact").fit(dataset)
    table = compare_parameters(model, level=0.8)
    assert table["disagreement"].is_monotonic_decreasing
    sides = {
        ("mle", "se", "ci_lower", "ci_upper"): FrequentistNB().fit(dataset),
        ("mean", "sd", "eti_lower", "eti_upper"): model,
    }
    for columns, side in sides.items():
        theirs = side.parameters(0.8).astype({"class": str}).set_index(keys).iloc[:, 2:6]
        assert len(theirs) == len(table)
        np.testing.assert_allclose(table.set_index(keys).loc[theirs.index, list(columns)], theirs)


def test_shrinkage_is_the_share_of_the_way_from_the_mle_to_the_prior():
    model = BayesianNB("exact", Prior(mean=7, kappa=5, shape=6, rate=2)).fit(load("sim-mixed"))
    table = compare_parameters(model)
    for parameter, centre in ("mean", 7), ("rate", 3):
        rows = table[table["parameter"] == parameter]
        assert len(rows)
        moved = (rows["mle"] - rows["mean"]) / (rows["mle"] - centre)
        np.testing.assert_allclose(rows["shrinkage"], moved)


def test_a_large_block_lists_its_most_observed_words():
    model = BayesianNB("exact").fit(load("abusive-words"))
    whole, few = (compare_parameters(model, most=most).set_index("name") for most in (None, 10))
    assert len(few) == 10 + 2
    pd.testing.assert_frame_equal(few, whole.loc[few.index])
    assert few["count"].max() == whole["count"].max()


def test_curves_are_the_binomial_likelihood_and_the_beta_posterior():
    curves = parameter_curves(coin(49, 31, Prior(alpha=5)), ["P(side = H | coin)"])
    x = curves["x"]
    expected = stats.beta.pdf(x, 5, 5), stats.binom.pmf(49, 80, x), stats.beta.pdf(x, 54, 36)
    for name, density in zip(("prior", "likelihood", "posterior"), expected, strict=True):
        np.testing.assert_allclose(curves[name], density / density.max())


def test_an_unknown_parameter_or_a_model_with_no_exact_posterior_is_refused():
    with pytest.raises(UserError, match="Did you mean"):
        parameter_curves(coin(1, 1), ["P(side=H | coin)"])
    with pytest.raises(UserError, match="BayesianNB"):
        compare_parameters(FrequentistNB().fit(load("iris")))


@pytest.mark.parametrize("family", ["multinomial", "bernoulli"])
def test_a_common_telling_word_outranks_one_seen_once(family):
    documents = ["prize the"] * 30 + ["fluke the"] + ["lunch the"] * 30
    X, y = pd.DataFrame({"t": documents}), ["spam"] * 31 + ["ham"] * 30
    model = BayesianNB("exact").fit(Dataset.from_arrays(X, y, Text(family)))
    words = telling_words(model).set_index(["class", "term"])
    assert words.loc["spam"].index[0] == "prize"
    assert words.loc["ham"].index[0] == "lunch"
    assert words["lower"]["spam", "fluke"] < 0 < words["lower"]["spam", "prize"]
    inside, outside = {"multinomial": ((31, 35), (1, 63)), "bernoulli": ((31, 2), (1, 31))}[family]
    rng = np.random.default_rng(1)
    ratio = np.log(rng.beta(*inside, 100_000) / rng.beta(*outside, 100_000))
    assert words["lower"]["spam", "prize"] == pytest.approx(np.quantile(ratio, 0.025), abs=0.1)


def test_a_table_has_no_telling_words():
    assert telling_words(BayesianNB("exact").fit(load("sim-mixed"))).empty
