"""`tollgraph serve`."""

from pathlib import Path

import click

from tollgraph.model.errors import TollgraphError

HTTP_PORT = 4318
GRPC_PORT = 4317
_PORT = click.IntRange(0, 65535)
_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.option("--store", metavar="PATH", help="Default: $TOLLGRAPH_STORE, or .tollgraph.")
@click.option("--config", "config_path", type=_FILE, help="Default: ./tollgraph.toml, if there is one.")
@click.option(
    "--host",
    default="127.0.0.1",
    metavar="ADDRESS",
    help="Default: 127.0.0.1. Any but loopback needs a token.",
)
@click.option(
    "--port",
    type=_PORT,
    metavar="N",
    default=HTTP_PORT,
    help="For HTTP; 0 takes a free one. Default: 4318.",
)
@click.option(
    "--grpc-port", type=_PORT, metavar="N", help="For gRPC. Default: 4317 beside 4318, else a free one."
)
@click.option(
    "--token", envvar="TOLLGRAPH_TOKEN", help="The bearer token that senders need. Default: $TOLLGRAPH_TOKEN."
)
@click.option("--allow-anonymous", is_flag=True, help="Listen beyond loopback with no token.")
@click.option("--tls-cert", type=_FILE, help="A PEM certificate, for TLS on both ports.")
@click.option("--tls-key", type=_FILE, help="Its PEM key, unless that is in the same file.")
@click.option(
    "--max-request-mib",
    type=click.IntRange(1, 1024),
    metavar="N",
    default=64,
    help="The largest request, after decompression. Default: 64.",
)
def command(
    store: str | None,
    config_path: Path | None,
    host: str,
    port: int,
    grpc_port: int | None,
    token: str | None,
    allow_anonymous: bool,
    tls_cert: Path | None,
    tls_key: Path | None,
    max_request_mib: int,
) -> None:
    """Receive spans over OTLP, by HTTP and gRPC, into the store."""
    # Here, so that `tollgraph --help` does not load the server.
    from tollgraph.config.schema import load_config
    from tollgraph.profiles.ahead import Upkeep
    from tollgraph.server.access import Access, Tls, is_loopback
    from tollgraph.server.receiver import Ports, Receiver
    from tollgraph.store.store import Store

    if tls_key and not tls_cert:
        raise TollgraphError("--tls-key needs its certificate too. Add --tls-cert.")
    access = Access(host, token, allow_anonymous, Tls(tls_cert, tls_key or tls_cert) if tls_cert else None)
    if grpc_port is None:
        # Someone who moves the HTTP port usually has another receiver on the standard pair.
        grpc_port = GRPC_PORT if port == HTTP_PORT else 0
    config = load_config(config_path)
    receiver = Receiver(Store(store), config, Ports(port, grpc_port), access, max_request_mib << 20)
    receiver.upkeep = Upkeep(config)

    def announce(ports: Ports) -> None:
        if access.token and not (access.tls or is_loopback(access.host)):
            click.echo("The token crosses the network unencrypted. Use --tls-cert, or a TLS proxy.", err=True)
        click.echo(
            f"Receiving OTLP into {receiver.store.location}. Ctrl-C stops it.\n"
            f"  HTTP  {access.url(ports.http)}\n"
            f"  gRPC  {access.url(ports.grpc)}"
        )

    receiver.run(announce)
