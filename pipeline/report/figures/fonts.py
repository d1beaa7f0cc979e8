"""Fallback fonts for text in any script, and the width of a text as Matplotlib would draw it."""

import functools
import unicodedata
import warnings
from collections.abc import Iterable
from typing import Any

from matplotlib import cbook, font_manager, rcParams
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

FALLBACKS = (
    "DejaVu Sans", "Noto Sans CJK JP", "Noto Sans CJK SC", "Noto Sans SC", "Noto Sans KR",
    "Noto Sans Symbols", "Noto Sans Math", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic",
    "Nirmala UI", "WenQuanYi Zen Hei", "Droid Sans Fallback", "FreeSans", "Unifont",
)  # fmt: skip
"""These come after Noto Sans for the character's own script, such as Noto Sans Devanagari."""


def cover(texts: Iterable[Text], words: str | None = None) -> None:
    """Add fallback fonts to each text whose own fonts lack some of its characters, or of `words`."""
    for text in texts:
        if not text.get_usetex():
            text.set_fontfamily(_families(words or text.get_text(), text.get_fontproperties()))


def lacking(words: str, font: FontProperties | None = None) -> set[str]:
    """The characters that are in none of the font's families. The default is the style's font."""
    missing = {c for c in words if not c.isascii() and c.isprintable()}
    for path in files(font or FontProperties()) if missing else ():
        missing = {c for c in missing if not font_manager.get_font(path).get_char_index(ord(c))}
    return missing


def files(font: FontProperties) -> list[str]:
    """The file of each of the font's families."""
    return [_file(font.copy(), family) for family in font.get_family()]


def width(words: str) -> float:
    """The width of a line in the style's font, as a multiple of the font's size."""
    font = FontProperties(size=10)
    font.set_family(_families(words, font))
    return _width(words, font, "TeX" if rcParams["text.usetex"] else cbook.is_math_text(words))


@functools.lru_cache(4096)
def _width(words: str, font: FontProperties, maths: Any) -> float:
    with warnings.catch_warnings(action="ignore"):  # drawing warns of a missing character
        size = text_to_path.get_text_width_height_descent(words, font, maths)
    return size[0] / font.get_size()


def _file(font: FontProperties, family: str) -> str:
    font.set_family(family)
    return font_manager.findfont(font)


def _families(words: str, font: FontProperties) -> list[str]:
    """The font's own families, and then the installed fallbacks that have a missing character."""
    families, missing = list(font.get_family()), lacking(words, font)
    if missing:
        scripts = sorted({unicodedata.name(c, "").partition(" ")[0].title() for c in missing})
        installed = set(font_manager.get_font_names())
        for family in (FALLBACKS[0], *(f"Noto Sans {name}" for name in scripts), *FALLBACKS[1:]):
            if missing and family in installed:
                left = lacking("".join(missing), FontProperties(family=[family]))
                families += [family] * (left != missing)
                missing = left
    return families
