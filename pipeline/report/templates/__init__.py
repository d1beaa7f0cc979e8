"""Fills in the Jinja templates beside this file. Editing one redraws reports, as plotting code does."""

import functools
from pathlib import Path
from typing import Any

import jinja2

from pipeline.report import conclusion
from pipeline.report.explorer import packing
from pipeline.report.figures import style

FILTERS = (style.amount, style.amounts, conclusion.verdict)


def render(template: str, **values: Any) -> str:
    """The page `<template>.html`, with every value escaped."""
    return _environment().get_template(f"{template}.html").render(values)


@functools.cache
def _environment() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {function.__name__: function for function in FILTERS}
    environment.globals |= {"library": packing.library, "source": _source}
    return environment


def _source(name: str) -> str:
    """A script or style sheet, which is no template."""
    return Path(__file__).with_name(name).read_text(encoding="utf-8")
