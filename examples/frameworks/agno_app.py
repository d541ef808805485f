"""Agno: the supervisor leads a team."""

from agno.agent import Agent
from agno.models.openai import OpenAIChat
from agno.team import Team

from examples.frameworks.design import MODEL, PROMPTS, QUESTION, look_up_order


def build():
    def options(name):
        return {"name": name, "instructions": PROMPTS[name], "model": OpenAIChat(MODEL), "telemetry": False}

    members = [Agent(**options("research"), tools=[look_up_order]), Agent(**options("drafter"))]
    return Team(members, **options("supervisor"))


def answer(question):
    return build().run(question).content


if __name__ == "__main__":
    print(answer(QUESTION))
