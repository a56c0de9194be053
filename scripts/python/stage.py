"""Makes FOLDER/govsh the Python package over a build, without a wheel: links to the sources, and _commands.py.

python stage.py GOVSH FOLDER
"""

import shutil
import sys
from pathlib import Path

import methods

SOURCES = Path(__file__).resolve().parents[2] / "src/python/govsh"


def stage(govsh: Path, folder: Path) -> None:
    package = folder / "govsh"
    shutil.rmtree(package, ignore_errors=True)
    (package / "bin").mkdir(parents=True)
    (package / "bin/govsh").symlink_to(govsh.resolve())
    for source in [*SOURCES.glob("*.py"), SOURCES / "py.typed"]:
        (package / source.name).symlink_to(source)
    (package / "_commands.py").write_text(methods.module(govsh), encoding="utf-8")


if __name__ == "__main__":
    stage(Path(sys.argv[1]), Path(sys.argv[2]))
