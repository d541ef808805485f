"""Microsoft Agent Framework: the workers are the supervisor's tools."""

import asyncio

from agent_framework import Agent
from agent_framework.openai import OpenAIChatCompletionClient

from examples.frameworks.design import MODEL, PROMPTS, QUESTION, look_up_order


def build():
    def agent(name, *tools):
        return Agent(OpenAIChatCompletionClient(model=MODEL), PROMPTS[name], name=name, tools=list(tools))

    return agent("supervisor", agent("research", look_up_order).as_tool(), agent("drafter").as_tool())


def answer(question):
    return asyncio.run(build().run(question)).text


if __name__ == "__main__":
    print(answer(QUESTION))
