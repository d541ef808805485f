"""The app in a process pool. Each line of input is a JSON list of questions, and gets a line of answers."""

import json
import multiprocessing
import sys

from examples.hosts.agents import answer

if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        for line in sys.stdin:
            print(json.dumps(pool.map(answer, json.loads(line), chunksize=1)), flush=True)
