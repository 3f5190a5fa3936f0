import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from bayescmp import BayesianNB, Dataset, leave_one_out, load
from bayescmp.analysis.metrics import score
from bayescmp.analysis.scored import Scored
from bayescmp.evaluation.splits import Protocol
from bayescmp.evaluation.validation import Validation
from bayescmp.methods.table import METHODS
from bayescmp.runner.analyses import ANALYSES, accuracy, estimates, predictions
from bayescmp.runner.analyses.base import Context


def run(name, dataset, method="exact", protocol=None):
    validation = Validation(dataset, protocol or Protocol())
    return ANALYSES[name].run(Context(dataset, validation, {}, 0, METHODS[method]))


def awkward():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=30), "same": 1.0, "gaps": np.nan, "flag": True})
    X["level"], X["whole"] = rng.choice(["u", "v", None], 30), pd.array([1, None, 5] * 10, "Int64")
    X["skewed"], X["note"] = rng.lognormal(size=30), rng.choice(["a cat", "dog dog", None], 30)
    return Dataset.from_arrays(
        X, ["a", "b"] * 14 + ["a", "lone"], {"skewed": "binned", "note": "text"}
    )


DATASETS = {
    **{name: load(name) for name in ("six-points", "coin", "abusive-words", "penguins")},
    "awkward": awkward(),
    "two rows": Dataset.from_arrays([[0.0, 1.0], [1.0, 3.0]], [True, False]),
    "sparse": Dataset.from_arrays(sparse.eye_array(12, format="csr"), np.arange(12) % 3),
    "grouped": Dataset.from_arrays(load("iris").X, load("iris").y, groups=np.arange(150) % 6),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("dataset", DATASETS.values(), ids=DATASETS)
def test_the_default_analyses_give_plain_tables_for_any_data(dataset):
    tables = {}
    for name, analysis in ANALYSES.items():
        if analysis.default and analysis.suits(METHODS["exact"]):
            tables |= run(name, dataset).tables
    assert tables.keys() >= {"summary", "learning_curve", "parameters", "uncertainty", "checks"}
    assert all(table.index.equals(pd.RangeIndex(len(table))) for table in tables.values())
    assert tables["classes"]["rows"].sum() == len(dataset.y)
    assert tables["uncertainty"]["parameter_entropy"].between(0, np.log(3)).all()


@pytest.mark.parametrize("protocol", [Protocol("loo"), Protocol(holdout=0.3, repeats=3)])
@pytest.mark.parametrize("name", ["scores", "learning_curve", "sensitivity"])
def test_a_single_split_still_gives_standard_errors(name, protocol):
    table = run(name, load("iris"), "exact", protocol).tables[{"scores": "summary"}.get(name, name)]
    assert (table.loc[table["metric"] == "log_loss", "se"] > 0).all()


def test_stored_predictions_give_the_summary_with_no_refit():
    output = run("scores", load("penguins"), "mle", Protocol(repeats=2))
    pd.testing.assert_frame_equal(
        score(Scored.from_arrays(output.arrays)), output.tables["summary"]
    )


def test_elpd_sums_exact_leave_one_out_unless_rows_are_grouped():
    dataset = load("iris")
    codes = np.unique(dataset.y, return_inverse=True)[1]
    expected = leave_one_out(BayesianNB("exact"), dataset)[np.arange(150), codes].sum()
    assert run("elpd", dataset, "exact").tables["elpd"]["elpd"].item() == pytest.approx(expected)
    assert "group" in run("elpd", DATASETS["grouped"], "exact").notes[0]


def test_uncertain_rows_are_held_out():
    dataset = load("iris")
    table = run("uncertainty", dataset).tables["uncertainty"]
    model = BayesianNB("exact").fit(dataset.X.drop(table["row"]), dataset.y.drop(table["row"]))
    expected = model.predict_proba(dataset.X.iloc[table["row"]]).max(axis=1)
    np.testing.assert_allclose(table["probability"], expected)


@pytest.mark.parametrize(
    ("module", "limit", "name", "said"),
    [
        (accuracy, "MOST_ROWS", "sensitivity", "a random 30 of the 150"),
        (estimates, "MOST_LISTED", "parameters", "best observed"),
        (predictions, "MOST_DRAWN", "uncertainty", "too large"),
        (predictions, "MOST_RESAMPLED", "uncertainty", "bootstrap"),
    ],
)
def test_a_limit_that_is_reached_is_stated(monkeypatch, module, limit, name, said):
    assert not run(name, load("iris")).notes
    monkeypatch.setattr(module, limit, 30 if module is accuracy else 6)
    assert said in run(name, load("iris")).notes[0]
