import time

import pytest
from support.serving import build_request_bytes

from gigr.serving import limits

LONG_LINE = "TEA " * 249 + "TEA"


def enqueue_requests(client, *queries):
    """Send `queries` in order, wait until each is queued, and return their connections."""
    connections, line_count = [], 0
    for query in queries:
        connections.append(client.send_bytes(build_request_bytes(query)))
        client.wait_for_health(queued=(line_count := line_count + len(query["q"])))
    return connections


def test_batched_responses_equal_unbatched_responses(busy_server, pairs):
    (client, blocker), lines = busy_server, [gloss for gloss, _ in pairs[:6]]
    queries = [
        {"q": lines[:2]},
        {"q": lines[2:3], "alternatives": 2},
        {"q": ["", "IX-1P SEE RYCE", lines[0]]},
        {"q": lines[3:], "alternatives": 2},
    ]
    connections = enqueue_requests(client, *queries)
    blocker.released.set()
    batched_responses = list(map(client.read_response, connections))
    assert blocker.batches[1:] == [queries[0]["q"] + queries[2]["q"], lines[2:]]
    assert batched_responses == [client.post_json(**query) for query in queries]
    assert batched_responses[0][1]["translatedText"] == [text for _, text in pairs[:2]]


def test_batch_size_is_limited(busy_server):
    client, blocker = busy_server
    connections = enqueue_requests(client, *[{"q": ["TEA"] * 100}] * 3)
    blocker.released.set()
    assert [client.read_response(connection)[0] for connection in connections] == [200] * 3
    assert list(map(len, blocker.batches)) == [1, 128, 128, 44]


@pytest.mark.parametrize(
    ("query", "batch_sizes"),
    [
        ({"q": ["TEA"] * 200}, [128, 72]),
        ({"q": ["TEA"] * 100, "alternatives": 1}, [42, 42, 16]),
        ({"q": [LONG_LINE[:255]] * 10}, [8, 2]),
        ({"q": [LONG_LINE, "TEA", "RICE", LONG_LINE]}, [1, 2, 1]),
        ({"q": [{"signs": [{"TEA": 0.6, "RICE": 0.4}]}] * 12}, [10, 2]),
        ({"q": [{"signs": [{"": 0.9, "TEA": 0.1}] * 50}] * 2}, [1, 1]),
        (
            {
                "q": [
                    {"nbest": [{"glosses": line, "score": -len(line)} for line in ("A", LONG_LINE)]}
                ]
                * 2
            },
            [1, 1],
        ),
    ],
)
def test_batch_cost_is_limited(blocking_server, query, batch_sizes):
    client, blocker = blocking_server
    assert client.post_json(**query)[0] == 200
    assert list(map(len, blocker.batches)) == batch_sizes


def test_long_request_does_not_block_short_request(blocking_server, pairs):
    (client, blocker), (glosses, texts) = blocking_server, zip(*pairs[:200], strict=True)
    long_connection = client.send_bytes(build_request_bytes({"q": ["BLOCK", *glosses]}))
    client.wait_for_health(running=128, queued=73)
    assert client.post_json(q="IX-3P SEE RICE")[1]["translatedText"] == "They see rice."
    assert client.post_json("/caption", q="IX-3P SEE RICE .")[1]["text"] == "They see rice."
    blocker.released.set()
    assert client.read_response(long_connection)[1]["translatedText"][1:] == list(texts)


def test_long_requests_are_scheduled_round_robin(blocking_server):
    client, blocker = blocking_server
    first = client.send_bytes(build_request_bytes({"q": ["BLOCK", LONG_LINE, LONG_LINE]}))
    client.wait_for_health(queued=2)
    second = client.send_bytes(build_request_bytes({"q": ["RICE"] * 130}))
    client.wait_for_health(queued=132)
    blocker.released.set()
    assert [client.read_response(connection)[0] for connection in (first, second)] == [200, 200]
    assert [batch[0] for batch in blocker.batches] == [
        "BLOCK",
        "RICE",
        LONG_LINE,
        "RICE",
        LONG_LINE,
    ]


@pytest.mark.parametrize(
    ("failing_line", "error_name"), [("FAIL", "KeyError"), ("PANIC", "RuntimeError")]
)
def test_failure_affects_only_its_request_and_logs_no_text(
    busy_server, caplog, failing_line, error_name
):
    client, blocker = busy_server
    valid_connection, failing_connection = enqueue_requests(
        client, {"q": ["IX-3P SEE RICE"]}, {"q": [failing_line, "SECRET"]}
    )
    blocker.released.set()
    assert client.read_response(valid_connection)[1]["translatedText"] == ["They see rice."]
    assert client.read_response(failing_connection) == (500, {"error": "internal server error"})
    assert client.post_json(q="IX-3P SEE RICE")[1]["translatedText"] == "They see rice."
    assert f"a request failed with {error_name}" in caplog.text
    assert "SECRET" not in caplog.text


def test_queued_request_is_cancelled_on_disconnect(busy_server, caplog):
    client, blocker = busy_server
    closed_connection, open_connection = enqueue_requests(
        client, {"q": ["TEA", "RICE"]}, {"q": ["IX-3P SEE RICE"]}
    )
    blocker.first_connection.close()
    closed_connection.close()
    client.wait_for_health(queued=1)
    blocker.released.set()
    assert client.read_response(open_connection)[1]["translatedText"] == ["They see rice."]
    assert blocker.batches[1:] == [["IX-3P SEE RICE"]]
    assert not caplog.text


def test_remaining_lines_are_skipped_after_disconnect(blocking_server):
    client, blocker = blocking_server
    closed_connection = client.send_bytes(
        build_request_bytes({"q": ["BLOCK", LONG_LINE, LONG_LINE]})
    )
    client.wait_for_health(running=1, queued=2)
    closed_connection.close()
    client.wait_for_health(running=1, queued=0)
    blocker.released.set()
    client.wait_for_health(running=0)
    assert blocker.batches == [["BLOCK"]]


def test_search_is_interrupted_when_all_clients_disconnect(
    start_server, translator, monkeypatch, caplog
):
    batches = []

    def translate_slowly(clips, nbest):
        batches.append(len(clips))
        for _ in range(8000):
            translator.results(clips, nbest)
            time.sleep(0.005)

    monkeypatch.setattr(limits, "STALL_TIMEOUT_SECONDS", 0.2)
    client = start_server(translate_clips=translate_slowly)
    first = client.send_bytes(build_request_bytes({"q": "TEA"}))
    client.wait_for_health(running=1)
    closed_connection, open_connection = enqueue_requests(
        client, {"q": ["TEA"]}, {"q": ["RICE", "MILK"]}
    )
    first.close()
    client.wait_for_health(running=3)
    closed_connection.close()
    time.sleep(0.3)
    client.wait_for_health(running=3, status="ok")  # The slow batch still sends heartbeats.
    open_connection.close()
    client.wait_for_health(running=0)
    assert batches == [1, 3] and not caplog.text


def test_health_reports_running_lines_and_stall(busy_server, monkeypatch):
    client, blocker = busy_server
    status, health = client.send_request("GET", "/health")
    assert (status, health["status"], health["queued"], health["running"]) == (200, "ok", 0, 1)
    monkeypatch.setattr(limits, "STALL_TIMEOUT_SECONDS", 0.05)
    time.sleep(0.06)
    status, health = client.send_request("GET", "/health")
    assert (status, health["status"]) == (503, "stalled") and health["seconds"] >= 0.06
    blocker.released.set()
    client.read_response(blocker.first_connection)
    idle_health = {"status": "ok", "queued": 0, "running": 0, "seconds": 0}
    assert client.send_request("GET", "/health") == (200, idle_health)


def test_full_long_queue_does_not_reject_short_requests(blocking_server):
    client, _ = blocking_server
    client.send_bytes(build_request_bytes({"q": ["BLOCK", LONG_LINE]}))
    client.wait_for_health(running=1)
    for _ in range(7):
        client.send_bytes(build_request_bytes({"q": ["TEA"] * 256}))
    client.wait_for_health(queued=1793, status="full")
    assert client.post_json(q=["TEA"] * 256)[0] == 503
    assert client.post_json(q="TEA")[0] == 200


def test_full_queue_returns_503_and_recovers(busy_server):
    client, blocker = busy_server
    connections = enqueue_requests(client, *[{"q": ["TEA"] * 128}] * 16)
    expected_error = {"error": "the queue is full (limit: 2,048 lines): retry later"}
    assert client.send_request("POST", "/translate", "q=TEA") == (503, expected_error)
    assert client.headers["Retry-After"] == "1"
    assert client.send_request("GET", "/health")[0] == 503
    blocker.released.set()
    assert {client.read_response(connection)[0] for connection in connections} == {200}
    assert client.post_json(q="TEA")[0] == 200


def test_concurrent_requests_are_limited(busy_server, monkeypatch):
    client, blocker = busy_server
    monkeypatch.setattr(limits, "MAX_CONCURRENT_REQUESTS", 1)
    assert client.post_json(q="TEA") == (
        503,
        {"error": "too many concurrent requests (limit: 1): retry later"},
    )
    blocker.released.set()
    assert client.read_response(blocker.first_connection)[0] == 200
    assert client.post_json(q="TEA")[0] == 200
