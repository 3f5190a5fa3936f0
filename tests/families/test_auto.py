"""`auto` picks each numeric column's family from the training rows alone."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from typer.testing import CliRunner

from bayescmp import (
    BayesianNB,
    FrequentistNB,
    Text,
    UserError,
    compare,
    leave_one_out,
    load,
    load_model,
    open_results,
    save_model,
)
from bayescmp.cli import app
from bayescmp.data.dataset import Dataset
from bayescmp.evaluation.splits import Protocol
from bayescmp.evaluation.uncertainty import bootstrap
from bayescmp.evaluation.validation import Validation
from bayescmp.methods.table import make_estimator

EXPECTED = {"humps": "binned", "bell": "gaussian", "skewed": "lognormal"}
METHODS = ["mle", "smoothed", "calibrated", "map", "exact", "weighted"]


def rows(count=600, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(count) % 2
    X = pd.DataFrame(
        {
            "humps": rng.normal(
                np.array([[-6, -2, 2, 6], [-4, 0, 0, 4]])[y, rng.integers(4, size=count)], 0.4
            ),
            "colour": rng.choice(["red", "blue"], count),
            "bell": rng.normal(2 * y),
            "skewed": rng.lognormal(4 * y, 2),
        }
    )
    X.loc[::9, "bell"] = np.nan
    return X, y


def auto(method):
    return make_estimator(method, {}).set_params(families="auto")


def written(folder, count=600):
    X, y = rows(count)
    X.assign(label=y).to_csv(folder / "rows.csv", index=False)
    return folder / "rows.csv"


@pytest.mark.parametrize("method", METHODS)
def test_every_method_fits_and_saves_the_same_choice(method, tmp_path):
    X, y = rows()
    save_model(auto(method).fit(X, y), tmp_path / "model.nc")
    model, named = load_model(tmp_path / "model.nc"), auto(method).set_params(families=EXPECTED)
    assert model.chosen_families_ == EXPECTED
    assert_allclose(model.predict_proba(X), named.fit(X, y).predict_proba(X), 0, 1e-5)
    assert np.isfinite(model.predict_proba(X.assign(skewed=-1.0))).all()


def test_a_value_outside_the_support_is_missing_and_in_training_rules_the_family_out():
    X, y = rows()
    model = auto("exact").fit(X, y)
    assert_allclose(*(model.predict_proba(X.assign(skewed=each)) for each in (0.0, np.nan)))
    X.loc[0, "skewed"] = 0
    assert auto("exact").fit(X, y).chosen_families_["skewed"] == "binned"
    assert auto("exact").fit(X, y, np.arange(600) > 0).chosen_families_ == EXPECTED


@pytest.mark.parametrize("seed", range(4))
def test_units_and_copies_change_nothing(seed):
    X, y = rows(60, seed)
    X, copies = X.drop(columns="colour"), np.random.default_rng(seed).integers(0, 3, 60)
    weighted = auto("exact").fit(X * 1e7, y, copies)
    repeated = auto("exact").fit(X.loc[X.index.repeat(copies)], y.repeat(copies))
    assert_allclose(weighted.predict_proba(X * 1e7), repeated.predict_proba(X), 0, 1e-9)


@pytest.mark.parametrize("method", ["exact", "weighted"])
def test_each_fold_chooses_from_its_own_training_rows(method):
    X, y = rows()
    X.loc[0, "skewed"] = -1  # which only the fold that tests it does not see
    dataset = Dataset(X, y, families="auto")
    scored = Validation(dataset, Protocol(3)).predict(make_estimator(method, {}))
    for split, chosen in enumerate(scored.families):
        tested = scored.row[scored.split == split]
        refit = auto(method).fit(X.drop(tested), np.delete(y, tested))
        assert chosen == refit.chosen_families_
        assert (chosen["skewed"] == "lognormal") == (0 in tested)
        expected = refit.predict_log_proba(X.iloc[tested])
        assert_allclose(scored.log_prob[scored.split == split], expected, 0, 1e-9)
    assert len(scored.families) == 3


def test_batches_leave_one_out_and_the_bootstrap_choose_afresh():
    X, y = rows(40)
    whole = auto("exact").fit(X[1:], y[1:])
    batched = auto("exact").partial_fit(X[1:4], y[1:4]).partial_fit(X[4:], y[4:])
    assert_allclose(batched.predict_proba(X), whole.predict_proba(X))
    assert_allclose(leave_one_out(auto("exact"), X, y)[:1], whole.predict_log_proba(X[:1]))
    resampled = bootstrap(auto("exact"), X, y, X, 10).mean("replicate")
    assert np.abs(resampled - whole.predict_proba(X)).mean() < 0.1


def test_other_columns_are_untouched(tmp_path):
    X, y = rows()
    X = X.assign(
        zip_code=10_001 + y * (X["bell"] > 0),
        review=[f"a w{n % 50} of w{n % 7} b" for n in X.index],
    )
    X.assign(label=y).to_csv(tmp_path / "rows.csv", index=False)
    plain, chosen = (load(tmp_path / "rows.csv", "label", families=each) for each in ({}, "auto"))
    assert [plain.families[name] for name in ("zip_code", "review")] == ["categorical", Text()]
    assert chosen.families == plain.families | dict.fromkeys(EXPECTED, "auto")
    assert_allclose(
        auto("exact").fit(plain).predict_proba(X), BayesianNB("exact").fit(chosen).predict_proba(X)
    )
    described = replace(plain, families="auto").describe().set_index("column")["family"]
    assert described["colour"] == "categorical"
    some = FrequentistNB(families={"skewed": "auto", "colour": "auto"}).fit(X, y)
    assert some.chosen_families_ == {"skewed": "lognormal"}
    assert auto("exact").fit(["a cat", "a dog"], [0, 1]).predict(["dog"]) == [1]
    assert auto("exact").fit(sparse.eye(600, format="csr"), y).chosen_families_ == {}


def test_awkward_columns_stay_gaussian_and_infinity_is_refused():
    X = pd.DataFrame({"constant": 1.0, "empty": np.nan, "lone": [2, np.nan, np.nan]})
    assert set(auto("exact").fit(X, [0, 1, 1]).chosen_families_.values()) == {"gaussian"}
    with pytest.raises(UserError, match="'lone' holds infinity"):
        auto("exact").fit(X.fillna({"lone": np.inf}), [0, 1, 1])


def test_a_prior_whose_scale_depends_on_the_choice_is_refused():
    with pytest.raises(UserError, match="auto leaves open"):
        auto("exact").set_params(prior__mean=240).fit(*rows())
    with pytest.raises(UserError, match="its family, auto, does not read"):
        auto("exact").set_params(prior__columns__bell__mean=240).fit(*rows())


def test_the_command_line_shows_the_choices(tmp_path):
    data, out = [str(written(tmp_path)), "--family", "auto"], tmp_path / "out"
    fitted = CliRunner().invoke(app, ["fit", *data, "--out", str(tmp_path / "model.nc")])
    assert "Chose lognormal for skewed." in fitted.output
    study = ["--methods", "smoothed,exact", "--folds", "3", "--analyses", "scores"]
    assert CliRunner().invoke(app, ["compare", *data, *study, "--out", str(out)]).exit_code == 0
    table = open_results(out).table("chosen_families").query("method == 'exact'")
    assert table[["column", "family", "fits"]].to_numpy().tolist() == [
        [*each, 3] for each in EXPECTED.items()
    ]
    report = (out / "report.md").read_text()
    assert "lognormal 100%" in report
    assert "A column left to auto" in report


def test_a_file_that_is_read_in_chunks_is_refused(tmp_path):
    path = written(tmp_path)
    with pytest.raises(UserError, match=r"auto family needs all the rows.*--no-stream"):
        compare(path, methods=["exact"], families="auto", stream=True)
    line = ["fit", str(path), "--family", "auto", "--stream", "--out", str(tmp_path / "model.nc")]
    result = CliRunner().invoke(app, line)
    assert "auto family needs all the rows" in result.output + str(result.exception)
