"""The page in Chromium, mailed alone unless a test says otherwise."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipeline.report.figures.style import amount, swept_values
from tests import studies
from tests.report.cases import HOSTILE, PUDDLES

sync_api = pytest.importorskip("playwright.sync_api", reason="needs Playwright")
CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")
QUIET = "disable-gpu disable-quic disable-background-networking disable-component-update"
expect = sync_api.expect


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        flags = [f"--{flag}" for flag in QUIET.split()]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def visit(browser):
    """Opens a page. By the end of the test, it has raised no error and asked no server."""
    context, trouble = browser.new_context(offline=True, has_touch=True), []
    context.on("weberror", lambda event: trouble.append(event.error))
    context.on("request", lambda asked: asked.url.startswith("http") and trouble.append(asked.url))

    def opened(path, alone=True, width=1280):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(Path(shutil.copy(path, "mailed.html") if alone else path).absolute().as_uri())
        return settled(page) if page.locator("#explorer").count() else page

    yield opened
    context.close()
    assert not trouble


def settled(page):
    page.wait_for_selector("#explorer[aria-busy=false]")
    return page


def choose(page, **values):
    for name, value in values.items():
        label = page.locator("#explorer label", has_text=re.compile(f"^{name}"))
        label.locator("select").first.select_option(value)
        settled(page)


def point(page, chart, across, down):
    """Moves the mouse to these shares of a chart's width and height."""
    frame = page.locator(f"{chart} .chart")
    frame.scroll_into_view_if_needed()
    box = frame.bounding_box()
    place = box["x"] + across * box["width"], box["y"] + down * box["height"]
    page.mouse.move(*place, steps=2)
    return place


def downloaded(page, link):
    with page.expect_download() as download:
        link.click()
    return download.value.path()


def test_a_picked_setting_shows_its_own_runs_and_values(visit, puddles):
    page, swept = visit(puddles.path / "report/index.html"), puddles["swept"]
    choose(page, Learner="swept", alpha_actor="2⁻¹²", alpha_critic="0.1")
    setting = swept.setting(alpha_actor=2**-12, alpha_critic=0.1)
    curves = swept.returns("episodic")[setting].mean(axis=-1)
    score = amount(np.median(curves[3:, 1:].mean(axis=1)))
    expect(page.locator("#verdict")).to_contain_text(f"Score {score}")
    expect(page.locator("#curve .legend")).to_contain_text("selection runs (3)")
    point(page, "#curve", 0.94, 0.4)
    median = amount(np.median(curves[3:, -1]))
    expect(page.locator("#curve .tooltip")).to_contain_text(f"Step 2,000This setting: {median}")
    runs = pd.read_csv(downloaded(page, page.locator("#save-curves"))).dropna(subset="run")
    np.testing.assert_allclose(runs["value"], curves.ravel(), rtol=5e-4)
    assert runs["kind"].tolist() == ["selection"] * 9 + ["reporting"] * 9

    page.mouse.click(*point(page, "#map", 0.85, 0.2))
    expect(page.locator("#verdict")).to_contain_text("alpha_actor 2⁻¹¹, alpha_critic 1000000")
    expect(page.locator("#verdict")).to_contain_text("3 of 3 reporting runs diverged")
    expect(page.locator("#curve .legend")).to_contain_text(
        "where a run diverged (3 reporting runs, 3 selection runs)"
    )
    expect(page.locator("#curve .legend")).to_contain_text("winner: ")

    choose(page, Learner=HOSTILE)
    expect(page.locator("#verdict b")).to_have_text(HOSTILE)
    assert page.locator("img:not([src^='data:'])").count() == 0


def test_on_a_phone_no_link_is_dead_and_nothing_is_out_of_sight(visit, puddles):
    folder = puddles.path / "report"
    page = visit(folder / "index.html", width=390)
    page.eval_on_selector_all("details", "all => all.forEach(one => { one.open = true })")
    links = page.eval_on_selector_all("a:visible", "all => all.map(a => a.getAttribute('href'))")
    assert all(link.startswith("data:") or page.locator(link).count() == 1 for link in links)
    for name in ("summary.csv", "learning_curves-episodic.png", "learning_curves-episodic.pdf"):
        saved = downloaded(page, page.locator(f"a[download='{name}']"))
        assert saved.read_bytes() == (folder / name).read_bytes()
    curves = pd.read_csv(downloaded(page, page.locator("a[download='curves.csv']")))
    own = curves[curves["learner"] == "swept"]
    np.testing.assert_allclose(own["estimate"], np.median(puddles.analysis("swept").reported, 0))
    page.locator("#curves").scroll_into_view_if_needed()
    expect(page.locator("[data-curves] .legend")).to_contain_text(HOSTILE)
    edges = "all => all.map(one => one.getBoundingClientRect().right)"
    assert max(page.eval_on_selector_all("td, select, button, .chart, .frame", edges)) <= 390
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_pages_link_to_each_other_only_in_their_folder(visit, puddles):
    page = visit(puddles.path / "report/index.html", alone=False)
    page.get_by_text("All experiments").click()
    page.get_by_role("link", name="puddles").click()
    expect(page.locator("h1")).to_have_text("puddles")
    index = visit(puddles.path.parent / "index.html")
    expect(index.locator("#alone")).to_be_visible()
    assert index.locator("a[href$='.html']").count() == 0


def glyphs(page, chart):
    """What Bokeh draws in a chart: each glyph's type, marker and data."""
    return page.evaluate(
        """chart => Bokeh.index.roots.find(view => view.el.closest(chart)).model.renderers.map(
            ({glyph, data_source: {data}}) => ({type: glyph.type, marker: glyph.marker?.value,
                x: [...data.x ?? []], y: [...data.y ?? []], colours: [...data.fill_color ?? []]}))""",
        chart,
    )


def test_a_tooltip_closes_with_its_setting_and_the_axis_zooms(visit, puddles):
    def span():
        return page.evaluate(
            """() => { const {start, end} = Bokeh.index.roots.find(
                view => view.el.closest("#curve")).model.y_range; return [start, end] }"""
        )

    page = visit(puddles.path / "report/index.html", width=390)
    choose(page, Learner="swept")
    page.touchscreen.tap(*point(page, "#curve", 0.9, 0.4))
    expect(page.locator("#curve .tooltip")).to_be_visible()
    page.mouse.move(*point(page, "#curve", 0.8, 0.4))
    choose(page, alpha_critic="1000000")
    assert page.locator("#curve .tooltip").is_hidden()

    choose(page, alpha_critic="0.1")
    whole = span()
    page.locator("#curve .zoom input").fill("3")
    # Returns that span a factor of 20 are drawn by their size, on a log scale.
    best = -max(analysis.curve.value.max() for analysis in puddles.analyses())
    assert np.ptp(np.log(span())) == pytest.approx(np.ptp(np.log(whole)) / 8)
    assert min(span()) < best < max(span())


def test_the_pick_is_in_the_address_and_the_page_prints(visit, puddles):
    page = visit(puddles.path / "report/index.html")
    first = page.locator("#verdict").inner_text()
    choose(page, Learner="swept", alpha_critic="1000000")
    second = page.locator("#verdict").inner_text()
    choose(page, Learner=HOSTILE)
    page.go_back()
    expect(page.locator("#verdict")).to_have_text(second, use_inner_text=True)
    page.locator("nav a[href='#figures-1']").click()
    page.reload()
    assert settled(page).locator("#verdict").inner_text() == second != first
    assert page.locator("#figures-1 + details").evaluate("details => details.open")

    page.set_viewport_size({"width": 700, "height": 900})  # a sheet of paper
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert not page.locator("details:not([open])").count()
    assert page.locator("td").first.evaluate("td => getComputedStyle(td).display") == "table-cell"
    assert page.evaluate("document.documentElement.scrollWidth") <= 700
    expect(page.locator("[data-curves] img")).to_be_visible()


def test_a_races_map_shows_the_picked_setting_and_every_cell_with_a_divergence(visit):
    sweep = {
        "alpha_actor": {"powers_of_two": [-20, -9]},
        "lambda": [n / 10 for n in range(8)],
        "alpha_critic": [0.05, 0.1, 1e6],
    }
    section = PUDDLES | {"search": "race", "steps": 300, "checkpoint_every": 150}
    study = studies.run(section | {"learners": {"ace": studies.ACE | sweep}}, "aggregate")
    ace, page = study["ace"], visit(study.path / "report/index.html")
    ran, diverged = ace.ran.any(axis=1), (ace.diverged_at >= 0).any(axis=1)
    expect(page.locator("#race")).to_contain_text("most promising third")
    expect(page.locator("td[data-label=Settings]")).to_have_text(
        f"288 ({ran.sum()} ran, {288 - ran.sum()} skipped, {diverged.sum()} diverged)"
    )
    ranked = ace.ran[:, 0].sum()
    expect(page.locator("#verdict")).to_contain_text(f"1 of {ranked} that the race ranked")
    note = f"ran {ran.sum()} of 288 settings, and ranked {ranked} of them"
    expect(page.locator("#left-out")).to_contain_text(note)

    alphas, decays = (np.unique(ace.settings[name]) for name in ("alpha_actor", "lambda"))
    cells = np.c_[
        alphas.searchsorted(ace.settings["alpha_actor"]),
        decays.searchsorted(ace.settings["lambda"]),
    ]
    crosses = [glyph for glyph in glyphs(page, "#map") if glyph["marker"] == "x"]
    crossed = {place for glyph in crosses for place in zip(glyph["x"], glyph["y"], strict=True)}
    assert crossed == set(map(tuple, cells[diverged].tolist()))

    sound = cells[ran & ~diverged].tolist()
    for kind, colours in ((diverged, ["#d0d0d0"]), (~ran, [])):
        setting = next(n for n in np.flatnonzero(kind) if cells[n].tolist() in sound)
        named = swept_values(study.analysis("ace"), setting)
        choose(page, **named)
        squares = glyphs(page, "#map")[0]
        shown = zip(squares["x"], squares["y"], squares["colours"], strict=True)
        assert [colour for *at, colour in shown if at == cells[setting].tolist()] == colours
    expect(page.locator("#map .legend")).to_contain_text("which has no score here")


@pytest.mark.slow
def test_conditions_and_zipped_parameters_are_picked_as_one(visit):
    zipped = {
        "alpha_actor": [0.001, 0.002],
        "lambda": [0, 0.5],
        "together": ["alpha_actor", "lambda"],
    }
    section = PUDDLES | {
        "learners": {"$$a$$": studies.ACE | zipped},
        "vary": {"steps": [1000, 2000]},
    }
    study = studies.run(section, "aggregate")
    page = visit(study.path / "report/index.html", width=390)
    for steps, alpha, decay in ((1000, 0.001, 0), (2000, 0.002, 0.5)):
        choose(page, Condition=f"steps {steps}", alpha_actor=str(alpha))
        learner = study.under(steps=steps)["$$a$$"]
        returns = learner.returns("episodic")[learner.setting(alpha_actor=alpha), 3:, 1:]
        expect(page.locator("#verdict")).to_contain_text(f"lambda {decay}")
        expect(page.locator("#verdict")).to_contain_text(amount(np.median(returns.mean((1, 2)))))
        with page.expect_download() as download:
            page.locator("#save-curves").click()
        assert download.value.suggested_filename.startswith(f"steps_{steps}-_a_-episodic-setting-")
        assert set(pd.read_csv(download.value.path())["condition"]) == {f"steps {steps}"}
