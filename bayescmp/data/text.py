"""Free text as a bag of words."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from bayescmp.data import limits
from bayescmp.data.stop_words import GivenWords, StopWords, read_stop_words
from bayescmp.errors import UserError, unknown
from bayescmp.threads import spread

_BATCH = 20_000  # documents whose words are in memory together
_CHINESE = re.compile("[\u3400-\u9fff]+")
# Lower-cases ASCII and blanks its punctuation. The bytes of other characters pass unchanged.
_ASCII_WORDS = re.sub(rb"[^\w\x80-\xff]", b" ", bytes(range(256)).lower())


@dataclass(frozen=True)
class Text:
    """How a text column is counted. The family name "text" stands for `Text()`."""

    family: Literal["multinomial", "bernoulli"] = "multinomial"
    presence: bool = False  # count a word once per document
    min_df: int = 1  # training documents that must hold a word
    ngrams: int = 1  # longest run of words that counts as a term
    stop_words: GivenWords = ()  # "english", a list or a file; dropped before runs are formed

    def __post_init__(self) -> None:
        vars(self).update(stop_words=read_stop_words(self.stop_words))
        if self.family not in (families := ("multinomial", "bernoulli")):
            raise unknown("family for text", self.family, families)
        if self.min_df < 1:
            raise UserError(f"min_df must be at least 1, not {self.min_df}.")
        if not 1 <= self.ngrams <= limits.NGRAMS:
            raise UserError(f"ngrams must be from 1 to {limits.NGRAMS}, not {self.ngrams}.")


def count_words(
    documents: pd.Series, text: Text, vocabulary: pd.Index | None = None
) -> tuple[sparse.csr_array, pd.Index]:
    """A (documents, terms) matrix of counts, and its terms: all of them sorted, or those given.

    A word is two or more letters, digits or underscores, in lower case, as in scikit-learn.
    Chinese is cut into words first, and there one character is enough.

    >>> counts, terms = count_words(pd.Series(["The cat, the hat", None]), Text())
    >>> list(terms), counts.toarray().tolist()
    (['cat', 'hat', 'the'], [[1, 1, 2], [0, 0, 0]])
    """
    strings = pa.chunked_array(documents.astype("str")).cast(pa.large_string())
    batches = [strings[start : start + _BATCH] for start in range(0, len(strings) or 1, _BATCH)]
    rules = text.ngrams, _stop_tokens(read_stop_words(text.stop_words))
    parts = list(spread(lambda batch: _count(pa.concat_arrays(batch.chunks), *rules), batches))
    if vocabulary is None:
        found = pa.chunked_array([terms for _, terms in parts]).unique()
        vocabulary = pd.Index(found.sort(), dtype="str")
    renumbered = [_renumber(counts, terms, vocabulary) for counts, terms in parts]
    counts = sparse.vstack(renumbered, format="csr")
    if text.presence or text.family == "bernoulli":
        counts.data[:] = 1
    return counts, vocabulary


@lru_cache(maxsize=8)
def _stop_tokens(words: StopWords) -> pa.Array:
    """Stop words are cut as documents are, so "Don't" drops the "don" that it leaves there."""
    if words == "english":
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        words = tuple(ENGLISH_STOP_WORDS)
    spaced = _spaced(pa.array([" ".join(words)], pa.large_string()))
    return pc.ascii_split_whitespace(spaced).flatten()


def _count(documents: pa.Array, ngrams: int, stop: pa.Array) -> tuple[sparse.coo_array, pa.Array]:
    """One entry for each occurrence of a term, and the terms in order of appearance."""
    pieces = pc.ascii_split_whitespace(_spaced(documents.fill_null("")))
    tokens = pieces.flatten().dictionary_encode()
    is_word = pc.match_substring_regex(tokens.dictionary, r"..|[\p{Han}\p{Hangul}]")
    is_word = pc.and_not(is_word, pc.is_in(tokens.dictionary, stop))
    kept = is_word.take(tokens.indices)
    words = tokens.filter(kept)
    row = pieces.value_parent_indices().filter(kept).to_numpy()
    used = pc.indices_nonzero(is_word)
    codes = (np.cumsum(is_word.to_numpy(zero_copy_only=False)) - 1)[words.indices.to_numpy()]
    rows, columns, terms = [row], [codes], [tokens.dictionary.take(used)]
    for length in range(2, ngrams + 1):
        starts = np.flatnonzero(row[: 1 - length] == row[length - 1 :])
        run = [terms[0].take(codes[starts + step]) for step in range(length)]
        grams = pc.binary_join_element_wise(*run, pa.scalar(" ", run[0].type)).dictionary_encode()
        rows.append(row[starts])
        columns.append(grams.indices.to_numpy() + sum(map(len, terms)))
        terms.append(grams.dictionary)
    places = np.concatenate(rows, dtype=np.int32), np.concatenate(columns, dtype=np.int32)
    shape = len(documents), sum(map(len, terms))
    ones = np.ones(len(places[0]), np.int32)
    return sparse.coo_array((ones, places), shape), pa.concat_arrays(terms)


def _renumber(counts: sparse.coo_array, terms: pa.Array, vocabulary: pd.Index) -> sparse.csr_array:
    """`counts` with the vocabulary's columns. An index keeps its hash table between calls."""
    column = vocabulary.get_indexer(pd.Index(terms, dtype="str")).astype(np.int32)[counts.col]
    known = column >= 0
    entries = counts.data[known], (counts.row[known], column[known])
    # By way of columns, each row comes out sorted with no comparison sort.
    return sparse.csc_array(entries, (counts.shape[0], len(vocabulary))).tocsr()


def _spaced(documents: pa.Array) -> pa.Array:
    """The documents in lower case, with spaces in place of all that is not part of a word."""
    if b"\x1b" in documents.buffers()[2].to_pybytes():  # a terminal's colour codes, as in logs
        documents = pc.replace_substring_regex(documents, r"\x1b\[[\d;]*m", "")
    foreign = pc.invert(pc.string_is_ascii(documents))
    if foreign.true_count:
        cut = [_cut(document) for document in documents.filter(foreign).to_pylist()]
        spaced = pc.replace_substring_regex(
            pa.array(cut, documents.type), r"[^\pL\pN\pM\x00-\x7f]+|\x{fe0f}", " "
        )
        documents = pc.replace_with_mask(documents, foreign, spaced)
    _, offsets, data = documents.buffers()
    buffers = [None, offsets, pa.py_buffer(data.to_pybytes().translate(_ASCII_WORDS))]
    return pa.Array.from_buffers(documents.type, len(documents), buffers, offset=documents.offset)


def _cut(document: str) -> str:
    return _CHINESE.sub(_chinese_words, unicodedata.normalize("NFKC", document).lower())


def _chinese_words(run: re.Match[str]) -> str:
    import rjieba  # loads its dictionary

    return f" {' '.join(rjieba.cut(run[0]))} "
