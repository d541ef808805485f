"""The app as a Celery task."""

from examples.hosts.agents import answer
from examples.hosts.broker import app

app.task(answer, name="answer")
