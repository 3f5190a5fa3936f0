"""Naive Bayes with a posterior over its parameters."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from bayescmp.data.dataset import Families
from bayescmp.errors import UserError, unknown
from bayescmp.families.base import Part, Prior, Rule, check_number
from bayescmp.models.base import NaiveBayes
from bayescmp.models.design import Design
from bayescmp.models.parameters import Values, by_distinct, tabulate, tails
from bayescmp.models.sampled import ConjugateFit, HierarchicalFit, SampledFit
from bayescmp.models.schema import Schema, Statistics
from bayescmp.sampling.diagnostics import Diagnostics
from bayescmp.sampling.sample import Settings

_FITS = {
    "pymc": SampledFit,
    "exact": ConjugateFit,
    "map": ConjugateFit,
    "hierarchical": HierarchicalFit,
}
_DEFAULT_PRIOR = Prior()


class PosteriorNB(NaiveBayes):
    """A model whose parameters have a posterior."""

    def parameters(self, level: float = 0.95) -> pd.DataFrame:
        """Every parameter's posterior mean (for MAP, its mode), sd and equal-tailed interval.

        Those of a sampled model come from its draws, wherever it has any.
        """
        fit, quantiles = self.fitted, tails(level)

        def summarise(marginal: Any) -> dict[str, Any]:
            lower, upper = map(marginal.ppf, quantiles)
            return {
                "estimate": marginal.mean(),
                "sd": marginal.std(),
                "lower": lower,
                "upper": upper,
            }

        def values(part: Part) -> Values:
            posterior = part.posterior()
            marginals = part.family.marginals(posterior)
            table = {name: by_distinct(each, summarise) for name, each in marginals.items()}
            if part.rule.kind == "mode":
                for name, mode in part.family.mode(posterior)._asdict().items():
                    table[name]["estimate"] = mode + 0 * table[name]["lower"]
            if isinstance(fit, SampledFit | HierarchicalFit):
                at = [each.name for each in fit.parts].index(part.name)
                for name, draws in fit.sample.points[at]._asdict().items():
                    drawn = draws.mean(axis=0), draws.std(axis=0), *np.quantile(draws, quantiles, 0)
                    for column, some in zip(table[name].values(), drawn, strict=True):
                        column[:, fit.sample.slots[at]] = some
            return table

        return tabulate(fit, values)

    @property
    def posterior_(self) -> Any:
        """The draws as an xarray DataTree for ArviZ, labelled by class, column and level."""
        from bayescmp.models.posterior import as_tree

        fit: Any = self.fitted
        return as_tree(fit, fit.sample, fit.settings.chains, fit.hyper)


class BayesianNB(PosteriorNB):
    """Naive Bayes under Dirichlet, Beta, Normal-Gamma and Gamma priors.

    Args:
        inference: "pymc" samples the posterior, "exact" integrates over it in closed form, "map"
            plugs in its mode, and "hierarchical" learns the columns' priors too.
        prior: The priors' parameters. By default they do not depend on a column's units.
        class_prior: "uniform", or probabilities by class, to fix it rather than learn it.
        families: As for `FrequentistNB`.
        draws: Draws in each chain.
        chains: Number of chains.
        random_state: The same seed gives the same draws.

    >>> model = BayesianNB("exact").fit([["u"], ["u"], ["v"]], ["a", "a", "b"])
    >>> model.predict_proba([["u"]]).round(3)
    array([[0.771, 0.229]])
    """

    def __init__(
        self,
        inference: str = "pymc",
        prior: Prior | None = None,
        class_prior: Any = None,
        families: Families = None,
        draws: int = 1000,
        chains: int = 4,
        random_state: Any = None,
    ) -> None:
        self.inference = inference
        self.prior = prior
        self.class_prior = class_prior
        self.families = families
        self.draws = draws
        self.chains = chains
        self.random_state = random_state

    def set_params(self, **params: Any) -> Self:
        """Takes `prior__alpha` and the like too, so that a grid search can reach the prior."""
        nested = [name for name in params if name.startswith("prior__")]
        changes = {name.removeprefix("prior__"): params.pop(name) for name in nested}
        super().set_params(**params)
        if changes:
            self.prior = replace(self.prior or _DEFAULT_PRIOR, **changes)
        return self

    def rules(self) -> tuple[Rule, Rule]:
        if self.inference not in tuple(_FITS):
            raise unknown("inference", self.inference, _FITS)
        if not isinstance(prior := self.prior or _DEFAULT_PRIOR, Prior):
            raise UserError(f"prior must be a bayescmp.Prior, not {prior!r}.")
        for name, value, least, most in (
            ("draws", self.draws, 4, 100_000),
            ("chains", self.chains, 1, 64),
        ):
            check_number(name, value, least, most)
            if value != int(value):
                raise UserError(f"{name} must be a whole number, not {value!r}.")
        rule = Rule("mode" if self.inference == "map" else "predictive", prior=prior)
        return rule._replace(prior=prior.for_classes), rule

    @property
    def needs_rows(self) -> bool:  # type: ignore[override]
        return self.inference == "hierarchical"

    def prepare(self, design: Design) -> Design:
        if not self.needs_rows:
            return design
        return design.having([(block.for_learning(), read) for block, read in design.blocks])

    def solve(self, schema: Schema, statistics: Statistics, split: int = 0) -> ConjugateFit:
        seed, kind = self.random_state, _FITS[self.inference]
        if seed is None and kind is ConjugateFit:  # it predicts without drawing anything
            seed = 0
        elif not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        seed = (int(seed) + int(split) * 2**32) % 2**63
        settings = Settings(int(self.draws), int(self.chains), seed)
        return kind(**vars(super().solve(schema, statistics)), settings=settings)

    @property
    def diagnostics_(self) -> Diagnostics | None:
        """The worst R-hat and ESS, the divergences and the failed checks. None if not sampled."""
        return self.fitted.diagnostics

    @property
    def model_(self) -> Any:
        """The `pm.Model`, with this fit's statistics as its data."""
        fit: Any = self.fitted
        return fit.model()

    def log_marginal_likelihood(self) -> float:
        """log p(X, y) of the training rows. A multinomial block counts as a sequence of tokens."""
        if self.needs_rows:
            raise UserError("A hierarchical model's marginal likelihood has no closed form.")
        fit = self.fitted
        total = sum(part.family.log_marginal(part.prior(), part.stats) for part in fit.parts)
        if fit.class_prior is not None:
            rows = fit.statistics.rows
            total += float(rows[rows > 0] @ fit.predictor.log_prior[rows > 0])
        return total
