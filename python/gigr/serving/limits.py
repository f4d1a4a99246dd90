"""The server's size limits and timeouts, which docs/serving.md documents."""

MAX_HEADER_BYTES = 65_536  # Includes the URL.
MAX_BODY_BYTES = 131_072
MAX_LINES = 256  # Per request.
MAX_ALTERNATIVES = 10
MAX_CAPTION_GLOSSES = 32
MAX_CAPTION_CHARACTERS = 256
MAX_BATCH_COST = 128  # In the unit of cost.py. The maximum for the short queue.
MAX_QUEUED_LINES = 2048  # Per queue: one for short requests and one for long requests.
MAX_CONCURRENT_REQUESTS = 512  # Each body is buffered in memory.
REQUEST_TIMEOUT_SECONDS = 20  # For a client to read one response and send its next request.
STALL_TIMEOUT_SECONDS = 30  # The maximum interval between the heartbeats of a running batch.
