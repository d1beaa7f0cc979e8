import joblib
import numpy as np

from tests import studies


def test_any_view_of_what_the_reader_gives_reaches_a_joblib_worker_intact():
    study = studies.run(studies.small(runs=2))
    ace = study["ace"]
    arrays = [ace.weights(1, 1)[-1], ace.returns("episodic"), study.experience(0)["observation"]]
    views = [view for array in arrays for view in (array, array.T, array[::-1], array.T[::2])]
    returned = joblib.Parallel(2)(joblib.delayed(np.ndarray.tolist)(view) for view in views)
    assert returned == [view.tolist() for view in views]
    assert not any(array.flags.writeable or array.flags.owndata for array in arrays)
