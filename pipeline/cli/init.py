"""offtrace init: makes a folder for a new study."""

import shlex
import shutil
import sys
from argparse import Namespace
from pathlib import Path

from pipeline.errors import UserError
from pipeline.workflow import FILES


def main(options: Namespace) -> None:
    folder = Path(options.folder)
    patterns = "Snakefile", "config/*.*", "examples/*.*", "profiles/*/*.yaml"
    sources = [source for pattern in patterns for source in FILES.glob(pattern)]
    copies = {source: folder / source.relative_to(FILES) for source in sorted(sources)}
    for source, target in copies.items():
        if obstacle := next(filter(Path.is_file, target.parents), None):
            raise UserError(f"{obstacle} is a file, so nothing was written; name a new folder")
        if target.exists() and target.read_bytes() != source.read_bytes():
            raise UserError(f"{target} exists already, so nothing was written; name a new folder")
    for source, target in copies.items():
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    snakemake = shlex.quote(str(Path(sys.executable).with_name("snakemake")))
    print(f"Edit {folder / 'config/grid.yaml'}, then:\n  cd {shlex.quote(str(folder))}")
    print(f"  {snakemake} --cores 2")
