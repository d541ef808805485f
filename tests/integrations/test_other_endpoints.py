"""Billed endpoints other than chat, through google-genai, LiteLLM and OpenAI Agents."""

# ruff: noqa: F811
import io

import openai
import pytest

import tollgraph
from tests.support.billing import NO_PRICE, NO_USAGE, bill, conversing, serving
from tests.support.driving import in_loop, settled
from tests.support.fixtures import is_async  # noqa: F401

genai = pytest.importorskip("google.genai")
litellm = pytest.importorskip("litellm")
agents = pytest.importorskip("agents")

IMAGEN = {"model": "imagen-4.0-generate-001", "prompt": "A gate"}
PICTURES = {
    "predictions": [
        {"bytesBase64Encoded": "YQ=="},
        {"bytesBase64Encoded": "Yg=="},
        {"raiFilteredReason": "no"},
    ]
}
VEO = {"model": "veo-3.0-generate-001", "prompt": "A gate"}
DRAWN = {"created": 1, "data": [], "usage": {
    "input_tokens": 100, "output_tokens": 1_000, "total_tokens": 1_100,
    "input_tokens_details": {"text_tokens": 100, "image_tokens": 0},
}}  # fmt: skip


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("vertexai", [False, True])
@in_loop
async def test_google_images_videos_and_batches(recording, is_async, vertexai):
    source = "gs://bucket/in.jsonl" if vertexai else "files/in"
    batch = {"model": "gemini-2.5-flash", "src": source}
    cases = [("batches", "create", batch, {"name": "batches/a"}, "batch", NO_USAGE)]
    if vertexai:  # the SDK refuses these two without it
        cases += [
            ("models", "generate_videos", VEO, {"name": "operations/a"}, "video_generation", NO_USAGE),
            ("models", "generate_images", IMAGEN, PICTURES, "image_generation", NO_PRICE),
        ]
    for resource, method, arguments, response, *_ in [("batches", "list", {}, {}), *cases]:
        with serving(response) as url:
            client = genai.Client(api_key="none", vertexai=vertexai, http_options={"base_url": url})
            await settled(getattr(getattr(client.aio if is_async else client, resource), method)(**arguments))
    calls = [span.attributes for span in recording.spans()]
    assert [call["gen_ai.request.model"] for call in calls] == [case[2]["model"] for case in cases]
    assert calls[-1].get("tollgraph.usage.images") == (2 if vertexai else None)
    assert bill(recording) == [case[4:] for case in cases]


@in_loop
async def test_gemini_live(recording, monkeypatch):
    used = {"usageMetadata": {
        "promptTokenCount": 1_000, "promptTokensDetails": [{"modality": "AUDIO", "tokenCount": 600}],
        "responseTokenCount": 100, "responseTokensDetails": [{"modality": "AUDIO", "tokenCount": 100}],
    }}  # fmt: skip
    usd = (400 * 0.75 + 600 * 3 + 100 * 12) / 1e6
    speaks = {"serverContent": {"modelTurn": {"parts": [{"text": "Hi"}]}}}
    stops = {"serverContent": {"turnComplete": True}}
    turns = [
        [speaks, speaks | used, stops | used],
        [speaks, stops],
        [used, speaks, stops],
        [speaks, stops | used],
    ]
    # The SDK insists on TLS, which the test's server lacks.
    connect = genai.live.ws_connect
    monkeypatch.setattr(
        genai.live, "ws_connect", lambda uri, ssl=None, **more: connect(uri.replace("wss:", "ws:"), **more)
    )
    with conversing([{"setupComplete": {}}], *turns) as url:
        client = genai.Client(api_key="none", http_options={"base_url": url})
        async with client.aio.live.connect(model="gemini-3.8-live") as session:
            for turn in turns:
                if turn is turns[0]:
                    await session.send_client_content(turns={"parts": [{"text": "Hello"}]})
                else:
                    await session.send_realtime_input(text="Hello")
                assert len([message async for message in session.receive()]) == len(turn)
    assert bill(recording) == [
        ("realtime", usd),
        ("realtime", usd),
        ("realtime", NO_USAGE),
        ("realtime", usd),
    ]


@in_loop
async def test_litellm(recording, is_async):
    sound = {"_bytes": "sound", "_type": "audio/mpeg"}
    video = {"id": "a", "object": "video", "status": "queued", "created_at": 1}
    flash = {
        "candidates": [{"content": {"parts": [{"inlineData": {"mimeType": "image/png", "data": "YQ=="}}]}}],
        "usageMetadata": {
            "promptTokenCount": 100, "candidatesTokenCount": 1_000, "totalTokenCount": 1_100,
            "candidatesTokensDetails": [{"modality": "IMAGE", "tokenCount": 1_000}],
        },
    }  # fmt: skip
    batch = {"completion_window": "24h", "endpoint": "/v1/responses", "input_file_id": "file"}
    scan = {
        "model": "mistral/mistral-ocr-latest",
        "document": {"type": "image_url", "image_url": "data:image/png;base64,YQ=="},
    }
    draw = {"model": "gpt-image-1", "prompt": "A gate"}
    hear = {"model": "whisper-1", "file": ("a.wav", b"a")}
    queued = {"id": "b", "object": "batch", "status": "validating", "created_at": 1, **batch}
    say = {"input": "a" * 1_000, "voice": "alloy"}
    cases = [
        ("image_generation", draw, DRAWN, "image_generation", 0.0405),
        ("image_edit", draw | {"image": io.BytesIO(b"a")}, DRAWN, "image_generation", 0.0405),
        ("image_generation", draw | {"model": "gemini/gemini-2.5-flash-image"}, flash, "image_generation", 0.03003),
        ("transcription", hear, {"text": "Hi", "duration": 60}, "transcription", 0.006),
        ("speech", say | {"model": "openai/tts-1"}, sound, "speech", 0.015),
        ("speech", say | {"model": "elevenlabs/eleven_multilingual_v2"}, sound, "speech", NO_USAGE),
        ("video_generation", {"model": "sora-2", "prompt": "A gate"}, video, "video_generation", NO_USAGE),
        ("create_batch", batch, queued, "batch", NO_USAGE),
        ("ocr", scan, {"pages": [], "model": "mistral-ocr-latest", "usage_info": {"pages_processed": 2}}, "ocr", 0.008),
    ]  # fmt: skip
    for function, arguments, response, *_ in cases:
        with serving(response) as url, tollgraph.request():
            await settled(
                getattr(litellm, "a" * is_async + function)(**arguments, api_base=url, api_key="none")
            )
    assert bill(recording) == [case[3:] for case in cases]


@in_loop
async def test_openai_agents_over_a_websocket(recording):
    agents.set_trace_processors([])  # The default one uploads to OpenAI.
    said = {"type": "message", "id": "m", "role": "assistant", "status": "completed",
            "content": [{"type": "output_text", "text": "Hi", "annotations": []}]}  # fmt: skip
    used = {"input_tokens": 1_000, "output_tokens": 100, "total_tokens": 1_100}
    with conversing(
        [{"type": "response.completed", "response": {"id": "a", "output": [said], "usage": used}}]
    ) as url:
        model = agents.OpenAIResponsesWSModel("gpt-5", openai.AsyncOpenAI(base_url=url, api_key="none"))
        assert (await agents.Runner.run(agents.Agent("greeter", model=model), "Hello")).final_output == "Hi"
        await model.close()
    assert bill(recording) == [("chat", 0.00225)]
    assert recording.traces().sql("SELECT agent FROM calls") == [{"agent": "greeter"}]
