"""Escaping of untrusted text for terminal and XML output."""

import re

# Control characters, bidirectional controls, line separators, and code points invalid in XML.
_UNSAFE_CHARACTER = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def escape_controls(text: str) -> str:
    """Return `text` with control characters replaced by backslash escapes, for safe display."""
    return _UNSAFE_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text)


def escape_json_controls(line: str) -> str:
    """Return the one-line JSON `line` with the same value, and with no raw control characters."""
    return _UNSAFE_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", line)
