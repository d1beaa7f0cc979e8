"""The experiment behind a results folder."""

from pipeline.config.experiment import Experiment
from pipeline.errors import UserError
from pipeline.store.reader import Store


def stored_experiment(store: Store) -> Experiment:
    """Opening results never runs a file that they name, so plugins must be loaded already."""
    try:
        experiment = Experiment(store.name, store.manifest["seed"], store.config)
        _ = experiment.code
    except UserError as error:
        named = store.manifest["plugins"]
        hint = f" These results used plugins: call pipeline.load_plugins({named})." if named else ""
        raise UserError(f"{error}{hint}") from None
    return experiment
