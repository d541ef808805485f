"""Apps with no framework and no marks, on real servers under `tollgraph run`."""

import time

import pytest

from examples.hosts.launch import HOSTS, Host, hosted
from examples.model_server import ModelServer, Reply
from tests.support.frameworks import USER, checked_report, edges
from tests.support.recording import Recording

QUESTIONS = ["Why was I billed" + " again" * times for times in range(6)]
RUN = "python -m tollgraph run -- "
FASTAPI = "uvicorn examples.web.fastapi_app:app --fd {socket}"
FLASK = "gunicorn examples.web.flask_app:app --bind fd://{socket} --no-control-socket --worker-class gevent"
CELERY = HOSTS["celery"].command.replace("hosts.tasks", "web.celery_app")


@pytest.mark.parametrize(
    ("library", "host", "route"),
    [
        ("fastapi", Host(RUN + FASTAPI, path="/tickets/4417"), "/tickets/{ticket}"),
        ("flask", Host(RUN + FLASK, path="/tickets/4417"), "/tickets/<int:ticket>"),
        ("celery", HOSTS["celery"]._replace(command=RUN + CELERY), "answer"),
    ],
    ids=["fastapi", "flask", "celery"],
)
def test_the_report_equals_the_ledger(library, host, route, tmp_path):
    pytest.importorskip(library)
    with (
        ModelServer(lambda prompt: Reply(f"{prompt.agent} is done.", delay=0.01)) as server,
        hosted(host, tmp_path, server.url, lifetime=100) as app,
    ):
        assert set(app.ask(QUESTIONS)) == {"draft is done."}
        deadline = time.monotonic() + 30
        while len(server.ledger) < 18 and time.monotonic() < deadline:  # `review` comes after the answer
            time.sleep(0.05)
    log = (tmp_path / "log").read_text()
    assert "Traceback" not in log
    assert log.count("tollgraph:") == 1  # where the spans are, and no warning

    report = checked_report(Recording(tmp_path / "store"), server, requests=6)
    assert edges(report) == {(USER, "triage"): 6, ("triage", "draft"): 6, ("draft", "review"): 6}
    assert [row.name for row in report.classes] == [route]
    assert any("names are inferred for 18 calls" in warning for warning in report.warnings)
