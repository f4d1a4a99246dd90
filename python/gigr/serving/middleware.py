"""Admission control for every request: host, origin, body size and concurrency."""

import logging
import traceback
from collections.abc import Collection
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gigr.serving import limits

log = logging.getLogger(__name__)


def build_error_response(status: int, message: str) -> Response:
    """Return a JSON error response with `status` and `message`. A 503 has `Retry-After`."""
    return JSONResponse({"error": message}, status, {"Retry-After": "1"} if status == 503 else None)


def is_loopback(host: str) -> bool:
    """Return whether `host` is `localhost` or a loopback address."""
    with suppress(ValueError):
        return host == "localhost" or ip_address(host).is_loopback
    return False


class AdmissionMiddleware:
    """Rejects a request that is not allowed or exceeds a limit, and passes the others to `app`.

    `loopback_only` enables the check of the Host header. `allowed_origins` are the normalized
    origins that may send cross-origin requests.
    """

    def __init__(self, app: ASGIApp, loopback_only: bool, allowed_origins: Collection[str]) -> None:
        self._app, self._loopback_only, self._allowed_origins = app, loopback_only, allowed_origins
        self._allowed_hosts = {urlsplit(origin).hostname for origin in allowed_origins}
        self._active_request_count = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = _BufferedBody(receive)
        self._active_request_count += 1
        try:
            self._check_admission(Headers(scope=scope))
            await body.read_all()
            await self._app(scope, body.receive_message, send)
        except HTTPException as error:
            await _send_rejection(build_error_response(error.status_code, error.detail), body, send)
        except Exception as error:
            # The app has already sent a 500. The message is not logged: it may quote the request.
            frames = "".join(traceback.format_tb(error.__traceback__)).rstrip()
            log.error("error: a request failed with %s\n%s", type(error).__name__, frames)
        finally:
            self._active_request_count -= 1

    def _check_admission(self, headers: Headers) -> None:
        host, origin = headers.get("host", "localhost"), headers.get("origin")
        # Prevents DNS rebinding: a site that resolves its name to 127.0.0.1 could read responses.
        if self._loopback_only and not (
            is_loopback(hostname := _parse_hostname(host)) or hostname in self._allowed_hosts
        ):
            raise HTTPException(
                403, f"the Host header {host[:80]!r} is not allowed: see --allow-origin"
            )
        if origin and origin.partition("://")[2] != host and origin not in self._allowed_origins:
            raise HTTPException(
                403, f"the Origin header {origin[:80]!r} is not allowed: see --allow-origin"
            )
        if self._active_request_count > limits.MAX_CONCURRENT_REQUESTS:
            limit = limits.MAX_CONCURRENT_REQUESTS
            raise HTTPException(
                503, f"too many concurrent requests (limit: {limit:,}): retry later"
            )
        _check_body_size(int(headers.get("content-length", 0)))


class _BufferedBody:
    """A request body that is read from `receive` before the app is called."""

    def __init__(self, receive: Receive) -> None:
        self._receive, self._has_more_body = receive, True
        self._buffered_messages: list[Message] = []

    async def read_all(self) -> None:
        """Buffer the whole body. Raise `HTTPException` on a disconnect or if it is too large."""
        body = bytearray()
        while self._has_more_body:
            message = await self._receive_chunk()
            if message["type"] == "http.disconnect":
                raise HTTPException(408, "the client disconnected")
            body += message["body"]
            _check_body_size(len(body))
        self._buffered_messages.append({"type": "http.request", "body": bytes(body)})

    async def receive_message(self) -> Message:
        """Return the buffered body on the first call, and the server's next message afterwards."""
        return self._buffered_messages.pop() if self._buffered_messages else await self._receive()

    async def discard_remainder(self) -> None:
        """Read and drop the rest of the body."""
        while self._has_more_body:
            await self._receive_chunk()

    async def _receive_chunk(self) -> Message:
        message = await self._receive()
        self._has_more_body = message.get("more_body", False)
        return message


async def _send_rejection(response: Response, body: _BufferedBody, send: Send) -> None:
    """Send `response` immediately, then drain `body`.

    Closing a socket with unread data resets the connection, and the client would lose the response.
    """
    status, headers = response.status_code, response.raw_headers
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": response.body, "more_body": True})
    await body.discard_remainder()
    await send({"type": "http.response.body"})


def _check_body_size(size: int) -> None:
    if size > limits.MAX_BODY_BYTES:
        raise HTTPException(413, f"the body exceeds the limit of {limits.MAX_BODY_BYTES:,} bytes")


def _parse_hostname(host: str) -> str:
    """Return the Host header `host` in lowercase, without its port or IPv6 brackets."""
    return (host[1:].partition("]") if host.startswith("[") else host.partition(":"))[0].lower()
