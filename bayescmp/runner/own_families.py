"""A study's own likelihoods. Its settings are JSON, so there each is a text that stands for it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from bayescmp.data.kinds import FamilyChoice, is_path
from bayescmp.likelihoods.declaration import Likelihood
from bayescmp.runner.settings import Settings

if TYPE_CHECKING:
    from bayescmp.methods.importing import Parcel


@dataclass(frozen=True, eq=False)
class OwnFamilies:
    """Both mappings are by that text: "package.module:name", or the repr of an object."""

    parcels: "dict[str, Parcel[Likelihood]]" = field(default_factory=dict)
    contents: dict[str, str] = field(default_factory=dict)  # each one's repr

    def as_text(self, given: object) -> object:
        """A value of `families`, or a grid's list of them, with a text for each object."""
        if isinstance(given, Mapping):
            return {column: self.as_text(each) for column, each in given.items()}
        if isinstance(given, list | tuple):
            return list(map(self.as_text, given))
        if not isinstance(given, Likelihood):
            return given
        from bayescmp.methods.importing import Parcel

        text = repr(given)
        self.parcels[text], self.contents[text] = Parcel(given, given.name, None), text
        return text

    def find(self, families: str | Mapping[str, str], folder: Path) -> None:
        """Import those that a value of `families` names. A module in `folder` can be imported."""
        for path in filter(is_path, named({"families": families})):
            from bayescmp.methods.importing import imported_likelihood

            self.parcels[path] = imported_likelihood(path, folder)
            self.contents[path] = repr(self.parcels[path].model)

    def key(self, options: Settings) -> list[str]:
        """All that the likelihoods among these reading options compute."""
        return [self.contents[text] for text in named(options) if text in self.contents]

    def resolved(self, options: Settings) -> Settings:
        """The reading options, with each likelihood in place of its text."""

        def found(text: str) -> FamilyChoice:
            return self.parcels[text].model if text in self.parcels else text

        families = _by_column(options)
        return options | {"families": {column: found(each) for column, each in families.items()}}


def named(options: Settings) -> list[str]:
    """The families that reading options ask for."""
    return list(_by_column(options).values())


def _by_column(options: Settings) -> Mapping[str, str]:
    families = options.get("families", {})
    return {"*": families} if isinstance(families, str) else families
