"""Plain SDK calls behind FastAPI, Flask and Celery. Nothing here imports tollgraph."""
