"""Draws docs/graph.svg from the recording that `tollgraph demo` loads. Run: python docs/draw_graph.py"""

import tempfile
from pathlib import Path

from tollgraph.reports.exports import export

from tollgraph.analysis.bill.report import build_report
from tollgraph.cli.commands.demo import load_recording
from tollgraph.config.schema import Config
from tollgraph.profiles.filters import Filters
from tollgraph.profiles.loading import open_profile
from tollgraph.store.store import Store

PICTURE = Path(__file__).with_name("graph.svg")

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        load_recording(Store(folder))
        profile = open_profile((), folder, Config(), Filters())
        PICTURE.write_bytes(export("svg", profile, build_report(profile)).encode())
