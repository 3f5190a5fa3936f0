"""From an earlier format's `structure` to today's. These see JSON alone, never a class."""

import re
from typing import Any

type Json = Any

_FORMAT_1_TAGS = {  # any other is its class's name, in snake case
    "bayescmp.data.encoding.Words": "bag_of_words",
    "bayescmp.families.gaussian.Point": "normal",
    "bayescmp.families.proportions.Point": "shares",
    "bayescmp.families.poisson.Point": "rates",
    "bayescmp.families.poisson.Totals": "events",
    "bayescmp.sampling.sample.Settings": "sampling",
    "bayescmp.sampling.sample.Learnt": "sample",
}


def from_format_1(structure: Json) -> Json:
    """It named classes by module path, and kept hyperparameters apart from other draws."""
    state = _tagged(structure)
    fit = state["fit"]["fields"]
    if "settings" in fit:
        fit["sampling"] = fit.pop("settings")
    if "sample" in state:
        drawn = state["sample"]["fields"]
        drawn["hyper"] = [None] * len(drawn["slots"])
    elif "learnt" in state:
        state["sample"] = state.pop("learnt")
        drawn = state["sample"]["fields"]
        label = [None] if fit["class_prior"] is None else []
        drawn.update(slots=[], points=[], hyper=label + drawn["hyper"])
    return state


def _tagged(value: Json) -> Json:
    if isinstance(value, list):
        return list(map(_tagged, value))
    if not isinstance(value, dict):
        return value
    value = {key: _tagged(each) for key, each in value.items()}
    if str(path := value.get("type")).startswith("bayescmp."):
        snake_case = re.sub("(?<=[a-z])(?=[A-Z])", "_", path.rpartition(".")[2]).lower()
        value["type"] = _FORMAT_1_TAGS.get(path, snake_case)
    return value


MIGRATIONS = {1: from_format_1}  # by the format that each starts from
