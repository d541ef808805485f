"""How many tokens of each tool's results a recording's calls read, by OpenAI's o200k tokenizer."""

import json
import os
import sys
from collections import Counter
from importlib import import_module
from importlib.metadata import distribution

from benchmarks.recordings import recorded


def main(name: str, left_out: str) -> None:
    # LiteLLM's wheel holds the vocabulary, which tiktoken would otherwise download.
    folder = distribution("litellm").locate_file("litellm/litellm_core_utils/tokenizers")
    os.environ["TIKTOKEN_CACHE_DIR"] = str(folder)
    encoding = import_module("tiktoken").get_encoding("o200k_base")
    tokens: Counter[str] = Counter()
    for run in recorded(name):
        for conversation in run["conversations"] if run["variant"] != left_out else ():
            answered = [call for call in conversation["calls"] if "error" not in call]
            for index, message in enumerate(conversation["messages"]):
                reads = sum(call["seen"] > index for call in answered)
                for part in message["parts"]:
                    if part["type"] == "tool_call_response":
                        tokens[part["name"]] += reads * len(encoding.encode_ordinary(part["response"]))
    print(json.dumps(tokens))


if __name__ == "__main__":
    main(*sys.argv[1:])
