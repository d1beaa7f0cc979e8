import re
import warnings
from pathlib import Path

import matplotlib
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.t2CharStringPen import T2CharStringPen
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.figure import Figure

from pipeline.report.figures import saving, style, ticks


def install(monkeypatch, family, letter, truetype):
    """Put a font with one letter in Matplotlib's list, in the place of any of that family."""
    name, builder = family.replace(" ", ""), FontBuilder(1000, isTTF=truetype)
    pen = TTGlyphPen(None) if truetype else T2CharStringPen(600, None)
    pen.moveTo((0, 0))
    pen.lineTo((300, 700))
    pen.lineTo((600, 0))
    pen.closePath()
    builder.setupGlyphOrder(glyphs := [".notdef", "letter"])
    builder.setupCharacterMap({ord(letter): "letter"})
    if truetype:
        builder.setupGlyf(dict.fromkeys(glyphs, pen.glyph()))
    else:
        builder.setupCFF(name, {}, dict.fromkeys(glyphs, pen.getCharString()), {})
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (600, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": family, "styleName": "Regular", "psName": name})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path := str(Path(f"font.{'ttf' if truetype else 'otf'}").absolute()))
    others = [font for font in font_manager.fontManager.ttflist if font.name != family]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", others)
    font_manager.fontManager.addfont(path)
    return name


def draw(axes, words="plain"):
    ticks.name(axes.yaxis, [0, 1], ["a", words])
    style.finish(axes, words, words, "2⁻⁴", words, [(axes.plot([0, 1])[0], words)])


def embedded(path):
    content = Path(path).read_bytes()
    names = re.findall(rb"/BaseFont /\w+\+([\w-]+)", content)
    return {name.decode() for name in names}, b"/Type3" in content


@pytest.mark.parametrize(
    ("family", "letter", "truetype"),
    [("Noto Sans Devanagari", "क", True), ("Noto Sans CJK JP", "한", False)],
)
def test_an_installed_fallback_font_serves_its_script(monkeypatch, family, letter, truetype):
    name = install(monkeypatch, family, letter, truetype)
    with warnings.catch_warnings(action="error"):
        saving.save(Path(), "figure", "", draw, f"x {letter}")
    # A font with PostScript outlines would make a faulty PDF, so its text is drawn as shapes.
    assert embedded("figure.pdf") == ({"DejaVuSans", *[name] * truetype}, False)


def test_a_script_without_a_font_is_warned_of(monkeypatch):
    monkeypatch.setattr(font_manager, "get_font_names", list)
    with pytest.warns(UserWarning, match="Glyph 40856 .* missing from font"):
        saving.save(Path(), "figure", "", draw, "龘", formats=["png"])


def test_the_users_figure_and_settings_stay_matplotlibs_own():
    figure, before = Figure(), matplotlib.rcParams["pdf.fonttype"]
    draw(figure.subfigures(1, 2)[0].subplots())
    assert "savefig" not in vars(figure) and matplotlib.rcParams["pdf.fonttype"] == before
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig("figure.pdf")
    assert embedded("figure.pdf") == ({"DejaVuSans"}, False)


@pytest.mark.parametrize("word", ["illicit", "WOMBAT"])
def test_a_caption_fills_the_width_of_its_axes_whatever_its_letters(word):
    axes = Figure().subplots()
    draw(axes, " ".join([word] * 40))
    assert 0.8 < axes.texts[0].get_window_extent().width / axes.bbox.width < 1.02


def test_text_stays_text_under_latex():
    with matplotlib.rc_context({"text.usetex": True}):
        assert style.text(f"50% a_b & {style.verbatim('$x_1$')}") == r"50\% a\_b \& $x_1$"
        assert ticks.typeset("3×2⁻¹⁰") == r"$\mathdefault{3{\times}2^{-10}}$"
