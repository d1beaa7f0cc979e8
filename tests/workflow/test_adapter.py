"""One test for each use of Snakemake's private parts. A failure names what an upgrade has moved."""

import json
import re
from pathlib import Path

import pytest

from tests import studies

SNAKEFILE = """
import json, logging
from pipeline.workflow.adapter import Invocation

configfile: "directive.json"
seen = dict(events=[], calls=[])
invocation = Invocation(workflow)
seen |= {key: getattr(invocation, key) for key in ("is_main", "is_module", "overrides", "given_files")}
seen["file_with"] = invocation.file_with("key")
invocation.withhold_given_files()
seen["withheld"] = not Invocation(workflow).given_files


def note(record, dry_run):
    seen["events"].append([str(getattr(record, "event", "")), getattr(record, "output", None)])
    return "Select jobs" not in record.getMessage()


def inputs(_):
    if "cores" not in seen:
        seen.update({key: getattr(invocation, key) for key in ("cores", "latency_seconds", "forced")})
        invocation.allow_changing_inputs(lambda path: path == "ours")
        invocation.filter_console(note)
        invocation.around_jobs(
            lambda: seen["calls"].append(sorted(invocation.outputs_to_make())),
            lambda: json.dump(seen, open("seen.json", "w")),
        )
    return [config["input"]]


rule ours:
    input: inputs
    output: "ours"

rule theirs:
    input: inputs
    output: "theirs"
    shell: "touch theirs"
"""


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapter")
    texts = {"Snakefile": SNAKEFILE, "directive.json": '{"key": 1}', "given.json": "{}"}
    for name, text in (texts | dict.fromkeys(["a", "b", "ours"], "kept")).items():
        (folder / name).write_text(text)
    runs = []
    for options in (["--forcerun", "ours", "--config", "input=a"], ["--config", "input=b"]):
        arguments = "ours", "theirs", "--no-hooks", "--configfile", "given.json", *options
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(folder)
            output = studies.snakemake(*arguments)
        runs.append(json.loads((folder / "seen.json").read_text()) | {"output": output})
    return runs[0] | {"again": runs[1], "ours": (folder / "ours").read_text()}


@pytest.mark.parametrize(
    ("use", "expected"),
    [
        ("is_main", True),
        ("is_module", False),
        ("overrides", {"input": "a"}),
        ("file_with", "directive.json"),
        ("withheld", True),
        ("cores", 2),
        ("latency_seconds", 0),
        ("forced", ["ours"]),
    ],
)
def test_what_the_adapter_reads(seen, use, expected):
    assert seen[use] == expected


def test_given_files(seen):
    assert [Path(path).name for path in seen["given_files"]] == ["given.json"]


def test_around_jobs_runs_without_hooks_and_knows_the_outputs_to_make(seen):
    assert seen["calls"] == [["ours", "theirs"]]


def test_allow_changing_inputs_spares_our_rules_alone(seen):
    assert seen["again"]["calls"] == [["theirs"]]


def test_filter_console_sees_events_and_drops_lines(seen):
    assert ["job_info", ["theirs"]] in seen["events"] and ["run_info", None] in seen["events"]
    assert "Select jobs" not in seen["output"] and "rule theirs" in seen["output"]


def test_a_rule_without_an_action_keeps_its_output(seen):
    assert seen["ours"] == "kept"


def test_leave_config_unparsed():
    Path("bad.yaml").write_text("seed: 1\n\texperiments:", encoding="utf-16")
    assert "bad.yaml, line 2" in studies.snakemake("--configfile", "bad.yaml", status=1)


def test_no_other_file_reaches_into_snakemake():
    patterns = "pipeline/**/*.py", "rules/*", "profiles/*/*", "Snakefile"
    private = re.compile(r"(import|from) snakemake(?!\.io import)|(?<!pipeline\.)\bworkflow\.[a-z]")
    paths = (path for pattern in patterns for path in studies.ROOT.glob(pattern))
    assert [path.name for path in paths if private.search(path.read_text())] == ["adapter.py"]
