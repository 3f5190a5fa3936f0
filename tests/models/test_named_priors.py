"""Priors by column, class and level, and an earlier study as the prior of the next."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.base import clone

from bayescmp import (
    BayesianNB,
    Dataset,
    FrequentistNB,
    Prior,
    Text,
    UserError,
    leave_one_out,
    load_model,
    prior_from,
    save_model,
)
from bayescmp.evaluation.conflict import prior_conflict
from bayescmp.evaluation.splits import Protocol
from bayescmp.evaluation.validation import Validation

FAMILIES = {"visits": "poisson", "flag": "bernoulli", "dose": "lognormal", "note": "text"}
FAMILIES |= {"w1": "multinomial", "w2": "multinomial", "tags": Text("bernoulli")}
FIXED = Prior(0.7, 2.0, 1.0, 2.0, 3.0, 4.0)
NAMED = Prior(
    alpha=1.5,
    class_alpha={"sick": 2, "well": 18},
    columns={
        "level": Prior(mean=2, kappa=20),
        ("level", "sick"): Prior(shape=3, rate=2),
        ("constant", "sick"): Prior(rate=1),
        ("angina", "sick"): Prior(alpha={"yes": 30, "no": 10, "rare": 2, "never": 3}),
        ("visits", "well"): Prior(shape=4, rate=2),
        ("flag", "sick"): Prior(alpha={"present": 9, "absent": 2}),
        "dose": Prior(mean=0, kappa=3),
        ("w1", "well"): Prior(alpha=6),
        ("note", "sick"): Prior(alpha={"aa": 5, "once": 3}),
        ("tags", "well"): Prior(alpha={"bb": {"present": 4}, "once": 2}),
    },
)


def study(seed, rows=24, classes=("sick", "well"), words=("aa", "bb", "cc"), rare="rare"):
    rng = np.random.default_rng(seed)
    k = np.arange(rows) % len(classes)
    X = pd.DataFrame({name: rng.poisson(1 + k) * 1.0 for name in ("visits", "flag", "w1", "w2")})
    X["level"], X["dose"], X["constant"] = rng.normal(k), rng.lognormal(k), 5.0
    X["angina"] = [rare, *rng.choice(["yes", "no"], rows - 1)]
    for name in "note", "tags":
        X[name] = [*(" ".join(rng.choice(words, 2)) for _ in k[1:]), "once"]
    X.loc[3, ["level", "angina", "visits", "flag", "tags"]] = np.nan
    return X, np.array(classes)[k]


X, Y = study(0)


def model(prior=NAMED, inference="exact", **more):
    return BayesianNB(inference, prior, **{"families": FAMILIES} | more)


def estimates(fitted):
    table = fitted.parameters().set_index(["column", "parameter", "level", "class"])
    return table["estimate"].sort_index()


def test_each_prior_reaches_its_own_parameters_and_inherits_the_rest():
    found, sick = estimates(model().fit(X, Y)), X[Y == "sick"]
    assert found["class", "probability", "", "sick"] == pytest.approx((2 + 12) / (20 + 24))
    assert found["level", "mean", "", "sick"] == pytest.approx((40 + sick["level"].sum()) / 32)
    yes, present = (sick["angina"] == "yes").sum(), (sick["flag"] > 0).sum()
    assert found["angina", "probability", "yes", "sick"] == pytest.approx((30 + yes) / (45 + 12))
    assert found["angina", "probability", "never", "well"] == pytest.approx(1.5 / (6 + 11))
    assert found["flag", "probability", "", "sick"] == pytest.approx((9 + present) / (11 + 12))
    visits = X["visits"][Y == "well"].sum()
    assert found["visits", "rate", "", "well"] == pytest.approx((4 + visits) / (2 + 11))
    plain = estimates(model(None).fit(X, Y))
    assert found["visits", "rate", "", "sick"] == pytest.approx(plain["visits", "rate", "", "sick"])
    assert "constant" not in found.index.unique("column")


def test_a_default_that_is_spelt_out_is_not_inherited_over():
    spelt, unset = (Prior(alpha=5, columns={"angina": each}) for each in (Prior(1.0), Prior()))
    assert spelt != unset
    assert (Prior().alpha, Prior(), hash(Prior())) == (1, Prior(1.0), hash(Prior(1.0)))
    for prior, alpha in (spelt, 1), (unset, 5):
        fitted = clone(BayesianNB("exact", replace(prior, kappa=2))).fit(X[["angina"]], Y)
        assert (fitted.fit_.parts[1].prior().concentration == alpha).all()


@pytest.mark.parametrize("inference", ["map", "exact"])
@pytest.mark.parametrize("min_df", [1, 2])
@pytest.mark.parametrize("alpha", [0.5, 1.5])
def test_leave_one_out_and_folds_equal_refits(inference, min_df, alpha):
    families = FAMILIES | {"note": Text(min_df=min_df), "tags": Text("bernoulli", min_df=min_df)}
    strict = model(replace(NAMED, alpha=alpha), inference, families=families)
    lenient = clone(strict).set_params(prior__allow_new=True)

    def refit(tested):
        kept = ~X.index.isin(tested)
        return lenient.fit(X[kept], Y[kept]).predict_log_proba(X.iloc[tested])

    assert_allclose(leave_one_out(strict, X, Y), [refit([row])[0] for row in X.index], 0, 1e-8)
    validation = Validation(Dataset.from_arrays(X, Y, families), Protocol(3))
    for held in validation.batches(clone(strict).set_params(families=None)):
        assert_allclose(held.log_prob, refit(held.rows), 0, 1e-8)


def test_batches_equal_one_fit_and_say_what_is_still_unmatched():
    with pytest.warns(UserWarning, match="'once'.*Until a row does"):
        batched = model().partial_fit(X[:8], Y[:8])
    batched.partial_fit(X[8:], Y[8:])
    pd.testing.assert_series_equal(estimates(batched), estimates(model().fit(X, Y)))


def test_the_marginal_likelihood_is_the_product_of_predictives():
    fixed = model(replace(NAMED, mean=1.0, rate=2.0))
    more = pd.concat([X, X[1:2]])
    evidence = [fixed.fit(more, [*Y, k]).log_marginal_likelihood() for k in ("sick", "well")]
    expected = fixed.fit(X, Y).predict_log_proba(X[1:2])[0]
    assert_allclose(evidence - np.logaddexp.reduce(evidence), expected)


def test_sampling_and_the_pymc_model_have_the_same_priors(tmp_path):
    import pymc as pm

    sampled, exact = model(inference="pymc", random_state=0).fit(X, Y), model().fit(X, Y)
    assert sampled.diagnostics_.sampler == "nuts"
    assert_allclose(sampled.predict_proba(X), exact.predict_proba(X), atol=0.03)
    names = ["class_probability", "bernoulli_probability", "categorical_probability_angina"]
    drawn = pm.draw([exact.model_[name] for name in names], 2000, random_seed=0)
    means = [each.mean(axis=0) for each in drawn]
    assert_allclose(means[0], [0.1, 0.9], atol=0.02)
    assert_allclose(means[1].ravel(), [9 / 11, 0.5], atol=0.02)
    assert_allclose(means[2], [np.array([3, 10, 2, 30]) / 45, [0.25] * 4], atol=0.02)


def test_a_saved_model_keeps_what_was_set_and_what_was_not(tmp_path):
    save_model(fitted := model().fit(X, Y), tmp_path / "model.nc")
    again = load_model(tmp_path / "model.nc")
    assert again.prior == NAMED
    for each in fitted, again:
        each.partial_fit(*study(1))
    assert_allclose(again.predict_proba(X), fitted.predict_proba(X))


def test_set_params_reaches_columns_classes_and_levels():
    changes = {"prior__columns__a__b.c__mean": 3, "prior__columns__x__classes__k__alpha__yes": 2}
    assert BayesianNB(prior=Prior(2)).set_params(**changes).prior == Prior(
        2, columns={"a__b.c": Prior(mean=3), ("x", "k"): Prior(alpha={"yes": 2})}
    )
    with pytest.raises(UserError, match="Did you mean 'kappa'"):
        BayesianNB().set_params(prior__kapa=1)


def test_columns_without_names_go_by_position_and_classes_by_value():
    prior = Prior(class_alpha={1.0: 4}, columns={(1, 0): Prior(mean=7, kappa=1e9)})
    found = estimates(BayesianNB("exact", prior).fit(X[["level", "dose"]].to_numpy(), X.index % 2))
    assert found["x1", "mean", "", 0] == pytest.approx(7)
    assert found["class", "probability", "", 1] == pytest.approx(16 / 29)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"columns": {"levle": Prior(mean=1)}}, "column.*Did you mean 'level'"),
        ({"columns": {("level", "sik"): Prior(mean=1)}}, "class.*Did you mean 'sick'"),
        ({"class_alpha": {"wel": 2}}, "class.*Did you mean 'well'"),
        ({"columns": {"angina": Prior({"yess": 2, "no": 1})}}, "level.*Did you mean 'yes'"),
        ({"alpha": {"yess": 2}}, "Did you mean 'yes'"),
        ({"columns": {"note": Prior({"onse": 2})}}, "word.*Did you mean 'once'"),
        ({"columns": {"flag": Prior({"presnt": 2})}}, "outcome.*Did you mean 'present'"),
        ({"columns": {"tags": Prior({"aa": {"presnt": 2}})}}, "outcome.*Did you mean 'present'"),
        ({"columns": {"angina": Prior({"yes": {"present": 2}})}}, "must be a number"),
        ({"columns": {"visits": Prior(mean=2)}}, "sets mean.*poisson.*takes shape, rate"),
        ({"columns": {"level": Prior(family="lognormal")}}, "for the lognormal family"),
        ({"columns": {"level": {"mean": 1}}}, "must be a bayescmp.Prior"),
        ({"columns": {"level": Prior(class_alpha=2)}}, "belongs in the outer Prior"),
        ({"alpha": {"yes": 0}}, r"alpha\['yes'\] must be a number"),
    ],
)
def test_mistakes_are_named(fields, message):
    with pytest.raises(UserError, match=message):
        model(Prior(**fields)).fit(X, Y)


def test_a_method_that_learns_its_priors_says_that_it_ignores_these():
    with pytest.warns(UserWarning, match="ignores those given"):
        model(inference="hierarchical").declared(model().fit(X, Y).fit_.schema)


@pytest.mark.parametrize("inference", ["map", "exact"])
@pytest.mark.parametrize("prior", [FIXED, replace(NAMED, mean=1.0, rate=2.0, allow_new=True)])
@pytest.mark.parametrize("seed", range(2))
def test_carrying_studies_forward_equals_one_fit_to_all(inference, prior, seed):
    studies = [
        study(seed, classes=("sick", "well", "gone")),
        study(seed + 5, classes=("new", "sick", "well"), words=("bb", "dd", "ee"), rare="other"),
        study(seed + 9, words=("aa", "ff")),
    ]
    studies[2][0]["level"] = np.nan
    carried = model(prior, inference).fit(*studies[0])
    for each in studies[1:]:
        carried = model(prior_from(carried), inference).fit(*each)
    rows, labels = pd.concat(x for x, _ in studies), np.concatenate([y for _, y in studies])
    whole = model(prior, inference).fit(rows, labels)
    assert carried.classes_.tolist() == whole.classes_.tolist()
    assert_allclose(carried.predict_proba(rows), whole.predict_proba(rows), 0, 1e-9)
    pd.testing.assert_series_equal(estimates(carried), estimates(whole))


@pytest.mark.parametrize("labels", [(0, 1, 2), (True, False)])
def test_a_discount_is_a_weight_on_the_earlier_rows(labels):
    (old, old_y), (new, new_y) = study(1, classes=labels), study(2, classes=labels[:-1])
    carried = model(prior_from(model(FIXED).fit(old, old_y), 0.25)).fit(new, new_y)
    plain = {name: family for name, family in FAMILIES.items() if name not in ("note", "tags")}
    both = pd.concat([old, new]).drop(columns=["note", "tags"]), np.r_[old_y, new_y]
    weighted = model(FIXED, families=plain).fit(*both, sample_weight=np.repeat([0.25, 1], 24))
    expected = estimates(weighted)
    assert_allclose(estimates(carried)[expected.index], expected)


def test_only_a_closed_form_posterior_can_be_carried_forward():
    with pytest.raises(UserError, match="needs a BayesianNB"):
        prior_from(FrequentistNB(families=FAMILIES).fit(X, Y))
    with pytest.raises(UserError, match="other bins"):
        prior_from(BayesianNB("exact", families="binned").fit(X[["dose"]], Y))
    with pytest.raises(UserError, match="discount must be"):
        prior_from(model().fit(X, Y), 2)


def test_conflict_is_the_tail_of_samples_simulated_from_the_prior():
    found = prior_conflict(model().fit(X, Y)).set_index("name")["p_value"]
    rng, size, sick = np.random.default_rng(0), 100_000, X[Y == "sick"]
    tau = stats.gamma.rvs(3, scale=1 / 2, size=size, random_state=rng)
    rows = rng.normal(rng.normal(2, (20 * tau) ** -0.5), tau**-0.5, (12, size))
    simulated = {
        "mean(level | sick)": (rows.mean(axis=0), sick["level"].mean()),
        "variance(level | sick)": (rows.var(axis=0, ddof=1), sick["level"].var()),
        "rate(visits | well)": (
            rng.poisson(11 * rng.gamma(4, 1 / 2, size)),
            X["visits"][Y == "well"].sum(),
        ),
        "P(angina = yes | sick)": (
            rng.binomial(12, rng.beta(30, 15, size)),
            (sick["angina"] == "yes").sum(),
        ),
        "P(flag | sick)": (rng.binomial(12, rng.beta(9, 2, size)), (sick["flag"] > 0).sum()),
        "P(sick)": (rng.binomial(24, rng.beta(2, 18, size)), 12),
    }
    for name, (copies, seen) in simulated.items():
        tail = min((copies <= seen).mean(), (copies >= seen).mean())
        assert found[name] == pytest.approx(min(2 * tail, 1), rel=0.05, abs=0.001), name


def test_conflict_lists_only_what_was_set():
    assert prior_conflict(model(Prior(1.0)).fit(X, Y)).empty
    prior = Prior(columns={("level", "sick"): Prior(mean=240, kappa=20)})
    table = prior_conflict(model(prior).fit(X, Y))
    assert table[["name", "conflict"]].to_numpy().tolist() == [["mean(level | sick)", True]]
