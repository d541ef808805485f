"""Takes the on-call app from `run` to a rollout, as docs/prove.md does, against the scripted model."""

import argparse
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

from examples.model_server import ModelServer
from examples.oncall.script import oncall_script
from examples.oncall.systems import SERVICES, alert, fault_of

FLAWS = "large_results,high_effort"
RECORD = "tollgraph run -- python -m examples.oncall.app 12"
ADVISE = "tollgraph advise"
_ON_TASKS = "tasks.jsonl --run examples.oncall.app:answer --judge contains"
TRY = f"tollgraph try {_ON_TASKS} --cap-tool-result fetch_logs=500 --margin 0.1 --store trials"
OPTIMIZE = (
    f"tollgraph optimize {_ON_TASKS} "
    "--models gpt-5.4-mini,gpt-5.4-nano --margin 0.1 --max-cost-usd 10 --store trials"
)
ROLL_OUT = "tollgraph run --store live -- python -m examples.oncall.app 40"
COMPARE = "tollgraph compare today optimized --store live"
_OWN_SETTINGS = ("TOLLGRAPH_", "OTEL_", "OPENAI_", "ONCALL_")  # the user's would send the example elsewhere
# Other alerts than those that the app is sent.
TASKS = range(1_000, 1_040)


def task(number: int) -> dict[str, str]:
    service = SERVICES[number % len(SERVICES)]
    severity = "high" if service in ("checkout", "payments") else "medium"
    expected = f"The cause is {fault_of(service, number)}, and the severity is {severity}"
    return {"input": alert(number), "expected": expected}


class Walk:
    def __init__(self, folder: Path, server: ModelServer) -> None:
        self._folder = folder
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(_OWN_SETTINGS)}
        self._environment = inherited | {
            "OPENAI_BASE_URL": f"{server.url}/v1",
            "OPENAI_API_KEY": "none",
            "LANGSMITH_TRACING": "false",
            "ONCALL_FLAWS": FLAWS,
            "PYTHONPATH": str(Path(__file__).parents[2]),
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")]),
        }

    def run(self, command: str) -> str:
        print(f"\n$ {command}", flush=True)
        done = subprocess.run(
            [sys.executable, "-m", *shlex.split(command)],
            cwd=self._folder,
            env=self._environment,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            check=False,
        )
        if done.returncode:
            raise SystemExit(done.returncode)
        is_the_apps = command.startswith("tollgraph run")
        print(
            f"({len(done.stdout.splitlines())} answers)" if is_the_apps else done.stdout.rstrip(), flush=True
        )
        return done.stdout

    def write_tasks(self) -> None:
        (self._folder / "tasks.jsonl").write_text(
            "".join(f"{json.dumps(task(number))}\n" for number in TASKS)
        )

    def paste(self, screen: str) -> None:
        _, start, rest = screen.partition("[rollouts.")
        if not start:
            raise SystemExit("No design was shown to hold, so there is nothing to roll out.")
        table = "".join(f"{line.strip()}\n" for line in (start + rest).splitlines())
        (self._folder / "tollgraph.toml").write_text(table.replace("share = 0.1", "share = 0.5"))
        print("\nThat table is now in tollgraph.toml, with a share of 0.5, since there are few requests.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m examples.oncall", description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder, for the tasks, the config and the stores")
    folder = parser.parse_args().folder
    if folder.exists():
        parser.error(f"{folder} exists. Name a new folder.")
    folder.mkdir(parents=True)
    print("The model is scripted, so these figures say nothing of real models.")
    with ModelServer(oncall_script, strict_caching=True) as server:
        walk = Walk(folder, server)
        walk.write_tasks()
        for command in (RECORD, ADVISE, TRY):
            walk.run(command)
        walk.paste(walk.run(OPTIMIZE))
        server.clock.skip(3_600)  # Its first alerts were sent before, and must not be found in the cache.
        walk.run(ROLL_OUT)
        walk.run(COMPARE)


if __name__ == "__main__":
    main()
