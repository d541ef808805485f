"""Billed endpoints other than chat. Rates are in USD per million tokens."""

import anthropic
import openai
import pytest

import tollgraph
from tests.support.billing import CHAT, NO_PRICE, NO_USAGE, bill, serving
from tests.support.driving import Reader, in_loop, settled

FILE = ("a.bin", b"data")
DRAWN = {"usage": {"input_tokens": 100, "output_tokens": 1_000, "input_tokens_details": {"image_tokens": 60}}}
DRAWN_USD = (40 * 5 + 60 * 8 + 1_000 * 32) / 1e6
DRAW = {"model": "gpt-image-1.5", "prompt": "A gate"}
DRAWING = {
    "_events": [{"type": "image_generation.partial_image"}, {"type": "image_generation.completed", **DRAWN}]
}
HEARD = {"usage": {"input_tokens": 100, "output_tokens": 10, "input_token_details": {"audio_tokens": 80}}}
HEARD_USD = (20 * 2.5 + 80 * 6 + 10 * 10) / 1e6
HEAR = {"model": "gpt-4o-transcribe", "file": FILE}
HEARING = {"_events": [{"type": "transcript.text.delta"}, {"type": "transcript.text.done", **HEARD}]}
WHISPER = {"model": "whisper-1", "file": FILE}  # $0.006 a minute
SAY = {"model": "tts-1", "input": "a" * 1_000, "voice": "alloy"}  # $15 a million characters
SAY_BY_TOKEN = SAY | {"model": "gpt-4o-mini-tts"}
SOUND = {"_bytes": "sound", "_type": "audio/mpeg"}
SAYING = {"_events": [{"type": "speech.audio.done", "usage": {"input_tokens": 100, "output_tokens": 1_000}}]}
JOB = {"id": "job", "error": None}
BATCH = {"completion_window": "24h", "endpoint": "/v1/responses", "input_file_id": "file"}
CLAUDES = [{"custom_id": "a", "params": {"model": "claude-haiku-4-5", "max_tokens": 9, "messages": CHAT}}]

# method, arguments, response, operation, cost
CASES = [
    ("images.generate", DRAW, DRAWN, "image_generation", DRAWN_USD),
    ("images.generate", DRAW | {"stream": True}, DRAWING, "image_generation", DRAWN_USD),
    ("images.edit", DRAW | {"image": FILE}, DRAWN, "image_generation", DRAWN_USD),
    ("images.edit", DRAW | {"image": FILE, "stream": True}, DRAWING, "image_generation", DRAWN_USD),
    ("images.generate", DRAW, {"data": [{}]}, "image_generation", NO_PRICE),
    ("images.create_variation", {"image": FILE}, {"data": [{}]}, "image_generation", NO_PRICE),
    ("audio.transcriptions.create", HEAR, HEARD, "transcription", HEARD_USD),
    ("audio.transcriptions.create", HEAR | {"stream": True}, HEARING, "transcription", HEARD_USD),
    ("audio.transcriptions.create", WHISPER, {"usage": {"seconds": 120}}, "transcription", 0.012),
    ("audio.transcriptions.create", WHISPER | {"response_format": "text"}, {"_bytes": "Hi", "_type": "text/plain"},
     "transcription", NO_USAGE),
    ("audio.translations.create", WHISPER, {"duration": 59.5}, "transcription", 0.006),
    ("audio.translations.create", WHISPER, {"text": "Hi"}, "transcription", NO_USAGE),
    ("audio.speech.create", SAY, SOUND, "speech", 0.015),
    ("audio.speech.create", SAY_BY_TOKEN, SOUND, "speech", NO_USAGE),
    ("audio.speech.create", SAY_BY_TOKEN | {"stream_format": "sse"}, SAYING, "speech", (60 + 12_000) / 1e6),
    ("videos.create", {"model": "sora-2", "prompt": "A gate"}, JOB, "video_generation", NO_USAGE),
    ("videos.remix", {"video_id": "a", "prompt": "A gate"}, {"id": "remix"}, "video_generation", NO_USAGE),
    ("batches.create", BATCH, {"id": "batch"}, "batch", NO_USAGE),
    ("realtime.calls.accept", {"call_id": "a", "type": "realtime"}, {}, "realtime", NO_USAGE),
    ("messages.batches.create", {"requests": CLAUDES}, {"id": "one"}, "batch", NO_USAGE),
    ("beta.messages.batches.create", {"requests": CLAUDES}, {"id": "two"}, "batch", NO_USAGE),
]  # fmt: skip


async def send(method, arguments, response, is_async):
    """What the app gets."""
    kinds = (
        (anthropic.Anthropic, anthropic.AsyncAnthropic)
        if "messages" in method
        else (openai.OpenAI, openai.AsyncOpenAI)
    )
    with serving(response) as url:
        target = client = kinds[is_async](base_url=url, api_key="none", max_retries=0)
        for name in method.split("."):
            target = getattr(target, name)
        try:
            result = target(**arguments)
            result = await result if is_async else result
            if arguments.get("stream"):
                return await Reader(result, is_async).rest()
            return getattr(result, "content", result)
        finally:
            await settled(client.close())


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@in_loop
async def test_each_request_is_one_call_and_the_app_sees_no_change(recording, is_async):
    with tollgraph.request():
        traced = [await send(*case[:3], is_async) for case in CASES]
    assert bill(recording) == [case[3:] for case in CASES]
    tollgraph.uninstrument()
    assert traced == [await send(*case[:3], is_async) for case in CASES]


@in_loop
async def test_reading_about_a_job_is_no_call_and_refused_speech_is_free(recording, is_async):
    for method in ("batches.list", "messages.batches.list"):
        await send(method, {}, {"data": []}, is_async)
    await send("batches.cancel", {"batch_id": "a"}, JOB, is_async)
    with pytest.raises(openai.BadRequestError):
        await send("audio.speech.create", SAY, {"_status": 400}, is_async)
    assert bill(recording) == [("speech", "failed")]
    assert not recording.report().totals.cost_usd


def test_speech_that_the_app_reads_as_it_comes(recording):
    for arguments, response in ((SAY, SOUND), (SAY_BY_TOKEN | {"stream_format": "sse"}, SAYING)):
        with (
            serving(response) as url,
            openai.OpenAI(base_url=url, api_key="none") as client,
            client.audio.speech.with_streaming_response.create(**arguments) as speech,
        ):
            assert b"".join(speech.iter_bytes())
    assert bill(recording) == [("speech", 0.015), ("speech", 0.01206)]


@in_loop
async def test_an_svg_is_also_a_call_to_the_model_that_wrote_it(recording):
    written = {"svg_usage": {"model": "gpt-5", "input_tokens": 1_000, "output_tokens": 100}}
    await send("images.generate", DRAW, DRAWN | written, is_async=False)
    assert bill(recording) == [("image_generation", DRAWN_USD), ("image_generation", 0.00225)]
