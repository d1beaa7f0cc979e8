"""No stored experience."""

from pipeline.experience.base import Source


class Online(Source):
    """Each learner acts for itself."""

    name = "online"
    online = True
