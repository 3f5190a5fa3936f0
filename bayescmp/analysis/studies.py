"""The manual's import path for two functions that fit models, and so live in `evaluation`."""

from bayescmp.evaluation.learning_curves import learning_curve, prior_sensitivity

__all__ = ["learning_curve", "prior_sensitivity"]
