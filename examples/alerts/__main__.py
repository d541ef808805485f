"""Sends a request a second to `tollgraph serve`, for trying the alert rules. Ctrl-C stops it."""

import argparse
import os
import time
from contextlib import suppress

import openai

import tollgraph
from examples.alerts.desk import FAULTS, QUEUE_SPANS, answer, script
from examples.model_server import ModelServer

parser = argparse.ArgumentParser(prog="python -m examples.alerts", description=__doc__)
parser.add_argument("--endpoint", default="http://127.0.0.1:4318", help="the receiver")
parser.add_argument("--fault", choices=FAULTS, help="plant this in every request")
options = parser.parse_args()

os.environ["OTEL_BSP_MAX_QUEUE_SIZE"] = str(QUEUE_SPANS)
tollgraph.instrument(store=False, otlp_endpoint=options.endpoint)
print(f"Sending a request a second to {options.endpoint}. Ctrl-C stops it.", flush=True)
with ModelServer(script) as server, suppress(KeyboardInterrupt):
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="none")
    while True:
        answer(client, "orders", options.fault)
        server.ledger.clear()
        time.sleep(1)
