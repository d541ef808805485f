"""Who may reach the receiver: its address, its token and its certificate."""

import base64
import hmac
import ipaddress
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from tollgraph.model.errors import TollgraphError
from tollgraph.server.refusals import Reason, Refusal

LOOPBACK = "127.0.0.1"


def is_loopback(host: str) -> bool:
    """A name does not count, since what it resolves to can change."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _offered_token(authorization: str) -> bytes:
    """Browsers cannot send a bearer token, so it may be the password of Basic, with any user name."""
    scheme, _, offered = authorization.partition(" ")
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(offered.strip(), validate=True).partition(b":")[2]
        except ValueError:
            return b""
    return offered.strip().encode(errors="backslashreplace") if scheme.lower() == "bearer" else b""


class Tls:
    def __init__(self, certificate: Path, key: Path) -> None:
        self.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            self.certificate_pem, self.key_pem = certificate.read_bytes(), key.read_bytes()
            # With no password given, OpenSSL would stop and ask for one.
            self.context.load_cert_chain(certificate, key, password=lambda: b"")
        except ssl.SSLError:
            raise TollgraphError(
                f"Cannot use {certificate} and {key} for TLS.\n"
                "They must be a PEM certificate and its own PEM key, with no passphrase."
            ) from None
        except OSError as error:
            raise TollgraphError(f"Cannot read {error.filename} for TLS: {error.strerror}.") from None


@dataclass
class Access:
    host: str = LOOPBACK
    token: str | None = field(default=None, repr=False)
    allow_anonymous: bool = False
    tls: Tls | None = None

    def __post_init__(self) -> None:
        self.host = LOOPBACK if self.host.lower() == "localhost" else self.host.strip("[]")
        if self.token is not None:
            self.token = self.token.strip()  # secrets that come from files often end in a newline
            if not (self.token and self.token.isascii() and self.token.isprintable()):
                raise TollgraphError("The token must be printable ASCII, and not empty.")
        elif not (is_loopback(self.host) or self.allow_anonymous):
            raise TollgraphError(
                f"Other machines may reach {self.host or 'every address'}, so the receiver needs a token.\n"
                "Set TOLLGRAPH_TOKEN, or pass --allow-anonymous if the network is already private."
            )

    def check(self, authorization: str) -> None:
        """Raises Refusal unless this Authorization header lets its sender in."""
        if self.token is None:
            return
        if not hmac.compare_digest(_offered_token(authorization), self.token.encode()):
            raise Refusal(
                Reason.UNAUTHORIZED,
                "Send the receiver's token as: Authorization: Bearer TOKEN. In a browser, it is the password.",
            )

    def check_host(self, host_header: str) -> None:
        """Raises Refusal if a site could be reading the page by pointing its own name here (DNS rebinding)."""
        if self.token is not None:
            return
        try:
            name = urlsplit(f"//{host_header}").hostname or ""
            if name not in ("localhost", self.host.lower()):
                ipaddress.ip_address(name)
        except ValueError:
            raise Refusal(
                Reason.WRONG_HOST,
                "With no token, the page opens only by IP address or as localhost. To use a name, set TOLLGRAPH_TOKEN.",
            ) from None

    def address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"

    def url(self, port: int) -> str:
        return f"{'https' if self.tls else 'http'}://{self.address(port)}"
