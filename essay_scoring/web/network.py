"""Letting the other computers on this one's network in, while the server runs."""

import ipaddress
import socket
import threading

import psutil
import uvicorn
from starlette.types import ASGIApp

from essay_scoring.errors import InputError


def listener_on(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}.", hint="Choose another `port`.") from error
    # Each connection inherits this. Without it, a reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def server_for(app: ASGIApp) -> uvicorn.Server:
    """It keeps no access log, which would hold tokens and one-time links."""
    options = uvicorn.Config(app, log_level="warning", access_log=False, lifespan="off", ws="none", interface="asgi3")
    options.load()
    return uvicorn.Server(options)


def local_addresses() -> list[str]:
    """List this computer's addresses on private networks. One that the whole internet can reach is left out."""
    up = {name for name, state in psutil.net_if_stats().items() if state.isup}
    found = (
        x.address
        for name, own in psutil.net_if_addrs().items()
        for x in own
        if name in up and x.family == socket.AF_INET
    )
    addresses = map(ipaddress.ip_address, found)
    return [str(x) for x in addresses if x.is_private and not (x.is_loopback or x.is_link_local)]


class Network:
    """These are further listeners, beside the server's own on loopback."""

    def __init__(self, app: ASGIApp, port: int) -> None:
        self.app, self.port = app, port
        self.addresses: list[str] = []  # that it is listening on
        self._server: uvicorn.Server | None = None

    def open(self) -> None:
        if self.addresses:
            return
        hosts = local_addresses()
        if not hosts:
            raise InputError("This computer is on no private network, so no other can reach it.")
        listeners, self._server = [listener_on(host, self.port) for host in hosts], server_for(self.app)
        threading.Thread(target=self._server.run, args=(listeners,), daemon=True).start()
        self.addresses = [f"http://{host}:{self.port}" for host in hosts]

    def close(self) -> None:
        if self._server:
            self._server.should_exit = True
        self.addresses = []
