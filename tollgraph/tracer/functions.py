"""The app's function that makes a call, which names the call where no agent does.

It goes by the code alone, and not by the calls seen so far, so every process gives a call the same name.
"""

import functools
import inspect
import re
import sys
from types import CodeType, FrameType
from typing import NamedTuple

from tollgraph.model import conventions as names
from tollgraph.tracer.places import STARTERS, Place, source_of

# What lies beyond these is the app's middleware, or only serves it.
_HOSTS = frozenset(("starlette", "fastapi", "flask", "django", "celery", "uvicorn", "gunicorn", "_pytest"))
# A name made only of these says that a model is asked, and not what for.
_GENERAL_WORDS = frozenset("""
    a acall achat acomplete acompletion acreate agenerate ai ainvoke and anthropic api app arun ask async attempt
    azure backoff base bedrock cached call chat chunks claude client complete completion completions create do
    embed embedding embeddings event events execute fetch from gateway gemini gen generate generator get gpt helper
    impl invoke json litellm llm llms make message messages model ollama once open openai post predict prompt
    provider query raw request response retries retry run safe send service stream streaming structured sync text
    tokens try view with agent
""".split())  # noqa: SIM905  # fmt: skip
_DECORATORS = re.compile(r"_*(a?sync_)?(wrap\w*|inner|decorat(ed|or)\w*)")
_PROMPTS = frozenset(("prompt", "system", "system_prompt", "system_message", "user_prompt", "instructions"))
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+")
_MAX_FRAMES = 200
_MAX_LIBRARY_FILES = 4_096
# Most frames are in these, and say nothing.
_library_files: set[str] = set()


class _Function(NamedTuple):
    name: str
    is_helper: bool


def _is_general(name: str) -> bool:
    return all(word.lower() in _GENERAL_WORDS for word in _WORDS.findall(name))


@functools.lru_cache(maxsize=4_096)
def _function(code: CodeType) -> _Function | None:
    """None for a module's own code, and for a decorator's."""
    # "Writer.draft.<locals>.<lambda>" is a part of "Writer.draft".
    nested = [part for part in code.co_qualname.split(".<locals>.") if not part.endswith(">")]
    if not nested or _DECORATORS.fullmatch(nested[-1]):
        return None
    is_body = code.co_flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR)
    if (
        is_body and len(nested) > 1 and _is_general(nested[-1])
    ):  # the `generate` inside a handler that streams
        nested.pop()
    name = nested[-1]
    owner, _, method = name.rpartition(".")
    given = set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    is_helper = _is_general(name) or bool(given & _PROMPTS) or {"model", "messages"} <= given
    return _Function(owner if owner and _is_general(method) else name, is_helper)


def calling_function() -> Place:
    """The nearest that is not a helper such as `ask(prompt)`, else the furthest. Empty if there is none.

    An installed package's functions count only if the app has none of its own here.
    """
    found: dict[bool, Place] = {}  # by whether it is installed
    settled = False
    frame: FrameType | None = sys._getframe()
    for _ in range(_MAX_FRAMES):
        if (frame := frame and frame.f_back) is None:
            break
        if (file := frame.f_code.co_filename) in _library_files:
            continue
        module = str(frame.f_globals.get("__name__"))
        source = source_of(file, module)
        if module in STARTERS or (source.is_installed and source.package in _HOSTS):
            break
        if not source.path:
            if file.endswith(".py") and len(_library_files) < _MAX_LIBRARY_FILES:
                _library_files.add(file)
        elif not (settled and source.is_installed) and (function := _function(frame.f_code)):
            found[source.is_installed] = {
                names.CODE_FUNCTION: function.name,
                names.CODE_FILE: source.path,
                names.CODE_LINE: frame.f_lineno,
            }
            if not function.is_helper:
                if not source.is_installed:
                    break
                settled = True
    return found.get(False) or found.get(True) or {}
