from contextlib import suppress

import tollgraph


def test_each_recipient_has_its_state_and_attempts(recording):
    recipients = ("idle", "busy", "done", "broken")
    with tollgraph.request("refund"), tollgraph.agent("triage"):
        queue = {name: tollgraph.inject(to=name, retries=2 if name == "done" else 0) for name in recipients}
    with tollgraph.extract(queue["done"]), tollgraph.agent("done"):
        pass
    with suppress(ValueError), tollgraph.extract(queue["broken"]), tollgraph.agent("broken"):
        raise ValueError
    with tollgraph.extract(queue["busy"]), tollgraph.agent("busy"):
        waited_ns = recording.spans("receive done")[0].start - recording.spans("send done")[0].start
        rows = recording.traces().sql("SELECT recipient, caller, state, attempts, waiting_ns FROM deliveries")

    assert {row["recipient"]: (row["caller"], row["state"], row["attempts"]) for row in rows} == {
        "idle": ("triage", "stalled", 1),
        "busy": ("triage", "started", 1),
        "done": ("triage", "finished", 3),
        "broken": ("triage", "failed", 1),
    }
    waiting = {row["recipient"]: row["waiting_ns"] for row in rows}
    assert (waiting["idle"], waiting["done"]) == (None, waited_ns)


def test_the_recipients_own_store_has_one_whole_request(recording):
    with tollgraph.request("refund"), tollgraph.agent("triage"):
        message = tollgraph.inject(to="billing")
    recording.store /= "recipient"
    tollgraph.instrument(store=recording.store)
    with tollgraph.extract(message), tollgraph.agent("billing"), tollgraph.model_call("gpt-4.1") as call:
        call.usage(100, 10)

    traces = recording.traces()
    assert traces.sql("SELECT class, incomplete FROM requests") == [{"class": "refund", "incomplete": False}]
    assert [(edge.caller, edge.callee) for edge in traces.report().edges] == [("triage", "billing")]
