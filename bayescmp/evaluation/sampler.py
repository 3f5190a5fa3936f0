"""Does the sampler draw from the posterior that it should?"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayescmp.data.dataset import Dataset
from bayescmp.errors import UserError, check_number
from bayescmp.evaluation.listing import (
    Selection,
    busiest,
    conjugate_fit,
    extended,
    grouped,
    list_parameters,
)
from bayescmp.evaluation.narrowing import conjugate_columns, narrowed, prior_for
from bayescmp.families.base import Arrays, learnable
from bayescmp.families.prior import Prior
from bayescmp.models.bayesian import BayesianNB
from bayescmp.models.draws import as_classes
from bayescmp.models.posterior import BayesianFit, HierarchicalFit
from bayescmp.models.schema import Statistics
from bayescmp.sampling.sample import Sample

_RANK_BINS = 20
_SIMULATED_ROWS, _SIMULATED_COLUMNS = 30, 6
_KEPT_DRAWS, _THINNING, _CALIBRATION_BINS = 99, 5, 10


def against_exact(model: BayesianNB) -> pd.DataFrame:
    """Each drawn parameter's labels, then `mean, sd, exact_mean, exact_sd, z`.

    `z` is the mean's error in Monte Carlo standard errors, at the fit's least effective size. A
    family with no closed form is left out.
    """
    fit = conjugate_fit(model)
    model.require_labels("against_exact")
    if not any(part.is_conjugate for part in fit.parts):
        raise UserError("No parameter of this model has a posterior in closed form.")
    pairs = zip(fit.parts, fit.sample.slots, strict=True)
    slots = [some if part.is_conjugate else some[:0] for part, some in pairs]

    def measure(cells: Selection) -> dict[str, np.ndarray]:
        draws, exact = cells.drawn(fit.sample), cells.marginal(cells.part.posterior())
        with np.errstate(all="ignore"):
            mean, exact_mean, exact_sd = draws.mean(axis=0), exact.mean(), exact.std()
            z = (mean - exact_mean) / exact_sd * np.sqrt(fit.sample.diagnostics.ess_bulk)
        sampled = {"mean": mean, "sd": draws.std(axis=0)}
        return sampled | {"exact_mean": exact_mean, "exact_sd": exact_sd, "z": z}

    return extended(fit, list_parameters(fit, slots), measure)


def rank_histograms(model: BayesianNB, most: int = 4) -> pd.DataFrame:
    """Columns `name, chain, bin, count, expected` for the variables whose chains differ most.

    ArviZ ranks the draws over all chains, so chains that have mixed fill the bins evenly.
    """
    from arviz_stats.base import array_stats

    fit = model.fitted
    names, draws = _sampled_variables(fit)
    by_chain = draws.reshape(fit.sampling.chains, fit.sampling.draws, -1)
    with np.errstate(invalid="ignore"):
        between = np.nan_to_num(by_chain.mean(axis=1).var(axis=0) / draws.var(axis=0), nan=-1)
    worst = [at for at in np.argsort(-between, kind="stable")[:most] if between[at] >= 0]
    ranks = array_stats.compute_ranks(draws[:, worst].T, axis=-1).T if worst else draws[:, :0]
    bins = (ranks - 1) * _RANK_BINS // len(draws)
    counts = (bins[..., None] == np.arange(_RANK_BINS)).reshape(*by_chain.shape[:2], -1, _RANK_BINS)
    axes = {"name": names[worst], "chain": range(len(by_chain)), "bin": range(_RANK_BINS)}
    return _histograms(counts.sum(axis=1).swapaxes(0, 1), axes)


def _sampled_variables(fit: BayesianFit) -> tuple[np.ndarray, np.ndarray]:
    """Names and (draws, names): the hyperparameters if there are any, and else the parameters."""
    learnt = fit.run if isinstance(fit, HierarchicalFit) else fit.sample
    named = {
        f"prior {prior.name}({term})": values
        for part, hyper in zip(fit.parts, learnt.hyper, strict=True)
        if hyper is not None
        for prior, draws in zip(learnable(part.family).hyperpriors, hyper, strict=True)
        for term, values in zip(
            [part.name] if part.family.tied else part.family.term_names(), draws.T, strict=True
        )
    }
    if not named:
        for cells, rows in grouped(fit, list_parameters(fit, fit.sample.slots)):
            named |= dict(zip(rows["name"], cells.drawn(fit.sample).T, strict=True))
    return np.array(list(named), object), np.array(list(named.values())).T


def calibrate(
    dataset: Dataset, prior: Prior | None = None, repeats: int = 200, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Simulation-based calibration (Talts et al. 2018) of `pymc`, on the dataset's kinds of column.

    Each repeat draws parameters from the prior, simulates rows and samples their posterior. If the
    sampler is right, the true value's rank among the draws is uniform. Returns `name, p_value`
    (chi-square, smallest first) and the histograms `name, bin, count, expected`. Columns whose
    family has no conjugate prior are left out.
    """
    check_number("repeats", repeats, 2)
    piece = narrowed(conjugate_columns(dataset), 1_000, _SIMULATED_COLUMNS, seed)
    # The theorem needs a prior that is fixed beforehand: neither scaled nor cut to the rows seen.
    prior = prior_for(piece, dataset, prior) or Prior()
    prior = replace(prior, mean=prior.mean or 0.0, rate=prior.rate or prior.shape)
    families: Any = piece.families
    levels = {name: "category" for name in families if families[name] == "categorical"}
    piece = replace(piece, X=pd.DataFrame(piece.X).astype(levels))
    exact = BayesianNB("exact", prior).fit(piece)
    template, design = exact.fitted, exact.encode(piece).held()
    model = BayesianNB("pymc", prior, draws=_KEPT_DRAWS * _THINNING, chains=1, random_state=seed)
    groups = grouped(template, list_parameters(template, busiest(template, None)))
    rng, classes, ranks = np.random.default_rng(seed), len(exact.classes_), []
    for repeat in range(repeats):
        truth = [as_classes(part.draw(part.prior(), 1, rng)) for part in template.parts]
        y = rng.choice(classes, _SIMULATED_ROWS, p=truth[0][0][0]).astype(np.int32)
        like, ones = rng.integers(design.rows, size=len(y)), np.ones(len(y))
        blocks = [
            family.statistics(family.simulate(point, y, rng, read(like)), y, ones, classes)
            for (family, read), point in zip(design.blocks, truth[1:], strict=True)
        ]
        statistics = Statistics(np.bincount(y, ones, classes), tuple(blocks))
        sample = model.solve(template.schema, statistics, repeat).sample
        ranks.append(np.concatenate([_rank(cells, truth, sample, rng) for cells, _ in groups]))
    bins = np.array(ranks) * _CALIBRATION_BINS // (_KEPT_DRAWS + 1)
    counts = (bins[..., None] == np.arange(_CALIBRATION_BINS)).sum(axis=0)
    names = np.concatenate([rows["name"] for _, rows in groups])
    chi_square = counts.var(axis=1) * _CALIBRATION_BINS / counts.mean(axis=1)
    p_values = special.chdtrc(_CALIBRATION_BINS - 1, chi_square)
    tests = pd.DataFrame({"name": names, "p_value": p_values})
    histograms = _histograms(counts, {"name": names, "bin": range(_CALIBRATION_BINS)})
    return tests.sort_values("p_value", kind="stable", ignore_index=True), histograms


def _rank(
    cells: Selection, truth: list[Arrays], sample: Sample, rng: np.random.Generator
) -> np.ndarray:
    """How many nearly independent draws fall below the true value. Ties are broken at random."""
    draws = cells.drawn(sample)[::_THINNING]
    true = cells.pick(getattr(truth[cells.at], cells.parameter))
    return rng.integers((draws < true).sum(axis=0), (~(draws > true)).sum(axis=0) + 1)


def _histograms(counts: np.ndarray, axes: dict[str, Any]) -> pd.DataFrame:
    table = pd.MultiIndex.from_product(list(axes.values()), names=list(axes)).to_frame(index=False)
    return table.assign(count=counts.ravel(), expected=counts.sum() / max(counts.size, 1))
