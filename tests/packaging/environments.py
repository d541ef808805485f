import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
SLIM = ROOT / "packages" / "slim"


def finished(*command, **variables):
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | variables, timeout=300)


def succeed(*command):
    done = finished(*command)
    assert done.returncode == 0, done.stderr
    return done.stdout


def uv(*arguments):
    return succeed(sys.executable, "-m", "uv", *arguments)


@dataclass
class Environment:
    folder: Path
    installed_bytes: int

    def program(self, name):
        return self.folder / "bin" / name

    def run(self, name, *arguments, **variables):
        return finished(self.program(name), *arguments, **variables)
