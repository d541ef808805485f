"""LlamaIndex: the supervisor's tools run the workers."""

import asyncio

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.openai import OpenAI

from examples.frameworks.design import MODEL, PROMPTS, QUESTION, look_up_order


def build():
    def agent(name, *tools):
        # Its agents stream, and a stream from anywhere but openai.com has usage only if that is asked for.
        llm = OpenAI(MODEL, additional_kwargs={"stream_options": {"include_usage": True}})
        return FunctionAgent(name=name, system_prompt=PROMPTS[name], llm=llm, tools=list(tools))

    researcher, writer = agent("research", look_up_order), agent("drafter")

    async def research(task: str) -> str:
        """Find facts about an order."""
        return str(await researcher.run(task))

    async def drafter(task: str) -> str:
        """Write the reply."""
        return str(await writer.run(task))

    return agent("supervisor", research, drafter)


def answer(question):
    async def main():
        return str(await build().run(question))

    return asyncio.run(main())


if __name__ == "__main__":
    print(answer(QUESTION))
