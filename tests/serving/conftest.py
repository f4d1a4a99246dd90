"""Servers on threads of the test process, so that tests can block translation or patch limits."""

import http.client
import json
import socket
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest
from support.serving import build_request_bytes

import gigr
from gigr.serving.app import create_app
from gigr.serving.server import create_listener, create_server, get_listener_url


class Client:
    """An HTTP client for the server on `listener`. `exit_stack` closes its connections."""

    def __init__(self, listener, exit_stack):
        self.address, self.url = listener.getsockname()[:2], get_listener_url(listener)
        self._exit_stack = exit_stack

    def send_request(self, method, path, body=None, **headers):
        """Return (status, JSON). Like urllib, send the whole `body` before reading the response."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        with closing(http.client.HTTPConnection(*self.address, timeout=30)) as connection:
            connection.request(method, path, body, {"Connection": "close"} | headers)
            response = connection.getresponse()
            self.headers = response.headers
            return response.status, json.load(response)

    def post_json(self, path="/translate", **query):
        """POST `query` to `path`, and return (status, JSON)."""
        return self.read_response(self.send_bytes(build_request_bytes(query, path)))

    def send_bytes(self, data):
        """Send `data` on a new connection, and return its socket."""
        connection = socket.create_connection(self.address, timeout=30)
        self._exit_stack.enter_context(connection).sendall(data)
        return connection

    @staticmethod
    def read_response(connection):
        """Return (status, JSON) of the next response on `connection`."""
        with http.client.HTTPResponse(connection) as response:
            response.begin()
            return response.status, json.load(response)

    def wait_for_health(self, **expected_fields):
        """Poll `/health` until it contains `expected_fields`."""
        deadline = time.monotonic() + 30
        while not expected_fields.items() <= self.send_request("GET", "/health")[1].items():
            assert time.monotonic() < deadline
            time.sleep(0.005)


class BlockingTranslator:
    """A translate function that records its batches and blocks until `released` is set.

    With `trigger_line`, it blocks only the batches that contain that line.
    """

    def __init__(self, translator, trigger_line=None):
        self._translator, self._trigger_line, self.batches = translator, trigger_line, []
        self.started, self.released = threading.Event(), threading.Event()

    def __call__(self, clips, nbest):
        self.batches.append(lines := [clip.glosses for clip in clips])
        self.started.set()
        if self._trigger_line is None or self._trigger_line in lines:
            assert self.released.wait(30)
        if "FAIL" in lines:
            raise KeyError(lines)
        if "PANIC" in lines:
            raise BaseException(lines)
        return self._translator.results(clips, nbest)


@contextmanager
def run_server(translator, translate_clips=None, **options):
    """Serve `translator` on a thread, and yield a `Client`. The arguments go to `create_app`."""
    server = create_server(create_app(translator, translate_clips or translator.results, **options))
    with create_listener("127.0.0.1", 0) as listener, ExitStack() as exit_stack:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        exit_stack.callback(thread.join)
        exit_stack.callback(setattr, server, "should_exit", True)
        yield Client(listener, exit_stack)


@pytest.fixture(scope="session")
def model_directory():
    return Path(__file__).parents[1] / "stored" / "format-2"


@pytest.fixture(scope="session")
def translator(model_directory):
    return gigr.load(model_directory)


@pytest.fixture(scope="module")
def client(translator):
    with run_server(translator) as client:
        yield client


@pytest.fixture
def start_server(translator):
    """A function that starts a server with the options of `create_app`, and returns its client."""
    with ExitStack() as exit_stack:
        yield lambda model=translator, **options: exit_stack.enter_context(
            run_server(model, **options)
        )


@pytest.fixture
def busy_server(translator):
    """The (client, `BlockingTranslator`) of a server that is blocked in its first batch."""
    with run_server(translator, blocker := BlockingTranslator(translator)) as client:
        blocker.first_connection = client.send_bytes(build_request_bytes({"q": "IX-1P SEE TEA"}))
        assert blocker.started.wait(30)
        yield client, blocker
        blocker.released.set()


@pytest.fixture
def blocking_server(translator):
    """The (client, `BlockingTranslator`) of a server that blocks on batches with the line BLOCK."""
    with run_server(translator, blocker := BlockingTranslator(translator, "BLOCK")) as client:
        yield client, blocker
        blocker.released.set()


@pytest.fixture(scope="session")
def reverse_translator(translator):
    """A translator with the same weights, and with the setting `reverse` enabled."""
    model = gigr.Translator(translator.models)
    model.settings = model.settings.model_copy(update={"reverse": True})
    return model
