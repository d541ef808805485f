"""The app itself: triage reads a question, and billing answers it.

TRACING says who switches tollgraph on: "app" (the default), "launcher" for `tollgraph run`, or "nobody".
"""

import os
from contextlib import nullcontext

import openai
from opentelemetry import trace

TRACING = os.environ.get("TRACING", "app")
if TRACING == "nobody":
    request = agent = nullcontext
else:
    from tollgraph import agent, instrument, request

    if TRACING == "app":
        instrument()

tracer = trace.get_tracer("helpdesk")  # for the app's own spans, if it has a tracer such as ddtrace
completions = openai.OpenAI(max_retries=0).chat.completions


def ask_model(name: str, question: str) -> str:
    messages = [{"role": "system", "content": f"You are {name}."}, {"role": "user", "content": question}]
    return completions.create(model="gpt-4o-mini", messages=messages).choices[0].message.content


def answer(question: str) -> str:
    with request("support"), agent("triage"):
        summary = ask_model("triage", question)
        with tracer.start_as_current_span("escalate"), agent("billing"):
            return ask_model("billing", f"{question} {summary}")
