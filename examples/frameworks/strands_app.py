"""Strands Agents: the workers are the supervisor's tools."""

from strands import Agent, tool
from strands.models.openai import OpenAIModel

from examples.frameworks.design import MODEL, PROMPTS, QUESTION, look_up_order


def build():
    def agent(name, *tools):
        options = {"model": OpenAIModel(model_id=MODEL), "callback_handler": None}
        return Agent(name=name, system_prompt=PROMPTS[name], tools=list(tools), **options)

    return agent("supervisor", agent("research", tool(look_up_order)).as_tool(), agent("drafter").as_tool())


def answer(question):
    return str(build()(question)).strip()


if __name__ == "__main__":
    print(answer(QUESTION))
