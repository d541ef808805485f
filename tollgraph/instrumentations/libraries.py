"""The libraries that tollgraph traces, and loading the module for one."""

import importlib
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from tollgraph.instrumentations.patching import Patches, Wrapper


class Library(NamedTuple):
    distribution: str
    module: str  # what an app imports
    integration: str  # our module for it, which has `install(patches)`
    oldest: str = "0"  # where older releases are known to lack our hooks
    telltale: str | None = None  # a submodule that tells it from an app's own module of that name


LIBRARIES = (
    Library("openai", "openai", "clients.openai"),
    Library("anthropic", "anthropic", "clients.anthropic"),
    Library("google-genai", "google.genai", "clients.google_genai"),
    Library("botocore", "botocore", "clients.bedrock"),
    Library("ollama", "ollama", "clients.ollama"),
    Library("litellm", "litellm", "clients.litellm"),
    Library("websockets", "websockets", "clients.websockets", telltale="websockets.asyncio"),
    Library("langchain-core", "langchain_core", "frameworks.langgraph"),
    Library("openai-agents", "agents", "frameworks.openai_agents", telltale="agents.run_context"),
    Library("pydantic-ai-slim", "pydantic_ai", "frameworks.pydantic_ai"),
    Library("google-adk", "google.adk", "frameworks.google_adk"),
    Library("crewai", "crewai", "frameworks.crewai"),
    Library("strands-agents", "strands", "frameworks.strands", telltale="strands.agent"),
    Library("smolagents", "smolagents", "frameworks.smolagents"),
    Library(
        "agent-framework-core",
        "agent_framework",
        "frameworks.agent_framework",
        telltale="agent_framework._agents",
    ),
    Library(
        "llama-index-workflows", "workflows", "frameworks.llama_index", telltale="workflows.retry_policy"
    ),
    Library("agno", "agno", "frameworks.agno"),
    Library("mcp", "mcp", "protocols.mcp", oldest="1.19", telltale="mcp.shared"),
    Library("a2a-sdk", "a2a", "protocols.a2a", oldest="1.0", telltale="a2a.types"),
    Library("openfloor", "openfloor", "protocols.open_floor"),
    Library("starlette", "starlette", "hosts.starlette"),
    Library("flask", "flask", "hosts.flask"),
    Library("django", "django", "hosts.django", oldest="3.1"),
    Library("celery", "celery", "hosts.celery", telltale="celery.app"),
    Library("uvicorn", "uvicorn", "hosts.uvicorn"),
    Library("gunicorn", "gunicorn", "hosts.gunicorn", telltale="gunicorn.workers"),
)


def _is_absent(package: ModuleType, submodule: str) -> bool:
    """Whether the package lacks it, found without importing anything. A zipped package is not searched."""
    folders = getattr(package, "__path__", ())
    if submodule in sys.modules or not all(map(os.path.isdir, folders)):
        return False
    parts = submodule.removeprefix(f"{package.__name__}.").split(".")
    paths = (os.path.join(folder, *parts) + suffix for folder in folders for suffix in ("", ".py", ".pyc"))
    return not any(map(os.path.exists, paths))


class LibraryPatches(Patches):
    def __init__(self, library: Library) -> None:
        super().__init__(library.distribution)
        self._library = library
        self.modules: list[str] = []  # those that hold a hook

    def start(self) -> None:
        """Install the integration now, or when the app imports the library."""
        super().when_imported(self._library.module, self._load)

    def _load(self, package: ModuleType) -> None:
        if not (self._library.telltale and _is_absent(package, self._library.telltale)):
            importlib.import_module(f"{__package__}.{self._library.integration}").install(self)

    def _wrapped(self, owner: Any, original: Any, wrapper: Wrapper) -> Any:
        # A host may be imported before gevent patches `ssl`, which wrapt would load too soon.
        if self._library.integration.startswith("hosts."):
            return self._wrapped_plainly(owner, original, wrapper)
        return super()._wrapped(owner, original, wrapper)

    def when_imported(self, module: str, hook: Callable[[ModuleType], object]) -> None:
        """A module that has moved is never imported, so its hook would fail in silence."""
        self.modules.append(module)
        package = self._library.module
        if module.startswith(f"{package}.") and _is_absent(sys.modules[package], module):

            def report_missing(_package: ModuleType) -> None:
                raise ModuleNotFoundError(f"it has no module {module}")

            super().when_imported(package, report_missing)
        else:
            super().when_imported(module, hook)
