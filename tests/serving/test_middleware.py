import socket
import time

import pytest
from support.serving import build_request_bytes

from gigr.errors import GigrError
from gigr.serving import limits

BODY_TOO_LARGE = 413, {"error": "the body exceeds the limit of 131,072 bytes"}
VALID_REQUEST = build_request_bytes({"q": "IX-3P SEE RICE"})


def test_body_size_limit_is_enforced(client):
    body = b'{"q": "IX-3P SEE RICE"}'.ljust(limits.MAX_BODY_BYTES)
    assert client.send_request("POST", "/translate", body)[1]["translatedText"] == "They see rice."
    assert client.send_request("POST", "/translate", body + b" ") == BODY_TOO_LARGE
    assert (
        client.send_request("POST", "/translate", iter([body, b" "])) == BODY_TOO_LARGE
    )  # Chunked encoding.


def test_large_body_is_rejected_before_and_after_upload(client):
    body = b" " * 20_000_000
    assert (
        client.read_response(client.send_bytes(build_request_bytes(body)[:200])) == BODY_TOO_LARGE
    )
    assert client.send_request("POST", "/translate", body) == BODY_TOO_LARGE


@pytest.mark.parametrize("path", ["/translate", "/parse"])
def test_line_count_and_length_limits_are_enforced(client, path):
    assert client.post_json(path, q=["TEA\nTEA"] * 128)[0] == 200
    expected_error = {"error": "q has 257 lines, and the limit is 256"}
    assert client.post_json(path, q=["TEA\nTEA"] * 128 + [""]) == (413, expected_error)
    assert client.post_json(path, q=" " + "A" * 1000)[0] == 200
    expected_error = {"error": "line 2 has 1,001 characters, and the limit is 1,000"}
    assert client.post_json(path, q=["TEA", "A" * 1001]) == (413, expected_error)


def test_record_size_limits_are_enforced(client):
    assert client.post_json(q={"signs": [{"": 1}] * 1000})[0] == 200
    expected_error = {"error": "line 2 has 1,001 signs, and the limit is 1,000"}
    assert client.post_json(q=["TEA", {"signs": [{"": 1}] * 1001}]) == (413, expected_error)
    expected_error = {"error": "line 1 has 1,001 characters, and the limit is 1,000"}
    assert client.post_json(q={"nbest": [{"glosses": "A" * 1001, "score": 0}]}) == (
        413,
        expected_error,
    )


def test_caption_size_limits_are_enforced(client):
    expected_error = 413, {"error": "q exceeds the caption limit of 32 glosses and 256 characters"}
    for max_line, suffix in (("TEA " * 32, "TEA"), ("A" * 256, "A")):
        assert client.post_json("/caption", q=max_line)[0] == 200
        assert client.post_json("/caption", q=max_line + suffix) == expected_error


def test_graph_node_limit_is_enforced(client):
    assert client.post_json("/parse", q=["A " * 500] * 2, svg=True)[0] == 200
    expected_error = {"error": "q has 1,001 components, and the limit is 1,000"}
    assert client.post_json("/parse", q=["A " * 500] * 2 + ["A"]) == (413, expected_error)


def test_header_size_limit_is_enforced(client):
    headers = b"GET /health HTTP/1.1\r\nHost: localhost\r\nPad: ".ljust(
        limits.MAX_HEADER_BYTES - 4, b"x"
    )
    connection = client.send_bytes(headers + b"\r\n\r\n")
    assert client.read_response(connection)[0] == 200
    connection.sendall(headers + b"x\r\n\r\n")
    expected_error = {"error": "the headers exceed the limit of 65,536 bytes"}
    assert client.read_response(connection) == (431, expected_error)


def test_stalled_clients_time_out_without_blocking_others(client, monkeypatch, caplog):
    monkeypatch.setattr(limits, "REQUEST_TIMEOUT_SECONDS", 0.5)
    idle_connection, *stalled_connections = (
        client.send_bytes(VALID_REQUEST[:end]) for end in (0, 30, -5)
    )
    rejected_connection = client.send_bytes(build_request_bytes(b" " * 200_000)[:200])
    client.send_bytes(VALID_REQUEST[:-5]).close()
    assert client.post_json(q="IX-3P SEE RICE")[0] == 200
    expected_error = {"error": "the request timed out after 0.5 seconds"}
    assert list(map(client.read_response, stalled_connections)) == [(408, expected_error)] * 2
    assert client.read_response(rejected_connection) == BODY_TOO_LARGE
    assert [
        connection.recv(1)
        for connection in (idle_connection, *stalled_connections, rejected_connection)
    ] == [b""] * 4
    assert not caplog.text


def test_client_that_does_not_read_is_disconnected(client, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        connection.connect(client.address)
        connection.sendall(build_request_bytes({"q": ["A " * 500] * 2, "svg": True}, "/parse") * 20)
        with pytest.raises(ConnectionError):
            for _ in range(600):
                time.sleep(0.05)
                connection.sendall(b"\r\n")


def test_slow_translation_does_not_trigger_request_timeout(busy_server, monkeypatch):
    client, blocker = busy_server
    monkeypatch.setattr(limits, "REQUEST_TIMEOUT_SECONDS", 0.3)
    connection = client.send_bytes(VALID_REQUEST)
    time.sleep(0.5)
    blocker.released.set()
    assert client.read_response(connection)[1]["translatedText"] == "They see rice."


def get_status(client, **headers):
    return client.send_request("POST", "/translate", "q=TEA", **headers)[0]


def test_loopback_server_accepts_only_local_hosts_and_same_origin(client):
    for host in ("localhost", "LOCALHOST:5000", "127.0.0.1:80", "[::1]:5000"):
        assert get_status(client, Host=host) == 200
    for host in ("example.org", "localhost.example.org", "127.0.0.1.example.org:80", "["):
        assert get_status(client, Host=host) == 403
    assert get_status(client, Origin=client.url) == 200
    assert "Access-Control-Allow-Origin" not in client.headers
    for origin in ("https://example.org", "http://127.0.0.1:1", "null"):
        assert get_status(client, Origin=origin) == 403


def test_public_server_accepts_any_host(start_server):
    client = start_server(loopback_only=False)
    assert get_status(client, Host="example.org", Origin="https://example.org") == 200
    assert get_status(client, Host="example.org", Origin="https://example.com") == 403


def test_allowed_origin_gets_cors_headers(start_server):
    client = start_server(allowed_origins=["https://Example.org/"])
    assert get_status(client, Origin="https://example.org") == 200
    assert client.headers["Access-Control-Allow-Origin"] == "https://example.org"
    # A reverse proxy forwards its public name as the Host header.
    assert get_status(client, Host="example.org", Origin="https://example.org") == 200
    assert get_status(client, Origin="https://example.com") == 403
    preflight = client.send_bytes(
        b"OPTIONS /translate HTTP/1.1\r\nHost: localhost\r\nOrigin: https://example.org\r\n"
        b"Access-Control-Request-Method: POST\r\n"
        b"Access-Control-Request-Headers: content-type\r\n\r\n"
    )
    assert preflight.recv(12) == b"HTTP/1.1 200"


def test_allowed_origins_are_normalized(start_server):
    allowed_origins = [
        "https://a.example:443",
        "http://b.example:443",
        "http://[::1]:80",
        "http://ü.example",
    ]
    client = start_server(allowed_origins=allowed_origins)
    request_origins = [
        "https://a.example",
        "http://b.example:443",
        "http://[::1]",
        "http://xn--tda.example",
    ]
    assert [get_status(client, Origin=origin) for origin in request_origins] == [200] * 4
    assert get_status(client, Origin="http://b.example") == 403
    with pytest.raises(GigrError, match="--allow-origin must be a URL"):
        start_server(allowed_origins=["https://a.example:port"])
