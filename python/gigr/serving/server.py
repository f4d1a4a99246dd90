"""The listening socket and the uvicorn server."""

import logging
import os
import socket

import uvicorn
from starlette.types import ASGIApp

from gigr.errors import GigrError
from gigr.serving.connection import LimitedHttpProtocol


def create_listener(host: str, port: int) -> socket.socket:
    """Return a TCP socket that listens on `host` and `port`. Port 0 selects a free port."""
    if not 0 <= port < 2**16:
        raise GigrError(f"--port must be from 0 to 65535, got {port}")
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family)
    except socket.gaierror, UnicodeError:
        raise GigrError(f"--host {host!r} is not an address or a resolvable host name") from None
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise GigrError(f"cannot listen on {host}, port {port}: {reason}") from None
    # Accepted sockets inherit this. Without it, Nagle's algorithm delays each body by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def get_listener_url(listener: socket.socket) -> str:
    """Return the HTTP URL of the address that `listener` is bound to."""
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def create_server(app: ASGIApp) -> uvicorn.Server:
    """Return a server for `app`. On SIGTERM or Ctrl-C, it finishes active requests and exits."""
    # Its log messages quote the invalid bytes of a request.
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)
    config = uvicorn.Config(
        app,
        loop="asyncio",
        http=LimitedHttpProtocol,
        ws="none",
        lifespan="off",
        proxy_headers=False,
        log_config=None,
        log_level="error",
        access_log=False,  # A query string may contain the text of a request.
    )
    return uvicorn.Server(config)
