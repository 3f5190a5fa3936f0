"""The manual's examples run in order and print what it shows, and its links lead somewhere."""

import inspect
import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import bayescmp
from bayescmp.cli import app
from bayescmp.data import options
from bayescmp.families.registry import FAMILIES
from bayescmp.likelihoods.declaration import SHIPPED

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
REFERENCE = (ROOT / "docs" / "reference.md").read_text()
BLOCK = re.compile(r"^```(python|sh|output)\n(.*?)^```", re.MULTILINE | re.DOTALL)
NUMBER = re.compile(r"-?\d+\.\d+")


def assert_alike(printed, shown):
    """The same words, and the same numbers but for rounding and Monte Carlo error."""
    assert NUMBER.sub("#", printed).split() == NUMBER.sub("#", shown).split()
    found, expected = ([float(x) for x in NUMBER.findall(text)] for text in (printed, shown))
    assert found == pytest.approx(expected, rel=0.03, abs=0.011)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            capsys.readouterr()
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "output":
            assert_alike(capsys.readouterr().out, code)
        else:
            for line in re.findall(r"^bayescmp (.*)", code, re.MULTILINE):
                arguments = shlex.split(line, comments=True)
                result = CliRunner().invoke(app, arguments, catch_exceptions=False)
                assert result.exit_code == 0, f"{line}\n{result.output}"


@pytest.mark.parametrize(
    "page",
    [*PAGES, *sorted(ROOT.glob("reports/**/*.md"))],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor and page in PAGES:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]


def test_the_reference_has_every_public_name():
    assert [name for name in bayescmp.__all__ if name not in REFERENCE] == []
    assert all(getattr(bayescmp, name) for name in bayescmp.__all__)


def test_the_reference_has_every_command():
    assert set(re.findall(r"^\| `(\w+)(?: [A-Z].*?)?` \|", REFERENCE, re.MULTILINE)) >= set(
        get_command(app).commands
    )


@pytest.mark.parametrize(
    "name", sorted(set(bayescmp.__all__) - {"Comparison", "Dataset", "UserError"})
)
def test_the_reference_shows_the_real_signature(name):
    def arguments(function):
        listed = inspect.signature(function).parameters.values()
        # `Prior.columns` is a dataclass field whose default comes from a factory.
        return [
            (x.name, x.kind, {} if repr(x.default) == "<factory>" else x.default) for x in listed
        ]

    shown = re.search(rf"^{name}\((.*?)\)$", REFERENCE, re.MULTILINE | re.DOTALL)[1]
    assert arguments(eval(f"lambda {shown}: None".replace("\n", ""))) == arguments(
        getattr(bayescmp, name)
    )


def test_the_command_line_offers_every_family():
    assert set(options.FAMILIES) == {*FAMILIES, *SHIPPED, "kernel", "auto", "text"}
