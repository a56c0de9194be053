"""TAP for the tests that need onnx or onnxruntime as an oracle.

Each function under `@tap.test` runs at once and is one test point, which fails if it raises.
A file ends with `tap.done()`. Tests run from the top of the repository.
"""

import os
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
GOVSH = Path(os.environ.get("GOVSH", ROOT / "build/govsh")).resolve()
EXAMPLES = ROOT / "share/examples"

_scratch = tempfile.TemporaryDirectory()
_results = []


def case(name, body, *arguments):
    """One test point: `body(*arguments)` must not raise."""
    try:
        body(*arguments)
        _results.append(True)
    except Exception:
        _results.append(False)
        print(*(f"# {line}" for line in [name, *traceback.format_exc().splitlines()]), sep="\n", file=sys.stderr)
    print("ok" if _results[-1] else "not ok", len(_results), "-", name.replace("#", " "), flush=True)


def test(body):
    case(body.__name__.replace("_", " "), body)
    return body


def folder():
    """A new folder, removed at the end."""
    return Path(tempfile.mkdtemp(dir=_scratch.name))


def govsh(*arguments, status=0, **options):
    """Runs govsh and requires this exit status, or any with None. `options` are those of subprocess.run."""
    options = {"input": "", "timeout": 120, "capture_output": True, "errors": "replace", **options}
    ran = subprocess.run([GOVSH, *map(str, arguments)], check=False, **options)
    assert status in (None, ran.returncode), f"exited {ran.returncode}, not {status}:\n{ran.stdout}{ran.stderr}"
    return ran


def done():
    print(f"1..{len(_results)}")
    sys.exit(not all(_results))
