import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from typer.testing import CliRunner

from bayescmp import Dataset, UserError, compare
from bayescmp.cli import app
from bayescmp.methods import references
from bayescmp.methods.references import Forest, Logistic

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(0)
Y = np.arange(60) % 3
X = RNG.normal(size=(60, 3)) + Y[:, None]


def test_logistic_equals_a_pipeline_that_saw_only_the_training_rows():
    frame = pd.DataFrame(
        {
            "size": np.where(RNG.random(60) < 0.2, np.nan, 100 * X[:, 0]),
            "colour": [*RNG.choice(["red", "blue"], 59), "green"],
            "words": [f"aa aa w{k + RNG.integers(2)} own{row}" for row, k in enumerate(Y)],
        }
    )
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    columns = make_column_transformer(
        (numbers, ["size"]),
        (OneHotEncoder(handle_unknown="ignore"), ["colour"]),
        (make_pipeline(CountVectorizer(), FunctionTransformer(np.log1p)), "words"),
    )
    methods = {"ours": "logistic", "theirs": make_pipeline(columns, LogisticRegression())}
    found = compare(Dataset(frame, Y, families={"words": "text"}), methods=methods, folds=3)
    np.testing.assert_allclose(found.log_prob("ours"), found.log_prob("theirs"), atol=1e-4)


def test_a_heavy_penalty_leaves_the_base_rate():
    np.testing.assert_allclose(Logistic(1e6).fit(X, Y).predict_proba(X), 1 / 3, atol=1e-3)


def test_a_forest_is_scikit_learns_with_half_a_vote_more_in_any_units():
    votes = 10 * RandomForestClassifier(10, random_state=0).fit(X, Y).predict_proba(X + 0.1)
    ours = Forest(10, random_state=0).fit(1 + X * 1e-9, Y).predict_proba(1 + (X + 0.1) * 1e-9)
    np.testing.assert_allclose(ours, (votes + 0.5 / 3) / 10.5)


def test_a_forest_is_seeded_and_rules_out_no_class_that_training_lacked():
    def log_prob(seed):
        test = X[:2], [0, 3]
        return compare(X, Y, ["forest"], seed=seed, test=test, n_estimators=5).log_prob("forest")

    assert np.isfinite(log_prob(0)).all()
    assert log_prob(0).equals(log_prob(0))
    assert not log_prob(0).equals(log_prob(1))


@pytest.mark.parametrize("model", [Logistic(), Forest(5, random_state=0)])
class TestAwkwardData:
    def test_a_sparse_matrix_may_be_huge_and_negative(self, model):
        matrix = sparse.csr_array((np.full(60, -3.0), (np.arange(60), Y * 10**5)), (60, 10**6))
        np.testing.assert_array_equal(model.fit(matrix, Y).predict(matrix), Y)

    def test_only_the_commonest_levels_are_kept(self, model, monkeypatch):
        monkeypatch.setattr(references, "MOST_COEFFICIENTS", 9)
        monkeypatch.setattr(references, "MOST_TREE_FEATURES", 3)
        frame = pd.DataFrame({"name": np.arange(60).astype(str), "kind": Y.astype(str)})
        np.testing.assert_array_equal(model.fit(frame, Y).predict(frame), Y)
        assert model.model_.n_features_in_ == 3

    def test_empty_columns_or_one_class_give_the_shares(self, model):
        empty = Dataset(pd.DataFrame({"words": [""] * 60}), Y, families="text")
        np.testing.assert_allclose(model.fit(empty).predict_proba(empty), 1 / 3)
        np.testing.assert_allclose(model.fit(X, Y * 0).predict_proba(X), 1)

    def test_infinity_is_refused_by_name(self, model):
        with pytest.raises(UserError, match="'x1' holds infinity"):
            model.fit(X * [1, np.inf, 1], Y)


@pytest.mark.parametrize(
    ("method", "said"),
    [("base_rate", "Saved"), ("calibrated", "Saved"), ("forest", "only naive Bayes")],
)
def test_fit_saves_a_model_or_says_why_not(method, said, tmp_path):
    line = ["fit", "iris", "--method", method, "--out", str(tmp_path / "model.nc")]
    result = CliRunner().invoke(app, line)
    assert said in f"{result.output} {result.exception}"
    assert (tmp_path / "model.nc").exists() == (said == "Saved")
