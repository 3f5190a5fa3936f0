"""The names under which a saved model stores its objects. A tag never changes, though its class
may move or be renamed. Opening a file builds nothing but these."""

from collections.abc import Callable

from bayescmp.data.bins import Bins, Rounded
from bayescmp.data.discrete import Discrete
from bayescmp.data.encoding import Numbers, Positions, Presence, Tallies, Words
from bayescmp.data.jointly import Jointly, RoundedJointly
from bayescmp.data.levels import Levels
from bayescmp.data.ranks import Ordered
from bayescmp.data.recipe import Column, Recipe
from bayescmp.data.text import Text
from bayescmp.families.aode import Aode
from bayescmp.families.auto import LenientLogNormal
from bayescmp.families.base import Rule
from bayescmp.families.bernoulli import TrialCounts
from bayescmp.families.categorical import LevelCounts
from bayescmp.families.conditional import PairCounts
from bayescmp.families.discriminant import LinearDiscriminant, QuadraticDiscriminant
from bayescmp.families.gaussian import Moments, Normal
from bayescmp.families.lognormal import NormalOfLog
from bayescmp.families.multinomial import DampedMultinomial, WordCounts
from bayescmp.families.poisson import Events, Rates
from bayescmp.families.prior import Prior, PriorArrays
from bayescmp.families.proportions import Shares
from bayescmp.families.registry import FAMILIES
from bayescmp.families.scatter import Scatter
from bayescmp.families.tan import Tan
from bayescmp.families.values import ValueCounts
from bayescmp.families.wishart import MultivariateNormal
from bayescmp.likelihoods.declaration import Likelihood, Parameters, make_point
from bayescmp.likelihoods.kernel import Bandwidths, Kernel
from bayescmp.models.base_rate import BaseRate
from bayescmp.models.bayesian import BayesianNB
from bayescmp.models.calibrated import CalibratedFit, CalibratedNB
from bayescmp.models.fit import Fit
from bayescmp.models.frequentist import ComplementNB, FrequentistNB
from bayescmp.models.latent.fits import EMFit, LatentFit
from bayescmp.models.latent.identification import Identification
from bayescmp.models.posterior import ConjugateFit, HierarchicalFit, SampledFit
from bayescmp.models.schema import Schema, Statistics
from bayescmp.models.stack.base import Picked, Weighed
from bayescmp.models.stack.coarse import Coarse
from bayescmp.models.stack.covariance import CovarianceTerm, NormalScores, Standardiser
from bayescmp.models.stack.missing import MissingTerms
from bayescmp.models.stack.pairs import PairTerms
from bayescmp.models.stack.student import ClassStudents
from bayescmp.models.stacked import StackedFit, StackedNB
from bayescmp.models.weighted import WeightedFit, WeightedNB
from bayescmp.sampling.diagnostics import Diagnostics
from bayescmp.sampling.sample import Sample, Sampling

CLASSES: dict[str, type] = {
    **FAMILIES,
    "damped_multinomial": DampedMultinomial,
    "lenient_lognormal": LenientLogNormal,
    "kernel": Kernel,
    "tan": Tan,
    "aode": Aode,
    "lda": LinearDiscriminant,
    "qda": QuadraticDiscriminant,
    # Encodings, and how a file was read
    "numbers": Numbers,
    "presence": Presence,
    "tallies": Tallies,
    "bag_of_words": Words,
    "levels": Levels,
    "bins": Bins,
    "discrete": Discrete,
    "rounded": Rounded,
    "jointly": Jointly,
    "rounded_jointly": RoundedJointly,
    "ordered": Ordered,
    "positions": Positions,
    "text": Text,
    "column": Column,
    "recipe": Recipe,
    # Statistics and points
    "statistics": Statistics,
    "moments": Moments,
    "level_counts": LevelCounts,
    "pair_counts": PairCounts,
    "scatter": Scatter,
    "outcomes": TrialCounts,
    "word_counts": WordCounts,
    "events": Events,
    "value_counts": ValueCounts,
    "normal": Normal,
    "normal_of_log": NormalOfLog,
    "multivariate_normal": MultivariateNormal,
    "shares": Shares,
    "rates": Rates,
    "bandwidths": Bandwidths,
    # Fits
    "schema": Schema,
    "prior": Prior,
    "prior_arrays": PriorArrays,
    "rule": Rule,
    "fit": Fit,
    "conjugate_fit": ConjugateFit,
    "sampled_fit": SampledFit,
    "hierarchical_fit": HierarchicalFit,
    "weighted_fit": WeightedFit,
    "stacked_fit": StackedFit,
    "calibrated_fit": CalibratedFit,
    "em_fit": EMFit,
    "latent_fit": LatentFit,
    "identification": Identification,
    "sampling": Sampling,
    "sample": Sample,
    "diagnostics": Diagnostics,
    # Terms across blocks
    "weighed": Weighed,
    "picked": Picked,
    "coarse": Coarse,
    "normal_scores": NormalScores,
    "standardiser": Standardiser,
    "class_students": ClassStudents,
    "missing_terms": MissingTerms,
    "pair_terms": PairTerms,
    "covariance_term": CovarianceTerm,
    # Estimators
    "frequentist_nb": FrequentistNB,
    "complement_nb": ComplementNB,
    "bayesian_nb": BayesianNB,
    "weighted_nb": WeightedNB,
    "stacked_nb": StackedNB,
    "calibrated_nb": CalibratedNB,
    "base_rate": BaseRate,
}
_TAGS = {kind: tag for tag, kind in CLASSES.items()}


def tag_of(value: object) -> str | None:
    if isinstance(value, Parameters):
        return "parameters"
    if isinstance(getattr(value, "likelihood", None), Likelihood):
        return "declared"
    return _TAGS.get(type(value))


def builder(tag: str) -> Callable[..., object]:
    if tag == "declared":  # which alone needs PyMC
        from bayescmp.likelihoods.family import Declared

        return Declared
    if tag != "parameters" and tag not in CLASSES:
        raise TypeError(f"{tag} is not part of a model")
    return CLASSES.get(tag, make_point)
