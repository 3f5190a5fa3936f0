"""A document as HTML or Markdown, and a table as LaTeX."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import groupby

from jinja2 import Environment, PackageLoader, StrictUndefined

from bayescmp.reporting import escape
from bayescmp.reporting.document import (
    Block,
    Code,
    Figure,
    Paragraph,
    Passage,
    Problem,
    ReportTable,
    Section,
)


def html(document: Section, page: bool = True) -> str:
    """A whole page, or with `page=False` a fragment that links to no file, for a notebook."""
    template = _environment().get_template("page.html" if page else "article.html")
    return template.render(document=document, page=page)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("bayescmp.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["one_line"] = escape.one_line
    # Neighbours of one kind are laid out together, so that figures sit side by side.
    environment.filters["runs"] = lambda blocks: [
        (kind.__name__, list(run)) for kind, run in groupby(blocks, type)
    ]
    return environment


def markdown(document: Section) -> str:
    """GitHub's Markdown, with the figures linked as SVG files."""
    return "\n\n".join(_markdown(document, depth=1)) + "\n"


def _markdown(block: Block, depth: int) -> Iterator[str]:
    text = escape.markdown
    match block:
        case Section():
            yield f"{'#' * depth} {text(block.title)}"
            for inner in block.blocks:
                yield from _markdown(inner, depth + 1)
        case Paragraph():
            yield text(block.text)
        case Problem():
            yield f"> [!WARNING]\n> {text(block.text)}"
        case Code():
            fence = "```" + max(re.findall("`+", block.text), key=len, default="")
            yield f"{fence}text\n{block.text}\n{fence}"
        case Passage():
            yield from map(text, block.paragraphs)
            yield f"([LaTeX](tables/{block.name}.tex))"
        case Figure():
            path = f"figures/{block.name}"
            yield f"![{block.name.replace('-', ' ')}]({path}.svg)"
            yield f"{text(block.caption)} ([PDF]({path}.pdf))"
        case ReportTable():
            path = f"tables/{block.name}"
            rows = [
                [text(heading) for heading in block.columns],
                ["--:" if heading in block.numeric else ":--" for heading in block.columns],
                *(
                    [f"**{text(cell)}**" if bold else text(cell) for cell, _, bold in row]
                    for row in block.rows()
                ),
            ]
            yield f"{text(block.caption)} ([CSV]({path}.csv), [LaTeX]({path}.tex))"
            yield "\n".join(f"| {' | '.join(row)} |" for row in rows)


def latex_passage(passage: Passage) -> str:
    """Paragraphs to `\\input`. They are set loosely, as a setting's name cannot be hyphenated."""
    body = "\n\n".join(map(escape.latex, passage.paragraphs))
    return f"\\begin{{sloppypar}}\n{body}\n\\end{{sloppypar}}\n"


def latex(table: ReportTable) -> str:
    """A floating booktabs table, which shrinks to the line's width if it must."""
    text = escape.latex
    alignment = "".join("r" if heading in table.numeric else "l" for heading in table.columns)
    rows = (
        " & ".join(rf"\textbf{{{text(cell)}}}" if bold else text(cell) for cell, _, bold in row)
        for row in table.rows()
    )
    lines = [
        "% Needs booktabs and graphicx. For other scripts use XeLaTeX, with ctex for Chinese.",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{text(table.caption)}}}",
        rf"\label{{tab:{table.name}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        " & ".join(map(text, table.columns)) + r" \\",
        r"\midrule",
        *(row + r" \\" for row in rows),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
