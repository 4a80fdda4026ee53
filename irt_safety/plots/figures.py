"""What every figure shares: one style, no global state, and labels that stay text."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.rcsetup import cycler
from matplotlib.text import Text

from irt_safety.base.output import FIGURE_FORMATS, StrPath, staged_file

# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, RED, GREEN, ORANGE, PINK, SKY, GREY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#777777"

_LONGEST_LABEL = 72
_ROOM_FOR_NAMES = 1.5  # The inches that a figure's own size leaves for them.
_SHORT_NAME = 12  # Characters. Such a name always fits, and measuring takes time.
# matplotlib's own font lacks these scripts. It falls back on those of the fonts that are installed.
_FALLBACK_FONTS = (
    *(f"Noto Sans {script}" for script in ("CJK JP", "Arabic", "Thai", "Bengali", "Devanagari", "Tamil")),
    *("Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Leelawadee UI"),
)
_INSTALLED = set(fontManager.get_font_names())
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A name with two dollar signs is no formula.
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.prop_cycle": cycler(color=[BLUE, RED, GREEN, ORANGE, PINK, SKY, GREY]),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "font.family": ["DejaVu Sans", *(font for font in _FALLBACK_FONTS if font in _INSTALLED), "sans-serif"],
    "font.size": 9,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "savefig.dpi": 150,
    "svg.fonttype": "none",  # The viewer's fonts draw the text, so every script shows.
    "svg.hashsalt": "irt-safety",
}


@contextmanager
def new_figure(width: float = 6.5, height: float = 4.0) -> Iterator[Figure]:
    """A figure of this size in inches, and more for long names. Draw on it inside the block, where the style holds."""
    with matplotlib.rc_context(_STYLE):
        yield (figure := Figure(figsize=(width, height), layout="constrained"))
        for axes in figure.axes:
            width += _more_room(axes.get_yticklabels())
            height += _more_room(text for text in axes.get_xticklabels() if text.get_rotation())
        figure.set_size_inches(width, height)


def _more_room(names: Iterable[Text]) -> float:
    with _missing_glyphs_allowed():
        sizes = [max(name.get_window_extent().size) for name in names if len(name.get_text()) > _SHORT_NAME]
    return max(0, max(sizes, default=0) / matplotlib.rcParams["figure.dpi"] - _ROOM_FOR_NAMES)


@contextmanager
def _missing_glyphs_allowed() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not support")
        yield


def label(text: object) -> str:
    """A user's name for something, on one short line and without characters that SVG forbids."""
    line = " ".join("".join(char if char.isprintable() else " " for char in str(text)).split())
    half = _LONGEST_LABEL // 2
    return line if len(line) <= _LONGEST_LABEL else f"{line[:half]}…{line[1 - half :]}"


def write_figure(figure: Figure, target: Path | IO[bytes], format: str) -> None:
    """Write one of `FIGURE_FORMATS`. The same figure gives the same bytes."""
    undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(format)
    with matplotlib.rc_context(_STYLE), _missing_glyphs_allowed():
        figure.savefig(target, format=format, metadata=undated, bbox_inches="tight")


def save_figure(figure: Figure, stem: StrPath) -> list[Path]:
    """Write `stem.png`, `stem.pdf` and `stem.svg`."""
    paths = [Path(f"{stem}.{format}") for format in FIGURE_FORMATS]
    for path, format in zip(paths, FIGURE_FORMATS, strict=True):
        with staged_file(path) as staged:
            write_figure(figure, staged, format)
    return paths
