"""The index over all experiments in a results folder."""

import functools
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.errors import UserError
from pipeline.report import tables
from pipeline.report.attachments import Attachments
from pipeline.report.drawing import Failure, attempt
from pipeline.report.figures import contrasts
from pipeline.report.figures.saving import save
from pipeline.report.templates import render
from pipeline.results.wording import listed
from pipeline.stats import pooled
from pipeline.store import conditions, files
from pipeline.store import manifest as manifests
from pipeline.store.layout import Layout, distinct
from pipeline.store.ledger import IndexLedger

MOST_POOLS = 6


def write_overview(own: Layout, manifest: manifests.Manifest) -> None:
    """From one experiment's new manifest, and the others' as they stand.

    Hold `lock.turn` on the results folder until that manifest is written.
    """
    results = own.results
    folders = distinct(path.parent for path in results.glob("*/*.json"))
    found = {
        folder.name: _findings(Layout(folder), manifest if folder.samefile(own.root) else None)
        for folder in folders
        if manifests.is_ours(files.read_json(Layout(folder).manifest))
        or conditions.is_ours(files.read_json(Layout(folder).conditions))
    }
    reports = {name: findings for name, findings in found.items() if findings}
    pools = pooled.pools({name: report.get("gains", {}) for name, report in reports.items()})
    suites = [set(report["suite"]) for report in reports.values() if "suite" in report]
    pools = [pool for pool in pools if not any(set(pool.experiments) <= own for own in suites)]
    attached = Attachments()
    page = render(
        "overview",
        reports=reports,
        unreported=[name for name in found if name not in reports],
        pools=[_shown(pool, n, attached) for n, pool in enumerate(pools[:MOST_POOLS], 1)],
        left_out=_left_out(reports, pools, suites),
        files=attached,
        more=len(pools[MOST_POOLS:]),
    )
    with files.temporary(results) as partial:
        partial.write_text(page, encoding="utf-8")
        IndexLedger(own).place({own.overview: partial})


def _findings(layout: Layout, manifest: manifests.Manifest | None) -> dict[str, Any] | None:
    """None unless the manifest vouches for the file."""
    try:
        manifest = manifest or manifests.read(layout) or conditions.read(layout) or {}
    except UserError:
        return None
    if not (findings := manifests.findings(layout, manifest)):
        return None
    # The index loads this image, to tell whether the reports lie beside it or it was mailed alone.
    image = next((name for name in manifest["report"]["files"] if name.endswith(".png")), None)
    return {"meanings": {}, **findings, "image": image}


def _left_out(
    reports: dict[str, dict[str, Any]], pools: list[pooled.Pool], suites: list[set[str]]
) -> list[str]:
    """Names the experiments that a pool lacks, or that could not be pooled at all, and says why."""
    single = {name: report for name, report in reports.items() if "suite" not in report}
    scored = Counter(objective for report in single.values() for objective in report["conclusions"])
    sentences = []
    for objective in (objective for objective, count in scored.items() if count > 1):
        own, reasons = [pool for pool in pools if pool.objective == objective], defaultdict(list)
        labels = {label for pool in own for label in pool.scores}
        for name, report in single.items():
            if own or not any(name in suite for suite in suites):
                reasons[_why_left_out(report, objective, labels)].append(name)
        if said := [
            f"{listed(names, most=len(names))} ({why})" for why, names in reasons.items() if why
        ]:
            sentences.append(f"Not pooled under {objective}: {'; '.join(said)}.")
    return sentences


def _why_left_out(report: dict[str, Any], objective: str, pooled_labels: set[str]) -> str:
    if objective not in report["conclusions"]:
        return "other objectives"
    if "gains" not in report:
        return "conditions, which are not independent of one another"
    if not (gains := report["gains"][objective]):
        return "no untrained score to measure a gain from; a suite needs none"
    if withheld := sorted(pooled_labels & (report["scores"][objective].keys() - gains.keys())):
        return f"the score of {listed(withheld)} is withheld"
    return "" if pooled_labels & gains.keys() else "no learner's label is in another experiment"


def _shown(pool: pooled.Pool, number: int, attached: Attachments) -> dict[str, Any]:
    plots = {
        "Interquartile means": contrasts.interquartile_means,
        "Performance profiles": contrasts.performance_profiles,
    }
    with tempfile.TemporaryDirectory() as scratch:
        write = functools.partial(save, Path(scratch), formats=["png"])
        drawn = [
            attempt(write, f"{draw.__name__}-{number}", caption, draw, pool)
            for caption, draw in plots.items()
        ]
        pictures = [one for one in drawn if not isinstance(one, Failure)]
        attached.add_pictures(Path(scratch), pictures)
    means = {label: pooled.interquartile_mean(scores) for label, scores in pool.scores.items()}
    table = pd.DataFrame(
        [(label, *map(float, mean), pool.failed(label)) for label, mean in means.items()],
        columns=["learner", "interquartile_mean", "low", "high", "failed"],
    ).assign(objective=pool.objective)
    attached.add(name := f"pooled-{number}.csv", tables.as_csv(table).encode())
    failures = [one.reason for one in drawn if isinstance(one, Failure)]
    return {"pool": pool, "means": means, "pictures": pictures, "failures": failures, "table": name}
