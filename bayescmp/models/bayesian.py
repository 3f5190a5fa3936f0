"""Naive Bayes with a posterior over its parameters."""

import warnings
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from bayescmp.data.dataset import Families
from bayescmp.errors import UserError, check_whole, unknown
from bayescmp.families.base import Conjugate, Learnable, NonConjugate, Rule, learnable
from bayescmp.families.part import Part
from bayescmp.families.prior import Prior
from bayescmp.families.prior_keys import changed
from bayescmp.models.base import NaiveBayes
from bayescmp.models.design import Design
from bayescmp.models.labels import ClassShares, named_classes, prior_names
from bayescmp.models.latent import tables
from bayescmp.models.latent.fits import EMFit, IncompleteFit, LatentFit
from bayescmp.models.latent.likelihood import Incomplete
from bayescmp.models.latent.penalties import is_bounded
from bayescmp.models.named_priors import Match, NotSeenYet, class_names
from bayescmp.models.posterior import BayesianFit, ConjugateFit, HierarchicalFit, SampledFit
from bayescmp.models.schema import Schema, Statistics
from bayescmp.models.summaries import Values, by_distinct, tabulate, tails
from bayescmp.sampling.diagnostics import Diagnostics
from bayescmp.sampling.sample import Sampling

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr
    from scipy.stats.distributions import rv_frozen

_FITS: dict[str, type[ConjugateFit | SampledFit | HierarchicalFit]] = {
    "pymc": SampledFit,
    "exact": ConjugateFit,
    "map": ConjugateFit,
    "hierarchical": HierarchicalFit,
}
_DEFAULT_PRIOR = Prior()
_LEARNS_ITS_OWN = "hierarchical learns the priors of the columns, and ignores those given."
_HEADINGS = ("estimate", "sd", "lower", "upper")


def learning_refusal(schema: Schema) -> str | None:
    names = [block.name for block in schema.blocks if not isinstance(block, Learnable)]
    return (
        f"The {names[0]} family has priors of its own, which cannot be learnt." if names else None
    )


class PosteriorNB(NaiveBayes):
    """A model whose parameters have a posterior."""

    @property
    def fitted(self) -> BayesianFit:
        return cast(BayesianFit, super().fitted)

    def parameters(self, level: float = 0.95) -> pd.DataFrame:
        """Every parameter's posterior mean (for MAP, its mode), sd and equal-tailed interval.

        Those of a sampled model come from its draws, wherever it has any.
        """
        fit, quantiles = self.fitted, tails(level)
        if isinstance(fit, EMFit):
            return tables.estimates(fit, level)
        if isinstance(fit, LatentFit):
            return tables.posteriors(fit, level)

        def summarise(marginal: "rv_frozen") -> dict[str, np.ndarray]:
            summary = marginal.mean(), marginal.std(), *map(marginal.ppf, quantiles)
            return dict(zip(_HEADINGS, summary, strict=True))

        def values(part: Part) -> Values:
            if isinstance(family := part.family, NonConjugate):
                blank = np.full(part.shape, np.nan)
                table = {
                    name: {key: blank.copy() for key in _HEADINGS} for name in family.parameters
                }
            else:
                marginals = part.conjugate.marginals(part.posterior())
                table = {name: by_distinct(each, summarise) for name, each in marginals.items()}
            if fit.diagnostics or not part.is_conjugate:
                at = [each.name for each in fit.parts].index(part.name)
                for name, draws in fit.sample.points[at]._asdict().items():
                    drawn = draws.mean(axis=0), draws.std(axis=0), *np.quantile(draws, quantiles, 0)
                    for column, some in zip(table[name].values(), drawn, strict=True):
                        column[:, part.family.places(name, fit.sample.slots[at])] = some
            if part.rule.kind == "mode" and not fit.diagnostics:
                for name, mode in part.mode()._asdict().items():
                    table[name]["estimate"] = np.where(np.isnan(table[name]["lower"]), np.nan, mode)
            return table

        return tabulate(fit, values)

    @property
    def posterior_(self) -> "xr.DataTree":
        """The draws, for ArviZ, labelled by class, column and level."""
        from bayescmp.sampling.trees import to_tree

        fit = self._with_draws()
        return to_tree(fit.sample, fit.parts, fit.schema.classes, fit.sampling.chains)

    def _with_draws(self) -> BayesianFit:
        if isinstance(self.fitted, EMFit):
            raise UserError('With unlabelled rows, "map" finds only the mode. "pymc" has draws.')
        return self.fitted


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
        unlabelled: "use" learns from rows whose label is missing too, under "pymc" or "map".

    >>> model = BayesianNB("exact").fit([["u"], ["u"], ["v"]], ["a", "a", "b"])
    >>> model.predict_proba([["u"]]).round(3)
    array([[0.771, 0.229]])
    """

    _naming = 'in the prior, such as Prior(class_alpha={"sick": 1, "well": 1})'

    def __init__(
        self,
        inference: str = "pymc",
        prior: Prior | None = None,
        class_prior: ClassShares = None,
        families: Families = None,
        draws: int = 1000,
        chains: int = 4,
        random_state: Any = None,
        structure: str = "naive",
        unlabelled: str = "drop",
    ) -> None:
        self.inference = inference
        self.prior = prior
        self.class_prior = class_prior
        self.families = families
        self.draws = draws
        self.chains = chains
        self.random_state = random_state
        self.structure = structure
        self.unlabelled = unlabelled

    def set_params(self, **params: Any) -> Self:
        """Takes `prior__alpha`, `prior__columns__age__mean` and the like, for grid searches."""
        nested = [name for name in params if name.startswith("prior__")]
        changes = {name.removeprefix("prior__"): params.pop(name) for name in nested}
        super().set_params(**params)
        if changes:
            self.prior = changed(self.prior or _DEFAULT_PRIOR, changes, "__")
        return self

    def rules(self) -> tuple[Rule, Rule]:
        if self.inference not in tuple(_FITS):
            raise unknown("inference", self.inference, _FITS)
        if not isinstance(prior := self.prior or _DEFAULT_PRIOR, Prior):
            raise UserError(f"prior must be a bayescmp.Prior, not {prior!r}.")
        check_whole("draws", self.draws, 4, 100_000)
        check_whole("chains", self.chains, 1, 64)
        rule = Rule("mode" if self.inference == "map" else "predictive", prior=prior.for_classes)
        return rule, rule._replace(prior=_DEFAULT_PRIOR if self.hierarchical else prior)

    def _match(self, schema: Schema) -> Match | None:
        """None for a prior that names nothing."""
        prior = self.prior
        return Match.of(prior, schema) if isinstance(prior, Prior) and prior.has_names else None

    def rules_for(self, schema: Schema) -> tuple[Rule, list[Rule]]:
        label, rules = super().rules_for(schema)
        if not (match := self._match(schema)):
            return label, rules
        if not self.hierarchical:
            rules = [label._replace(prior=prior) for prior in match.for_blocks]
        return label._replace(prior=match.for_label), rules

    def more_classes(self, classes: np.ndarray) -> np.ndarray:
        prior = self.prior
        if self.uses_unlabelled and len(fixed := prior_names(self.class_prior)) > len(classes):
            return named_classes(fixed, classes)
        too_few = self.uses_unlabelled and len(classes) < 2
        if isinstance(prior, Prior) and (too_few or prior.allow_new):
            return named_classes(class_names(prior).values(), classes)
        return classes[:0]

    def declared(self, schema: Schema, complete: bool = True) -> Schema:
        if not (match := self._match(schema)):
            return schema
        match.check_columns()
        if match.unknown_name and complete:
            raise UserError(match.unknown_name)
        if match.unknown_name:
            warnings.warn(f"{match.unknown_name} Until a row does, it is ignored.", NotSeenYet, 2)
        if self.hierarchical and match.prior.names_columns:
            warnings.warn(_LEARNS_ITS_OWN, stacklevel=2)
        wider = None if self.hierarchical else match.wider_blocks
        return replace(schema, blocks=wider) if wider else schema

    @property
    def hierarchical(self) -> bool:
        return self.inference == "hierarchical"

    @property
    def samples(self) -> bool:
        return self.inference in ("pymc", "hierarchical")

    @property
    def learns_from_rows(self) -> bool:
        """A learnt prior allows for each column's rounding, which all its values decide."""
        return self.hierarchical or self.uses_unlabelled

    def refusal(self, schema: Schema) -> str | None:
        if self.hierarchical:
            return learning_refusal(schema)
        if (match := self._match(schema)) and match.refusal:
            return match.refusal
        prior = self.prior or _DEFAULT_PRIOR
        has_units = isinstance(prior, Prior) and (prior.mean, prior.rate) != (None, None)
        if schema.undecided and has_units:
            return (
                "The prior's mean and rate depend on a column's family, which auto leaves open. "
                "Name the families, or leave those two unset."
            )
        kinds = Conjugate if self.inference == "exact" else (Conjugate, NonConjugate)
        for block in schema.blocks:
            if not isinstance(block, kinds):
                advice = " Sample it with pymc." if isinstance(block, NonConjugate) else ""
                return f"The {block.name} family has no conjugate prior.{advice}"
        return None

    def prepare(self, design: Design) -> Design:
        design = super().prepare(design)
        if not self.hierarchical or self.refusal(design.schema):
            return design
        return design.having(
            [(learnable(each).for_learning(), read) for each, read in design.blocks]
        )

    def solve(self, schema: Schema, statistics: Statistics, split: int = 0) -> BayesianFit:
        fit = super().solve(schema, statistics)
        return _FITS[self.inference](**fit.common_fields(), sampling=self._sampling(split))

    def solve_incomplete(self, model: Incomplete, split: int) -> IncompleteFit:
        if self.inference == "pymc":
            return LatentFit.of(model, self._sampling(split))
        if not all(map(is_bounded, model.priors)):
            raise UserError(
                "With unlabelled rows, an alpha or a Poisson's shape under 1 leaves the posterior "
                'with no mode. Raise it, or use "pymc".'
            )
        return EMFit.of(model, None, self._sampling(split).seed)

    def unlabelled_refusal(self, schema: Schema) -> str | None:
        if self.inference in ("exact", "hierarchical"):
            return (
                f"{self.inference} needs a closed form, and with unlabelled rows there is none. "
                "Use pymc or map."
            )
        if names := [block.name for block in schema.blocks if not isinstance(block, Conjugate)]:
            return f"With unlabelled rows, a Bayesian model cannot have the {names[0]} family."
        return super().unlabelled_refusal(schema)

    def _sampling(self, split: int) -> Sampling:
        seed = self.random_state
        if seed is None and _FITS[self.inference] is ConjugateFit:
            seed = 0  # it predicts without drawing anything
        elif not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        seed = (int(seed) + int(split) * 2**32) % 2**63
        return Sampling(int(self.draws), int(self.chains), seed)

    @property
    def diagnostics_(self) -> Diagnostics | None:
        """The worst R-hat and ESS, the divergences and the failed checks. None if not sampled."""
        return self.fitted.diagnostics

    @property
    def model_(self) -> "pm.Model":
        """The PyMC model, with this fit's statistics observed. It has the names of `posterior_`."""
        from bayescmp.likelihoods import kernel_model, model  # noqa: F401 (they register families)
        from bayescmp.sampling.model import build

        if isinstance(self.fitted, IncompleteFit):
            return self.fitted.pymc_model()
        return build(self.fitted.parts, self.classes_, self.hierarchical)

    def with_posterior(self, tree: "xr.DataTree") -> Self:
        """A fitted copy that predicts from these draws, such as `pm.sample` gives for `model_`.

        It reads each part's `_mean`, `_variance`, `_probability` or `_rate`, matched by label.
        """
        from bayescmp.sampling.trees import from_tree

        fit = self._with_draws()
        return copy(self).adopt(fit.with_sample(*from_tree(tree, fit.parts, self.classes_)))

    def log_marginal_likelihood(self) -> float:
        """log p(X, y) of the training rows. A multinomial block counts as a sequence of tokens."""
        self.require_labels("The marginal likelihood's closed form")
        if self.hierarchical:
            raise UserError("A hierarchical model's marginal likelihood has no closed form.")
        fit = self.fitted
        total = sum(
            float(np.sum(part.conjugate.log_marginal(part.prior(), part.stats)))
            for part in fit.parts
        )
        if fit.class_prior is not None:
            rows = fit.statistics.rows
            with np.errstate(divide="ignore"):
                total += float(rows[rows > 0] @ np.log(fit.class_prior[rows > 0]))
        return total
