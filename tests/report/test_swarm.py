import gymnasium
import numpy as np
import pytest
from matplotlib.figure import Figure

from pipeline.errors import UserError
from pipeline.report import gallery
from pipeline.report import swarm as report
from pipeline.report.drawing import Figures
from pipeline.swarm import Swarm
from tests.studies import run, small


def titled(figure, title):
    return next(axes for axes in figure.axes if axes.get_title("left") == title)


def test_a_study_s_pictures_show_its_searches(tmp_path):
    learners = {"q": {"name": "q_learning", "alpha": 0.1, "gamma": 0.9}}
    study = run(small(experience={"name": "swarm", "dt": 5}, learners=learners), "generate")
    figures = Figures(study, {"The swarm": list(gallery._swarm(study))})
    figures.draw(tmp_path)
    ((_, pictures, _),) = figures.sections()
    assert len(pictures) == 2
    assert all((tmp_path / name).stat().st_size > 5000 for p in pictures for name in p.files)

    axes = Figure().subplots()
    report.plot_searches(axes, [study.notes(number)[0]["searches"] for number in range(4)])
    drawn = {tuple(point) for point in axes.lines[0].get_xydata()}
    for number in range(4):
        assert (number, -1 - np.argmax(study.experience(number)["terminated"])) in drawn


def test_the_dashboard_shows_the_search():
    swarm = Swarm("cart_pole", max_epochs=60).run()
    figure, last = swarm.plot(), swarm.experience()["next_observation"][-1]
    assert "best reward 60 in 60 steps" in figure.get_suptitle()
    assert titled(figure, "Reward").lines[0].get_ydata().tolist() == list(range(1, 61))
    assert titled(figure, "Best state").lines[-1].get_xdata()[0] == last[0]
    assert sum(bar.get_height() for bar in titled(figure, "Walkers by reward").patches) == 50
    colours = titled(figure, "Landscape of distance").collections[0].get_array()
    assert colours.tolist() == sorted(swarm.notes["walkers"]["distance"])


@pytest.mark.slow
def test_the_best_frame_of_a_game_is_the_screen_after_its_actions():
    pytest.importorskip("ale_py")
    world = {"name": "gymnasium", "id": "ALE/MsPacman-v5", "kwargs": {"obs_type": "ram"}}
    swarm = Swarm(world, walkers=3, max_epochs=10, dt=10).run()
    game = gymnasium.make("ALE/MsPacman-v5")
    game.reset(seed=swarm.summary["seed"])
    screens = [game.step(action)[0] for action in swarm.experience()["action"].tolist()]
    assert (titled(swarm.plot(), "Best state").images[0].get_array() == screens[-1]).all()


def test_a_live_plot_is_shown_once_and_then_updated(monkeypatch):
    display = pytest.importorskip("IPython.display")
    calls = []
    for name in ("display", "update"):
        note = lambda _, shown, name=name: calls.append((name, shown._repr_png_()))  # noqa: E731
        monkeypatch.setattr(display.DisplayHandle, name, note)
    swarm = Swarm("cart_pole", max_epochs=10)
    with pytest.raises(UserError, match="call run"):
        swarm.plot()
    assert swarm.run(live=True, seconds=600).summary["epochs"] == 10
    assert [name for name, _ in calls] == ["display", "update"]
    assert calls[0][1] != calls[1][1]
