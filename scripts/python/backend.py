"""The build backend: scikit-build-core and then auditwheel, so `pip wheel` gives a wheel that needs nothing else."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from scikit_build_core import build
from scikit_build_core.build import (
    build_editable,
    build_sdist,
    get_requires_for_build_sdist,
    prepare_metadata_for_build_wheel,
)

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_wheel",
]

FROM_PIP = {"cmake", "ninja-build"}
# A copy of one of these would not fit the system's others.
RUNTIME = re.compile(r"lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+)\.so")
COMMON_LICENCES = Path("/usr/share/common-licenses")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def run_module(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", *arguments], check=True)


def require_packages() -> None:
    """Names all that is missing at once, where CMake would stop at the compiler."""
    if sys.platform != "linux" or not shutil.which("dpkg-query"):
        sys.exit("govsh's wheel is built on Debian or a relative of it, and then runs on other Linux systems too.")
    missing = output_of("bash", "-c", "source scripts/setup.sh && missing_packages build").split()
    if wanted := [name for name in missing if name not in FROM_PIP]:
        command = f"sudo apt install --no-install-recommends {' '.join(wanted)}"
        sys.exit(f"\nBuilding govsh needs packages that are missing. Install them, and try again:\n\n    {command}\n")


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    require_packages()
    return build.get_requires_for_build_wheel(config_settings)


def get_requires_for_build_editable(config_settings: Any = None) -> list[str]:
    require_packages()
    return build.get_requires_for_build_editable(config_settings)


def unpack(wheel: Path, folder: Path) -> Path:
    run_module("wheel", "unpack", wheel, "--dest", folder)
    return next(folder.iterdir())


def system_libraries(tree: Path) -> dict[str, Path]:
    """What the programs load from outside the tree, by the names that they ask for."""
    listed = re.findall(r"^\t(\S+) => (/.*) \(0x", output_of("ldd", *(tree / "govsh/bin").iterdir()), re.MULTILINE)
    found = {name: Path(path).resolve() for name, path in listed if not RUNTIME.match(name)}
    return {name: path for name, path in found.items() if not path.is_relative_to(tree)}


def package_of(path: Path) -> str:
    # dpkg may know a file in /usr/lib as one in /lib.
    for spelling in str(path), str(path).removeprefix("/usr"):
        asked = subprocess.run(["dpkg-query", "--search", spelling], capture_output=True, text=True, check=False)
        if asked.returncode == 0:
            return asked.stdout.split(":")[0]
    sys.exit(f"{path} would go into the wheel, but is of no Debian package, so its licence is not known.")


def add_licences(files: Iterable[Path], folder: Path) -> None:
    """Each package's copyright file, the texts that those refer to, and the versions by which to find the sources."""
    folder.mkdir(parents=True)
    packages = sorted({package_of(path) for path in files})
    for package in packages:
        notice = Path(shutil.copyfile(f"/usr/share/doc/{package}/copyright", folder / f"{package}.txt"))
        for name in re.findall(r"common-licenses/([\w.+-]*\w)", notice.read_text(errors="replace")):
            if (COMMON_LICENCES / name).is_file():
                shutil.copyfile(COMMON_LICENCES / name, folder / name)
    row = "${Package}: source package ${source:Package} ${source:Version}\n"
    (folder / "SOURCES").write_text(output_of("dpkg-query", "--show", f"--showformat={row}", *packages))


def make_self_contained(plain: Path, scratch: Path, destination: Path) -> str:
    libraries = system_libraries(unpack(plain, scratch / "plain"))
    run_module("auditwheel", "repair", "--zip-compression-level=0", "--wheel-dir", scratch / "repaired", plain)
    tree = unpack(next((scratch / "repaired").iterdir()), scratch / "tree")
    # auditwheel counts on every system to have GLib, X11, expat and zlib, and a bare one does not.
    for name, path in system_libraries(tree).items():
        shutil.copyfile(path, tree / "govsh.libs" / name)
    if left := system_libraries(tree):
        sys.exit(f"The wheel would still need {', '.join(left)} from the system.")
    borrowed = tree / "govsh/borrowed.txt"
    files = [*libraries.values(), *map(Path, borrowed.read_text().splitlines())]
    borrowed.unlink()
    add_licences(files, next(tree.glob("*.dist-info")) / "licenses/bundled")
    (scratch / "packed").mkdir()
    run_module("wheel", "pack", tree, "--dest-dir", scratch / "packed")
    wheel = next((scratch / "packed").iterdir())
    destination.mkdir(parents=True, exist_ok=True)
    shutil.move(wheel, destination / wheel.name)
    return wheel.name


def build_wheel(wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None) -> str:
    require_packages()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(os.path.realpath(folder))
        plain = scratch / build.build_wheel(str(scratch), config_settings, metadata_directory)
        return make_self_contained(plain, scratch, Path(wheel_directory))
