"""Single predictions: over the plane of two columns, and how far they hang on the parameters."""

import numpy as np
import pandas as pd

from bayescmp.data.columns import at_most
from bayescmp.evaluation.listing import size
from bayescmp.evaluation.narrowing import prior_for
from bayescmp.evaluation.regions import decision_regions, grid_over, plane, scorable, telling_pair
from bayescmp.evaluation.splits import NEVER_TESTED, Protocol
from bayescmp.evaluation.uncertainty import bootstrap, entropy_split
from bayescmp.methods.base import Ability
from bayescmp.models.bayesian import BayesianNB
from bayescmp.models.summaries import tails
from bayescmp.runner.analyses.base import Context, Output

MOST_POINTS = 500
MOST_ROWS = 200
MOST_MAPPED_CLASSES = 50
MOST_DRAWN = 10_000_000  # parameters x draws, or probabilities x replicates
MOST_RESAMPLED = 2_000_000  # cells and parameters in one bootstrap replicate
MOST_SEARCHES = 1_200  # for a maximum with no closed form, over all the replicates
_DRAWS, _LEAST_DRAWS, _REPLICATES = 200, 40, 100


def regions(context: Context) -> Output:
    """The method fitted to two columns alone: those named by `pair`, or the two most telling.

    regions: x_column, y_column, x, y, class, probability, entropy, parameter_entropy (for `exact`,
    or a sampler in its place)
    region_points: x, y, class
    """
    dataset, chosen = context.dataset, context.settings.get("pair")
    # For a sampler, another shape of model means another compilation: that must be asked for.
    sampled = context.method.can(Ability.SAMPLED)
    stands_in = sampled and bool(context.sampled_families)  # for `exact`
    costly = sampled and not stands_in and dataset.X.shape[1] > 2
    if not (pair := chosen or (None if costly else telling_pair(dataset))):
        return Output()
    if context.fits_unlabelled:
        return Output(notes=("Decision regions are drawn only for fits to the labelled rows.",))
    flat = plane(dataset, pair)
    model = context.estimator()
    if isinstance(model, BayesianNB):
        model.set_params(prior=prior_for(flat, dataset, model.prior))
    model, grid = model.fit(flat), grid_over(flat)
    scored = scorable(grid, model, flat)
    table = decision_regions(model, scored).assign(parameter_entropy=np.nan)
    table[["x", "y"]] = grid.to_numpy()
    bayesian = stands_in or context.method.can(Ability.EXACT_POSTERIOR)
    if bayesian and len(model.classes_) <= MOST_MAPPED_CLASSES:
        split = entropy_split(model, scored, _DRAWS // 2, seed=context.seed)
        table["parameter_entropy"] = split["parameter_entropy"]
    points = pd.DataFrame(flat.X).set_axis(["x", "y"], axis=1)
    inside = (points >= table[["x", "y"]].min()) & (points <= table[["x", "y"]].max())
    shown = at_most(np.flatnonzero(inside.all(axis=1)), MOST_POINTS, seed=0)
    points = points.iloc[shown].assign(**{"class": flat.y[shown].astype(str)})
    table = table.assign(x_column=pair[0], y_column=pair[1])
    return Output({"regions": table, "region_points": points.reset_index(drop=True)})


def uncertainty(context: Context) -> Output:
    """A few held-out rows under the posterior, and under bootstrap refits of `smoothed`.

    uncertainty: row, class, the columns of `entropy_split`, bootstrap_lower, bootstrap_upper
    """
    dataset, validation, seed = context.dataset, context.validation, context.seed
    parameters = size(context.model.fitted)
    if (draws := min(MOST_DRAWN // max(parameters, 1), _DRAWS)) < _LEAST_DRAWS:
        return Output(notes=("The model is too large to split each row's uncertainty by default.",))
    groups = dataset.groups
    groups = None if groups is None else pd.factorize(groups, use_na_sentinel=False)[0]
    holdout = Protocol(holdout=min(0.2, MOST_ROWS / len(dataset.y)), seed=seed)
    trained = holdout.assign(validation.y, groups, 0) == NEVER_TESTED
    rows = at_most(np.flatnonzero(~trained), MOST_ROWS, seed)
    model, y = context.estimator(), validation.y
    design = model.prepare(validation.seen_by(model).design)
    model.adopt(model.train(design, y, trained.astype(float)))
    held = dataset.take(rows)
    table = entropy_split(model, held, draws, context.level, seed)
    ends, notes = np.full((2, len(rows)), np.nan), []
    searches = sum(np.prod(part.shape) for part in model.fitted.parts if not part.is_conjugate)
    if (
        _REPLICATES * len(rows) * len(model.classes_) <= MOST_DRAWN
        and _REPLICATES * searches <= MOST_SEARCHES
        and design.rows * design.cells_per_row + parameters <= MOST_RESAMPLED
    ):
        training = dataset.take(np.flatnonzero(trained))
        refits = bootstrap(context.estimator("smoothed"), training, None, held, _REPLICATES, seed)
        prob = refits.reindex({"class": model.classes_}, fill_value=0.0).to_numpy()
        predicted = np.searchsorted(model.classes_, table["predicted"])
        ends = np.quantile(prob[:, np.arange(len(rows)), predicted], tails(context.level), axis=0)
    else:
        notes.append("The data are too large to bootstrap by default.")
    labels = pd.DataFrame({"row": rows, "class": validation.classes[y[rows]].astype(str)})
    table = labels.join(table.astype({"predicted": str}))
    table = table.assign(bootstrap_lower=ends[0], bootstrap_upper=ends[1])
    return Output({"uncertainty": table}, notes=tuple(notes))
