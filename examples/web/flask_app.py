"""tollgraph run -- gunicorn examples.web.flask_app:app"""

from urllib.parse import unquote

from flask import Flask, Response, request

from examples.web.desk import draft, review, triage

app = Flask(__name__)


@app.get("/tickets/<int:ticket>")
def answer(ticket):
    question = unquote(request.query_string)
    response = Response(draft(question, triage(question)))
    response.call_on_close(lambda: review(question))
    return response


@app.get("/health")
def health():
    return "ok"
