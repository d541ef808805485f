"""Answer some support tickets under tollgraph: `python -m examples.support --help`."""

import os
import shlex

import click
import openai

import tollgraph
from examples.support.design import DESIGNS
from examples.support.desk import Desk
from examples.support.models import Models
from examples.support.run import run_scripted
from examples.support.tickets import make_tickets


@click.command(context_settings={"show_default": True})
@click.option("--requests", type=click.IntRange(min=1), default=60, help="How many tickets to answer.")
@click.option("--seed", default=0, help="Chooses the tickets.")
@click.option(
    "--design", type=click.Choice(list(DESIGNS)), default="flawed", help="lean fixes all six flaws."
)
@click.option(
    "--variant", default="graph", help="The requests' label. baseline makes one strong call instead."
)
@click.option("--store", help="Where to record.  [default: tollgraph's]")
@click.option("--base-url", help="A real OpenAI-compatible API. Its key is read from OPENAI_API_KEY.")
@click.option("--model", help="The model that every agent uses there.")
@click.option("--max-tokens", type=click.IntRange(min=1), default=2000, help="The longest answer there.")
def main(
    requests: int,
    seed: int,
    design: str,
    variant: str,
    store: str | None,
    base_url: str | None,
    model: str | None,
    max_tokens: int,
) -> None:
    """Answer support tickets with a graph of agents, and record what it costs."""
    if bool(base_url) != bool(model):
        raise click.UsageError("Give --base-url and --model together.")
    tollgraph.instrument(store=store, composition=1)
    tickets = make_tickets(requests, seed)

    if base_url:
        click.echo(f"Answering {requests} tickets with {model} at {base_url}.", err=True)
        client = openai.OpenAI(base_url=base_url, api_key=os.environ.get("OPENAI_API_KEY") or "none")
        desk = Desk(Models(client, only_model=model, max_tokens=max_tokens), DESIGNS[design])
        try:
            for ticket in tickets:
                desk.handle(ticket, variant)
        except openai.APIError as error:
            raise click.ClickException(f"The call to {base_url} failed: {error}") from None
    else:
        click.echo(f"Answering {requests} tickets. The model is scripted, so nothing is spent.", err=True)
        total = run_scripted(tickets, DESIGNS[design], variant).total()
        click.echo(
            f"The server counted {total.calls:,} calls, {total.failed_attempts} failed attempts, "
            f"{total.input_tokens:,} tokens in and {total.output_tokens:,} out."
        )

    tollgraph.flush()
    click.echo("Next: tollgraph report" + (f" --store {shlex.quote(store)}" if store else ""), err=True)


if __name__ == "__main__":
    main()
