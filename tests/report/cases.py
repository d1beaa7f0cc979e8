"""Experiments to report on, and ways to read what was drawn."""

from html.parser import HTMLParser
from urllib.request import urlopen

from matplotlib.figure import Figure

from tests import studies

HOSTILE = '_$^$ <img src=x> & 50% #?"'
PUDDLES = studies.small(
    environment="puddle_world",
    experience=[0.45, 0.05, 0.45, 0.05],
    runs=6,
    steps=2000,
    checkpoint_every=1000,
    learners={
        "swept": studies.ACE | {"alpha_actor": [2**-12, 2**-11], "alpha_critic": [0.1, 1e6]},
        HOSTILE: studies.ACE | {"alpha_actor": 0},
    },
)
CLIFF = {
    "environment": {"name": "gymnasium", "id": "CliffWalking-v1"},
    "experience": "online",
    "runs": 3,
    "steps": 6000,
    "checkpoint_every": 3000,
    "keep_policies": "best",
    "evaluation": {"episodes": 2, "max_steps": 30},
    "learners": {"q": {"name": "q_learning", "alpha": 0.5, "gamma": 1}},
}


def drawn(draw, *given, **options):
    draw(axes := Figure().subplots(), *given, **options)
    return axes


def legend(axes):
    return [text.get_text().replace("\n", " ") for text in axes.get_legend().get_texts()]


class Page(HTMLParser):
    """Each element as (tag, attributes), and the text after each kind of tag."""

    def __init__(self, path):
        super().__init__()
        self.elements, self.texts, self.text = [], {}, ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.cdata_elem:  # a script or a style sheet
            return
        self.text += data
        if self.elements and data.strip():
            self.texts.setdefault(self.elements[-1][0], []).append(data.strip())

    def attached(self, name):
        (link,) = (found["href"] for _, found in self.elements if found.get("download") == name)
        return urlopen(link).read()

    def values(self, attribute):
        return [found[attribute] for _, found in self.elements if attribute in found]
