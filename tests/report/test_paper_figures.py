"""The options that fit a figure for a paper, and axes that survive scores that have blown up."""

import inspect
import itertools
import pickle
import runpy
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import colors
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from pipeline import plots
from pipeline.errors import UserError
from pipeline.report.figures import scales
from pipeline.report.figures.scores import ScoreAxis
from pipeline.stats.intervals import Estimate
from tests.report.cases import HOSTILE, drawn, legend
from tests.studies import ROOT

OF_A_STUDY = [
    (plots.learning_curves,), (plots.cut_off,), (plots.differences,), (plots.coverage,),
    (plots.sensitivity, "alpha_actor"), (plots.single_runs, "swept"), (plots.policy_map,),
    (plots.parameter_map, "swept"), (plots.winner_trajectories,), (plots.metric_curves,),
]  # fmt: skip


def labelled(axes):
    return {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}


def overlap(axis):
    renderer = FigureCanvasAgg(axis.figure).get_renderer()
    boxes = [label.get_window_extent(renderer) for label in axis.get_ticklabels()]
    return any(one.overlaps(other) for one, other in itertools.pairwise(boxes))


@pytest.mark.parametrize("name", [n for n in plots.__all__ if n.islower()])
def test_every_argument_is_documented(name):
    function = getattr(plots, name)
    parameters = inspect.signature(function).parameters
    assert all(f"{parameter}: " in function.__doc__ for parameter in parameters)
    assert "Returns:" in function.__doc__ and ("axes" not in parameters or "options" in parameters)


@pytest.mark.parametrize("case", OF_A_STUDY, ids=lambda case: case[0].__name__)
def test_a_bare_figure_has_only_its_axis_labels_and_returns_its_caption(puddles, case):
    draw, *more = case
    caption = draw(axes := Figure().subplots(), puddles, *more, bare=True)
    assert not (axes.texts or axes.get_legend() or axes.get_title("left")) and axes.get_xlabel()
    assert caption.startswith(
        drawn(draw, puddles, *more).texts[0].get_text().replace("\n", " ")[:40]
    )


def test_a_subset_of_learners_keeps_its_colours_unless_others_are_given(puddles):
    whole = drawn(plots.learning_curves, puddles, references=False).get_legend().legend_handles
    axes = drawn(plots.learning_curves, puddles, references=False, learners=[HOSTILE])
    assert [line.get_color() for line in axes.lines] == [whole[1].get_color()]
    for colours in ({HOSTILE: "red", "swept": "navy", "absent": "k"}, ["red", "navy"]):
        options = {"learners": [HOSTILE, "swept"], "colours": colours, "labels": {"swept": "$w$"}}
        axes = drawn(plots.cut_off, puddles, **options)
        assert legend(axes) == [HOSTILE.replace("$", r"\$"), "$w$"]
        assert [h.get_color() for h in axes.get_legend().legend_handles] == ["red", "navy"]
    assert drawn(plots.policy_map, puddles, learners=[HOSTILE]).get_title("left").endswith('?"')
    assert drawn(plots.coverage, puddles, colours="Blues").images[0].get_cmap().name == "Blues"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learners": ["swep"]}, "Did you mean 'swept'"),
        ({"learners": []}, "is empty"),
        ({"colors": "red"}, "Did you mean 'colours'"),
        ({"colours": {"swept": "rad"}}, "colours has 'rad'"),
        ({"labels": ["a"]}, "give a dict"),
        ({"by": "lambda"}, "'lambda' is not swept"),
        ({"by": "alpha_actor"}, "cannot be held"),
        ({"by": "alpha_critic", "values": [7]}, "no alpha_critic 7"),
        ({"values": [0.1]}, "name that parameter"),
    ],
)
def test_mistaken_options_are_named(puddles, options, message):
    with pytest.raises(UserError, match=message):
        drawn(plots.sensitivity, puddles, "alpha_actor", **options)


def test_a_line_for_each_value_of_a_second_parameter(puddles):
    ace = puddles["swept"]
    curves = ace.returns("episodic")[:, 3:].mean(axis=3)
    lines = labelled(drawn(plots.sensitivity, puddles, "alpha_critic", by="alpha_actor"))
    bands = labelled(drawn(plots.learning_curves, puddles, by="alpha_actor", learners="swept"))
    for alpha, name in ((2**-12, "alpha_actor = 2⁻¹²"), (2**-11, "alpha_actor = 2⁻¹¹")):
        own = curves[ace.setting(alpha_actor=alpha, alpha_critic=0.1)]
        np.testing.assert_allclose(
            lines[name].get_ydata(), [np.median(own[:, 1:].mean(1)), -np.inf]
        )
        np.testing.assert_allclose(bands[name].get_ydata(), np.median(own, axis=0))
    axes = drawn(plots.learning_curves, puddles, None, False, by="alpha_critic", values=[1e6])
    assert legend(axes)[0] == "swept, alpha_critic = 1000000 (3 of 3 runs diverged)"
    assert len(legend(axes)) == 2


def test_panels_share_one_legend_only_if_they_agree(puddles):
    figure = Figure(layout="constrained")
    for axes in figure.subplots(1, 2):
        plots.learning_curves(axes, puddles, references=False, bare=True)
    texts = [text.get_text().strip() for text in plots.legend(figure).get_texts()]
    assert texts == ["swept", HOSTILE.replace("$", r"\$")]
    plots.cut_off(figure.add_subplot(), puddles, colours="red", bare=True)
    with pytest.raises(UserError, match="swept is drawn in two ways"):
        plots.legend(figure)


def test_the_users_style_is_followed_and_left_as_it_was(puddles):
    own = {
        "axes.prop_cycle": matplotlib.cycler(color=["teal", "plum"], linestyle=[":", "--"]),
        "axes.titlesize": 5, "legend.fontsize": 4, "xtick.labelsize": 3, "lines.linewidth": 0.3,
        "xtick.direction": "in",
    }  # fmt: skip
    with matplotlib.rc_context(own):
        before = dict(dict.items(matplotlib.rcParams))
        axes = drawn(plots.sensitivity, puddles, "alpha_actor")
        axes.figure.savefig("figure.pdf")
        assert dict(dict.items(matplotlib.rcParams)) == before
        line = labelled(axes)["swept"]
        assert colors.same_color(line.get_color(), "teal")
        assert (line.get_linestyle(), line.get_linewidth()) == (":", 0.3)
        assert axes.get_legend().get_texts()[0].get_fontsize() == 4
        assert axes.get_xticklabels()[0].get_fontsize() == 3
        assert axes.spines["top"].get_visible() and not axes.get_xgridlines()[0].get_visible()


def test_a_figure_can_be_pickled(puddles):
    figure = pickle.loads(pickle.dumps(drawn(plots.sensitivity, puddles, "alpha_actor").figure))
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig("figure.pdf")
    assert b"/Type3" not in Path("figure.pdf").read_bytes()


def analysis(sign, curve):
    return SimpleNamespace(sign=sign, curve=Estimate(*[np.array(curve, float)] * 3))


@settings(max_examples=20)
@given(st.sampled_from([1, -1]), st.sampled_from([0, -1.5]), st.floats(2, 300), st.booleans())
def test_a_score_or_interval_that_blew_up_does_not_flatten_the_others(sign, shift, power, only_bar):
    sound, wild = -sign * (np.array([1, 0.5, 0.8]) + shift), -sign * 10**power
    axes = Figure(figsize=(2, 1.5)).subplots()
    axis = ScoreAxis(axes, [analysis(sign, sound), analysis(sign, [sound[0], wild * 10])])
    scores = np.r_[sound, sound[0] if only_bar else wild]
    axis.points(np.arange(4), scores, {"color": "k"})
    axis.bars([3], np.array([[-wild], [2 * wild]]), "k")
    _, note, arrows = axis.fit()
    low, high = axes.get_ylim()
    assert low < sound.min() and sound.max() < high and np.ptp(sound) > 0.7 * (high - low)
    assert "blown up" in note and [words for _, words in arrows] == ["off the scale"] * (
        not only_bar
    )


def test_panels_that_share_an_axis_all_stay_in_view():
    left, right = Figure().subplots(1, 2, sharey=True)
    for axes, scores in ((left, [1, 5, 1e30]), (right, [0.1, 0.2, 1e30])):
        axis = ScoreAxis(axes, [analysis(-1, scores[:2])])
        axis.points(np.arange(3), np.array(scores), {"color": "k"})
        axis.fit()
    assert left.get_ylim()[0] < 0.1 and 5 < left.get_ylim()[1] < 20


@pytest.mark.parametrize("inches", [1.5, 3, 7])
def test_ticks_keep_apart_at_any_size(inches):
    axes = Figure(figsize=(inches, inches / 1.5)).subplots()
    x = scales.place(axes, 3 * 2.0 ** np.arange(-18, 1))
    axis = ScoreAxis(axes)
    axis.plot(x, -np.geomspace(1, 1e90, len(x)))
    axis.fit()
    assert not overlap(axes.xaxis) and not overlap(axes.yaxis) and len(axes.get_xticks()) >= 2


def test_the_example_makes_six_panels_at_a_journals_width(puddles, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["", str(puddles.path), str(puddles.path)])
    with matplotlib.rc_context({"backend": "agg"}):
        runpy.run_path(str(ROOT / "examples/journal_figure.py"), run_name="__main__")
    content = Path("figure.pdf").read_bytes()
    assert b"/MediaBox [ 0 0 486 " in content and b"/Type3" not in content
    assert [line[:3] for line in capsys.readouterr().out.splitlines()] == [
        f"({c})" for c in "abcdef"
    ]
