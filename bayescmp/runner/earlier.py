"""The settings `prior.from` and `prior.discount`: a saved model's posterior as the prior."""

from pathlib import Path

from bayescmp.errors import UserError
from bayescmp.families.prior_keys import as_keys
from bayescmp.runner.settings import EARLIER, Settings, converted


def with_earlier(given: Settings, folder: Path) -> Settings:
    """With those two replaced by the prior's own keys, so that cells are named by its numbers."""
    rest = {key: value for key, value in given.items() if key not in EARLIER}
    if len(rest) == len(given):
        return given
    if "prior.from" not in given:
        raise UserError("prior.discount affects only the saved model that prior.from names.")
    from bayescmp.models.power_prior import prior_from
    from bayescmp.models.saving import load_model

    path = folder / Path(str(given["prior.from"])).expanduser()
    discount = converted(given.get("prior.discount", 1.0), EARLIER["prior.discount"])
    keys = as_keys(prior_from(load_model(path), discount))
    return {f"prior.{key}": value for key, value in keys.items()} | rest
