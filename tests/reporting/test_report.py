import csv
import html
import logging
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from sklearn.metrics import recall_score

import bayescmp
from bayescmp.analysis.classes import most_confused
from bayescmp.reporting.figures import charts, export, maps
from bayescmp.reporting.looks import METHOD_LOOKS
from bayescmp.reporting.report import notebook_html, write_report

LABELS = ["<script>", "a|b", "$x_1$", "50%", "=1+1", "_under", r"[\&{#~^"]
LONG = "an_unbroken_name_" * 12
SETS = [f"set{number}" for number in range(8)]
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
]


def text_of(folder, name="report.html"):
    return (folder / name).read_text(encoding="utf-8")


def needs(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


@pytest.fixture(scope="module")
def comparison():
    """Awkward text as classes, column names, levels and a method's label."""
    rng = np.random.default_rng(0)
    codes = np.arange(140) % len(LABELS)
    numbers = {name: rng.normal(codes, 1) for name in ("$x_1$", "<script>", LONG)}
    levels = np.array(LABELS)[(codes + rng.integers(2, size=len(codes))) % len(LABELS)]
    X = pd.DataFrame(numbers | {"=1+1": levels, "a|b": rng.permutation(levels)})
    methods = ["mle", "exact", "weighted", {"method": "smoothed", "label": "_<i>$50%$|"}]
    return bayescmp.compare(X, np.array(LABELS)[codes], methods, folds=3)


@pytest.fixture(scope="module")
def awkward(comparison, tmp_path_factory):
    return comparison.save(tmp_path_factory.mktemp("awkward")).parent


@pytest.fixture(scope="module")
def swept(invented, tmp_path_factory):
    def smoothed(name, at):
        return None if name == "set3" else 2 - abs(np.log10(at["smoothing"])) + at["ddof"]

    grid = {"smoothing": [0.1, 1.0, 10.0], "ddof": [0, 1]}
    results = invented({"mle": 1, "smoothed": smoothed}, [*SETS, "<script>", LONG], grid)
    folder = tmp_path_factory.mktemp("swept")
    assert write_report(results, folder) == []
    return folder


@pytest.fixture(params=["awkward", "swept"])
def folder(request):
    return request.getfixturevalue(request.param)


def test_every_part_is_drawn_and_every_link_has_its_file(folder):
    page, markdown = text_of(folder), text_of(folder, "report.md")
    assert "Failed to show" not in page
    files = {path.relative_to(folder).as_posix() for path in folder.glob("[ft]*/*")}
    assert set(re.findall(r'href="((?:figures|tables)/.*?)"', page)) == files
    assert set(re.findall(r"\]\(((?:figures|tables)/.*?)\)", markdown)) == files
    ids = re.findall(r' id="(.*?)"', page)
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'(?:href="|url\()#(.*?)[")]', page)) <= set(ids)
    assert len(page.encode()) < 3e6


def test_one_dataset_has_every_section_in_order(awkward):
    assert re.findall("^## (.*)", text_of(awkward, "report.md"), re.MULTILINE) == [
        "The answer",
        "The methods",
        "Further findings",
        "The data",
        "Predictive accuracy",
        "Is the gap real?",
        "Learning curves",
        "Parameter uncertainty",
        "Learnt weights",
        "Predictions",
        "Checks",
        "Methods, for a paper",
        "Where each analysis is",
        "Time and reproduction",
    ]
    assert "generalised posterior" in text_of(awkward)


def test_a_study_has_curves_a_heat_map_ranks_and_its_failures(swept):
    figures = {path.stem for path in swept.glob("figures/*")}
    wanted = {"log-loss-by-smoothing", "accuracy-by-smoothing-and-ddof", "ranks-in-log-loss"}
    assert wanted <= figures
    assert re.search(r"\| set3 \| [\d.]+ ± [\d.]+ \| failed \|", text_of(swept, "report.md"))
    assert "MemoryError: no room" in text_of(swept)
    assert pd.read_csv(swept / "tables/signed-ranks.csv")["p_better"].min() > 0.95


def test_a_sampled_coin_shows_its_failed_checks_its_calibration_and_its_coverage(tmp_path):
    settings = {"recovery.repeats": 200, "recovery.sizes": [3, 50], "calibration.repeats": 10}
    options = {"methods": ["exact", "pymc"], "folds": 2, "analyses": "all", "draws": 50}
    comparison = bayescmp.compare("coin", **options, **settings)
    page = text_of(comparison.save(tmp_path).parent)
    assert "Failed" not in page
    assert re.search('class="problem">pymc failed a check in 3 of 3 fits.*ESS falls', page)
    least = comparison.table("recovery").query("truth == 'fixed'")["coverage"].min()
    assert f"the Wald interval holds the truth {least:.0%} of the time" in page
    assert "0.613 (0.503, 0.712)" in page  # Wilson's interval for 49 heads in 80
    wanted = {"ranks-pymc", "pymc-against-exact", "calibration-ranks", "coverage-prior", "width"}
    assert wanted <= {path.stem for path in tmp_path.glob("figures/*")}


def test_text_has_its_most_telling_words(tmp_path):
    comparison = bayescmp.compare("abusive-words", methods=["exact"], analyses=["parameters"])
    comparison.save(tmp_path)
    word, name = comparison.table("words").loc[0, ["term", "class"]]
    assert f">{word} ({name})<" in text_of(tmp_path, "figures/telling-words.svg")


def test_the_scores_shown_are_the_summary(comparison, awkward):
    for row in comparison.summary.query("metric in ['accuracy', 'log_loss']").itertuples():
        forms = (f"{row.mean:.{places}f} ± {row.se:.{places}f}" for places in range(3, 7))
        assert any(form in text_of(awkward) for form in forms)


def test_labels_stay_text_in_html_and_markdown(awkward):
    parser = MarkdownIt("commonmark").enable("table")
    for page in text_of(awkward), parser.render(text_of(awkward, "report.md")):
        assert "<script" not in page
        assert "<i>" not in page
        cells = map(html.unescape, re.findall("<td.*?>(.*?)</td>", page))
        assert set(LABELS) <= set(cells)


def test_labels_stay_text_in_figures(awkward):
    drawn = set(ElementTree.parse(awkward / "figures/recall.svg").getroot().itertext())
    assert {*LABELS, "_<i>$50%$|"} <= drawn
    command = [needs("pdftotext"), awkward / "figures/recall.pdf", "-"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert all(label in printed for label in LABELS)


def test_western_figures_embed_a_truetype_font(invented, tmp_path):
    write_report(invented({"mle": 1, "exact": 2}), tmp_path)
    pdf = (tmp_path / "figures/recall.pdf").read_bytes()
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf


def test_no_csv_cell_is_a_formula(awkward):
    cells = set()
    for path in awkward.rglob("*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            cells.update(*csv.reader(file))
    assert "'=1+1" in cells
    assert not [cell for cell in cells if cell.startswith(("=", "@"))]


def test_the_latex_compiles_and_fits_the_page(folder, tmp_path):
    shutil.copytree(folder / "tables", tmp_path / "tables")
    inputs = "".join(rf"\input{{tables/{x.name}}}\clearpage" for x in folder.glob("tables/*.tex"))
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}"
    (tmp_path / "paper.tex").write_text(rf"{preamble}\begin{{document}}{inputs}\end{{document}}")
    command = [needs("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert log.returncode == 0, log.stdout
    assert "Float too large" not in log.stdout


@pytest.mark.parametrize("width", [390, 1280])
def test_a_browser_fetches_nothing_and_never_scrolls_sideways(folder, width):
    playwright = pytest.importorskip("playwright.sync_api")
    address, requests = (folder / "report.html").as_uri(), []
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=needs("chromium"), args=CHROMIUM_FLAGS)
        page = browser.new_page(viewport={"width": width, "height": 800})
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: requests.append(message.text))  # a blocked request
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        clipped = page.evaluate(
            """[...document.querySelectorAll("svg text")].filter(text => {
                const inner = text.getBoundingClientRect()
                const outer = text.ownerSVGElement.getBoundingClientRect()
                return inner.left < outer.left - 2 || inner.right > outer.right + 2
            }).map(text => text.textContent)"""
        )
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert clipped == []


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("installed", [True, False])
def test_chinese_is_kept_and_draws_no_warning(invented, tmp_path, monkeypatch, caplog, installed):
    if not installed:
        monkeypatch.setattr(export, "_wide_ranging_fonts", lambda: ["DejaVu Sans"])
    with caplog.at_level(logging.WARNING):
        write_report(invented({"mle": 1}, ["西瓜"], classes=["好瓜", "坏瓜"]), tmp_path)
    assert caplog.messages == []
    assert ">好瓜</text>" in text_of(tmp_path, "figures/recall.svg")
    if installed and len(export._wide_ranging_fonts()) > 1:
        assert b"LastResort" not in (tmp_path / "figures/recall.pdf").read_bytes()


def test_the_same_results_give_the_same_bytes(invented, tmp_path):
    def files(folder):
        write_report(invented({"mle": 1, "exact": 2}), folder)
        return {path.name: path.read_bytes() for path in folder.rglob("*.*")}

    assert files(tmp_path / "first") == files(tmp_path / "second")


def test_a_method_keeps_its_colour_whatever_it_is_compared_with(invented, tmp_path):
    for skill in {"exact": 1, "weighted": 2}, {"mle": 1, "map": 2, "exact": 3}:
        write_report(invented(skill), tmp_path)
        drawn = text_of(tmp_path, "figures/recall.svg")
        assert {name for name, look in METHOD_LOOKS.items() if look.colour in drawn} == set(skill)


def test_a_figure_that_fails_says_so_and_spares_the_rest(invented, tmp_path, monkeypatch):
    monkeypatch.setattr(charts, "forest", lambda *args, **options: 1 / 0)
    write_report(invented({"mle": 1}), tmp_path)
    for name in "report.html", "report.md":
        assert "Failed to show the figure recall: ZeroDivisionError" in text_of(tmp_path, name)
    assert (tmp_path / "figures/reliability.pdf").exists()


@pytest.mark.parametrize("datasets", [SETS[:1], SETS[:2], SETS])
@pytest.mark.parametrize("grid", [None, {"folds": [5, "loo"]}])
def test_a_run_in_which_everything_failed_still_has_a_report(invented, tmp_path, datasets, grid):
    assert write_report(invented({"mle": None}, datasets, grid), tmp_path) == []
    assert "MemoryError: no room" in text_of(tmp_path)


def test_datasets_whose_names_differ_only_in_symbols_keep_their_own_files(invented, tmp_path):
    write_report(invented({"mle": 1}, ["../a", "A", "甲", "乙"]), tmp_path)
    assert len(list(tmp_path.glob("figures/*-recall.svg"))) == 4


def test_a_notebook_gets_the_answer_and_figures_but_no_links(comparison):
    fragment = notebook_html(comparison.scores)
    assert all(part in fragment for part in ("The answer", "<table>", "<svg"))
    assert not any(part in fragment for part in ("<a ", "<body", "<script"))


def test_the_confusion_of_many_classes_is_shaded_by_the_whole_row(invented, tmp_path, monkeypatch):
    painted, paint = [], maps._paint
    monkeypatch.setattr(maps, "_paint", lambda *given: painted.append(given[1]) or paint(*given))
    results = invented({"mle": 1}, rows=4_000, classes=[f"c{n}" for n in range(100)])
    write_report(results, tmp_path)
    run = results.runs()["mle"]
    found = recall_score(run.truth, run.log_prob.argmax(axis=1), average=None)
    np.testing.assert_allclose(painted[0].diagonal(), found[most_confused(run, 30)])
