import re
from datetime import UTC, datetime

import click

from tollgraph.analysis.gaps import counted
from tollgraph.cli.options import changes_store
from tollgraph.cli.output import Output, writes
from tollgraph.config.schema import Config
from tollgraph.model.errors import TollgraphError
from tollgraph.profiles import cache
from tollgraph.profiles.filters import parse_moment
from tollgraph.reports.document import Paragraph
from tollgraph.store.retention import Pruning, prune
from tollgraph.store.store import Store


@click.command()
@click.option("--older-than", required=True, metavar="WHEN", help="An age (90d, 12w, 36h) or a UTC date.")
@click.option("--dry-run", is_flag=True, help="Count what would go, and change nothing.")
@changes_store
@writes()
def command(older_than: str, dry_run: bool, store: Store, config: Config, output: Output) -> None:
    """Delete old traces from the store.

    A trace goes whole, once all of its spans are older than WHEN. It is safe while apps, receivers and
    reports use the store. Old traces that you import later are kept, until you prune again.

    \b
    tollgraph prune --older-than 90d
    """
    cutoff = _cutoff(older_than)
    if not dry_run:
        cache.forget(store, cutoff.timestamp())  # First, because it makes room on a full disk.
    done = prune(store, cutoff, config, dry_run=dry_run)
    output.show(done, lambda: [Paragraph([_sentence(done, store.location)], lead=True)])


def _cutoff(text: str) -> datetime:
    if re.fullmatch(r"[\d.\s]+m", text.strip().lower()):
        raise TollgraphError(f"{text} could be minutes or months. Give days or hours, such as 90d or 0.5h.")
    cutoff = parse_moment(text)
    if cutoff is None or cutoff > datetime.now(UTC):
        raise TollgraphError(f"{text} is in the future. To delete every trace so far, use --older-than 0s.")
    return cutoff


def _sentence(done: Pruning, location: str) -> str:
    before = f"from before {done.cutoff:%Y-%m-%d %H:%M} UTC"
    kept = f"{counted(done.traces_kept, 'trace')}"
    if not done.traces:
        return f"{location} has no trace {before}. It holds {kept}."
    gone = f"{counted(done.traces, 'trace')} ({counted(done.spans, 'span')}) {before}"
    if done.dry_run:
        return f"Would delete {gone}, and leave {kept} in {location}. Nothing was changed."
    return f"Deleted {gone}, which leaves {kept} in {location}."
