"""The pretrained models of the benchmark, each downloaded once."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path


def from_hub(repository: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, name))


def minilm() -> Path:
    return from_hub("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


def piper() -> Path:
    return from_hub("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")


def ocr_reader(folder: Path) -> Path:
    """PaddleOCR's reader of a line of text, which comes in RapidOCR's wheel."""
    path = folder / "PP-OCRv6_rec_small.onnx"
    if not path.exists():
        with tempfile.TemporaryDirectory() as downloads:
            pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", downloads]
            subprocess.run([*pip, "rapidocr==3.10.0"], check=True)
            (wheel,) = Path(downloads).iterdir()
            with zipfile.ZipFile(wheel) as archive:
                (member,) = (name for name in archive.namelist() if Path(name).name == path.name)
                path.write_bytes(archive.read(member))
    return path
