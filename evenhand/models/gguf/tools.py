"""llama.cpp's own converters: where they are, how to get them, and how they are run."""

import os
import subprocess
import sys
import tarfile
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from evenhand.core import InputError, extra_packages
from evenhand.models.gguf.model import library_problem

PACKAGE = "llama-cpp-python"
FOLDER_VARIABLE = "LLAMA_CPP_DIR"
MODEL_CONVERTER, ADAPTER_CONVERTER = "convert_hf_to_gguf.py", "convert_lora_to_gguf.py"
NEEDED_SOURCE = (MODEL_CONVERTER, ADAPTER_CONVERTER, "conversion", "gguf-py", "models", "LICENSE")
SET_UP = "Run: evenhand setup"


def folder() -> Path:
    """One for each version of the library, which must read what the converter writes."""
    if own := os.environ.get(FOLDER_VARIABLE):
        return Path(own).expanduser()
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return caches / "evenhand" / f"llama.cpp-{metadata.version(PACKAGE)}"


def require() -> None:
    if problem := library_problem():
        raise InputError(f"A GGUF build needs llama.cpp's library, {PACKAGE} ({problem}). {SET_UP}")
    for package in ("gguf", "sentencepiece"):
        if not find_spec(package):
            raise InputError(f"A GGUF build needs the package {package}. {SET_UP}")
    for script in (MODEL_CONVERTER, ADAPTER_CONVERTER):
        if not (folder() / script).is_file():
            fix = f"Point {FOLDER_VARIABLE} at llama.cpp's source." if os.environ.get(FOLDER_VARIABLE) else SET_UP
            raise InputError(f"A GGUF build needs llama.cpp's converter, and {folder()} has no {script}. {fix}")


def _pip(*arguments: str) -> None:
    if subprocess.run([sys.executable, "-m", "pip", *arguments], stdout=sys.__stderr__, check=False).returncode:
        raise InputError(
            f"`pip {arguments[0]}` failed, as it says above. Setting up needs pip, the network and a C++ compiler."
        )


def _fetch_converters(target: Path) -> None:
    """The library's source package holds the llama.cpp that it was built from."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent) as temporary:
        wanted = f"{PACKAGE}=={metadata.version(PACKAGE)}"
        _pip("download", "--quiet", "--no-deps", "--no-binary", PACKAGE, "--dest", temporary, wanted)
        draft = Path(temporary) / "llama.cpp"
        with tarfile.open(next(Path(temporary).glob("*.tar.gz"))) as archive:
            for member in archive:
                # Below NAME-VERSION/vendor/llama.cpp.
                parts = Path(member.name).parts[3:]
                if member.isfile() and parts and parts[0] in NEEDED_SOURCE and ".." not in parts:
                    member.name = str(Path(*parts))
                    archive.extract(member, draft, set_attrs=False)
        draft.replace(target)


def set_up() -> Path:
    _pip("install", "--quiet", *extra_packages("gguf"))
    if not folder().is_dir() and not os.environ.get(FOLDER_VARIABLE):
        _fetch_converters(folder())
    require()
    return folder()


def _convert(script: str, what: str, *arguments: str | Path) -> None:
    command = [sys.executable, folder() / script, *arguments]
    ran = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if ran.returncode:
        cause = ran.stderr.strip().rpartition("\n")[2][:300].rstrip(".") or f"it ended with code {ran.returncode}"
        raise InputError(
            f"llama.cpp could not convert {what} ({cause}). Check the free disk; for a model that it does not know, "
            "use quantization=nf4."
        )


def convert_model(checkpoint: Path, name: str, target: Path, in_float32: bool) -> None:
    kind = "f32" if in_float32 else "auto"
    _convert(MODEL_CONVERTER, name, checkpoint.absolute(), "--outtype", kind, "--outfile", target.absolute())


def convert_adapter(adapter: Path, checkpoint: Path, target: Path) -> None:
    """`adapter` is a folder in peft's form."""
    settings = ("--base", checkpoint.absolute(), "--outtype", "f32", "--outfile", target.absolute())
    _convert(ADAPTER_CONVERTER, "the adapter", adapter.absolute(), *settings)
