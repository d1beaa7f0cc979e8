"""The index over all experiments in a results folder."""

import json
import tempfile
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.report.figures import contrasts
from pipeline.report.figures.saving import save
from pipeline.report.page import FINDINGS
from pipeline.report.templates import render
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
    page = render(
        "overview",
        reports=reports,
        unreported=[name for name in found if name not in reports],
        pools=[_shown(pool) for pool in pools[:MOST_POOLS]],
        more=len(pools[MOST_POOLS:]),
    )
    with files.temporary(results) as partial:
        partial.write_text(page, encoding="utf-8")
        IndexLedger(own).place({own.overview: partial})


def _findings(layout: Layout, manifest: manifests.Manifest | None) -> dict[str, Any] | None:
    """None unless the manifest vouches for the file."""
    path = layout.report / FINDINGS
    try:
        report = (manifest or manifests.read(layout) or conditions.read(layout) or {}).get("report")
        content = path.read_bytes()
    except (UserError, OSError):
        return None
    if not report or report["files"].get(FINDINGS, "") != files.checksum(path):
        return None
    return dict(json.loads(content))


def _shown(pool: pooled.Pool) -> dict[str, Any]:
    plots = {
        "Interquartile means": contrasts.interquartile_means,
        "Performance profiles": contrasts.performance_profiles,
    }
    with tempfile.TemporaryDirectory() as scratch:
        pictures = [
            save(Path(scratch), "figure", caption, draw, pool, formats=["png"])._replace(files=[])
            for caption, draw in plots.items()
        ]
    means = {label: pooled.interquartile_mean(scores) for label, scores in pool.scores.items()}
    return {"pool": pool, "means": means, "pictures": pictures}
