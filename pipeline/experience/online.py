"""No stored experience."""

from pipeline.component import ANY_ACTIONS
from pipeline.experience.base import Source


class Online(Source):
    """Each learner acts for itself."""

    name = "online"
    online = keeps_statistics = True
    action_kinds = ANY_ACTIONS
