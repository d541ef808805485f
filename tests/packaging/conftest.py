import shutil
import venv
from pathlib import Path

import pytest

from tests.packaging.environments import ROOT, Environment, succeed, uv


@pytest.fixture(scope="session")
def certificates_on_demand():
    """Off here, since the package index may need the machine's own file."""


@pytest.fixture(scope="session")
def slim(tmp_path_factory):
    """tollgraph-slim, installed from a git URL into a new environment. Then an app's own libraries."""
    repository, folder = tmp_path_factory.mktemp("repository"), tmp_path_factory.mktemp("slim")
    for name in ("tollgraph", "packages"):  # a copy, so that uncommitted work is tested
        shutil.copytree(ROOT / name, repository / name, ignore=shutil.ignore_patterns("__pycache__"))
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    succeed(*git, "init")
    succeed(*git, "add", ".")
    succeed(*git, "commit", "--no-gpg-sign", "--message", "Copy")

    venv.create(folder)
    url = f"git+{repository.as_uri()}#subdirectory=packages/slim"
    uv("pip", "install", "--python", folder, "--compile-bytecode", url)  # pip compiles too
    [packages] = Path(folder).glob("lib/*/site-packages")
    size = sum(file.stat().st_size for file in packages.rglob("*") if file.is_file())
    uv("pip", "install", "--python", folder, "--constraint", ROOT / "constraints.txt", "openai", "pytest")
    return Environment(folder, size)
