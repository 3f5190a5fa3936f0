"""Free text as a bag of words."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Text:
    """How a text column is counted. The family name "text" stands for `Text()`."""

    family: Literal["multinomial", "bernoulli"] = "multinomial"
    presence: bool = False  # count a word once per document
    min_df: int = 1  # training documents that must hold a word
    ngrams: int = 1  # longest run of words that counts as a term
