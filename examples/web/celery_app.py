"""tollgraph run -- celery --app examples.web.celery_app worker"""

from examples.hosts.broker import app
from examples.web.desk import draft, review, triage


@app.task(name="answer")
def answer(question):
    reply = "".join(draft(question, triage(question)))
    review(question)
    return reply
