"""Where one signal (traces or metrics) is sent over OTLP, and with which settings and credentials."""

import base64
from typing import Literal, NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit

from tollgraph.config.environment import setting
from tollgraph.tracer.guard import warn_once

TOKEN_VARIABLE = "TOLLGRAPH_TOKEN"
Signal = Literal["traces", "metrics"]

_PREFIX = "OTEL_EXPORTER_OTLP_"
_GRPC_PORT, _HTTP_PORT = 4317, 4318
_DEFAULT_TIMEOUT_S = 10.0


class Target(NamedTuple):
    signal: Signal
    url: str  # without credentials
    uses_grpc: bool
    headers: tuple[tuple[str, str], ...]
    compression: str | None
    timeout_s: float
    # Paths of PEM files.
    certificate: str | None
    client_certificate: str | None
    client_key: str | None

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc


def is_switched_off(signal: Signal) -> bool:
    return "otlp" not in (setting(f"OTEL_{signal.upper()}_EXPORTER") or "otlp").lower()


def choose(signal: Signal, endpoint: str | None, protocol: str | None) -> Target | None:
    """The endpoint that tollgraph was given, or else the one in the environment, if any."""
    try:
        return _given(signal, endpoint, protocol) if endpoint else _from_environment(signal, protocol)
    except ValueError:
        warn_once("endpoint", "the OTLP endpoint is not an address like http://host:4318, so it is not used.")
        return None


def _from_environment(signal: Signal, protocol: str | None) -> Target | None:
    """The collector that OTEL_* variables name. It may be a vendor's, so it never gets our token."""
    prefixes = _prefixes(signal)
    exact = setting(f"{prefixes[0]}ENDPOINT")
    endpoint = exact or setting(f"{_PREFIX}ENDPOINT")
    if not endpoint or is_switched_off(signal):
        return None
    protocol = protocol or _option(prefixes, "PROTOCOL")
    url = _parsed(endpoint)
    uses_grpc = _uses_grpc(url, protocol)
    if uses_grpc and "://" not in endpoint and (_option(prefixes, "INSECURE") or "").lower() != "true":
        url = url._replace(scheme="https")
    if not exact:
        url = url._replace(path=f"{url.path.rstrip('/')}/v1/{signal}")
    return _target(signal, url, uses_grpc, prefixes, token=None)


def _given(signal: Signal, endpoint: str, protocol: str | None) -> Target:
    """The endpoint that tollgraph itself was given. Settings that are meant for another host stay away."""
    url = _parsed(endpoint)
    own, shared = _prefixes(signal)
    prefixes = []
    if not _is_elsewhere(setting(f"{own}ENDPOINT", f"{shared}ENDPOINT"), url):
        prefixes.append(own)
    all_named = [setting(f"{shared}{kind}ENDPOINT") for kind in ("", "TRACES_", "METRICS_", "LOGS_")]
    if not any(_is_elsewhere(named, url) for named in all_named):
        prefixes.append(shared)
    # The protocol is no secret, but a standard port says more than another host's setting does.
    protocol = protocol or _option(prefixes, "PROTOCOL")
    if not protocol and url.port not in (_GRPC_PORT, _HTTP_PORT):
        protocol = _option([own, shared], "PROTOCOL")
    path = url.path.rstrip("/")
    if signal == "metrics" or not path:
        url = url._replace(path=f"{path.removesuffix('/v1/traces')}/v1/{signal}")
    return _target(signal, url, _uses_grpc(url, protocol), prefixes, setting(TOKEN_VARIABLE))


def _prefixes(signal: Signal) -> list[str]:
    """A signal's own variable outranks the one that all signals share."""
    return [f"{_PREFIX}{signal.upper()}_", _PREFIX]


def _option(prefixes: list[str], name: str) -> str | None:
    return setting(*(prefix + name for prefix in prefixes))


def _parsed(endpoint: str) -> SplitResult:
    return urlsplit(endpoint if "://" in endpoint else f"http://{endpoint}")


def _is_elsewhere(named: str | None, ours: SplitResult) -> bool:
    if named is None:
        return False
    try:
        theirs = _parsed(named)
        return (theirs.scheme, theirs.hostname, theirs.port) != (ours.scheme, ours.hostname, ours.port)
    except ValueError:
        return True


def _uses_grpc(url: SplitResult, protocol: str | None) -> bool:
    port = url.port  # raises ValueError if it is not a number
    return protocol.lower() == "grpc" if protocol else port == _GRPC_PORT


def _target(
    signal: Signal, url: SplitResult, uses_grpc: bool, prefixes: list[str], token: str | None
) -> Target:
    pairs = (pair.partition("=") for pair in (_option(prefixes, "HEADERS") or "").split(","))
    headers = {unquote(name).strip().lower(): unquote(value).strip() for name, _, value in pairs if value}
    if url.username:
        login = f"{unquote(url.username)}:{unquote(url.password or '')}"
        headers["authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
    elif token:
        headers["authorization"] = f"Bearer {token}"
    return Target(
        signal,
        url._replace(netloc=url.netloc.rpartition("@")[2]).geturl(),
        uses_grpc,
        tuple(headers.items()),
        compression=(_option(prefixes, "COMPRESSION") or "").lower() or None,
        timeout_s=_seconds(_option(prefixes, "TIMEOUT")),
        certificate=_option(prefixes, "CERTIFICATE"),
        client_certificate=_option(prefixes, "CLIENT_CERTIFICATE"),
        client_key=_option(prefixes, "CLIENT_KEY"),
    )


def _seconds(text: str | None) -> float:
    """Seconds, as OpenTelemetry's Python exporters read it."""
    try:
        seconds = float(text or 0)
    except ValueError:
        return _DEFAULT_TIMEOUT_S
    return seconds if 0 < seconds < 1e6 else _DEFAULT_TIMEOUT_S
