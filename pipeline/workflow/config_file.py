"""Finds the config that a call of Snakemake means."""

import os
from typing import Any

from pipeline.core.digests import digest
from pipeline.errors import UserError
from pipeline.grid.plan import SCRATCH
from pipeline.store import files
from pipeline.workflow.adapter import Invocation

DEFAULT_CONFIG = "config/grid.yaml"


def find_config(invocation: Invocation) -> tuple[str, dict[str, Any]]:
    """The config's path, and the values that replace its top-level keys."""
    config, given = invocation.config, invocation.given_files
    overrides = dict(invocation.overrides)
    if invocation.is_module:  # the other keys belong to the workflow around it
        overrides = {key: config[key] for key in ("seed", "results", "plugins") if key in config}
    overrides.pop("configfile", None)
    if "configfile" in config:
        return str(config["configfile"]), overrides
    if given and not (invocation.is_module and config.keys() - overrides.keys()):
        if len(given) > 1:
            raise UserError(f"give one config file, not {len(given)}; they are never merged")
        invocation.withhold_given_files()
        return given[0].removeprefix(os.getcwd() + os.sep), overrides
    if "experiments" not in config or "experiments" in overrides:
        return DEFAULT_CONFIG, overrides
    if path := invocation.file_with("experiments"):
        return path.removeprefix(os.getcwd() + os.sep), overrides
    inline = SCRATCH / f"config-{digest(list(config['experiments']), overrides)}.json"
    files.write_json(inline, {"experiments": config["experiments"]}, indent=1)
    return str(inline), overrides
