"""The page in Chromium, mailed alone unless a test says otherwise."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipeline.report.figures.style import amount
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
    context, trouble = browser.new_context(offline=True), []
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
        page.locator("#explorer label", has_text=name).locator("select").first.select_option(value)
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
    expect(page.locator("#verdict")).to_contain_text("3 of 3 diverged")
    expect(page.locator("#curve .legend")).to_contain_text("where a run diverged (6)")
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
    page = visit(study.path / "report/index.html")
    for steps, alpha, decay in ((1000, 0.001, 0), (2000, 0.002, 0.5)):
        choose(page, Condition=f"steps {steps}", alpha_actor=str(alpha))
        learner = study.under(steps=steps)["$$a$$"]
        returns = learner.returns("episodic")[learner.setting(alpha_actor=alpha), 3:, 1:]
        expect(page.locator("#verdict")).to_contain_text(f"lambda {decay}")
        expect(page.locator("#verdict")).to_contain_text(amount(np.median(returns.mean((1, 2)))))
