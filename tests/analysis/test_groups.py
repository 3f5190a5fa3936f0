from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bayescmp import FrequentistNB, load
from bayescmp.analysis.groups import scores_by_group
from bayescmp.data.large import Stream
from bayescmp.data.options import ReadOptions
from bayescmp.errors import UserError
from bayescmp.evaluation import streaming
from bayescmp.evaluation.splits import Protocol
from bayescmp.evaluation.validation import Validation

SITES = np.array(["North", "east", "South", "west"]).repeat([40, 1, 39, 40])


@pytest.fixture
def path(tmp_path):
    y = np.arange(120) % 2
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(y), "site": SITES, "class": y})
    frame.to_csv(tmp_path / "sites.csv", index=False)
    return tmp_path / "sites.csv"


def test_each_group_has_its_name_and_counts_a_row_once(path):
    run = Validation(load(path, groups="site"), Protocol(2, 3)).predict(FrequentistNB())
    table = scores_by_group(run).set_index(["metric", "group"]).loc["log_loss"]
    losses = np.bincount(run.row, -run.log_prob[np.arange(360), run.truth]) / 3
    own = losses[SITES == "South"]
    np.testing.assert_allclose(table.loc["South"], [39, own.mean(), stats.sem(own)])
    assert np.isnan(table.loc["east", "se"])


def test_a_sample_of_a_streamed_file_keeps_the_names(path, monkeypatch):
    monkeypatch.setattr(streaming, "MOST_KEPT", 6)
    stream = Stream.of(path, ReadOptions(groups="site"))
    run = streaming.StreamedValidation(stream, Protocol(2)).predict(FrequentistNB())
    table = scores_by_group(run).drop_duplicates("group").set_index("group")
    assert table["rows"].to_dict() == pd.Series(SITES[run.row]).value_counts().to_dict()


def test_chunks_that_spell_a_group_differently_keep_it_whole(path, monkeypatch):
    stream = Stream.of(path, ReadOptions(groups="site"))
    [whole] = stream.labels()
    rest = replace(whole.take(np.arange(20, 120)), groups=np.char.upper(SITES[20:]).astype(object))
    monkeypatch.setattr(Stream, "labels", lambda _: [whole.take(np.arange(20)), rest])
    listed = streaming.StreamedValidation(stream, Protocol(2)).schedule.listed
    assert list(listed.group_names) == ["North", "EAST", "SOUTH", "WEST"]


def test_predictions_without_groups_are_refused(predictions):
    with pytest.raises(UserError, match="without groups"):
        scores_by_group(predictions())
