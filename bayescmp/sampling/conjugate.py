"""Sampling a model with fixed conjugate priors: by NUTS where it is small, else directly."""

from collections.abc import Sequence

import numpy as np

from bayescmp.families.part import Part
from bayescmp.families.wishart import NormalInverseWishart
from bayescmp.sampling import nuts
from bayescmp.sampling.bartlett import Bartlett
from bayescmp.sampling.diagnostics import diagnose
from bayescmp.sampling.factors import FORMS, Form, joined
from bayescmp.sampling.sample import MOST_FOR_NUTS, Sample, Sampling, choose_slots, draw_directly

LEAST_SHAPE_FOR_NUTS = 0.4  # below it a parameter's logarithm is too skewed for any step size
_FORMS = FORMS | {NormalInverseWishart: Bartlett}


def sample(parts: Sequence[Part], sampling: Sampling) -> Sample:
    slots = choose_slots(parts, sampling.total)
    if any(len(some) < part.shape[1] for part, some in zip(parts, slots, strict=True)):
        return draw_directly(parts, sampling)
    if any(type(part.prior()) not in _FORMS for part in parts):
        return draw_directly(parts, sampling)
    forms = [_FORMS[type(part.prior())](part) for part in parts]
    free = sum(len(form.variables) * form.size for form in forms)
    if not 0 < free <= MOST_FOR_NUTS or min(f.least_shape for f in forms) < LEAST_SHAPE_FOR_NUTS:
        return draw_directly(parts, sampling)
    groups = [[form for form in forms if type(form) is kind] for kind in _FORMS.values()]
    groups = [group for group in groups if any(form.size for form in group)]
    factors = [joined(group).compiled() for group in groups]

    def attempt(effort: nuts.Effort) -> Sample:
        draws, statistics = nuts.sample(factors, sampling, effort)
        values: dict[Form, np.ndarray] = {
            form: np.empty((len(form.variables), sampling.total, 0)) for form in forms
        }
        for group, drawn in zip(groups, draws, strict=True):
            ends = np.cumsum([form.size for form in group])
            values |= zip(group, np.split(drawn, ends[:-1], axis=-1), strict=True)
        points = [form.point(*values[form]) for form in forms]
        diagnostics = diagnose("nuts", points, statistics, sampling.chains)
        return Sample(slots, points, [None] * len(parts), statistics, diagnostics)

    return nuts.patiently(attempt)
