"""Puts llama.cpp and a small model under .cache/, once."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

CACHE = Path(".cache").absolute()
REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"


def llama_server() -> Path:
    prefix = CACHE / "llama.cpp"
    program = prefix / "bin" / "llama-server"
    if not program.exists():
        if not shutil.which("micromamba"):
            sys.exit("This needs micromamba on the PATH, to install llama.cpp from conda-forge.")
        print("Installing llama.cpp from conda-forge…", file=sys.stderr)
        # The Linux default may be a build for graphics cards, which is many times larger.
        package = "llama.cpp=*=cpu*" if platform.system() == "Linux" else "llama.cpp"
        _run("micromamba", "create", "-qy", "-p", prefix, "--override-channels", "-c", "conda-forge", package)
    return program


def model_file(repository: str = REPOSITORY) -> Path:
    file = CACHE / f"{repository.split('/')[1]}.gguf"
    if not file.exists():
        print(f"Converting {repository} to GGUF…", file=sys.stderr)
        python, draft = CACHE / "converter" / "bin" / "python", file.with_suffix(".part")
        _run(sys.executable, "-m", "venv", CACHE / "converter")
        _run(python, "-m", "pip", "install", "-q", "--disable-pip-version-check", "gguf", "huggingface_hub")
        _run(python, Path(__file__).with_name("to_gguf.py"), repository, draft)
        draft.rename(file)
    return file


def _run(*command: str | Path) -> None:
    environment = os.environ | {"HF_HOME": str(CACHE / "huggingface"), "HF_HUB_DISABLE_TELEMETRY": "1"}
    if subprocess.run(command, env=environment, stdout=sys.stderr).returncode:
        sys.exit(f"This step failed: {' '.join(map(str, command))}")
