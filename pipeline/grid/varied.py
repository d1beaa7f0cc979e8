"""What is left to do for an experiment that has `vary`, or a suite, beyond the work of its parts."""

import json
from collections.abc import Iterable
from typing import Any

from pipeline.core.digests import digest
from pipeline.core.sources import module_digest
from pipeline.grid.work import Work
from pipeline.store import conditions
from pipeline.store.layout import FORMAT, Layout
from pipeline.store.ledger import ExperimentLedger
from pipeline.store.memo import Memo


def summary_digest(index: conditions.Index, manifests: Iterable[dict[str, Any]]) -> str:
    """A digest of all that the report over the conditions depends on."""
    reports = [manifest["report"]["digest"] for manifest in manifests]
    return digest(_listing(index), reports, module_digest("pipeline.stages.aggregate.groups"))


def _listing(index: conditions.Index) -> str:
    return json.dumps([index["name"], index["conditions"], index.get("suite")])  # orders count


class VariedWork:
    """`published` says that the index on disk may stay, and `reported` that its report may too."""

    def __init__(
        self, name: str, members: dict[str, Any] | list[str], works: list[Work], memo: Memo
    ) -> None:
        """`members` are among the `works`: a suite's in a list, and conditions with their values."""
        by_name = {work.experiment.name: work for work in works}
        self.name, self.works = name, (works := [by_name[member] for member in members])
        self.layout = layout = Layout(works[0].layout.results / name)
        digests = {
            work: conditions.config_digest(work.experiment.seed, work.experiment.config)
            for work in works
        }
        index: conditions.Index = {"format": FORMAT, "name": name, "conditions": {}, "report": None}
        if isinstance(members, list):
            index["suite"] = {work.experiment.name: digests[work] for work in works}
        else:
            index["conditions"] = {
                work.layout.root.name: {"values": values, "config": digests[work]}
                for work, values in zip(works, members.values(), strict=True)
            }
        self.index = index
        self.ledger = ExperimentLedger(layout, memo.checksum)
        stored = conditions.read(layout) if self.ledger.owns(layout.conditions) else None
        listed = bool(stored and _listing(stored) == _listing(index) and not self.ledger.manifest)
        self.manifest = stored or {}
        """The index on disk."""
        report = self.manifest.get("report")
        self.reported = bool(
            listed
            and report
            and all(work.reported for work in works)
            and report["digest"] == summary_digest(index, [work.manifest for work in works])
            and all(memo.checksum(layout.report / n) == s for n, s in report["files"].items())
        )
        self.published = self.reported or (listed and not report)

    def check_names(self) -> None:
        layout, drawn = self.layout, (self.manifest.get("report") or {}).get("files", [])
        names = [layout.conditions, layout.summary, layout.page]
        self.ledger.check(names + [layout.report / name for name in drawn])
