"""An XML document that supports insertions while preserving all of its original bytes."""

import codecs
import re
from collections import defaultdict
from xml.etree.ElementTree import Element, TreeBuilder, indent, tostring
from xml.parsers.expat import ParserCreate

_TAG = re.compile(rb"""<(?:[^>"']|"[^"]*"|'[^']*')*>""")
_COMMENT_OR_WORD = re.compile(rb"(?s)<!--.*?-->|<\?.*?\?>|(?P<word><!\[CDATA\[.*?]]>|[^<\s]+)")
_ENCODING_DECLARATION = re.compile(rb"""(?:\xef\xbb\xbf)?<\?xml[^>]*encoding\s*=\s*["']([^"']+)""")


class Document:
    """An editable view of the well-formed XML in `content`. Offsets are in UTF-8 bytes."""

    def __init__(self, content: bytes) -> None:
        self._encoding = _detect_encoding(content)
        self._utf8 = content.decode(self._encoding).encode()
        self._start_offsets: dict[Element, int] = {}
        # The offset at which the end tag, or the self-closing tag, starts.
        self._end_offsets: dict[Element, int] = {}
        self._edits: defaultdict[tuple[int, int], list[str]] = defaultdict(list)
        builder, parser = TreeBuilder(), ParserCreate("utf-8")

        def handle_start_tag(tag: str, attributes: dict[str, str]) -> None:
            self._start_offsets[builder.start(tag, attributes)] = parser.CurrentByteIndex

        def handle_end_tag(tag: str) -> None:
            self._end_offsets[builder.end(tag)] = parser.CurrentByteIndex

        parser.StartElementHandler, parser.EndElementHandler = handle_start_tag, handle_end_tag
        parser.CharacterDataHandler = builder.data
        parser.Parse(self._utf8, True)
        self.root = builder.close()
        self._indent_unit = self._get_line_prefix(self.root[0]).lstrip("\r\n")

    def insert_before(self, sibling: Element, element: Element) -> None:
        """Insert `element` before `sibling`, with the same indentation."""
        offset, line_prefix = self._start_offsets[sibling], self._get_line_prefix(sibling)
        self._edits[offset, offset].append(
            self._serialize_element(element, line_prefix) + line_prefix
        )

    def insert_after(self, sibling: Element, element: Element) -> None:
        """Insert `element` after `sibling`, with the same indentation."""
        offset = self._find_tag_end(self._start_offsets[sibling])
        line_prefix = self._get_line_prefix(sibling)
        if not self._is_self_closing(sibling):
            offset = self._find_tag_end(self._end_offsets[sibling])
        self._edits[offset, offset].append(
            line_prefix + self._serialize_element(element, line_prefix)
        )

    def set_text(self, element: Element, text: str) -> None:
        """Replace the one-word text of `element` with `text`, preserving comments and spaces."""
        start = self._find_tag_end(self._start_offsets[element])
        matches = _COMMENT_OR_WORD.finditer(self._utf8, start, self._end_offsets[element])
        for index, word in enumerate(match for match in matches if match["word"]):
            self._edits[word.span()] = [] if index else [text]

    def to_bytes(self) -> bytes:
        """Return the edited document in its original encoding."""
        segments, offset = [], 0
        for (start, end), replacements in sorted(self._edits.items()):
            segments += [self._utf8[offset:start].decode(), *replacements]
            offset = end
        segments.append(self._utf8[offset:].decode())
        return "".join(segments).encode(self._encoding, "xmlcharrefreplace")

    def _is_self_closing(self, element: Element) -> bool:
        return self._utf8.endswith(b"/>", 0, self._find_tag_end(self._start_offsets[element]))

    def _find_tag_end(self, start: int) -> int:
        """Return the end offset of the tag that begins at the offset `start`."""
        if not (tag := _TAG.match(self._utf8, start)):
            raise ValueError(f"expected an XML tag at byte {start}, got an entity reference")
        return tag.end()

    def _get_line_prefix(self, element: Element) -> str:
        """Return the newline and indentation before `element`, or "" unless it starts a line."""
        start = self._start_offsets[element]
        match = re.search(rb"(\r\n|\r|\n)[ \t]*\Z", self._utf8[max(0, start - 200) : start])
        return match[0].decode() if match else ""

    def _serialize_element(self, element: Element, line_prefix: str) -> str:
        if line_prefix:
            indent(element, self._indent_unit)
        return tostring(element, "unicode").replace(" />", "/>").replace("\n", line_prefix)


def _detect_encoding(content: bytes) -> str:
    """Return a codec for `content` that preserves a byte-order mark as a character."""
    for codec in ("utf-16-le", "utf-16-be"):
        if content.startswith(("\ufeff".encode(codec), "<".encode(codec))):
            return codec
    declaration = _ENCODING_DECLARATION.match(content)
    return codecs.lookup(declaration[1].decode()).name if declaration else "utf-8"
