"""A method whose settings are chosen afresh from each split's training rows."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

from bayescmp.methods.base import Ability, Classifier, Method, Tuned

INNER_FOLDS = 5


class Candidate(NamedTuple):
    method: Method  # for a user's classifier, already with these values
    values: Mapping[str, object]


@dataclass(frozen=True, eq=False)
class TunedMethod(Method):
    candidates: Sequence[Candidate]
    about: str

    def estimator(self, settings: Mapping[str, object], seed: int) -> Tuned:
        made = [each.estimator({**settings, **values}, seed) for each, values in self.candidates]
        return Tuned(
            cast(list[Classifier], made),
            [each.values for each in self.candidates],
            cast(int, settings.get("inner_folds", INNER_FOLDS)),
        )

    @property
    def key(self) -> str:
        # The key of a user's classifier covers its values, which JSON may be unable to hold.
        listed = [(method.key, values) for method, values in self.candidates]
        return json.dumps(["tuned", listed], default=lambda _: None, skipkeys=True)

    @property
    def description(self) -> str:
        return self.about

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(note for each in self.candidates for note in each.method.notes))


def tuned(method: Method, candidates: Sequence[Candidate], about: str) -> TunedMethod:
    """It has a name of its own, so that no report takes it for the plain method."""
    free = [key for key in method.settings if key not in candidates[0].values]
    return TunedMethod(
        f"tuned {method.name}",
        f"{method.summary}, tuned by inner cross-validation",
        method.school,
        method.abilities & (Ability.SAMPLED | Ability.WEIGHTS),
        (*free, "inner_folds"),
        candidates,
        about,
    )
