"""The listening socket."""

import errno
import os
import socket
from ipaddress import ip_address

from consumers.settings import HttpSettings
from streamml.errors import UserError

USUAL_PORTS = range(8080, 8180)
_BACKLOG = 1024  # connections that the system holds until they are accepted


def listen(settings: HttpSettings) -> socket.socket:
    """On the port that was named, or on the first free one, so that several workers can share a machine."""
    host, ports = settings.http_host, [settings.http_port] if settings.http_port else USUAL_PORTS
    try:
        # IPv4 first, for a name such as localhost that has both.
        family, *_, (address, _, *scope) = min(socket.getaddrinfo(host.strip("[]"), None, type=socket.SOCK_STREAM))
    except (socket.gaierror, UnicodeError):
        raise UserError(f"--http-host {host} is not an address, or a name that this machine can look up") from None
    for port in ports:
        try:
            return socket.create_server(
                (address, port, *scope), family=family, backlog=_BACKLOG, dualstack_ipv6=address == "::"
            )
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                reason = os.strerror(error.errno or 0)
                raise UserError(f"cannot listen on --http-host {host}, --http-port {port}: {reason}") from None
    taken = f"port {ports[0]} is" if len(ports) == 1 else f"ports {ports[0]} to {ports[-1]} are"
    raise UserError(f"the HTTP {taken} in use on {host}: give each worker its own --http-port, or 0 for no HTTP")


def is_loopback(host: str) -> bool:
    """Whether a name or address means this machine, whatever a name server may say.

    >>> is_loopback("localhost"), is_loopback("::1"), is_loopback("127.0.0.1.example.com")
    (True, True, False)
    """
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.removesuffix(".").rpartition(".")[2] == "localhost"


def url_of(listener: socket.socket) -> str:
    """Where a browser on this machine finds it."""
    host, port, *_ = listener.getsockname()
    host = "127.0.0.1" if ip_address(host).is_unspecified else host
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
