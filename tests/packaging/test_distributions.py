import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from tests.packaging.environments import ROOT, SLIM, uv


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


def test_the_two_packages_agree():
    full, slim = project(ROOT), project(SLIM)

    for key in ("version", "license", "requires-python", "scripts", "entry-points"):
        assert slim[key] == full[key]
    assert {*slim["dependencies"], *slim["optional-dependencies"]["grpc"]} < set(full["dependencies"])
    assert not [line for line in full["dependencies"] if line.startswith("tollgraph")]
    assert (SLIM / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()


def test_both_source_distributions_build_wheels_of_the_same_files():
    def files(folder, name):
        uv("build", folder, "--out-dir", name)  # a source distribution, and the wheel from that
        [wheel] = Path(name).glob("*.whl")
        with zipfile.ZipFile(wheel) as archive:
            return {
                entry.filename: entry.CRC for entry in archive.filelist if ".dist-info/" not in entry.filename
            }

    slim = files(SLIM, "slim")

    assert "tollgraph/instrumentations/startup/sitecustomize.py" in slim
    assert slim == files(ROOT, "full")


def test_slim_installs_in_under_60_mb(slim):
    assert slim.installed_bytes < 60_000_000


@pytest.mark.parametrize("release", ["langfuse==3.11", "logfire==4.16", "google-adk==1.21", "crewai==1.7"])
def test_slim_resolves_beside_a_year_old_library(release):
    Path("app.txt").write_text(f"{release}.*\ntollgraph-slim[grpc] @ {SLIM.as_uri()}\n")

    resolved = uv("pip", "compile", "--python", sys.executable, "--no-header", "app.txt")

    assert f"{release}." in resolved
    assert "tollgraph-slim @" in resolved
