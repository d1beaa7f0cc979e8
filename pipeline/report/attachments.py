"""Files that a page holds within itself, so that it can be mailed alone."""

import base64
import mimetypes
from collections.abc import Iterable
from pathlib import Path

from pipeline.report.figures.saving import Picture

MOST_BYTES = 9_000_000
"""The most that a page's scripts, data and attachments may take. Its text and tables add to that."""


class Attachments(dict[str, str]):
    """By a file's name, a URL that holds it whole. A file that does not fit is not listed.

    `used` is how many bytes of the page are taken already.
    """

    def __init__(self, used: int = 0) -> None:
        self.room = MOST_BYTES - used

    def add(self, name: str, content: bytes) -> None:
        kind = mimetypes.guess_type(name)[0] or "text/plain"
        url = f"data:{kind};base64,{base64.b64encode(content).decode()}"
        if len(url) <= self.room:
            self[name], self.room = url, self.room - len(url)

    def add_files(self, folder: Path, names: Iterable[str]) -> None:
        for name in names:
            self.add(name, (folder / name).read_bytes())

    def add_pictures(self, folder: Path, pictures: list[Picture]) -> None:
        """Every image first, and then the PDFs, for as long as there is room."""
        self.add_files(folder, (picture.files[0] for picture in pictures))
        files = (name for picture in pictures for name in picture.files)
        self.add_files(folder, (name for name in files if name.endswith(".pdf")))
