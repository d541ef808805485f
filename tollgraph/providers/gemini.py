"""Gemini's wire format, whose counts leave out thoughts and the prompts of built-in tools."""

import re
from collections import Counter
from typing import Any

from tollgraph.model import conventions as names
from tollgraph.model.units import as_attributes
from tollgraph.prompts.prompt import Prompt
from tollgraph.providers.api import Api, Json, fee_facts, without_usage
from tollgraph.providers.content import count, label, listed, mapping, text_of, total
from tollgraph.providers.messages import prompt_of

_TRAFFIC_TIERS = {
    "ON_DEMAND_PRIORITY": "priority",
    "ON_DEMAND_FLEX": "flex",
    "PROVISIONED_THROUGHPUT": "provisioned",
}
# A document's pages are billed as images.
_MEDIA = {"AUDIO": "audio", "IMAGE": "image", "DOCUMENT": "image", "VIDEO": "video"}
_DETAILS = {
    "promptTokensDetails": "input_{}",
    "toolUsePromptTokensDetails": "input_{}",
    "cacheTokensDetails": "cache_{}_read",
    "candidatesTokensDetails": "output_{}",
}


def declared_tools(tools: Any) -> list[Any]:
    """Gemini groups its functions."""
    return [
        declared
        for tool in listed(tools)
        for declared in listed(
            mapping(tool).get("functionDeclarations") or mapping(tool).get("function_declarations") or [tool]
        )
    ]


def _prompt(body: Json) -> Prompt:
    tools = declared_tools(body.get("tools"))
    contents = [{"role": "user", **mapping(content)} for content in listed(body.get("contents"))]
    return prompt_of(body.get("systemInstruction") or body.get("system_instruction"), tools, contents, body)


def _text(event: Json) -> str:
    contents = (mapping(mapping(candidate).get("content")) for candidate in listed(event.get("candidates")))
    return text_of(
        [part for c in contents for part in listed(c.get("parts")) if not mapping(part).get("thought")]
    )


def _media_counts(usage: Json) -> Json:
    counts: Counter[str] = Counter()
    for key, unit in _DETAILS.items():
        for detail in map(mapping, listed(usage.get(key))):
            if modality := _MEDIA.get(str(detail.get("modality"))):
                counts[unit.format(modality)] += count(detail.get("tokenCount")) or 0
    if "promptTokensDetails" not in usage and "promptTokenDetails" in usage:  # as embeddings spell it
        return _media_counts(usage | {"promptTokensDetails": usage["promptTokenDetails"]})
    return as_attributes(**counts)


def _grounding(event: Json) -> Json:
    """A stream may give the queries in any of its pieces. The second names are those of the SDK's copy."""
    queries = set()
    for candidate in map(mapping, listed(event.get("candidates"))):
        found = mapping(candidate.get("groundingMetadata") or candidate.get("grounding_metadata"))
        queries |= set(map(label, listed(found.get("webSearchQueries") or found.get("web_search_queries"))))
    return {"searches": dict.fromkeys(queries - {None}, True)}


def billed_searches(queries: int | None, model: str) -> int | None:
    """Before Gemini 3, a grounded prompt costs one search, however many queries it made."""
    return 1 if queries and re.search(r"gemini-[12]\b", model) else queries or None


def _facts(heard: Json) -> Json:
    usage = mapping(heard.get("usageMetadata"))
    model = str(heard.get("modelVersion") or heard.get("model_version"))
    facts: Json = {
        names.RESPONSE_ID: label(heard.get("responseId")),
        names.RESPONSE_MODEL: label(heard.get("modelVersion")),
        names.SERVICE_TIER: label(usage.get("serviceTier"))
        or _TRAFFIC_TIERS.get(str(usage.get("trafficType"))),
        names.WEB_SEARCHES: billed_searches(len(mapping(heard.get("searches"))), model),
    }
    if count(usage.get("promptTokenCount")) is None:
        return facts
    # Gemini leaves out any count that is zero.
    read = total(usage["promptTokenCount"], usage.get("toolUsePromptTokenCount"))
    written = total(0, usage.get("candidatesTokenCount"))
    # Adapters for other models, such as ADK's, count thoughts among the candidates. The total shows it.
    if usage.get("totalTokenCount") != total(read, written):
        written = total(written, usage.get("thoughtsTokenCount"))
    return facts | {
        names.INPUT_TOKENS: read,
        names.OUTPUT_TOKENS: written,
        names.CACHE_READ_TOKENS: total(0, usage.get("cachedContentTokenCount")),
        names.REASONING_TOKENS: count(usage.get("thoughtsTokenCount")),
        **_media_counts(usage),
    }


def _embedding_prompt(body: Json) -> Prompt:
    items = listed(body.get("requests") or body.get("instances") or [body])
    return prompt_of(None, None, [text_of(item) for item in items])


def _embedding_facts(heard: Json) -> Json:
    embeddings = (mapping(mapping(found).get("embeddings")) for found in listed(heard.get("predictions")))
    on_vertex = total(*(mapping(embedding.get("statistics")).get("token_count") for embedding in embeddings))
    return _facts({"usageMetadata": {"promptTokenCount": on_vertex}} | heard)


def _live_notes(event: Json) -> Json:
    return _grounding({"candidates": [event.get("serverContent")]})


def _live_facts(heard: Json) -> Json:
    """The Gemini API's Live says "response" where the others say "candidates"."""
    usage = {
        key.replace("response", "candidates"): n for key, n in mapping(heard.get("usageMetadata")).items()
    }
    return _facts(heard | {"usageMetadata": usage})


def _images(event: Json) -> Json:
    """An image that a safety filter held back leaves a prediction with no picture."""
    made = map(mapping, listed(event.get("predictions")))
    return {"images": sum("bytesBase64Encoded" in image or "gcsUri" in image for image in made)}


GENERATE = Api(
    "generate_content",
    prompt=_prompt,
    text=_text,
    noted=_grounding,
    kept=("searches", "responseId", "modelVersion", "usageMetadata"),
    facts=_facts,
    sdk="google-genai",
    usage_marker=b"usageMetadata",
)
EMBED = Api(
    "embeddings",
    prompt=_embedding_prompt,
    kept=("usageMetadata", "predictions"),
    facts=_embedding_facts,
)
LIVE = Api(names.REALTIME, noted=_live_notes, kept=("searches", "usageMetadata"), facts=_live_facts)
IMAGEN = Api(
    names.IMAGE_GENERATION,
    noted=_images,
    kept=("images",),
    facts=lambda heard: fee_facts(images=heard.get("images")),
)
_BATCH = without_usage(names.BATCH)
_METHODS = {
    "generateContent": GENERATE,
    "streamGenerateContent": GENERATE,
    "embedContent": EMBED,
    "batchEmbedContents": EMBED,
    "predictLongRunning": without_usage(names.VIDEO_GENERATION),
    "batchGenerateContent": _BATCH,
    "asyncBatchEmbedContent": _BATCH,
}
# One method, `predict`, serves several kinds of model.
_PREDICTORS = {"embed": EMBED, "image|try-on": IMAGEN}


def route(path: str) -> tuple[Api | None, str]:
    """The format and the model that a path such as `…/models/NAME:generateContent` names."""
    model, _, method = path.rpartition("/")[2].partition(":")
    if model == "batchPredictionJobs":
        return _BATCH, ""
    if method == "predict":
        return next((api for kind, api in _PREDICTORS.items() if re.search(kind, model)), None), model
    return _METHODS.get(method), model
