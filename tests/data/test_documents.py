"""Stop words, and a plain sequence of strings as text."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from bayescmp import (
    ComplementNB,
    FrequentistNB,
    Text,
    UserError,
    compare,
    leave_one_out,
    load,
    load_model,
    save_model,
)
from bayescmp.data.text import count_words
from bayescmp.runner.config import read_study

POSTS = load("abusive-words")
TEXTS, Y = POSTS.X.iloc[:, 0].tolist(), list(POSTS.y)
FORMS = [list, tuple, np.array, pd.Series, pl.Series, lambda texts: pd.Series(texts, name="post")]


def reference(**options):
    return make_pipeline(CountVectorizer(**options), MultinomialNB())


@pytest.mark.parametrize("words", ["english", ["you", "the"]])
def test_stop_words_go_before_runs_are_formed_as_in_scikit_learn(words):
    theirs = CountVectorizer(stop_words=words, ngram_range=(1, 2))
    expected = theirs.fit_transform(TEXTS).toarray()
    counts, terms = count_words(pd.Series(TEXTS), Text(ngrams=2, stop_words=words))
    assert list(terms) == list(theirs.get_feature_names_out())
    assert (counts.toarray() == expected).all()


def test_stop_words_are_cut_as_documents_are():
    text = Text(stop_words=["Don't", "的"])
    assert list(count_words(pd.Series(["I DON'T go", "我的猫"]), text)[1]) == ["go", "我", "猫"]


def test_a_model_and_its_recipe_keep_a_files_words(tmp_path):
    (path := tmp_path / "stop.txt").write_text("# a comment\nyou\nthe my\n")
    data = load("abusive-words", stop_words=path)
    save_model(FrequentistNB(1, 0).fit(data), tmp_path / "model.nc")
    path.unlink()
    model = load_model(tmp_path / "model.nc")
    assert model.recipe_.text.stop_words == ("my", "the", "you")
    assert model.recipe_ == data.recipe
    expected = reference(stop_words=["my", "the", "you"]).fit(TEXTS * 2, Y * 2).predict_proba(TEXTS)
    assert_allclose(model.partial_fit(TEXTS, Y).predict_proba(TEXTS), expected)


def test_a_study_reads_stop_words_beside_its_file(tmp_path):
    (tmp_path / "stop.txt").write_text("you\nthe\n")
    (path := tmp_path / "study.toml").write_text(
        'datasets = ["abusive-words"]\nstop_words = "stop.txt"\n'
    )
    assert read_study(path).settings["stop_words"] == ["the", "you"]


@pytest.mark.parametrize(("words", "message"), [("french", "no file"), ([1], "must be strings")])
def test_bad_stop_words_are_refused(words, message):
    with pytest.raises(UserError, match=message):
        Text(stop_words=words)


@pytest.mark.parametrize("form", FORMS)
def test_a_sequence_of_strings_is_text(form):
    expected = reference().fit(TEXTS, Y).predict_proba(TEXTS)
    model = FrequentistNB(1, 0).fit(form(TEXTS[:25]), Y[:25]).partial_fit(form(TEXTS[25:]), Y[25:])
    assert_allclose(model.predict_proba(form(TEXTS)), expected)
    assert_allclose(model.predict_proba(pd.Series(TEXTS, name="other")), expected)
    assert_allclose(leave_one_out(model, form(TEXTS), Y), leave_one_out(model, POSTS))


def test_missing_documents_get_the_class_prior_and_complement_counts_words():
    model = ComplementNB().fit([None, *TEXTS], [Y[0], *Y])
    assert_allclose(model.predict_proba([None]), 0.5)
    assert_allclose(model.predict_proba([np.nan, "stupid"])[0], 0.5)


def test_a_row_of_levels_is_not_taken_for_text():
    model = FrequentistNB(1).fit([["u", "v"], ["w", "x"]], [0, 1])
    with pytest.raises(UserError, match="a list of one list"):
        model.predict(["u", "v"])


@pytest.mark.parametrize(
    "more", [{"folds": 3}, {"folds": 3, "min_df": 1}, {"test": (TEXTS[::3], Y[::3])}]
)
def test_compare_gives_pipelines_the_strings(more):
    lowered = FunctionTransformer(lambda texts: [text.lower() for text in texts])
    methods = {
        "ours": FrequentistNB(1, 0),
        "piped": make_pipeline(FrequentistNB(1, 0)),
        "theirs": make_pipeline(lowered, CountVectorizer(), MultinomialNB()),
    }
    found = compare(pd.Series(TEXTS, name="post"), Y, methods, **more)
    for label in "ours", "piped":
        assert_allclose(found.log_prob(label), found.log_prob("theirs"), atol=1e-5)
