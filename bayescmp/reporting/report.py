"""From results to a report: which sections it has, and the files that hold it."""

from dataclasses import replace
from itertools import count
from pathlib import Path

from bayescmp import forks
from bayescmp.reporting import render
from bayescmp.reporting.answer import Answer, in_short
from bayescmp.reporting.document import (
    Block,
    Figure,
    Paragraph,
    Passage,
    Problem,
    ReportTable,
    Section,
    failed,
    section,
    walk,
)
from bayescmp.reporting.escape import file_name, write_csv
from bayescmp.reporting.figures import export
from bayescmp.reporting.sections import (
    accuracy,
    across,
    checks,
    conflict,
    contents,
    data,
    detection,
    estimates,
    families,
    findings,
    gaps,
    groups,
    learning,
    paper,
    predictions,
    provenance,
    recovery,
    structure,
    sweep,
    tuning,
    unlabelled,
    weights,
)
from bayescmp.reporting.views import FEW_DATASETS, Case, StudyView
from bayescmp.reporting.wording import counted
from bayescmp.store.results import Results


def write_report(results: Results, folder: Path, answer: Answer | None = None) -> list[str]:
    """Write `report.html`, `report.md`, `figures/` and `tables/`. Returns its own faults.

    A caller that needs the results' `answer` too can pass it, so that it is worked out once.
    """
    for name in ("figures", "tables"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    with export.theme():
        document = _drawn(_document(answer or Answer(StudyView(results))), folder / "figures")
    for block in walk(document):
        if isinstance(block, ReportTable):
            write_csv(block.data, folder / "tables" / f"{block.name}.csv")
            _write(folder / "tables" / f"{block.name}.tex", render.latex(block))
        elif isinstance(block, Passage):
            _write(folder / "tables" / f"{block.name}.tex", render.latex_passage(block))
    _write(folder / "report.md", render.markdown(document))
    _write(folder / "report.html", render.html(document))
    return [block.text for block in walk(document) if isinstance(block, Problem) and block.fault]


def notebook_html(results: Results) -> str:
    """The answer and the main scores, as a fragment of a page."""
    answer = Answer(study := StudyView(results))
    scores = sweep.of_study(study) + across.of_study(study)
    scores = scores or [
        each for case in study.cases for each in accuracy.in_brief(case) + gaps.of_one(case)
    ]
    with export.theme():
        document = _titled(answer, scores + unlabelled.of_study(answer))
        return render.html(_drawn(document, None), page=False)


def _write(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", errors="replace", newline="\n")


def _document(answer: Answer) -> Section:
    study = answer.study
    overall = [
        *findings.of_study(answer),
        *sweep.of_study(study),
        *across.of_study(study),
        *recovery.of_study(study),
    ]
    cases = study.cases
    if len(cases) == 1 and not study.keys:
        body = _in_detail(cases[0]) + overall
    elif len(cases) <= FEW_DATASETS and (not study.keys or len(cases) == 1):
        body = overall + [each for case in cases for each in _chapter(case)]
    else:
        body = overall + learning.of_many(study) + data.of_many(study) + checks.of_many(study)
    body = unlabelled.of_study(answer) + body
    body += structure.of_study(study) + families.of_study(study) + tuning.of_study(study)
    closing = paper.of_study(study) + contents.of_study(study, body)
    closing += provenance.reproduction(study)
    return _titled(answer, provenance.methods(study) + body + closing)


def _in_detail(case: Case) -> list[Section]:
    modules = (
        findings,
        data,
        accuracy,
        gaps,
        detection,
        groups,
        learning,
        estimates,
        weights,
        conflict,
        predictions,
        checks,
    )
    return [each for module in modules for each in module.of_one(case)]


def _chapter(case: Case) -> list[Section]:
    study = case.study
    title = case.title
    if study.keys and study.points:
        title += f" at {study.best_setting}"
    sections = section("In short", case, in_short) + _in_detail(case)
    return [Section(title, sections, case.dataset)] if sections else []


def _titled(answer: Answer, body: list[Section]) -> Section:
    study = answer.study
    manifest, cases = study.results.manifest, study.cases
    subject = cases[0].title if len(cases) == 1 else counted(len(cases), "dataset")
    title = manifest.get("title") or f"Naive Bayes on {subject}"
    about = [Paragraph(manifest["description"])] if manifest.get("description") else []
    opening = findings.opening(answer) + provenance.failures(study)
    return _named(Section(title, [*about, *opening, *body]))


def _named(document: Section) -> Section:
    """Give every section, figure and table a safe name that no other of its kind has."""
    taken: set[tuple[type, str]] = set()

    def rename(block: Block, prefix: str) -> Block:
        if not isinstance(block, Section | Figure | ReportTable):
            return block
        own = block.name or block.title if isinstance(block, Section) else block.name
        stem = file_name(f"{prefix} {own}") or "part"
        names = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
        name = next(name for name in names if (type(block), name) not in taken)
        taken.add((type(block), name))
        if isinstance(block, Section):
            prefix = name[-30:] if block.name else prefix
            return Section(block.title, [rename(each, prefix) for each in block.blocks], name)
        return replace(block, name=name)

    return replace(document, blocks=[rename(block, "") for block in document.blocks])


def _drawn(document: Section, folder: Path | None) -> Section:
    """With each figure drawn, and saved if there is a folder. A failure takes its place."""

    def exported(block: Figure) -> tuple[str, bytes] | Problem:
        try:
            figure = block.draw()
            return export.svg(figure, block.name), export.pdf(figure) if folder else b""
        except Exception as error:
            return failed(f"the figure {block.name}", error)

    if folder:
        export.western_font()  # a fork could not remove the file that it made
    drawn: dict[str, Block] = {}
    figures = [block for block in walk(document) if isinstance(block, Figure)]
    for block, outcome in forks.share(exported, figures):
        if isinstance(outcome, Problem):
            drawn[block.name] = outcome
            continue
        svg, pdf = outcome
        drawn[block.name] = replace(block, svg=svg)
        if folder:
            _write(folder / f"{block.name}.svg", svg)
            (folder / f"{block.name}.pdf").write_bytes(pdf)
    return _with_figures(document, drawn)


def _with_figures(part: Section, drawn: dict[str, Block]) -> Section:
    def placed(block: Block) -> Block:
        if isinstance(block, Section):
            return _with_figures(block, drawn)
        return drawn[block.name] if isinstance(block, Figure) else block

    return replace(part, blocks=list(map(placed, part.blocks)))
