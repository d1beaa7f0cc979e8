"""Builds the manual's site: `sphinx-build -W docs site`.

The pages are plain Markdown. The menu, the API reference and the tables of parameters are added
here, from the links in index.md, the names in api.md and the registered components.
"""

import inspect
import pkgutil
import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from sphinx.util import logging

from pipeline.cli import catalogue, listing

project = html_title = "offtrace"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3
default_role = "code"
smartquotes = False  # they would turn --cores into a dash
toc_object_entries_show_parents = "hide"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_inherit_docstrings = False

logger = logging.getLogger(__name__)
attribute_docstrings: dict[str, list[str]] = {}


def with_menu(index: str) -> str:
    """Each section of the index becomes a group in the menu, with the pages that it links to."""
    for title, section in re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", index, re.MULTILINE):
        pages = "\n".join(re.findall(r"\]\((\w+)\.md\)", section))
        index += f"\n```{{toctree}}\n:hidden:\n:caption: {title}\n\n{pages}\n```\n"
    return index


def with_docstrings(api: str) -> str:
    """Each table is followed by the reference for the names in its first column, which link to it."""

    def expanded(table: re.Match[str]) -> str:
        names = re.findall(r"^\| `(pipeline[\w.]+)`", table[0], re.MULTILINE)
        linked = re.sub(r"^\| (`pipeline[\w.]+`)", r"| {py:obj}\1", table[0], flags=re.MULTILINE)
        return f"{linked}\n```{{eval-rst}}\n{''.join(map(autodoc_directive, names))}```\n"

    return re.sub(r"(?:^\|.*\n)+", expanded, api, flags=re.MULTILINE)


def autodoc_directive(name: str) -> str:
    member = pkgutil.resolve_name(name)
    if inspect.ismodule(member):
        return f".. automodule:: {name}\n   :members:\n\n"
    if inspect.isclass(member):
        bases = "object, tuple, Mapping"
        return f".. autoclass:: {name}\n   :members:\n   :inherited-members: {bases}\n\n"
    return f".. autofunction:: {name}\n\n"


def with_parameters(page: str) -> str:
    """The page's list of meanings gives way to a table for each component."""
    opening, _, rows = page.partition("## Meanings")
    return "\n".join([opening, *parameter_tables(meanings(rows))])


def meanings(rows: str) -> dict[tuple[str, str], str]:
    """By the kind or the component, and the parameter."""
    return {
        (owner, word): meaning
        for owner, words, meaning in re.findall(r"^\| `?(\w+)`? \| (`.*?`) \| (.*) \|$", rows, re.M)
        for word in re.findall(r"\w+", words)
    }


def parameter_tables(known: dict[tuple[str, str], str]) -> Iterator[str]:
    for key, kind in catalogue.kinds().items():
        yield f"## {key.capitalize()}\n"
        for name, component in sorted(kind.registered().items()):
            yield f"### `{name}`\n\n{html(inspect.cleandoc(component.__doc__ or ''))}\n"
            if component.parameters():
                yield "| Parameter | Meaning | Accepts | Default |\n|---|---|---|---|"
            for word, parameter in component.parameters().items():
                if not (meaning := known.get((name, word)) or known.get((key, word), "")):
                    logger.warning(f"add the meaning of {name}'s {word} to docs/parameters.md")
                accepted = listing.accepted(parameter).replace(" | ", ", ")
                default = listing.default(parameter).removeprefix("default ")
                yield f"| `{word}` | {meaning} | {accepted} | {default} |"
            yield ""


def html(docstring: str) -> str:
    """Docstrings are Markdown, without links or emphasis. Lines of equations become a code block."""
    equations = r"(?<![^\n])(?:\w\S*(?: \S+)? [-+*]?= .*[^.\n](?:\n|\Z))+(?![^\n])"
    text = re.sub(equations, lambda found: f"```\n{found[0].rstrip()}\n```\n", docstring)
    return MarkdownIt(options_update={"html": False}).disable(["link", "emphasis"]).render(text)


def expand_page(app, name: str, source: list[str]) -> None:
    expand = {"index": with_menu, "api": with_docstrings, "parameters": with_parameters}
    source[0] = expand.get(name, str)(source[0])


def keep_from_napoleon(app, what, name, member, options, lines: list[str]) -> None:
    """It would take what precedes a colon in an attribute's docstring, such as a shape, for a type."""
    if what in ("attribute", "property", "data"):
        attribute_docstrings[name] = lines[:]


def render_docstring(app, what, name, member, options, lines: list[str]) -> None:
    """Autodoc reads reStructuredText, which only the fields that Napoleon makes of `Args:` are."""
    lines[:] = attribute_docstrings.pop(name, lines)
    end = next((n for n, line in enumerate(lines) if line.startswith(":")), len(lines))
    if rendered := html("\n".join(lines[:end])).splitlines():
        lines[:end] = [".. raw:: html", "", *(f"   {line}" for line in rendered), ""]
    if what == "module":  # its anchor moves to the next element, and raw HTML would drop it
        lines[:0] = [f".. rubric:: {name}", ""]


def skip_bare_field(app, what, name, member, skip: bool, options) -> bool:
    """A named tuple gives each field a docstring that says nothing."""
    return skip or str(member.__doc__).startswith("Alias for field")


def setup(app) -> None:
    app.connect("autodoc-skip-member", skip_bare_field)
    app.connect("source-read", expand_page)
    app.connect("autodoc-process-docstring", keep_from_napoleon, priority=400)
    app.connect("autodoc-process-docstring", render_docstring)
