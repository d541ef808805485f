"""Calls outside any agent take the name of the app's function."""

import functools

import tollgraph


def ask_llm():
    with tollgraph.model_call("gpt-5") as call:
        call.usage(10, 1)


def oracle(prompt):
    ask_llm()


def timed(function):
    @functools.wraps(function)
    def wrapper():
        function()

    return wrapper


class Researcher:
    def run(self):
        timed(ask_llm)()

    def plan(self):
        return [oracle(text) for text in "ab"]


def summarise():
    def generate():
        yield ask_llm()

    return generate()


def agents(recording):
    return {row.name: row.calls for row in recording.report().agents}


def test_helpers_and_decorators_are_passed_over(recording):
    with tollgraph.request():
        Researcher().run()
        Researcher().plan()
        list(summarise())
    assert agents(recording) == {"Researcher": 1, "Researcher.plan": 2, "summarise": 1}


def test_nothing_is_inferred_in_a_request_that_has_an_agent(recording):
    with tollgraph.request():
        Researcher().run()
        with tollgraph.agent("writer"):
            ask_llm()
    assert agents(recording) == {"(unattributed)": 1, "writer": 1}
    assert not any("inferred" in warning for warning in recording.report().warnings)
