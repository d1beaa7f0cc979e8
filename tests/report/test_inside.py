"""The figures of metrics."""

import numpy as np
import pytest

from pipeline import plots
from pipeline.errors import UserError
from tests.report.cases import Page, drawn, legend


def figures(study):
    names = (path.stem for path in (study.path / "report").glob("*.png"))
    return {name for name in names if name.startswith(("metric", "divergence"))}


def test_the_report_shows_what_its_learners_have(puddles, cliff):
    assert figures(puddles) == {"metric-td_error", "metric-rho", "metric-emphasis", "divergence"}
    assert figures(cliff) == {"metric-td_error"}
    assert "Inside the learners" in Page(cliff.path / "report/index.html").texts["h2"]


def test_curves_are_the_chosen_settings_metrics_on_the_reporting_runs(puddles):
    swept = puddles["swept"]
    errors = [swept.metrics(swept.chosen(), run)["td_error"] for run in (3, 4, 5)]
    windows = np.reshape(errors, (3, 100, 20))
    peaks, typical = drawn(plots.metric_curves, puddles).lines[:2]
    np.testing.assert_allclose(typical.get_ydata(), np.median((windows**2).mean(2) ** 0.5, 0))
    np.testing.assert_array_equal(peaks.get_ydata(), np.abs(windows).max(axis=(0, 2)))
    with pytest.raises(UserError, match="Did you mean 'rho'"):
        drawn(plots.metric_curves, puddles, "rhoo")


def test_the_lead_up_ends_at_the_divergence(puddles):
    swept = puddles["swept"]
    setting, run = np.argwhere(swept.diverged_at > 0)[0]
    axes = drawn(plots.divergence, puddles, "swept", setting, run)
    assert legend(axes)[:3] == ["TD error", "importance ratio", "emphasis"]
    steps, heights = axes.lines[0].get_data()
    assert steps[-1] == swept.diverged_at[setting, run]
    ticks = dict(
        zip((t.get_text() for t in axes.get_yticklabels()), axes.get_yticks(), strict=True)
    )
    assert heights[0] < ticks["10¹⁰"] and heights[-1] > ticks["10¹⁰⁰"]
    with pytest.raises(UserError, match="did not diverge"):
        drawn(plots.divergence, puddles, "swept", swept.chosen(), 0)
