import itertools
import json
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.reading import read_config
from pipeline.config.yaml_file import Document
from pipeline.errors import UserError
from tests import studies

CONFIG = """\
seed: 7
experiments:
  car:
    environment: mountain_car
    features: {name: tile_coding, tiles: [4, 4], tilings: 8}
    experience: {name: behaviour, policy: uniform}
    runs: 4
    steps: 1000
    checkpoint_every: 300
    evaluation: {objectives: [episodic], episodes: 5}
    learners:
      ace:
        name: ace
        critic: tdrc
        gamma: 0.95
        alpha_actor: [0.1, 0.2]
        alpha_critic: 0.1
"""


def read(old="", new="", text=CONFIG):
    assert old in text
    Path("grid.yaml").write_text(text.replace(old, new))
    return next(iter(read_config("grid.yaml").experiments.values()))


def column(experiment, name):
    return experiment.grids["ace"].columns()[name].tolist()


def test_defaults():
    experiment = read("    evaluation: {objectives: [episodic], episodes: 5}\n", "")
    columns = {
        name: values[0].tolist() for name, values in experiment.grids["ace"].columns().items()
    }
    assert columns.items() >= dict(emphasis="trace", actor="sampled", interest="uniform").items()
    assert columns.items() >= {"normalize": False, "eta": 1, "lambda": 0, "bias": True}.items()
    assert experiment.objectives["episodic"].items() >= {"episodes": 20, "max_steps": 1000}.items()
    assert experiment.checkpoints.tolist() == [0, 300, 600, 900, 1000]


@pytest.mark.parametrize(
    ("written", "values"),
    [
        ("[1e-3, 0.001, 5e-05]", [0.001, 0.00005]),
        ("[1.0e-7, 1.4e-7]", [1e-7, 1.4e-7]),
        ("[0, 0.0, -0.0]", [0]),
        ("[010, .5, '2']", [10, 0.5, 2]),
        ("{powers_of_two: [-2, 0]}", [0.25, 0.5, 1]),
        ("[0, {powers_of_two: [0, -1]}, 1]", [0, 1, 0.5]),
    ],
)
def test_numbers_as_people_write_them(written, values):
    assert column(read("[0.1, 0.2]", written), "alpha_actor") == values


@pytest.mark.parametrize("written", ["1e3", "1_000", "1000.0", "'1000'", "1.0E+3"])
def test_whole_numbers(written):
    steps = read("1000", written).steps
    assert (steps, type(steps)) == (1000, int)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("alpha_critic", "Alpha-Critic"),
        ("mountain_car", "Mountain Car"),
        ("tdrc", "TDRC"),
        ("\n", "\r\n"),
        ("seed", "\ufeffseed"),
        ("seed", "---\nseed"),
        ("{name: behaviour, policy: uniform}", "uniform"),
        ("{name: behaviour, policy: uniform}", "{name: Uniform}"),
        ("[episodic]", "Episodic"),
        ("critic: tdrc", "<<: {critic: tdrc, gamma: 0.5}"),
        ("gamma: 0.95", "gamma: 0.95\n        normalize: no\n        eta: 1"),
    ],
)
def test_other_spellings_mean_the_same(old, new):
    assert read(old, new).config == read().config


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("gamma", "gama", "line 15, .*ace.gama: unknown key 'gama'. Did you mean 'gamma'"),
        ("runs", "rnus", "line 7, .*unknown key 'rnus'. Did you mean 'runs'"),
        ("episodes", "episode", "line 10, .*Did you mean 'episodes'"),
        ("tdrc", "tdrx", "line 14, .*unknown name 'tdrx'. Did you mean 'tdrc'.*etd, gq"),
        ("mountain_car", "mountaincar", "line 4, .*Did you mean 'mountain_car'"),
        ("episodic", "episodik", "line 10, .*Did you mean 'episodic'"),
        ("0.95", "1.5", "line 15, .*found 1.5; it should be less than or equal to 1"),
        ("0.95", "true", "line 15, .*found true; it should be a number"),
        ("0.95", "0,95", "line 15, .*found '0,95'; it should be a number"),
        ("0.95", ".nan", "line 15, .*finite"),
        ("0.95", "", "line 15, .*found nothing"),
        ("0.2]", "-0.2]", r"line 16, .*alpha_actor\[1\]: found -0.2"),
        ("[0.1, 0.2]", "[0,1, 0,2]", "line 16: 0,1 is ambiguous"),
        ("seed: ", "seed:\xa0", "no-break spaces"),
        ("[0.1, 0.2]", "[]", "line 16, .*empty"),
        ("[0.1, 0.2]", "{powers_of_two: [-9999, 0]}", "line 16, .*-9999.*-1000"),
        ("1000", "10.5", "line 8, .*found 10.5; it should be a whole number"),
        ("        gamma: 0.95\n", "", "line 12, .*'gamma' is missing"),
        ("tdrc", "tdc", "line 12, .*'alpha_correction' is missing; tdc needs it"),
        (
            "tdrc",
            "tdrc\n        alpha_emphasis: 0.1",
            "line 15, .*applies to no setting.*emphasis direct",
        ),
        ("tdrc", "tdrc\n        actor: all_actions", "line 12, .*use critic: gq"),
        ("tdrc", "tdrc\n        critic: etd", "line 15: duplicate key 'critic'"),
        ("tdrc", "tdrc\n        Critic: etd", "duplicate key 'Critic'"),
        ("  ace:", "  a/b:", "line 12, .*cannot name a folder"),
        ("  car:", "  ..:", "line 3, .*cannot name a folder"),
        ("[4, 4]", "[4]", "line 5, .*2 dimensions"),
        ("uniform", "[0.5, 0.5]", "line 6, .*3 actions"),
        ("uniform", "[0.3, 0.3, 0.3]", "line 6, .*add up to 0.9"),
        ("runs: 4", "runs: 4\n    selection_runs: 4", "line 8, .*leaves none"),
        ("runs: 4", "runs: 4\n    episodes: 4", "line 8, .*online runs only"),
        ("[episodic]", "[exact]", "line 10, .*table of transitions"),
        ("mountain_car", "{name: gymnasium, id: Pendulum-v1}", "line 12, .*are continuous"),
        ("mountain_car", "{name: gymnasium, id: Nothing-v1}", "line 4, .*cannot make 'Nothing-v1'"),
        ("    runs", "\truns", "line 7: this is not valid YAML.*not tabs"),
        ("7", "!!python/object/apply:os.getcwd []", "line 1: the tag .* is not allowed"),
        ("seed: 7", "plugins: [absent.py]", "line 1, .*no Python file 'absent.py'"),
        ("[4, 4]", "[40000, 40000]", "too many features"),
        ("300", "1\n    search: rase", "Did you mean 'race'"),
        ("1000", "1e8", "too many checkpoints"),
        ("1000", "1e15", "too many steps"),
        ("runs: 4", "runs: 1e9", "too many runs"),
        (
            "[0.1, 0.2]\n        alpha_critic: 0.1",
            "&p {powers_of_two: [-900, 900]}\n        alpha_critic: *p",
            "too many settings",
        ),
        ("7", "[" * 500 + "]" * 500, "nesting|depth"),
        ("7", "&a [*a]", "nesting"),
        ("runs: 4", "max_steps: 4", "line 7, .*belongs under `evaluation:`, not here"),
        ("runs: 4", "seed: 4", "line 7, .*belongs at the top level, not here"),
        ("runs: 4", "gamma: 1", "line 7, .*belongs under a learner, not here"),
        ("critic: tdrc", "runs: 4", "line 14, .*belongs directly under an experiment, not here"),
        ("{name: behaviour, policy: uniform}", "unifrom", "line 6, .*Did you mean 'uniform'"),
        ("runs: 4", "runs: [4, 8]", "line 7, .*whole number. A list sweeps only under a"),
        ("seed: 7", "plugins: my.py", r"line 1, .*a list, in \[brackets\]"),
        ("seed: 7", "results: grid.yaml/out", "line 1, .*grid.yaml is a file"),
        ("seed: 7", "results: ~no-such-user/out", "line 1, .*should name a folder"),
        ("  ace:", '  "a\\ud800":', "line 12, .*cannot name a folder"),
        ("0.2]", "0.2", "line 17: .*flow sequence on line 16"),
    ],
)
def test_mistakes_name_the_place_the_value_and_the_remedy(old, new, message):
    with pytest.raises(UserError, match=f"^grid.yaml.*(?:{message})"):
        read(old, new)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("{name: behaviour, policy: uniform}", "online", "no behaviour, and no log"),
        ("mountain_car", "{name: gymnasium, id: MountainCar-v0}", "state cannot be set"),
    ],
)
def test_excursions_are_refused_where_they_cannot_work(old, new, reason):
    with pytest.raises(UserError, match=reason):
        read(old, new, CONFIG.replace("episodic", "excursions"))


def test_alias_bombs_and_huge_files_are_refused():
    levels = [f"l{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 9)}]" for n in range(12)]
    with pytest.raises(UserError, match="with aliases expanded"):
        read(text="\n".join(["l0: &l0 x", *levels]))
    with pytest.raises(UserError, match="too many bytes"):
        read(text="#" * 2_000_000)


def test_aliases_cannot_multiply_the_planning_without_bound():
    config = CONFIG.replace("  car:", "  car: &car").replace("  ace:", "  ace: &ace")
    learners = [f"      a{n}: *ace\n" for n in range(200)]
    for text, what in [
        (config + "".join(f"  e{n}: *car\n" for n in range(500)), "experiments: 501"),
        (config + "".join(learners), "learners in an experiment: 201"),
        (config.replace("runs: 4", "runs: 3000") + "".join(learners[:100]), "config: 303,000"),
    ]:
        with pytest.raises(UserError, match=f"line .*too many .*{what}"):
            read(text=text)


@given(st.data())
def test_settings_are_the_product_of_the_lists_less_what_does_not_apply(data):
    def some(*options):
        return data.draw(st.lists(st.sampled_from(options), min_size=1, max_size=3))

    sweep = {
        "critic": some("tdc", "tdrc", "etd") + ["tdc"],
        "alpha_correction": some(0.3, 0.1, 0.2),
        "lambda": some(0.5, 0, 0.9),
        "normalize": some(True, False),
    }
    sweep = {key: sweep[key] for key in data.draw(st.permutations(list(sweep)))}
    expected = []
    for values in itertools.product(*sweep.values()):
        setting = dict(zip(sweep, values, strict=True))
        setting["alpha_correction"] *= 1 if setting["critic"] == "tdc" else 0
        expected += [setting] * (setting not in expected)
    learners = {"ace": studies.ACE | {"alpha_actor": 0.1} | sweep}
    config = read_config(studies.write_config(studies.small(learners=learners)))
    columns = config.experiments["study"].grids["ace"].columns()
    columns["alpha_correction"] = np.nan_to_num(columns["alpha_correction"])
    found = zip(*(columns[key].tolist() for key in sweep), strict=True)
    assert [dict(zip(sweep, values, strict=True)) for values in found] == expected


def test_a_swept_null_is_a_value_of_its_own():
    experiment = read("[0.1, 0.2]", "0.1\n        critic_features: [null, identity]")
    assert column(experiment, "critic_features") == ["none", '{"bias": true, "name": "identity"}']


def test_the_shipped_schema_is_current_and_accepts_every_shipped_config():
    schema = json.loads((studies.ROOT / "config/grid.schema.json").read_text())
    assert schema == json.loads(studies.offtrace("schema")), (
        "offtrace schema > config/grid.schema.json"
    )
    for path in studies.ROOT.glob("config/*.yaml"):
        jsonschema.validate(Document(str(path)).data, schema)
    Path("wrong.yaml").write_text(CONFIG.replace("tdrc", "tdrx"))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(Document("wrong.yaml").data, schema)
