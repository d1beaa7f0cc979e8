import re
import warnings
from pathlib import Path

import matplotlib
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.t2CharStringPen import T2CharStringPen
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from pipeline.report.figures import fonts, saving, style, ticks


def install(monkeypatch, letter, truetype):
    """A font with one letter, of which Matplotlib's own list knows nothing."""
    name, builder = f"Test{ord(letter)}", FontBuilder(1000, isTTF=truetype)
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
    builder.setupNameTable({"familyName": name, "styleName": "Regular", "psName": name})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path := str(Path("font.otf").absolute()))
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [path])
    return name


def draw(axes, words="plain"):
    ticks.name(axes.yaxis, [0, 1], ["a", words])
    style.finish(axes, words, words, "2⁻⁴", words, [(axes.plot([0, 1])[0], words)])


def embedded(path):
    content = Path(path).read_bytes()
    names = re.findall(rb"/BaseFont /\w+\+([\w-]+)", content)
    return {name.decode() for name in names}, b"/Type3" in content


@pytest.mark.parametrize(("letter", "truetype"), [("क", True), ("한", False)])
def test_any_installed_font_serves_its_script(monkeypatch, letter, truetype):
    name = install(monkeypatch, letter, truetype)
    with warnings.catch_warnings(action="error"):
        saving.save(Path(), "figure", "", draw, f"x {letter}")
    # A font with PostScript outlines would make a faulty PDF, so its text is drawn as shapes.
    assert embedded("figure.pdf") == ({"DejaVuSans", *[name] * truetype}, False)


def test_a_script_without_a_font_is_warned_of(monkeypatch):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    with pytest.warns(UserWarning) as caught:
        saving.save(Path(), "figure", "", draw, "龘", formats=["png"])
    assert "no installed font has the characters '龘'" in str(caught[0].message)


def test_the_users_own_savefig_embeds_truetype_and_changes_no_setting():
    figure = Figure()
    draw(figure.subfigures(1, 2)[0].subplots())
    figure.savefig("figure.pdf")
    assert embedded("figure.pdf") == ({"DejaVuSans"}, False)
    assert matplotlib.rcParams["pdf.fonttype"] == 3
    with PdfPages("pages.pdf") as pages:
        pages.savefig(figure)
    assert embedded("pages.pdf")[1]


def test_the_small_font_has_the_usual_characters():
    assert fonts.quick_family() == fonts.SMALL
    path = Path(font_manager.findfont(fonts.SMALL))
    assert set(font_manager.get_font(path).get_charmap()) == set(map(ord, fonts.USUAL))


def test_text_stays_text_under_latex():
    with matplotlib.rc_context({"text.usetex": True}):
        assert style.text(f"50% a_b & {style.verbatim('$x_1$')}") == r"50\% a\_b \& $x_1$"
        assert ticks.typeset("3×2⁻¹⁰") == r"$\mathdefault{3{\times}2^{-10}}$"
