import http.client
import json
import signal
import socket
import sys
import time
from contextlib import suppress

import pytest
from support.serving import CLI_PROGRAM, build_request_bytes, start_server_process

import gigr

BLOCKED_MODULES = [
    "torch",
    "pyarrow",
    "sacrebleu",
    "matplotlib",
    "pooch",
    "fastexcel",
    "filelock",
    "jinja2",
]
PROGRAM_WITH_BLOCKED_MODULES = (
    f"import sys; sys.modules.update(dict.fromkeys({BLOCKED_MODULES})); {CLI_PROGRAM}"
)


def test_server_without_torch_finishes_request_on_sigterm_and_logs_no_text(model_directory):
    lines = ["IX-3P SEE RICE", "IX-1P SEE SECRET"]
    request_bytes = build_request_bytes({"q": lines, "alternatives": 3}, "/translate?q=SECRET")
    with start_server_process(
        model_directory, model_directory, "--beam", 2, program=PROGRAM_WITH_BLOCKED_MODULES
    ) as (process, port):
        address = "127.0.0.1", port
        with socket.create_connection(address, timeout=30) as connection:
            connection.sendall(
                request_bytes[:-5].replace(b"\r\n", b"\r\nExpect: 100-continue\r\n", 1)
            )
            assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
            process.terminate()
            with pytest.raises(ConnectionRefusedError):
                for _ in range(1000):
                    with suppress(ConnectionResetError):
                        socket.create_connection(address).close()
                    time.sleep(0.03)
            connection.sendall(request_bytes[-5:])
            with http.client.HTTPResponse(connection) as response:
                response.begin()
                body = json.load(response)
        assert (process.wait(30), process.stderr.read()) == (-signal.SIGTERM, "")
    expected = gigr.load([model_directory, model_directory]).results(lines, 4, beam=2)
    assert body["translatedText"] == [result.text for result in expected]
    assert body["alternatives"] == [[text for text, _ in result.nbest[1:]] for result in expected]


def test_port_in_use_is_reported(run_cli, model_directory):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        message = f"error: cannot listen on 127.0.0.1, port {port}: Address already in use\n"
        assert run_cli("serve", model_directory, "--port", port) == (1, "", message)


@pytest.mark.parametrize(
    ("options", "expected_prefix"),
    [
        (["--port", 70000], "--port must be from 0 to 65535"),
        (["--host", "a..b"], "--host 'a..b' is not an address"),
        (["--port", 0, "--beam", 0], "beam must be from 1 to 100"),
        (["--port", 0, "--language", "German"], "language must be a code such as de"),
        (["--port", 0, "--allow-origin", "example.org"], "--allow-origin must be a URL"),
    ],
)
def test_invalid_options_are_rejected(run_cli, model_directory, options, expected_prefix):
    status, _, stderr = run_cli("serve", model_directory, *options)
    assert status == 1 and stderr.startswith(f"error: {expected_prefix}")


def test_missing_extra_is_reported(run_cli, model_directory, monkeypatch):
    monkeypatch.delitem(sys.modules, "gigr.serving.server")
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    message = "error: serving requires the package uvicorn: install gigr's extra `serve`\n"
    assert run_cli("serve", model_directory) == (1, "", message)
