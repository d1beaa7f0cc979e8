"""Fills in the Jinja templates beside this file. Editing one redraws reports, as plotting code does."""

import functools
from pathlib import Path
from typing import Any

import jinja2

from pipeline.core.cache_folder import cache_folder, read_cached, write_cached
from pipeline.core.digests import digest, file_digest
from pipeline.report import conclusion
from pipeline.report.explorer import packing
from pipeline.report.figures import style

FILTERS = (style.amount, style.amounts, conclusion.verdict)


def render(template: str, **values: Any) -> str:
    """The page `<template>.html`, with every value escaped."""
    return _environment().get_template(f"{template}.html").render(values)


class _Cache(jinja2.BytecodeCache):
    """Keeps compiled templates on disk. Jinja checks each against its source and Python's version."""

    def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        bucket.bytecode_from_string(read_cached(self._path(bucket)) or b"")

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        write_cached(self._path(bucket), bucket.bytecode_to_string())

    def _path(self, bucket: jinja2.bccache.Bucket) -> Path:
        return cache_folder("templates") / digest(
            bucket.key, jinja2.__version__, file_digest(__file__)
        )


@functools.cache
def _environment() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, bytecode_cache=_Cache()
    )
    environment.filters |= {function.__name__: function for function in FILTERS}
    environment.globals |= {"library": packing.library, "source": _source}
    return environment


def _source(name: str) -> str:
    """A script or style sheet, which is no template."""
    return Path(__file__).with_name(name).read_text(encoding="utf-8")
