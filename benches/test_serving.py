"""`gigr serve` over loopback, compared with direct library calls."""

import json
import selectors
import socket
import time
from contextlib import ExitStack
from itertools import cycle, islice
from statistics import median

import psutil
import pytest
from clock import read_clock
from models import quick_model  # noqa: F401
from support.serving import build_request_bytes, start_server_process

from gigr.serving import limits
from gigr.text.length_limit import MAX_CHARACTERS

CLIENT_COUNT = 32
SINGLE_REQUEST_COUNT = 200
SOAK_REQUEST_COUNT = 20_000
CONTENTION_SECONDS = 3
INVALID_REQUESTS = [  # Each request with its expected HTTP status.
    (build_request_bytes(b'{"q": "WIND'), 400),
    (build_request_bytes(b'{"q": "\xff"}'), 400),
    (build_request_bytes({"q": 5}), 400),
    (build_request_bytes({"q": "WIND", "alternatives": -1}), 400),
    (build_request_bytes({"q": "WIND"}, "/nowhere"), 404),
    (build_request_bytes({"q": "WIND " * 300}), 413),
    (build_request_bytes({"q": ["WIND"] * (limits.MAX_LINES + 1)}), 413),
    (build_request_bytes({"q": "W" * 2 * limits.MAX_BODY_BYTES}), 413),
]


@pytest.fixture(scope="module")
def translator(quick_model):  # noqa: F811
    return quick_model.translator


@pytest.fixture(scope="module")
def server(translator, device, tmp_path_factory):
    translator.models[0].save(model_directory := tmp_path_factory.mktemp("model"))
    with start_server_process(model_directory, "--device", device.type) as process_and_port:
        yield process_and_port


@pytest.fixture(scope="module")
def lines(phoenix):
    """Distinct lines, because a batch translates duplicates only once."""
    return list(dict.fromkeys(phoenix.test.glosses))


@pytest.fixture
def open_connections(server):
    """A function that opens a given number of connections to `server`."""
    with ExitStack() as stack:
        address = "127.0.0.1", server[1]
        yield lambda count: [
            stack.enter_context(socket.create_connection(address)) for _ in range(count)
        ]


def send_requests(connections, requests):
    """Send `requests` over `connections`, and return the raw responses in request order.

    Each connection has one request in flight. It uses raw sockets because an HTTP client library
    would take more CPU time than the server, which runs on the same cores.
    """
    responses, pending = [b""] * len(requests), enumerate(requests)
    with selectors.DefaultSelector() as selector:
        request_indices = {}

        def send_next_request(connection):
            request_indices[connection], data = next(pending, (None, None))
            connection.sendall(data) if data else selector.unregister(connection)

        for connection in connections:
            selector.register(connection, selectors.EVENT_READ)
            send_next_request(connection)
        while selector.get_map():
            ready = selector.select(30)
            assert ready, "no response arrived within the 30 s timeout"
            for (connection, *_), _ in ready:
                data = connection.recv(65536)
                assert data, "the server closed a connection before completing its response"
                responses[request_indices[connection]] += data
                headers, _, body = responses[request_indices[connection]].partition(b"\r\n\r\n")
                if body and len(body) == int(headers.split(b"content-length: ")[1].split()[0]):
                    send_next_request(connection)
    return responses


def parse_response(response):
    """Return the translation in `response`, or its HTTP status if it is an error."""
    body = json.loads(response.partition(b"\r\n\r\n")[2])
    return int(response.split()[1]) if "error" in body else body["translatedText"]


def translate_lines(translator, lines):
    return [result.text for result in translator.results(lines)]


@pytest.mark.parametrize("implementation", ["gigr", "library at batch 32"])
def test_concurrent_client_throughput(
    run_benchmark, translator, open_connections, lines, implementation
):
    workload = f"serving {CLIENT_COUNT} clients, per sentence"
    requests = [build_request_bytes({"q": line}) for line in lines]
    if implementation == "gigr":
        connections = open_connections(CLIENT_COUNT)
        assert list(map(parse_response, send_requests(connections, requests))) == translate_lines(
            translator, lines
        )
        function = lambda: send_requests(connections, requests)  # noqa: E731
    else:
        function = lambda: translator.results(lines, batch_size=32)  # noqa: E731
    run_benchmark(
        workload,
        implementation,
        function,
        11,
        item_count=len(lines),
        targets={"library at batch 32": 0.5},
    )


def test_single_request_overhead(results_table, translator, open_connections, lines):
    """Server and library calls alternate, so that drift in the machine's speed cancels."""
    connections, server_times, library_times = open_connections(1), [], []
    for line in lines[:SINGLE_REQUEST_COUNT]:
        data, start = build_request_bytes({"q": line}), read_clock()
        (response,) = send_requests(connections, [data])
        response_time = read_clock()
        (result,) = translator.results([line])
        server_times.append(response_time - start)
        library_times.append(read_clock() - response_time)
        assert parse_response(response) == result.text
    results_table.add_times("single request", "gigr", server_times, {})
    results_table.add_times("single request", "library", library_times, {})
    overhead_ms = 1000 * median(
        server_time - library_time
        for server_time, library_time in zip(server_times, library_times, strict=True)
    )
    results_table.add_metric(
        "single request: overhead over the library call", overhead_ms, "ms", max_value=3
    )


def build_maximum_size_request(input_type, lines):
    """Build a request with as many maximum-length items of `input_type` as the limits allow.

    The items use the glosses of `lines`, and are distinct so that none is deduplicated.
    """
    gloss_iterator, max_length = cycle(" ".join(lines).split()), MAX_CHARACTERS

    def build_line(index):
        return " ".join([str(index), *islice(gloss_iterator, max_length)])[:max_length]

    def build_item(index):
        if input_type == "lines":
            return build_line(index)
        if input_type == "n-best lists":
            return {"nbest": [{"glosses": build_line(index), "score": -1.4} for _ in range(4)]}
        choices = [dict.fromkeys(islice(gloss_iterator, 10), 0.01) for _ in range(max_length // 2)]
        return {"signs": [{"A": 0.5} | sign for sign in choices]}

    query = {"q": [], "alternatives": limits.MAX_ALTERNATIVES}
    for index in range(limits.MAX_LINES):
        query["q"].append(build_item(index))
        if len(json.dumps(query)) > limits.MAX_BODY_BYTES:
            query["q"].pop()
            break
    return build_request_bytes(query)


def get_health(connections):
    (response,) = send_requests(connections, [b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"])
    return json.loads(response.partition(b"\r\n\r\n")[2])


@pytest.mark.parametrize("input_type", ["lines", "n-best lists", "top-k signs"])
def test_short_request_latency_during_maximum_size_request(
    results_table, open_connections, lines, input_type
):
    """The large request's client disconnects after the short requests are timed."""
    (large_connection, *short_connections) = open_connections(2)
    workload = f"during a maximum-size request of {input_type}"
    large_connection.sendall(build_maximum_size_request(input_type, lines))
    latencies, deadline = [], read_clock() + CONTENTION_SECONDS
    for line in cycle(lines):
        start = read_clock()
        (response,) = send_requests(short_connections, [build_request_bytes({"q": line})])
        latencies.append(read_clock() - start)
        assert isinstance(parse_response(response), str)
        if read_clock() > deadline or not get_health(short_connections)["running"]:
            break
    assert len(latencies) > 1, "the large request was not running: the server may have rejected it"
    large_connection.close()
    disconnect_time = read_clock()
    while get_health(short_connections)["running"]:
        assert read_clock() - disconnect_time < 60, (
            "the request is still running 60 s after the disconnect"
        )
        time.sleep(0.005)
    cancellation_seconds = read_clock() - disconnect_time
    results_table.add_times(f"{workload}: short request", "gigr", latencies, {})
    results_table.add_metric(
        f"{workload}: slowest short request", max(latencies), "s", max_value=0.5
    )
    results_table.add_metric(
        f"{workload}: time from disconnect to idle server", cancellation_seconds, "s"
    )


def test_memory_growth_in_soak_test(results_table, translator, server, open_connections, lines):
    """One request in five is invalid. Growth is measured after a warm-up of 10 % of the count."""
    valid_cases = cycle(
        zip(
            (build_request_bytes({"q": line}) for line in lines),
            translate_lines(translator, lines),
            strict=True,
        )
    )
    invalid_cases = cycle(INVALID_REQUESTS)
    connections = open_connections(CLIENT_COUNT)
    process = psutil.Process(server[0].pid)
    cases = (next(source) for source in cycle([valid_cases] * 4 + [invalid_cases]))

    def measure_rss_after_requests(request_count):
        requests, expected = zip(*islice(cases, request_count), strict=True)
        assert tuple(map(parse_response, send_requests(connections, requests))) == expected
        return process.memory_info().rss / 2**20

    initial_rss = measure_rss_after_requests(SOAK_REQUEST_COUNT // 10)
    final_rss = measure_rss_after_requests(SOAK_REQUEST_COUNT)
    results_table.add_metric(f"serving {SOAK_REQUEST_COUNT:,} requests: memory", final_rss, "MB")
    results_table.add_metric(
        f"serving {SOAK_REQUEST_COUNT:,} requests: memory growth",
        final_rss - initial_rss,
        "MB",
        max_value=5,
    )
