"""Check `try` against real models: `python -m examples.support.local.moving`."""

import math
import os
import shutil
import sys
from statistics import fmean

import click
import openai

import tollgraph
from examples.support.local import install, server
from tollgraph.reports.screens.trial import trial_screen
from tollgraph.reports.terminal import print_document

TODAY, SMALLER = "SmolLM2-360M-Instruct", "SmolLM2-135M-Instruct"
PRICES = {TODAY: 0.36, SMALLER: 0.135}  # made up: USD per million tokens, in or out
CAPITALS = {
    "Australia": "Canberra", "Brazil": "Bras", "Canada": "Ottawa", "Egypt": "Cairo", "France": "Paris",
    "Japan": "Tokyo", "Kenya": "Nairobi", "Morocco": "Rabat", "Nigeria": "Abuja", "Peru": "Lima",
    "Switzerland": "Bern", "Turkey": "Ankara",
}  # fmt: skip
TASKS = [{"input": f"What is the capital of {land}?", "expected": city} for land, city in CAPITALS.items()]
FOLDER = install.CACHE / "moving"


def ask(client: openai.OpenAI, model: str, question: str) -> tuple[str, int]:
    """The answer and its tokens. With no sampling and no cache, they are the same each time."""
    reply = client.chat.completions.create(
        model=model,
        messages=[{"role": "user", "content": question}],
        temperature=0,
        max_tokens=12,
        extra_body={"cache_prompt": False},
    )
    return reply.choices[0].message.content, reply.usage.total_tokens


def run_directly(client: openai.OpenAI, model: str) -> tuple[float, float]:
    """The mean score and cost, without tollgraph."""
    replies = [(task["expected"], *ask(client, model, task["input"])) for task in TASKS]
    score = fmean(city.lower() in answer.lower() for city, answer, _ in replies)
    return score, fmean(tokens for *_, tokens in replies) * PRICES[model] / 1e6


@click.command()
@click.option("--threads", type=click.IntRange(min=1), default=os.cpu_count(), help="For the models.")
def main(threads: int) -> None:
    """Move an agent to a smaller local model with `try`, and compare its figures with a direct run of both."""
    program = install.llama_server()
    shutil.rmtree(FOLDER, ignore_errors=True)
    (FOLDER / "models").mkdir(parents=True)
    for model in PRICES:
        (FOLDER / "models" / f"{model}.gguf").symlink_to(install.model_file(f"HuggingFaceTB/{model}"))
    config = FOLDER / "tollgraph.toml"
    config.write_text(
        "".join(f'[models."{name}"]\ninput = {usd}\noutput = {usd}\n' for name, usd in PRICES.items())
    )
    os.environ.update(TOLLGRAPH_CONFIG=str(config), no_proxy="127.0.0.1")

    with server.serve(program, FOLDER / "models", FOLDER / "server.log", threads) as url:
        client = openai.OpenAI(base_url=f"{url}/v1", api_key="none")
        direct = [run_directly(client, model) for model in (TODAY, SMALLER)]
        app = tollgraph.agent("geographer")(lambda question: ask(client, TODAY, question)[0])
        trial = tollgraph.try_change(
            TASKS,
            app,
            judge=tollgraph.contains,
            move={"geographer": SMALLER},
            concurrency=1,
            store=FOLDER / "store",
        )

    print_document(trial_screen(trial), sys.stdout)
    tried = [(side.score, side.cost_per_request_usd) for side in (trial.today, trial.changed)]
    for model, ours, theirs in zip(PRICES, tried, direct, strict=True):
        click.echo(
            f"{model}: try {ours[0]:.1%} for ${ours[1]:.10f}, direct {theirs[0]:.1%} for ${theirs[1]:.10f}"
        )
        if not all(math.isclose(*pair, rel_tol=1e-6) for pair in zip(ours, theirs, strict=True)):
            sys.exit("The figures differ.")
    click.echo("The figures are equal.")


if __name__ == "__main__":
    main()
