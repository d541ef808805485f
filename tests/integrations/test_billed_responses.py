import pytest

from tests.support.billing import check, shared_cases

boto3 = pytest.importorskip("boto3")
genai = pytest.importorskip("google.genai")


def send(case, url):
    if case["sdk"] == "boto3":
        session = boto3.Session(
            aws_access_key_id="none", aws_secret_access_key="none", region_name="us-east-1"
        )
        messages = [{"role": "user", "content": [{"text": "Hello"}]}]
        session.client("bedrock-runtime", endpoint_url=url).converse(modelId=case["model"], messages=messages)
    else:
        with genai.Client(api_key="none", http_options={"base_url": url}) as client:
            getattr(client.models, case["api"])(model=case["model"], contents="Hello")


def test_shared_responses_through_the_sdks(recording, shared_traces):
    check(recording, shared_cases(shared_traces, ("boto3", "google-genai")), send)
