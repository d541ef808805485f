"""tollgraph run -- uvicorn examples.web.fastapi_app:app"""

from urllib.parse import unquote

from fastapi import APIRouter, BackgroundTasks, FastAPI, Request
from fastapi.responses import StreamingResponse

from examples.web.desk import draft, review, triage

tickets = APIRouter()


@tickets.get("/{ticket}")
def answer(ticket: int, request: Request, later: BackgroundTasks):
    question = unquote(request.url.query)
    later.add_task(review, question)
    return StreamingResponse(draft(question, triage(question)))


app = FastAPI()
app.include_router(tickets, prefix="/tickets")


@app.get("/health")
def health():
    return "ok"
