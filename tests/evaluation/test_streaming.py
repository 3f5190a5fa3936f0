import numpy as np
import pandas as pd
import pytest

from bayescmp import UserError, load
from bayescmp.analysis.metrics import score
from bayescmp.data import large
from bayescmp.data.formats import delimited, parquet
from bayescmp.data.large import Stream, is_large
from bayescmp.data.options import ReadOptions
from bayescmp.evaluation import streaming
from bayescmp.evaluation.splits import Protocol
from bayescmp.evaluation.streaming import StreamedValidation, fit_in_chunks
from bayescmp.evaluation.validation import Validation
from bayescmp.methods.table import METHODS, make_estimator
from bayescmp.runner.analyses.accuracy import scores
from bayescmp.runner.analyses.base import Context

OPTIONS = {"target": "label", "families": {"note": "text", "visits": "poisson"}, "min_df": 2}
ROWS = 4_000


def table():
    """Sorted by class, so that later chunks bring new classes, levels and words."""
    rng = np.random.default_rng(0)
    y = np.sort(rng.choice(3, ROWS, p=[0.5, 0.3, 0.2]))
    words = rng.integers(20 + 20 * y[:, None], size=(ROWS, 4))
    frame = pd.DataFrame(
        {
            "size": np.where(rng.random(ROWS) < 0.1, np.nan, 1e6 + rng.normal(y).round(3)),
            "visits": rng.poisson(1 + y),
            "colour": np.array(["red", "green", "blue", "amber"])[rng.integers(2 + y)],
            "note": [" ".join(f"w{word}" for word in row) for row in words],
            "site": rng.integers(40, size=ROWS),
            "label": np.array(["z", "m", "a"], object)[y],
        }
    )
    frame.loc[::100, "label"] = None
    return frame


@pytest.fixture(params=["csv", "parquet"])
def path(request, tmp_path, monkeypatch):
    for name, size in {"_HEAD": 2**13, "_BLOCK": 2**14}.items():
        monkeypatch.setattr(delimited, name, size)
    monkeypatch.setattr(parquet, "_CELLS", 1)
    path = tmp_path / f"rows.{request.param}"
    getattr(table(), f"to_{request.param}")(path, index=False)
    return path


def both(path, protocol, **more):
    stream = Stream.of(path, ReadOptions(**OPTIONS, **more))
    assert len(list(stream)) > 2
    whole = Validation(load(path, **OPTIONS, **more), protocol)
    return StreamedValidation(stream, protocol), whole


@pytest.mark.parametrize("method", ["mle", "exact", "complement"])
def test_a_fit_in_chunks_is_the_fit_in_memory(path, method):
    dataset, model = load(path, **OPTIONS), make_estimator(method)
    notes = fit_in_chunks(model, Stream.of(path, ReadOptions(**OPTIONS)))
    whole = make_estimator(method).fit(dataset)
    np.testing.assert_allclose(
        model.predict_proba(dataset), whole.predict_proba(dataset), atol=1e-7
    )
    assert (notes, model.recipe_) == (list(dataset.notes), dataset.recipe)


@pytest.mark.parametrize("groups", [None, "site"])
def test_folds_in_chunks_are_the_folds_in_memory(path, groups):
    streamed, whole = both(path, Protocol(folds=4, repeats=2, seed=3), groups=groups)
    assert streamed.notes == whole.dataset.notes + whole.notes
    for method in "mle", "exact", "complement":
        ours, theirs = (each.predict(make_estimator(method)) for each in (streamed, whole))
        ours, theirs = ours.arrays(), theirs.arrays()
        for name in "classes", "group_names":
            assert list(ours.pop(name, [])) == list(theirs.pop(name, []))
        for name in ours | theirs:
            np.testing.assert_allclose(ours[name], theirs[name], atol=1e-6)


def test_sums_cover_every_row_where_only_a_sample_is_kept(path, monkeypatch):
    monkeypatch.setattr(streaming, "MOST_KEPT", 1_000)
    streamed, whole = both(path, Protocol(folds=5, repeats=2))
    costs = {true: {other: 1 + (true == "a") for other in "amz" if other != true} for true in "amz"}
    context = Context(streamed.dataset, streamed, {"costs": costs}, 0, METHODS["mle"])
    output, everything = scores(context), whole.predict(make_estimator("mle"))
    matrix = (1 - np.eye(3)) * [[2], [1], [1]]
    expected = score(everything, matrix).set_index("metric")
    found, sampled = output.tables["summary"].set_index("metric"), ["roc_auc", "calibration_error"]
    pd.testing.assert_frame_equal(found.drop(sampled), expected.drop(sampled), atol=1e-7)
    np.testing.assert_allclose(found["mean"][sampled], expected["mean"][sampled], atol=0.04)
    exact = expected["mean"]["calibration_error"]
    assert found["mean"]["calibration_error"] == pytest.approx(exact, abs=1e-7)
    kept = np.isin(everything.row, output.arrays["row"])
    assert kept.sum() == 1_000
    np.testing.assert_allclose(output.arrays["log_prob"], everything.log_prob[kept], atol=1e-5)
    assert "sample of 500" in output.notes[-1]


def test_what_needs_all_the_rows_is_refused(path):
    streamed, _ = both(path, Protocol())
    for method in "weighted", "hierarchical":
        with pytest.raises(UserError, match="--no-stream"):
            streamed.predict(make_estimator(method))
    binned = Stream.of(path, ReadOptions("label", families={"size": "binned"}))
    with pytest.raises(UserError, match="binned family needs all the rows"):
        StreamedValidation(binned, Protocol())
    with pytest.raises(UserError, match="binned family needs all the rows"):
        fit_in_chunks(make_estimator("exact"), binned)


def test_size_decides_unless_the_user_does(path, monkeypatch):
    choices = [ReadOptions(stream=stream) for stream in (None, True, False)]
    assert [is_large(path, options) for options in choices] == [False, True, False]
    monkeypatch.setattr(large, "LARGE", 10_000)
    assert [is_large(path, options) for options in choices] == [True, True, False]
    assert not is_large("iris", choices[0])
    with pytest.raises(UserError, match="CSV and Parquet"):
        is_large("iris", choices[1])
