"""The tools that tollgraph is compared with or runs under, each in an environment of its own."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
_FOLDER = ROOT / ".cache" / "peers"
_OTEL = "opentelemetry-sdk==1.45.1 opentelemetry-exporter-otlp-proto-http==1.45.1"
_OPENAI = f"openai==3.76.1 {_OTEL}"
# Unpinned, several of these resolve to releases that are years old.
PINS = {
    "official": f"opentelemetry-instrumentation-genai-openai==1.3b0 {_OPENAI}",
    "openinference": f"openinference-instrumentation-openai==0.1.81 {_OPENAI}",
    "openllmetry": f"opentelemetry-instrumentation-openai==0.62.4 {_OPENAI}",
    "openlit": f"openlit==1.45.0 openai==2.54.0 {_OTEL}",
    "logfire": f"logfire==6.2.0 {_OPENAI}",
    "phoenix": f"arize-phoenix==20.26.1 opentelemetry-instrumentation==0.66b1 {_OTEL}",
    "tokenizer": "litellm==1.114.2 tiktoken==0.14.0",
    "hosts": f"gunicorn==27.0.1 gevent==26.9.0 packaging uvicorn celery==5.7.0 ddtrace==4.16.1 {_OPENAI} --editable .",
}


def python_of(peer: str) -> str:
    """Installs the peer on first use, and again when its pins change."""
    folder = _FOLDER / peer
    python, stamp = str(folder / "bin" / "python"), folder / "pins.txt"
    if not stamp.exists() or stamp.read_text() != PINS[peer]:
        print(f"Installing {PINS[peer].split()[0]}", file=sys.stderr)
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
        subprocess.run([*uv, "pip", "install", "--python", python, *PINS[peer].split()], check=True, cwd=ROOT)
        stamp.write_text(PINS[peer])
    return python
