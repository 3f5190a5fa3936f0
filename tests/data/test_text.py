import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import MultinomialNB

from bayescmp import Text, UserError, load
from bayescmp.data import text
from bayescmp.data.text import count_words

documents = st.lists(st.text("abAB1_ .,'\nÉéжЖ—", max_size=30), max_size=8)


@given(documents, st.integers(1, 3), st.booleans())
def test_counts_equal_scikit_learns(texts, ngrams, presence):
    texts = ["one real sentence", *texts]
    theirs = CountVectorizer(ngram_range=(1, ngrams), binary=presence)
    expected = theirs.fit_transform(texts).toarray()
    counts, terms = count_words(pd.Series(texts), Text(presence=presence, ngrams=ngrams))
    assert list(terms) == list(theirs.get_feature_names_out())
    np.testing.assert_array_equal(counts.toarray(), expected)
    assert counts.has_canonical_format
    assert counts.indices.dtype == np.int32


def test_batches_share_one_vocabulary(monkeypatch):
    texts = load("abusive-words").X["text"]
    whole, terms = count_words(texts, Text(ngrams=2))
    monkeypatch.setattr(text, "_BATCH", 7)
    batched, same_terms = count_words(texts, Text(ngrams=2))
    assert terms.equals(same_terms)
    assert (whole != batched).nnz == 0


def test_a_given_vocabulary_drops_other_words_and_a_missing_document_is_empty():
    texts = pd.Series(["cat dog cat", None, "emu"])
    counts, _ = count_words(texts, Text("bernoulli"), pd.Index(["ant", "cat"]))
    assert counts.toarray().tolist() == [[0, 1], [0, 0], [0, 0]]


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ("很快，好吃，量大 OK", {"很快", "好吃", "量", "大", "ok"}),
        ("cafe\u0301\xa0CAFÉ ｃａｆé", {"café"}),
        ("\x1b[32mgreen\x1b[0m", {"green"}),
        ("हिन्दी भाषा", {"हिन्दी", "भाषा"}),
    ],
)
def test_words_of_other_scripts_and_spellings(document, words):
    assert set(count_words(pd.Series([document]), Text())[1]) == words


@pytest.mark.parametrize("bad", [{"ngrams": 0}, {"ngrams": 99}, {"min_df": 0}, {"family": "x"}])
def test_bad_settings_are_refused(bad):
    with pytest.raises(UserError):
        Text(**bad)


def test_the_words_of_sms_spam_support_98_percent_accuracy(public_data):
    sms = load(public_data / "text/SMSSpamCollection")
    counts, _ = count_words(sms.X.iloc[:, 0], Text())
    assert cross_val_score(MultinomialNB(), counts, sms.y, cv=10).mean() > 0.98
