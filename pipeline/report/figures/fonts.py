"""Fonts for text in any script, and PDFs without Type 3 fonts, which journals refuse."""

import functools
import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import font_manager, patheffects
from matplotlib.figure import Figure, SubFigure
from matplotlib.font_manager import FontProperties
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from pipeline.core.cache_folder import cache_folder
from pipeline.store import files

DEFAULT, SMALL = "DejaVu Sans", "offtrace small"
TRUETYPE: Any = {"pdf.fonttype": 42, "ps.fonttype": 42}
USUAL = "".join(map(chr, range(32, 127))) + "⁻⁰¹²³⁴⁵⁶⁷⁸⁹×−–∞±"


def cover(texts: Iterable[Text], words: str | None = None) -> None:
    """Give each text the installed fonts that its characters need, or that `words` need."""
    for text in texts:
        if not text.get_usetex() and (missing := lacking(words or text.get_text(), text)):
            serif = "serif" in text.get_fontfamily()
            text.set_fontfamily([*text.get_fontfamily(), *_families_for(missing, serif)])


def lacking(words: str, text: Text | None = None) -> frozenset[str]:
    """The characters that are not in the text's fonts, or by default in the style's."""
    missing = frozenset(c for c in words if not c.isascii() and c.isprintable())
    for path in _paths(text.get_fontproperties() if text else FontProperties()) if missing else ():
        missing -= _characters(path)
    return missing


def embed_truetype(figure: Figure | SubFigure) -> None:
    """Have this figure's `savefig` embed TrueType fonts. No global setting changes."""
    root: Any = figure.get_figure(root=True)
    root.savefig = functools.partial(_savefig, root)


def _savefig(figure: Figure, fname: Any, **options: Any) -> None:
    # PdfPages embeds its fonts when it closes, under the global settings, and both must agree.
    truetype = not hasattr(fname, "savefig")
    prepare(figure, truetype)
    with matplotlib.rc_context(TRUETYPE if truetype else {}):
        type(figure).savefig(figure, fname, **options)


def prepare(figure: Figure, truetype: bool = True) -> None:
    """Give all its text the fonts that it needs, and make it safe to save with `TRUETYPE`.

    Matplotlib would embed a font with PostScript outlines as if it were TrueType, so text in such a
    font is drawn as shapes.
    """
    texts = [text for text in figure.findobj(Text) if text.get_text() and not text.get_usetex()]
    cover(texts)
    paths = functools.cache(lambda properties: list(_paths(properties)))
    for text in texts if truetype else ():
        if _needs_postscript(text.get_text(), paths(text.get_fontproperties())):
            text.set_path_effects(text.get_path_effects() or [patheffects.Normal()])


def _needs_postscript(words: str, paths: list[str]) -> bool:
    left = set(words)
    for path in paths:
        if left & _characters(path) and not _is_truetype(font_manager.get_font(path)):
            return True
        left -= _characters(path)
    return False


def _is_truetype(font: FT2Font) -> bool:
    profile = font.get_sfnt_table("maxp")
    return bool(profile and profile["version"][0])  # 0.5 for PostScript outlines, 1.0 for TrueType


def _paths(properties: FontProperties) -> Iterable[str]:
    for family in properties.get_family():
        (one := properties.copy()).set_family(family)
        yield font_manager.findfont(one)


@functools.cache
def _characters(path: str) -> frozenset[str]:
    return frozenset(map(chr, font_manager.get_font(path).get_charmap()))


@functools.cache
def _families_for(missing: frozenset[str], serif: bool) -> list[str]:
    """Matplotlib's list of fonts lacks those that were installed after it, so the files are read."""
    if usual := missing & _characters(font_manager.findfont(DEFAULT)):
        return [DEFAULT, *_families_for(missing - usual, serif)]
    found = []
    for path in font_manager.findSystemFonts() if missing else ():
        try:
            font = FT2Font(path)
        except (OSError, RuntimeError):  # not a font that FreeType reads
            continue
        has = {c for c in missing if font.get_char_index(ord(c))}
        if has and font.scalable and "lastresort" not in font.family_name.replace(" ", "").lower():
            entry = font_manager.ttfFontProperty(font)
            plain = entry.style == "normal", entry.weight == 400, "Mono" not in entry.name
            merit = len(has), plain, ("Serif" in entry.name) == serif, _is_truetype(font)
            found.append((merit, path, entry.name, has))
    if not found:
        if missing:
            warnings.warn(
                f"no installed font has the characters {''.join(sorted(missing))!r}, so figures "
                "show boxes for them. Install one, such as Noto (on Debian, fonts-noto-core and "
                "fonts-noto-cjk)",
                stacklevel=2,
            )
        return []
    _, path, family, has = max(found)
    font_manager.fontManager.addfont(path)
    return [family, *_families_for(missing - has, serif)]


def quick_family() -> str:
    """A copy of the default font that has only the usual characters. `cover` adds the others.

    Each PDF embeds a subset of its font. Cutting one from the whole font takes three times as long
    as the rest of the PDF.
    """
    if not (path := _small_font()).exists():
        from fontTools import subset

        options = subset.Options(legacy_kern=True, glyph_names=True)
        options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]
        cutter = subset.Subsetter(options)
        cutter.populate(text=USUAL)
        cutter.subset(font := subset.load_font(font_manager.findfont(DEFAULT), options))
        try:
            with files.temporary(path.parent) as partial:
                font.save(partial)
                os.replace(partial, path)
        except OSError:  # the cache cannot be written
            return DEFAULT
    try:
        font_manager.findfont(SMALL, fallback_to_default=False)
    except ValueError:  # under MPL_IGNORE_SYSTEM_FONTS, for one
        return DEFAULT
    return SMALL


@functools.cache
def _small_font() -> Path:
    path = cache_folder("fonts").absolute() / f"small-{matplotlib.__version__}.ttf"
    entry = font_manager.FontEntry(str(path), name=SMALL, weight=400, size="scalable")
    font_manager.fontManager.ttflist.append(entry)
    return path
