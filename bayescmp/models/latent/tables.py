"""`parameters()` of fits with unlabelled rows."""

import numpy as np
import pandas as pd
from scipy import special

from bayescmp.families.base import Interval
from bayescmp.families.part import Part
from bayescmp.families.proportions import wald_interval, wilson_interval
from bayescmp.models.latent.fits import EMFit, LatentFit
from bayescmp.models.summaries import Values, by_distinct, tabulate, tails


def estimates(fit: EMFit, level: float, wald: bool = False) -> pd.DataFrame:
    """What is not identified is NaN, and classes that nothing names are "latent 1" and so on."""
    found, z = fit.identification, special.ndtri(tails(level)[1])
    estimated, headings = fit.label_rule.kind == "estimate", ("listed", *Interval._fields)

    def values(part: Part) -> Values:
        # From the end, since a new class prior takes the label out of the parts.
        at = [each.name for each in fit.parts].index(part.name) - len(fit.parts)
        point = part.family.estimate(part.stats, part.rule) if estimated else part.mode()
        errors = found.se[at] if found.se else [np.nan * each for each in point]
        table, used = {}, part.family.in_use(part.stats, part.rule)
        for (name, estimate), centre, se, arbitrary in zip(
            point._asdict().items(), found.centres[at], errors, found.arbitrary[at], strict=True
        ):
            with np.errstate(all="ignore"):
                bounds = _interval(name, centre, se, z, wald)
            known = np.where(arbitrary, np.nan, [estimate, se, *bounds])
            degenerate = arbitrary | (np.isnan(se) & bool(found.se))
            # The first heading says what is listed. A column that is left out still has a mean.
            listed = np.where(used, estimate, np.nan) if name.startswith("mean") else estimate
            table[name] = dict(zip(headings, (listed, *known, degenerate), strict=True))
        return table

    table = tabulate(fit, values).drop(columns="listed")
    table["count"] = table["count"].where(table["estimate"].notna())
    if nameless := sorted(found.nameless, key=lambda k: -fit.statistics.rows[k]):
        names = {fit.schema.classes[k]: f"latent {at + 1}" for at, k in enumerate(nameless)}
        table["class"] = [names.get(each, each) for each in table["class"]]
    return table if estimated else table.drop(columns="degenerate").rename(columns={"se": "sd"})


def _interval(
    name: str, centre: np.ndarray, se: np.ndarray, z: float, wald: bool
) -> tuple[np.ndarray, np.ndarray]:
    """A proportion's is that of as many rows as would give its se, and a scale's is of its log."""
    if name == "probability":
        rows = centre * (1 - centre) / se**2
        bounds = (wald_interval if wald else wilson_interval)(centre, rows, z)
        lower, upper = np.where(np.isnan(se), np.nan, bounds)
        return lower, upper
    if name.startswith("mean"):
        return centre - z * se, centre + z * se
    return centre * np.exp(-z * se / centre), centre * np.exp(z * se / centre)


def posteriors(fit: LatentFit, level: float) -> pd.DataFrame:
    """A slot with no draws has only a mean and an sd: those over the kept draws of the classes."""
    low, high = tails(level)

    def values(part: Part) -> Values:
        at = [each.name for each in fit.parts].index(part.name)
        table, slots = {}, fit.sample.slots[at]
        for name, draws in fit.sample.points[at]._asdict().items():
            columns = np.full((5, *part.family.extent(name, part.stats).counts.shape), np.nan)
            if len(slots) < part.shape[1] and fit.kept:
                columns[:2] = _moments([each.parts[at] for each in fit.given_classes], name)
            drawn = draws.mean(axis=0), draws.std(axis=0), *np.quantile(draws, [low, high, 0.5], 0)
            columns[..., part.family.places(name, slots)] = drawn
            headings = "estimate", "sd", "lower", "upper", "median"
            table[name] = dict(zip(headings, columns, strict=True))
        return table

    return tabulate(fit, values)


def _moments(parts: list[Part], name: str) -> tuple[np.ndarray, np.ndarray]:
    """The mean and sd of a parameter, under an even mixture of these parts' posteriors."""
    marginals = (part.conjugate.marginals(part.posterior())[name] for part in parts)
    each = [by_distinct(it, lambda it: {"mean": it.mean(), "var": it.var()}) for it in marginals]
    means, variances = (np.array([it[key] for it in each]) for key in ("mean", "var"))
    return means.mean(axis=0), np.sqrt(variances.mean(axis=0) + means.var(axis=0))
