"""Helpers to run `gigr serve` in a subprocess and to build raw HTTP requests."""

import json
import subprocess
import sys
from contextlib import contextmanager

CLI_PROGRAM = "import sys, gigr.cli; sys.exit(gigr.cli.main())"


@contextmanager
def start_server_process(*arguments, program=CLI_PROGRAM):
    """Run `program serve *arguments`, and yield (process, port) after its first stderr line."""
    command = [sys.executable, "-c", program, "serve", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            prefix, _, port = (first_line := process.stderr.readline()).rpartition(":")
            assert prefix == "Serving on http://127.0.0.1", first_line
            yield process, int(port)
        finally:
            process.kill()


def build_request_bytes(body, path="/translate"):
    """Return a POST request to `path`. A `body` that is not bytes is encoded as JSON."""
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    headers = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{headers}Content-Length: {len(body)}\r\n\r\n".encode() + body
