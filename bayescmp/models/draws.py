"""Class probabilities under draws of the parameters: how far a prediction could be from the truth."""

from collections.abc import Callable
from functools import cache

import numpy as np

from bayescmp import threads
from bayescmp.errors import UserError
from bayescmp.models.design import Design
from bayescmp.models.fit import Fit, Predictor
from bayescmp.models.sampled import ConjugateFit

_USUAL_DRAWS, _LEAST_DRAWS = 1000, 100
_MOST_DRAWN = 2**24  # draws x parameters: no more are drawn by default, and no more are kept


class Draws:
    """Plug-in models at seeded draws from a fit's posterior, the same ones for any rows.

    Given the hyperparameters the posterior is conjugate, so it is drawn from directly, with no
    PyMC. By default there are 1,000 draws, and as few as 100 of a large vocabulary.
    """

    def __init__(self, fit: Fit, count: int | None = None, seed: int = 0) -> None:
        if not isinstance(fit, ConjugateFit):
            raise UserError(
                "Credible intervals need a posterior, and this model is a point estimate. "
                "Fit a Bayesian method, such as exact."
            )
        self._fit, self._seed = fit, seed
        self._posteriors = [part.posterior() for part in fit.parts]
        self._shapes = [part.family.support(part.stats).shape for part in fit.parts]
        self._hyper = fit.hyper or [None] * len(fit.parts)
        affordable = _MOST_DRAWN // max(sum(classes * slots for classes, slots in self._shapes), 1)
        self.count = count or int(np.clip(affordable, _LEAST_DRAWS, _USUAL_DRAWS))
        self.predictor: Callable[[int], Predictor] = self._draw
        if self.count <= affordable:
            self.predictor = cache(self._draw)

    def probabilities(self, design: Design, logs: bool = False, dtype: type = float) -> np.ndarray:
        """(draws, rows, classes) p(class | x, parameters), or its logarithm."""
        rows = design.held()
        drawn: np.ndarray = np.empty((self.count, rows.rows, len(self._fit.schema.classes)), dtype)

        def fill(draw: int) -> None:
            drawn[draw] = self.predictor(draw).predict(rows, logs)[0]

        list(threads.spread(fill, range(self.count)))
        return drawn

    def _draw(self, draw: int) -> Predictor:
        rng, points = np.random.default_rng([self._seed, draw]), []
        each = zip(self._fit.parts, self._posteriors, self._hyper, self._shapes, strict=True)
        for part, posterior, hyper, shape in each:
            if hyper is not None:
                rule = part.rule._replace(hyper=hyper[:, draw * hyper.shape[1] // self.count])
                posterior = part.family.posterior(part.stats, rule)
            whole = type(posterior)(*(np.broadcast_to(field, shape) for field in posterior))
            points.append(part.family.draw(whole, rng))
        return self._fit.predictor_at(points)
