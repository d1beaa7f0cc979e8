"""What the docs mention without running it exists: links, files, names, defaults and commands."""

import builtins
import functools
import importlib.util
import json
import re
import shlex
import tomllib

import pytest

from pipeline.cli.catalogue import kinds
from pipeline.component import REQUIRED
from tests import studies
from tests.studies import ROOT
from tests.test_documentation import PAGES, blocks

pytestmark = pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)

FOLDERS = ("pipeline", "config", "examples", "tests", "benchmarks", "profiles", "rules", ".ci")
OTHERS = {*map(str.lower, dir(builtins)), "flock", "behavior_probability", "validation_loss"}
OTHERS |= {"seconds_batching", "seconds_compiling", "seconds_testing", "get_cachedir", "ps"}
"""Names from other software, and those that the code puts together from parts."""
COMMAND = r"(?:sudo |\.venv/bin/)*(offtrace|snakemake|pip|pytest|python3?) (.*)"


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def spans(page):
    return re.findall(r"`([^`]+)`", prose(page))


@functools.cache
def words():
    """Of the source and its files' names."""
    files = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*")]
    sources = [path for path in files if path.suffix in (".py", ".yaml", ".smk", ".sh", ".html")]
    texts = [path.read_text() for path in (*sources, ROOT / "Snakefile", ROOT / "pyproject.toml")]
    return set(re.findall(r"\w+", " ".join([*texts, *(path.name for path in files)]).lower()))


def test_links_lead_to_a_file_and_its_heading(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(path).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]


def test_the_manuals_index_lists_it(page):
    """The site's menu is made from the index, and its strict build refuses a page left out."""
    if page.name not in ("README.md", "index.md"):
        assert f"]({page.name})" in (page.parent / "index.md").read_text(), (
            "add it to docs/index.md"
        )


def test_names_and_files_exist(page):
    names = {span for span in spans(page) if re.fullmatch(r"[A-Za-z_][\w.]*(\(\))?", span)}
    assert names or page.name == "index.md"
    mentioned = {word.lower() for name in names for word in re.findall(r"\w+", name)}
    own = re.findall(r'^    name = "(\w+)"', page.read_text(), re.MULTILINE)  # its plugins'
    unknown = mentioned - words() - OTHERS - set(own)
    assert not unknown, "no source has these names; if they are right, add them to OTHERS"
    text = " ".join(spans(page) + blocks(page, "sh"))
    paths = re.findall(rf"(?<![\w/.])(?:{'|'.join(FOLDERS)})/[\w./-]*", text)
    assert not [path for path in paths if not (ROOT / path).exists()]


def test_tables_of_parameters_give_the_true_defaults(page):
    components = [one for kind in kinds().values() for one in kind.registered().values()]
    defaults = [(key, p.default) for one in components for key, p in one.parameters().items()]
    for table in re.findall(r"^\| Parameter \| Default .*\n.*\n((?:\|.*\n)+)", prose(page), re.M):
        for names, stated in re.findall(r"^\| (.*?) \| (.*?) \|", table, re.MULTILINE):
            for name in re.findall(r"`(\w+)`", names):
                true = [default for key, default in defaults if key == name]
                assert true, name
                if stated == "required":
                    assert REQUIRED in true, name
                elif re.fullmatch(r"`\w+`|true|false|\d[\d,.]*", stated):
                    assert json.loads(stated.replace("`", '"').replace(",", "")) in true, name


@functools.cache
def usage(program, *command):
    module = {"offtrace": "pipeline.cli"}.get(program, program)
    return studies.finished(studies.command(*command, "--help", module=module))


def test_commands_and_their_options_exist(page):
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    lines = spans(page) + re.split(r"\n| && ", "".join(blocks(page, "sh")))
    for found in filter(None, (re.fullmatch(COMMAND, line.strip()) for line in lines)):
        program, arguments = found[1], shlex.split(found[2], comments=True)
        options = {word.split("=")[0] for word in arguments if re.match("--(?!slurm)", word)}
        if program in ("offtrace", "snakemake"):
            known = usage(program, *arguments[: program == "offtrace"])
            assert options <= set(re.findall(r"--[\w-]+", known)), found[0]
        if program == "snakemake" and arguments[0].isalpha() and arguments[0].islower():
            rules = "".join(
                path.read_text() for path in [ROOT / "Snakefile", *ROOT.glob("rules/*")]
            )
            assert f"rule {arguments[0]}:" in rules, found[0]
        if program == "pip":
            named = re.findall(r"\w+", "".join(re.findall(r"\[.*\]", found[2])))
            assert set(named) <= extras.keys(), found[0]
        if program.startswith("python") and arguments[0] == "-m":
            assert importlib.util.find_spec(arguments[1]), found[0]


def test_no_example_escapes_the_tests_by_its_fence(page):
    languages = re.findall(r"^```(.*)", page.read_text(), re.MULTILINE)[::2]
    assert set(languages) <= {"python", "yaml", "sh", "json", "text"}
    for block in blocks(page, "text"):
        code = rf"import |from \S+ import |experiments:|\w+: [{{\[]|{COMMAND}"
        assert not re.match(code, block), f"label this fence with its language:\n{block}"
