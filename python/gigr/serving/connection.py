"""uvicorn's httptools protocol, with a request timeout and a header size limit.

This subclasses an internal class of uvicorn because no public interface enforces the same limits:

- `timeout_keep_alive` covers only the idle time after a response. No option limits the time that a
  client takes to send a request or to read a response.
- `h11_max_incomplete_event_size` limits the headers only under the slower h11 protocol.
- ASGI middleware is called only after all headers have arrived, and cannot abort the transport.
"""

import asyncio
import re
from http import HTTPStatus

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from gigr.serving import limits
from gigr.serving.middleware import build_error_response

_UPGRADE_HEADER = re.compile(rb"\r\nupgrade:[^\r\n]*(?=\r)", re.IGNORECASE)
_MAX_PENDING_BYTES = 256


class LimitedHttpProtocol(HttpToolsProtocol):
    """One HTTP connection, subject to `REQUEST_TIMEOUT_SECONDS` and `MAX_HEADER_BYTES`."""

    _header_size: int | None = 0  # The URL and header bytes received; None while reading the body.
    _pending_bytes = b""  # A buffered suffix that may be the start of an Upgrade header.

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        """Start the timeout of the first request on `transport`."""
        super().connection_made(transport)
        self._timer = self.loop.call_later(limits.REQUEST_TIMEOUT_SECONDS, self._handle_timeout)

    def connection_lost(self, exc: Exception | None) -> None:
        """Cancel the timeout. `exc` is the error that closed the connection, if any."""
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        """Pass `data` to the parser, or respond with 431 if the headers exceed the size limit."""
        if self._header_size is None:
            return super().data_received(data)
        data, self._pending_bytes = _strip_upgrade_header(self._pending_bytes + data)
        remaining_size = limits.MAX_HEADER_BYTES - self._header_size
        self._header_size += len(data)
        super().data_received(data[:remaining_size])
        if len(data) <= remaining_size or self.transport.is_closing():
            return
        if self._header_size:
            message = f"the headers exceed the limit of {limits.MAX_HEADER_BYTES:,} bytes"
            self._reject_request(431, message)
        else:
            self.data_received(data[remaining_size:])

    def on_headers_complete(self) -> None:
        """Stop counting header bytes."""
        self._header_size = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        """Reset the header size for the next request."""
        self._header_size = 0
        super().on_message_complete()

    def on_response_complete(self) -> None:
        """Start the timeout of the next request."""
        self._restart_timer()
        super().on_response_complete()

    def _restart_timer(self) -> None:
        self._timer.cancel()
        self._timer = self.loop.call_later(limits.REQUEST_TIMEOUT_SECONDS, self._handle_timeout)

    def _handle_timeout(self) -> None:
        cycle = self.cycle
        if self.transport.get_write_buffer_size():  # The client is not reading the response.
            self.transport.abort()
        elif cycle and not (cycle.more_body or cycle.response_complete):  # The handler is running.
            self._restart_timer()
        elif self._header_size == 0 or (self._header_size is None and cycle.response_started):
            self.transport.close()  # The connection is idle, or its request was already rejected.
        else:
            message = f"the request timed out after {limits.REQUEST_TIMEOUT_SECONDS} seconds"
            self._reject_request(408, message)

    def _reject_request(self, status: int, message: str) -> None:
        response = build_error_response(status, message)
        lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}".encode(), b"connection: close"]
        lines += [*map(b": ".join, response.raw_headers), b"", bytes(response.body)]
        self.transport.write(b"\r\n".join(lines))
        self.transport.close()


def _strip_upgrade_header(data: bytes) -> tuple[bytes, bytes]:
    """Return `data` without Upgrade headers, and the suffix to buffer if it may start one.

    Java's HTTP client and curl request an upgrade to HTTP/2, and uvicorn then drops the body.
    """
    headers, terminator, body = data.partition(b"\r\n\r\n")
    headers = _UPGRADE_HEADER.sub(b"", headers + terminator)
    suffix = headers[headers.rfind(b"\r") :][-_MAX_PENDING_BYTES:]
    if not terminator and suffix and b"\r\nupgrade:".startswith(suffix[:10].lower()):
        return headers.removesuffix(suffix), suffix
    return headers + body, b""
