"""The billed endpoints in OpenAI's style, with readers for those that are no chat: images, audio and jobs."""

import functools
import math
import re

from tollgraph.model import conventions as names
from tollgraph.providers.api import Api, Json, fee_facts, without_usage
from tollgraph.providers.content import count, label, listed, mapping
from tollgraph.providers.openai import APIS, image_facts, token_facts


def _spoken_facts(heard: Json) -> Json:
    """The audio endpoints spell the details without an s."""
    usage = mapping(heard.get("usage"))
    details = {f"{side}_tokens_details": usage.get(f"{side}_token_details") for side in ("input", "output")}
    return token_facts(heard | {"usage": details | usage})


def _image_facts(heard: Json) -> Json:
    facts = image_facts(heard)
    return facts if facts.get(names.OUTPUT_TOKENS) else facts | fee_facts(images=heard.get("images"))


def _svg_calls(heard: Json) -> list[Json]:
    usage = mapping(heard.get("svg_usage"))
    facts = token_facts({"usage": usage, "model": usage.get("model")})
    return [facts | {names.REQUEST_MODEL: label(usage.get("model"))}] if usage else []


def _transcription_facts(heard: Json) -> Json:
    facts = _spoken_facts(heard)
    seconds = mapping(heard.get("usage")).get("seconds") or heard.get("duration")
    if names.INPUT_TOKENS in facts or not isinstance(seconds, int | float) or not 0 < seconds < 1e9:
        return facts
    return facts | fee_facts(input_audio_seconds=math.ceil(seconds))


def _characters(body: Json) -> Json:
    """Speech is billed by the character, except on models that are billed by the token."""
    text, by_token = body.get("input"), re.search("gpt-|gemini", str(body.get("model")))
    return {"characters": len(text)} if isinstance(text, str) and not by_token else {}


def _speech_facts(heard: Json) -> Json:
    facts = _spoken_facts(heard)
    return facts if names.INPUT_TOKENS in facts else fee_facts(input_characters=heard.get("characters"))


IMAGES = Api(
    names.IMAGE_GENERATION,
    noted=lambda event: {"images": len(listed(event.get("data")))},
    helpers=_svg_calls,
    kept=("model", "usage", "svg_usage", "images"),
    facts=_image_facts,
)
TRANSCRIPTION = Api(
    names.TRANSCRIPTION, kept=("usage", "duration"), facts=_transcription_facts, usage_marker=b'"usage"'
)
SPEECH = Api(names.SPEECH, asked=_characters, kept=("usage",), facts=_speech_facts)
REALTIME = Api(
    names.REALTIME,
    noted=lambda response: {"error": response.get("status") == "failed"},
    kept=("id", "usage"),
    facts=_spoken_facts,
    envelope="response",
)
VIDEO = without_usage(names.VIDEO_GENERATION)
BATCH = without_usage(names.BATCH)
# Billed by the minute, or carried by a connection that this process does not hold.
VOICE_SESSION = without_usage(names.REALTIME)
OCR = Api(
    names.OCR,
    noted=lambda event: {"pages": count(mapping(event.get("usage_info")).get("pages_processed"))},
    kept=("pages",),
    facts=lambda heard: fee_facts(input_document_pages=heard.get("pages")),
)

# Every path to which a POST is billed, as a pattern.
_ENDPOINTS = {
    **APIS,
    "/images/(generations|edits|variations)": IMAGES,
    "/audio/(transcriptions|translations)": TRANSCRIPTION,
    "/audio/speech": SPEECH,
    "/videos(/edits|/extensions|/[^/]+/remix)?": VIDEO,
    "/batches": BATCH,
    "/realtime/calls(/[^/]+/accept)?|/live/sessions(/[^/]+/(accept|fork))?": VOICE_SESSION,
}
_PATTERNS = [(re.compile(f"({pattern})$"), api) for pattern, api in _ENDPOINTS.items()]


@functools.lru_cache(maxsize=256)
def api_at(path: str, *, under_any_base: bool = False) -> Api | None:
    find = re.Pattern.search if under_any_base else re.Pattern.match
    return next((api for pattern, api in _PATTERNS if find(pattern, path)), None)
