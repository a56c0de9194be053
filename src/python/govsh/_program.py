"""Where the program is, and what it is told of this Python."""

import importlib.util
import os

from ._errors import Error


def program() -> str:
    # The build writes this module beside the program, which in an editable install is not beside the sources.
    built = importlib.util.find_spec("govsh._commands")
    if not built or not built.origin:
        raise Error("these are govsh's sources, without its program; `pip install` the checkout")
    return os.path.join(os.path.dirname(built.origin), "bin", "govsh")


def onnxruntime_library() -> str | None:
    package = importlib.util.find_spec("onnxruntime")
    folder = os.path.join(os.path.dirname(package.origin), "capi") if package and package.origin else ""
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return next((os.path.join(folder, name) for name in names if name.startswith("libonnxruntime.so")), None)


def environment() -> dict[str, str]:
    """govsh would ask the python3 on the path for onnxruntime, and that may be another one."""
    library = os.environ.get("GOVSH_ONNXRUNTIME") or onnxruntime_library()
    return {**os.environ, "GOVSH_ONNXRUNTIME": library} if library else dict(os.environ)
