from importlib import resources
from pathlib import Path

import click

from tollgraph.cli.commands.report import screen
from tollgraph.cli.options import Source
from tollgraph.cli.output import Output, writes
from tollgraph.config.schema import Config
from tollgraph.model.conventions import INCOMING_FOLDER
from tollgraph.model.errors import TollgraphError
from tollgraph.profiles.empty_message import DEMO_STORE
from tollgraph.store.imports.files import import_paths
from tollgraph.store.store import Store

RECORDING = resources.files("tollgraph.cli") / "demo.jsonl.gz"
# Tells a store that the demo filled from one that holds the user's traces.
MARKER = Path("demo", "about.txt")
ABOUT = "A recorded customer-support graph, with a scripted model and made-up times."


def load_recording(store: Store) -> None:
    is_demo = MARKER.name in store.folder.names(MARKER.parent.name)
    if not is_demo and (store.files() or store.folder.names(INCOMING_FOLDER)):
        raise TollgraphError(
            f"{store.location} already holds traces, and the demo would be added to their bill.\n"
            "Choose an empty folder with --store."
        )
    if not store.files():
        store.folder.write(MARKER.as_posix(), f"{ABOUT}\n".encode())
        with resources.as_file(RECORDING) as path:
            import_paths([path], store, Config())


@click.command()
@click.option("--store", default=DEMO_STORE, metavar="PATH", help=f"An empty store. Default: ./{DEMO_STORE}.")
@writes()
def command(store: str, output: Output) -> None:
    """Load a recorded example and show its report."""
    store = store or DEMO_STORE  # An empty name would mean the user's own store.
    try:
        load_recording(Store(store))
    except OSError as error:
        raise TollgraphError(f"Cannot write to {store}: {error.strerror}. Choose another --store.") from None
    output.warn([ABOUT, ""])
    source = Source(store=store)
    traces = source.open()
    report = traces.brief_report() if output.is_screen else traces.report()
    output.show(report, lambda: screen(report, source))
