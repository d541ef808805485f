import pytest

from tests.support.billing import check, shared_cases

boto3 = pytest.importorskip("boto3")
genai = pytest.importorskip("google.genai")
USED = {"usageMetadata": {"promptTokenCount": 1_000, "candidatesTokenCount": 100}}


def send(case, url):
    if case["sdk"] == "boto3":
        session = boto3.Session(
            aws_access_key_id="none", aws_secret_access_key="none", region_name="us-east-1"
        )
        messages = [{"role": "user", "content": [{"text": "Hello"}]}]
        session.client("bedrock-runtime", endpoint_url=url).converse(modelId=case["model"], messages=messages)
    else:
        with genai.Client(api_key="none", http_options={"base_url": url}) as client:
            list(getattr(client.models, case["api"])(model=case["model"], contents="Hello"))


def gemini(name, usd, response, model="gemini-2.5-flash"):
    """$0.30 in and $2.50 out."""
    api = "generate_content_stream" if "_events" in response else "generate_content"
    return {
        "name": name,
        "sdk": "google-genai",
        "api": api,
        "model": model,
        "response": response,
        "right_usd": usd,
    }


def test_grounding_in_any_piece_of_a_stream(recording):
    def pieces(model, *queries):
        grounded = [{"candidates": [{"groundingMetadata": {"webSearchQueries": some}}]} for some in queries]
        events = [{"candidates": [{"content": {"parts": [{"text": "So"}]}}]}, *grounded, USED]
        return {"_events": [event | {"modelVersion": model} for event in events]}

    new = "gemini-3-flash-preview"  # $0.50 in, $3 out and $0.014 a query
    cases = [
        gemini("by the prompt", 0.00055 + 0.035, pieces("gemini-2.5-flash", ["a", "b"])),
        gemini("by the query", 0.0008 + 0.028, pieces(new, ["a", "b"]), new),
        gemini("repeated", 0.0008 + 0.028, pieces(new, ["a", "b"], ["a", "b"]), new),
        gemini("spread out", 0.0008 + 0.042, pieces(new, ["a", "b"], ["c"]), new),
    ]
    check(recording, cases, send)


def test_a_tier_that_only_a_header_gives(recording):
    flex = {"_headers": {"X-Gemini-Service-Tier": "flex"}}
    nova = {  # $0.80 in and $3.20 out
        "name": "bedrock",
        "sdk": "boto3",
        "api": "converse",
        "model": "amazon.nova-pro-v1:0",
        "response": {
            "usage": {"inputTokens": 1_000, "outputTokens": 100},
            "_headers": {"X-Amzn-Bedrock-Service-Tier": "flex"},
        },
        "right_usd": 0.00112 / 2,
    }
    whole, streamed = (
        gemini("whole", 0.00055 / 2, USED | flex),
        gemini("streamed", 0.00055 / 2, {"_events": [USED], **flex}),
    )
    check(recording, [whole, streamed, nova], send)


def test_shared_responses_through_the_sdks(recording, shared_traces):
    check(recording, shared_cases(shared_traces, ("boto3", "google-genai")), send)
