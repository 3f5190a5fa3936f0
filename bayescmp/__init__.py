"""Maximum-likelihood against fully Bayesian naive Bayes, on your data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

# Each name is imported on first use, so that `bayescmp --help` loads nothing heavy.
_HOMES = {
    "BayesianNB": "models.bayesian",
    "CalibratedNB": "models.calibrated",
    "Comparison": "comparison",
    "ComplementNB": "models.frequentist",
    "Dataset": "data.dataset",
    "FrequentistNB": "models.frequentist",
    "InnerFolds": "evaluation.tuning",
    "Likelihood": "likelihoods.declaration",
    "Prior": "families.prior",
    "StackedNB": "models.stacked",
    "Text": "data.text",
    "UserError": "errors",
    "WeightedNB": "models.weighted",
    "bootstrap": "evaluation.uncertainty",
    "compare": "comparison",
    "contributions": "models.contributions",
    "compare_parameters": "evaluation.parameters",
    "correlated_t_test": "analysis.gaps",
    "credible_intervals": "models.intervals",
    "entropy_split": "evaluation.uncertainty",
    "explain": "models.explain",
    "leave_one_out": "evaluation.loo",
    "load": "data.loading",
    "load_model": "models.saving",
    "open_results": "store.results",
    "prevalence": "models.prevalence",
    "prior_from": "models.power_prior",
    "save_model": "models.saving",
    "signed_rank_test": "analysis.ranks",
    "to_arviz": "evaluation.inference_data",
    "with_class_prior": "models.class_prior",
    "with_log_likelihood": "evaluation.pointwise",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from bayescmp.analysis.gaps import correlated_t_test as correlated_t_test
    from bayescmp.analysis.ranks import signed_rank_test as signed_rank_test
    from bayescmp.comparison import Comparison as Comparison
    from bayescmp.comparison import compare as compare
    from bayescmp.data.dataset import Dataset as Dataset
    from bayescmp.data.loading import load as load
    from bayescmp.data.text import Text as Text
    from bayescmp.errors import UserError as UserError
    from bayescmp.evaluation.inference_data import to_arviz as to_arviz
    from bayescmp.evaluation.loo import leave_one_out as leave_one_out
    from bayescmp.evaluation.parameters import compare_parameters as compare_parameters
    from bayescmp.evaluation.pointwise import with_log_likelihood as with_log_likelihood
    from bayescmp.evaluation.tuning import InnerFolds as InnerFolds
    from bayescmp.evaluation.uncertainty import bootstrap as bootstrap
    from bayescmp.evaluation.uncertainty import entropy_split as entropy_split
    from bayescmp.families.prior import Prior as Prior
    from bayescmp.likelihoods.declaration import Likelihood as Likelihood
    from bayescmp.models.bayesian import BayesianNB as BayesianNB
    from bayescmp.models.calibrated import CalibratedNB as CalibratedNB
    from bayescmp.models.class_prior import with_class_prior as with_class_prior
    from bayescmp.models.contributions import contributions as contributions
    from bayescmp.models.explain import explain as explain
    from bayescmp.models.frequentist import ComplementNB as ComplementNB
    from bayescmp.models.frequentist import FrequentistNB as FrequentistNB
    from bayescmp.models.intervals import credible_intervals as credible_intervals
    from bayescmp.models.power_prior import prior_from as prior_from
    from bayescmp.models.prevalence import prevalence as prevalence
    from bayescmp.models.saving import load_model as load_model
    from bayescmp.models.saving import save_model as save_model
    from bayescmp.models.stacked import StackedNB as StackedNB
    from bayescmp.models.weighted import WeightedNB as WeightedNB
    from bayescmp.store.results import open_results as open_results


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bayescmp' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"bayescmp.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
