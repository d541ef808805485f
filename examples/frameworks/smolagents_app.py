"""smolagents: the supervisor manages the workers."""

from smolagents import LogLevel, OpenAIModel, ToolCallingAgent, tool

from examples.frameworks import design
from examples.frameworks.design import MODEL, PROMPTS, QUESTION


@tool
def look_up_order(order: str) -> str:
    """Give the status of an order.

    Args:
        order: Its number.
    """
    return design.look_up_order(order)


def build():
    def agent(name, tools=(), workers=()):
        options = {"description": name, "instructions": PROMPTS[name], "verbosity_level": LogLevel.OFF}
        return ToolCallingAgent(list(tools), OpenAIModel(MODEL), name=name, managed_agents=workers, **options)

    return agent("supervisor", workers=[agent("research", [look_up_order]), agent("drafter")])


def answer(question):
    return build().run(question)


if __name__ == "__main__":
    print(answer(QUESTION))
