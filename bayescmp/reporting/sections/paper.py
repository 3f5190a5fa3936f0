"""The methods paragraph, ready to be pasted into a paper."""

from collections.abc import Iterator

from bayescmp.reporting.document import Block, Passage, Section, section
from bayescmp.reporting.paper import inference, models, protocol
from bayescmp.reporting.views import StudyView


def of_study(study: StudyView) -> list[Section]:
    return section("Methods, for a paper", study, _paragraph)


def _paragraph(study: StudyView) -> Iterator[Block]:
    opening = f"The comparison was run with bayescmp {study.results.manifest['version']}."
    splits = [opening, *protocol.sentences(study)]
    parts = splits, models.sentences(study), inference.sentences(study)
    yield Passage("methods-paragraph", list(filter(None, map(" ".join, parts))))
