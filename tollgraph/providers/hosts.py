"""Who bills a request. One SDK serves many providers, and each has prices of its own."""

import functools
import re

_DOMAINS = {
    "openai.com": "openai",
    "anthropic.com": "anthropic",
    "claude.googleapis.com": "anthropic",
    "generativelanguage.googleapis.com": "gcp.gemini",
    "googleapis.com": "gcp.vertex_ai",
    "azure.com": "azure.ai.openai",
    "azure-api.net": "azure.ai.openai",
    "x.ai": "x_ai",
    "mistral.ai": "mistral",
    "deepseek.com": "deepseek",
    "groq.com": "groq",
    "openrouter.ai": "openrouter",
    "together.xyz": "together",
    "together.ai": "together",
    "fireworks.ai": "fireworks",
    "cerebras.ai": "cerebras",
    "perplexity.ai": "perplexity",
    "cohere.ai": "cohere",
    "cohere.com": "cohere",
    "moonshot.ai": "moonshotai",
    "moonshot.cn": "moonshotai",
    "minimax.io": "minimax",
    "novita.ai": "novita",
    "z.ai": "zai",
    "bigmodel.cn": "zhipuai",
    "baseten.co": "baseten",
    "cloudflare.com": "cloudflare",
    "databricks.com": "databricks",
    "azuredatabricks.net": "databricks",
    "githubcopilot.com": "github-copilot",
    "voyageai.com": "voyageai",
    "ollama.com": "ollama",
}
_OLLAMA_PORT = 11434
# Hosts that keep a request in one region, which may cost more.
_REGIONAL = re.compile(
    r"(\w+)\.api\.openai\.com|([\w-]+)-aiplatform\.googleapis\.com|aiplatform\.(\w+)\.rep\.googleapis\.com"
)
# Closed models, whose maker is behind any gateway that serves them.
_MAKERS = {"openai": r"gpt-(?!oss)|chatgpt-|o\d|text-embedding-(3|ada)", "anthropic": "claude-"}


@functools.lru_cache(maxsize=256)
def provider_at(host: str, port: int | None = None) -> str | None:
    if re.fullmatch(r"bedrock-[\w.-]+\.(amazonaws\.com|api\.aws)", host):
        return "aws.bedrock"
    if host == "gateway.ai.cloudflare.com":  # passes requests on to other providers
        return None
    found = next((name for domain, name in _DOMAINS.items() if f".{host}".endswith(f".{domain}")), None)
    return found or ("ollama" if port == _OLLAMA_PORT else None)


@functools.lru_cache(maxsize=256)
def region_at(host: str | None) -> str | None:
    found = _REGIONAL.fullmatch(host or "")
    region = next(filter(None, found.groups())) if found else None
    return None if region == "mtls" else region


@functools.lru_cache(maxsize=256)
def maker_of(model: str) -> str | None:
    return next((maker for maker, pattern in _MAKERS.items() if re.match(pattern, model)), None)
