"""Connects the plan to Snakemake. The rules themselves are in `rules/`, beside the Snakefile."""

from pathlib import Path

from pipeline.core.sources import PACKAGE
from pipeline.workflow.config_file import DEFAULT_CONFIG
from pipeline.workflow.runner import Runner

__all__ = ["DEFAULT_CONFIG", "FILES", "Runner"]

# A wheel carries the workflow's files inside the package; a checkout has them beside it.
FILES = Path(PACKAGE, "shipped") if Path(PACKAGE, "shipped").is_dir() else Path(PACKAGE).parent
