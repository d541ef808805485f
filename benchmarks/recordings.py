"""Public recordings of real agents, with what their providers billed. They are not ours to include."""

import json
import lzma
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

RECORDINGS = Path(os.environ.get("RECORDINGS_DIR") or Path(__file__).parents[2] / "shared" / "recordings")


def recorded(name: str) -> list[dict[str, Any]]:
    lines = lzma.decompress((RECORDINGS / f"{name}.jsonl.xz").read_bytes()).splitlines()
    return [json.loads(line) for line in lines]


def as_traces(name: str, folder: Path, *options: str) -> Path:
    traces = folder / f"{name.replace('/', '-')}.jsonl"
    with traces.open("wb") as file:
        command = [sys.executable, RECORDINGS / "to-otlp", RECORDINGS / f"{name}.jsonl.xz", *options]
        subprocess.run(list(map(str, command)), stdout=file, check=True)
    return traces
