"""Runs llama.cpp's server on loopback, and reads its own counts."""

import re
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

START_SECONDS = 120


@contextmanager
def serve(program: Path, model: Path, log: Path, threads: int) -> Iterator[str]:
    """The server's URL, on a free port. Given a folder, it serves each model in it, by its file's name."""
    options = (
        f"--host 127.0.0.1 --port 0 --threads {threads} --ctx-size 8192 --parallel 1 --metrics --offline"
    )
    with (
        log.open("wb") as output,
        subprocess.Popen(
            [program, "--models-dir" if model.is_dir() else "--model", model, *options.split()],
            stdout=output,
            stderr=output,
        ) as server,
    ):
        try:
            deadline = time.monotonic() + START_SECONDS
            while not (found := re.search(r"server is listening on (http\S+)", _read(log))):
                if server.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"llama-server did not start. See {log}.")
                time.sleep(0.2)
            yield found[1]
        finally:
            server.terminate()


def read_metrics(url: str) -> dict[str, float]:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/metrics") as response:
        lines = response.read().decode().splitlines()
    return {
        name: float(value) for name, value in (line.split() for line in lines if line.startswith("llama"))
    }


def counts(metrics: dict[str, float], log: Path) -> dict[str, int]:
    """The server's totals, under a report's names. Its log is complete only once it has stopped."""
    # The log has each call's final context, which lacks the last token written.
    sizes = [int(size) + 1 for size in re.findall(r"stop processing: n_tokens = (\d+)", _read(log))]
    output_tokens = int(metrics["llamacpp:tokens_predicted_total"])
    input_tokens = sum(sizes) - output_tokens
    return {
        "calls": len(sizes),
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
        # This metric counts only the prompt tokens that had to be computed.
        "cache_read_tokens": input_tokens - int(metrics["llamacpp:prompt_tokens_total"]),
    }


def _read(log: Path) -> str:
    return log.read_text(encoding="utf-8", errors="replace")
