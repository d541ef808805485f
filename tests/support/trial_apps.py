"""Small apps and tasks for trying changes on. The provider is in tests/experiments/conftest.py."""

import openai

import tollgraph


def rows(count):
    return [{"id": f"t{n}", "input": f"Say {n}", "expected": str(n)} for n in range(count)]


def asker():
    client = openai.OpenAI(max_retries=0)

    def ask(agent, text, model="large"):
        messages = [{"role": "system", "content": f"You are {agent}."}, {"role": "user", "content": text}]
        with tollgraph.agent(agent):
            return client.chat.completions.create(model=model, messages=messages).choices[0].message.content

    return ask


def solver():
    ask = asker()
    return lambda question: ask("solver", question)
