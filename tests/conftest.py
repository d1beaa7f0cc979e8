import contextlib
import gc
import os
import signal
import sys
import threading

import hypothesis
import pytest

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")
# A shell that starts the tests in the background has them, and their children, ignore Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)
pytest.register_assert_rewrite("tests.studies")
# The workers fill the cores already, so BLAS's spare threads would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if (usual := item.get_closest_marker("slow_except")) and item.callspec.id not in usual.args:
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    """JAX, Numba and the tests are imported by now, and would slow every garbage collection."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def forget_plugins():
    from pipeline.cli import catalogue
    from pipeline.core.plugins import PREFIX

    modules = set(sys.modules)
    before = {kind: dict(kind.registered()) for kind in catalogue.kinds().values()}
    yield
    for kind, registered in before.items():
        kind.registered().clear()
        kind.registered().update(registered)
    for name in sys.modules.keys() - modules:
        if name.startswith(PREFIX):
            del sys.modules[name]


@pytest.fixture(scope="session", autouse=True)
def figures_drawn_here():
    """Spares reports the start of a worker, and lets a fault in a figure fail its test."""
    from pipeline.errors import UserError
    from pipeline.report import drawing

    def reason(error):
        if not isinstance(error, UserError):
            raise error
        return str(error)

    draw, turn = drawing.Figures._draw, threading.Lock()

    def draw_in_turn(*given):
        with turn:  # Matplotlib is not thread-safe, and the workers are now threads
            draw(*given)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(drawing.Figures, "_draw", draw_in_turn)
        patch.setattr(drawing, "_reason", reason)
        patch.setattr(drawing.Worker, "call", lambda _, call, *given: call(*given))
        patch.setattr(drawing, "_opened", drawing.Study)
        yield patch


def shared_study(factory, name):
    """One of tests/report/cases.py, computed once for the tests of results and of the report."""
    from tests import studies
    from tests.report import cases

    with contextlib.chdir(factory.mktemp(name)):
        return studies.run(getattr(cases, name.upper()), "full_report", name)


@pytest.fixture(scope="session")
def puddles(tmp_path_factory):
    return shared_study(tmp_path_factory, "puddles")


@pytest.fixture(scope="session")
def cliff(tmp_path_factory):
    return shared_study(tmp_path_factory, "cliff")
