"""A Celery queue in the current folder. Run as a program, it sends questions, read as `pool` reads them."""

import json
import sys
from pathlib import Path

from celery import Celery

for folder in ("messages", "results"):
    Path(folder).mkdir(exist_ok=True)
app = Celery(broker="filesystem://", backend=f"file://{Path.cwd()}/results")
app.conf.broker_transport_options = {
    "data_folder_in": "messages",
    "data_folder_out": "messages",
    "polling_interval": 0.01,
}
# With a limit on prefetching, a worker on this broker idles for seconds between tasks.
app.conf.worker_prefetch_multiplier = 0
app.conf.worker_enable_remote_control = False

if __name__ == "__main__":
    for line in sys.stdin:
        results = [app.send_task("answer", [question]) for question in json.loads(line)]
        print(json.dumps([result.get(timeout=60, interval=0.01) for result in results]), flush=True)
