"""The components behind stored results. They, and Numba, load only when something needs them."""

import functools
from typing import TYPE_CHECKING

from pipeline.errors import UserError
from pipeline.store.reader import Store

if TYPE_CHECKING:
    from pipeline.environments.base import Environment
    from pipeline.experiments.base import Experiment
    from pipeline.policies.acting import Policy
    from pipeline.results.references import Reference


class Components:
    """Rebuilds a stored experiment's components from its manifest, for whatever must be computed."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._references: dict[str, list[Reference]] = {}

    @functools.cached_property
    def experiment(self) -> "Experiment":
        """The checked experiment. Opening results never runs a file, so plugins must be loaded already."""
        from pipeline.experiments.base import Experiment

        store = self.store
        try:
            experiment = Experiment(store.name, store.manifest["seed"], store.config)
            _ = experiment.code
        except UserError as error:
            named = store.manifest["plugins"]
            hint = f" These results used plugins: call pipeline.load_plugins({named})."
            raise UserError(f"{error}{hint if named else ''}") from None
        return experiment

    @functools.cached_property
    def environment(self) -> "Environment":
        if self.store.config["environment"] is None:
            raise UserError(f"{self.store.name} has only curves from elsewhere, and no environment")
        return self.experiment.new_source().environment

    def references(self, objective: str) -> list["Reference"]:
        if self.store.config["environment"] is None:
            return []
        from pipeline.results.references import references

        if objective not in self._references:
            found = references(self.experiment, self.store.experience, objective)
            self._references[objective] = found
        return self._references[objective]

    def behaviour(self) -> "Policy":
        source = self.experiment.source
        if not (policy := source.behaviour_policy()):
            raise UserError(f"experience {source.name} has no behaviour that could act")
        return policy
