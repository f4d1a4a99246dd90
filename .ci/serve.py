"""Adds only the extra `serve` to a minimal install, then requests the page and a translation."""

import json
import subprocess
import sys
from http.client import HTTPConnection
from importlib.metadata import requires
from importlib.util import find_spec


def main(model_directory: str) -> None:
    """Serve the model in `model_directory` on a loopback port, and check two responses."""
    requirements = (line.partition(";") for line in requires("gigr") or ())
    serve_packages = [package for package, _, marker in requirements if "serve" in marker]
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", *serve_packages], check=True)
    assert find_spec("torch") is None

    command = [".venv/bin/gigr", "serve", model_directory, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            print(startup_message := server.stderr.readline(), end="")
            connection = HTTPConnection(
                "127.0.0.1", int(startup_message.rpartition(":")[2]), timeout=60
            )
            connection.request("GET", "/")
            assert b"<textarea" in connection.getresponse().read()
            connection.request("POST", "/translate", "q=IX-3P SEE RICE")
            assert json.load(connection.getresponse())["translatedText"] == "They see rice."
        finally:
            server.terminate()


if __name__ == "__main__":
    main(sys.argv[1])
