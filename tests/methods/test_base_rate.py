import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier

from bayescmp import Dataset, load, load_model, save_model
from bayescmp.data.large import Stream
from bayescmp.data.options import ReadOptions
from bayescmp.evaluation.splits import Protocol
from bayescmp.evaluation.streaming import StreamedValidation
from bayescmp.evaluation.validation import Validation
from bayescmp.methods.table import make_estimator

Y = np.array(list("aaaaaaaaaaabbbbbbccd"))


@pytest.mark.parametrize(
    "protocol",
    [Protocol(3, 2), Protocol("loo"), Protocol(holdout=0.3), Protocol(3, train_size=7)],
)
def test_it_equals_a_dummy_classifier_even_on_columns_that_have_no_encoding(protocol):
    X = pd.DataFrame({"lists": [[1, 2]] * len(Y), "endless": np.inf})
    validation = Validation(Dataset(X, Y), protocol)
    ours, theirs = map(validation.predict, (make_estimator("base_rate"), DummyClassifier()))
    np.testing.assert_allclose(ours.log_prob, theirs.log_prob)


def test_a_streamed_file_gives_the_same_predictions(tmp_path):
    pd.DataFrame({"x": np.arange(20) / 7, "class": Y}).to_csv(tmp_path / "a.csv", index=False)
    model, protocol = make_estimator("base_rate"), Protocol(3)
    streamed = StreamedValidation(Stream.of(tmp_path / "a.csv", ReadOptions()), protocol)
    whole = Validation(load(tmp_path / "a.csv"), protocol)
    np.testing.assert_allclose(streamed.predict(model).log_prob, whole.predict(model).log_prob)


def test_it_is_saved_and_loaded(tmp_path):
    X = np.arange(20.0)[:, None]
    save_model(make_estimator("base_rate").fit(X, Y), tmp_path / "model.nc")
    prob = load_model(tmp_path / "model.nc").predict_proba(X[:1])
    np.testing.assert_allclose(prob, [[0.55, 0.3, 0.1, 0.05]])
