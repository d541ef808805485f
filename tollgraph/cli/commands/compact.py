import click

from tollgraph.analysis.gaps import counted
from tollgraph.cli.options import changes_store
from tollgraph.cli.output import Output, writes
from tollgraph.config.schema import Config
from tollgraph.profiles.ahead import profile_ahead
from tollgraph.reports.document import Paragraph
from tollgraph.store.compaction import compact
from tollgraph.store.incoming import take_in
from tollgraph.store.store import Store


@click.command()
@changes_store
@writes()
def command(store: Store, config: Config, output: Output) -> None:
    """Merge the store's small files, and drop repeated spans.

    A large local store is then profiled, so that the next report is quick.
    No figure changes, and it is safe while apps, receivers and reports use the store.
    """
    output.warn(take_in(store, config))
    done = compact(store, config)
    sentence = f"{store.location} is already compact."
    if done.files_read:
        repeats = f" Dropped {counted(done.repeated_spans, 'repeated span')}." if done.repeated_spans else ""
        sentence = (
            f"Merged {counted(done.files_read, 'file')} of {store.location} into {done.files_written:,}, "
            f"with {counted(done.spans, 'span')}.{repeats}"
        )
    if profile_ahead(store, config).profiled_any:
        sentence += " It is now profiled, so the next report is quick."
    output.show(done, lambda: [Paragraph([sentence], lead=True)])
