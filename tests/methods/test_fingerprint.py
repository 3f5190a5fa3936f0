import subprocess
import sys
import threading
from functools import partial

import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from bayescmp.methods.fingerprint import fingerprint


def through(function):
    return make_pipeline(FunctionTransformer(function), GaussianNB())


def defined(source, **scope):
    """As in a notebook, where there is no file to hash."""
    exec(source, scope)
    return scope["it"]


def method_of_a_class(n):
    return defined(f"class it(Base):\n def fit(self, X, y): return {n}", Base=GaussianNB)()


VARIANTS = {
    "nested parameter": lambda n: make_pipeline(LogisticRegression(tol=n)),
    "long array": lambda n: GaussianNB(priors=np.r_[np.zeros(2000), n, np.zeros(2000)]),
    "closure": lambda n: through(lambda X: X**n),
    "default": lambda n: through(lambda X, n=n: X**n),
    "partial": lambda n: through(partial(np.round, decimals=n)),
    "constant": lambda n: through(defined(f"it = lambda X: X + {n}")),
    "global": lambda n: through(defined("def g(X): return X + N\ndef it(X): return g(X)", N=n)),
    "library function": lambda n: through([np.log, np.exp][n - 1]),
    "method": method_of_a_class,
    "frozen fit": lambda n: FrozenEstimator(GaussianNB().fit([[0], [n]], [0, 1])),
    "generator": lambda n: LogisticRegression(random_state=np.random.RandomState(n)),
}


@pytest.mark.parametrize("make", VARIANTS.values(), ids=VARIANTS)
def test_it_changes_with_the_classifier_and_only_then(make):
    first, again, other = (fingerprint(clone(make(n))) for n in (1, 1, 2))
    assert first == again != other


def test_it_changes_with_a_librarys_version(monkeypatch):
    before = fingerprint(GaussianNB())
    monkeypatch.setattr(sklearn, "__version__", "99")
    assert fingerprint(GaussianNB()) != before


def test_what_cannot_be_read_matches_nothing():
    lock = threading.Lock()
    assert len({fingerprint(through(lambda X: lock and X)) for _ in range(2)}) == 2


def test_it_is_the_same_in_another_process():
    code = """
from scipy.stats import loguniform
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import KFold, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from bayescmp.methods.fingerprint import fingerprint
class Mine(TfidfVectorizer):
    def transform(self, X): return super().transform(X)
words = Mine(stop_words={"a", "an", "the"}, tokenizer=lambda text: text.split())
search = RandomizedSearchCV(make_pipeline(words, SVC()), {"svc__C": loguniform(1, 9)}, cv=KFold())
print(fingerprint(search))
"""
    assert len({subprocess.check_output([sys.executable, "-c", code]) for _ in range(2)}) == 1
