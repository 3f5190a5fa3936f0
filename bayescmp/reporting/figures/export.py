"""A figure's theme, and its SVG and PDF: small, and the same bytes every time."""

import atexit
import gc
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree import ElementTree

import matplotlib.style
from fontTools import subset
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.text import Text

INK, GREY, FAINT = "#1c2229", "#7b848e", "#e6e9ed"
FONT_SIZE = 9.0

_THEME: dict[str, Any] = {
    "font.size": FONT_SIZE,
    "font.sans-serif": ["DejaVu Sans"],
    "text.parse_math": False,  # `$x_1$` is somebody's label
    "text.color": INK,
    "axes.unicode_minus": False,  # not a Western character, for `pdf`
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,  # a fixed place spares measuring every tick
    "axes.axisbelow": True,
    "axes.facecolor": "none",
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.4,
    "lines.markersize": 4.5,
    "svg.fonttype": "none",  # text stays text, so the browser draws any script
    **{f"{axis}tick.major.size": 0 for axis in "xy"},
    **{f"{axis}tick.labelsize": FONT_SIZE - 0.5 for axis in "xy"},
}
_CHINESE_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans SC",
    "Source Han Sans SC",
    "PingFang SC",
    "Hiragino Sans GB",
    "Microsoft YaHei",
    "SimHei",
    "WenQuanYi Zen Hei",
    "WenQuanYi Micro Hei",
    "Noto Sans CJK JP",
    "Arial Unicode MS",
)
_SVG, _XLINK = "http://www.w3.org/2000/svg", "http://www.w3.org/1999/xlink"
_SPARE_DIGITS = re.compile(r"(?<=\.\d\d)\d+")
_FAMILY = re.compile(r"font-family: [^;]*;? ?")


@contextmanager
def theme() -> Iterator[None]:
    """Draw and export within this, whatever style the user has set for their own plots."""
    with matplotlib.style.context(["default", _THEME]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        # Figures make much garbage, and each collection would go through all that is imported.
        gc.freeze()
        try:
            yield
        finally:
            gc.unfreeze()


def svg(figure: Figure, name: str) -> str:
    """An element fit both for a file and for a page that holds other figures."""
    written = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": name}):  # makes ids repeatable, and this figure's
        figure.savefig(written, format="svg")
    root = ElementTree.fromstring(written.getvalue())
    root[:] = root[2:]  # the date, and a style sheet that would apply to the whole page
    for element in root.iter():
        _tidy(element)
    root.attrib |= {
        "xmlns": _SVG,
        "role": "img",
        "aria-label": name.replace("-", " "),
        "font-family": "Helvetica, Arial, sans-serif",
        "stroke-linejoin": "round",
    }
    return ElementTree.tostring(root, encoding="unicode")


def _tidy(element: ElementTree.Element) -> None:
    element.tag = element.tag.removeprefix(f"{{{_SVG}}}")
    element.tail = None
    attributes = element.attrib
    if element.tag == "text":
        attributes["style"] = _FAMILY.sub("", attributes["style"])
    else:
        element.text = None
    if element.tag == "g":
        attributes.pop("id", None)  # "axes_1" and the like repeat from figure to figure
    if link := attributes.pop(f"{{{_XLINK}}}href", None):
        attributes["href"] = link
    for key in attributes.keys() & {"d", "x", "y"}:
        attributes[key] = _SPARE_DIGITS.sub("", " ".join(attributes[key].split()))


def pdf(figure: Figure) -> bytes:
    """With its fonts embedded: as TrueType, which journals ask for, if the text is Western."""
    texts = figure.findobj(Text)
    western = all(_is_western(text.get_text()) for text in texts)
    for text in texts:
        if western:
            text.get_fontproperties().set_file(western_font())
        else:
            text.set_fontfamily(_wide_ranging_fonts())
    written = io.BytesIO()
    # Most Chinese fonts have PostScript outlines, which make an invalid Type 42 font.
    with matplotlib.rc_context({"pdf.fonttype": 42 if western else 3}):
        figure.savefig(written, format="pdf", metadata={"CreationDate": None})
    return written.getvalue()


@cache
def western_font() -> Path:
    """DejaVu Sans cut down once, since subsetting all of it for each figure is slow."""
    options = subset.Options(hinting=False, layout_features=[])
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH", "kern"]
    subsetter = subset.Subsetter(options)
    subsetter.populate(text=bytes(range(32, 256)).decode("cp1252", "ignore"))
    folder = TemporaryDirectory()
    atexit.register(folder.cleanup)
    with subset.load_font(str(fontManager.findfont("DejaVu Sans")), options) as font:
        subsetter.subset(font)
        font.save(path := Path(folder.name, "western.ttf"))
    return path


def _is_western(text: str) -> bool:
    return len(text.encode("cp1252", "ignore")) == len(text)


@cache
def _wide_ranging_fonts() -> list[str]:
    installed = set(fontManager.get_font_names())
    return ["DejaVu Sans", *[name for name in _CHINESE_FONTS if name in installed][:1]]
