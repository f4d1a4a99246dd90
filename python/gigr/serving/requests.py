"""Parsing of request parameters from JSON, a form or the query string, as in LibreTranslate."""

import html
import re
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal
from urllib.parse import parse_qsl

from pydantic import BaseModel, Field, ValidationError, WithJsonSchema
from python_multipart.multipart import FormParser, parse_options_header
from starlette.exceptions import HTTPException
from starlette.requests import Request

from gigr.errors import GigrError
from gigr.serving import limits
from gigr.serving.schemas import RECORD
from gigr.translation.source_nbest import Line

_LINE_BREAK = re.compile(r"(?i:<br ?/?>)(?:\r\n?|\n)?|\r\n?|\n")  # Some clients send <br />.
_HTML_TAG = re.compile(r"<[A-Za-z/!?]")

# A record is validated later by `convert_to_clip`, whose error messages are more specific.
Record = Annotated[dict[str, Any], WithJsonSchema(RECORD)]


class Query(BaseModel):
    """The parameters of a request. `q` is one text or a list of texts."""

    expected_type: ClassVar[str]  # The valid types of `q`, for error messages.
    q: Any

    @property
    def items(self) -> list[Any]:
        """`q` as a list."""
        return self.q if isinstance(self.q, list) else [self.q]

    @cached_property
    def lines_by_text(self) -> list[list[Line]]:
        """The lines of each text. A record is one line."""
        return [
            [*self._split_lines(item)] if isinstance(item, str) else [item] for item in self.items
        ]

    @property
    def lines(self) -> list[Line]:
        """The lines of all texts."""
        return [line for lines in self.lines_by_text for line in lines]

    def match_input_shape(self, values: list[Any]) -> Any:
        """Return `values`, which has one item per text, if `q` is a list, else its only item."""
        return values if isinstance(self.q, list) else values[0]

    def _split_lines(self, text: str) -> list[str]:
        return _LINE_BREAK.split(text)


class TranslateQuery(Query):
    """The parameters of `/translate`."""

    expected_type = "a string, a recogniser's record, or a list of those"
    q: str | Record | Annotated[list[str | Record], Field(fail_fast=True)] = Field(
        description="A text or a recogniser's record, or a list of them. Each line is translated "
        "separately."
    )
    source: str | None = Field(None, description="A code from /languages, or `auto`.")
    target: str | None = Field(None, description="A code from /languages.")
    format: Literal["text", "html", ""] | None = Field(
        None, description="HTML must have no tags. Its translation is escaped."
    )
    alternatives: int = Field(
        0,
        ge=0,
        le=limits.MAX_ALTERNATIVES,
        description="The maximum number of alternative translations.",
    )

    @property
    def has_records(self) -> bool:
        """Whether `q` contains a recogniser's record."""
        return any(isinstance(item, dict) for item in self.items)

    def _split_lines(self, text: str) -> list[str]:
        if self.format != "html":
            return super()._split_lines(text)
        # Some clients label every text as HTML, in which a line break is a space.
        line = html.unescape(text)
        if _HTML_TAG.search(line):
            raise GigrError("format must be text if q contains HTML tags, got html")
        return [line]


class CaptionQuery(Query):
    """The parameters of `/caption`."""

    expected_type = "a string"
    q: str = Field(description="The glosses of the incomplete line.")


class ParseQuery(Query):
    """The parameters of `/parse`."""

    expected_type = "a string or a list of strings"
    q: str | Annotated[list[str], Field(fail_fast=True)] = Field(
        description="A text, or a list of them. Each line is parsed separately."
    )
    svg: bool = Field(False, description="Whether to include an SVG drawing of each graph.")


async def read_query[Q: Query](request: Request, query_type: type[Q]) -> Q:
    """Return the parameters of `request`, validated as `query_type`."""
    body, content_type = await request.body(), request.headers.get("content-type", "").lower()
    try:
        # `curl -d` sends the form content type even for JSON.
        if body.startswith(b"{") or "json" in content_type.partition(";")[0]:
            query = query_type.model_validate_json(body.removeprefix(b"\xef\xbb\xbf"))
        else:
            query = query_type.model_validate(await _read_form_fields(request, content_type))
    except ValidationError as error:
        raise GigrError(_format_validation_error(error, query_type)) from None
    if (line_count := len(query.lines)) > limits.MAX_LINES:
        raise HTTPException(
            413, f"q has {line_count:,} lines, and the limit is {limits.MAX_LINES:,}"
        )
    return query


async def _read_form_fields(request: Request, content_type: str) -> dict[str, Any]:
    """Return the fields of the query string and the form. A repeated `q` becomes a list."""
    fields: list[tuple[str, Any]] = _parse_urlencoded(request.scope["query_string"])
    if content_type.startswith("multipart/form-data"):
        fields += _parse_multipart(await request.body(), request.headers["content-type"])
    else:
        fields += _parse_urlencoded(await request.body())
    texts = [value for name, value in fields if name == "q"]
    return dict(fields) | ({"q": texts} if len(texts) > 1 else {})


def _parse_urlencoded(form: bytes) -> list[tuple[str, str]]:
    # Starlette's parser corrupts unescaped UTF-8, which curl sends, and accepts other encodings.
    try:
        return parse_qsl(form.decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise GigrError("the form is not UTF-8") from None


def _parse_multipart(form: bytes, content_type: str) -> list[tuple[str, str]]:
    # Starlette's parser decodes invalid UTF-8 as Latin-1, and accepts a truncated form.
    parts: list[Any] = []
    files: list[Any] = []
    end_events: list[bool] = []
    boundary = parse_options_header(content_type)[1].get(b"boundary")
    try:
        parser = FormParser(
            "multipart/form-data",
            parts.append,
            files.append,
            lambda: end_events.append(True),
            boundary,
        )
        parser.write(form)
        fields = [
            ((part.field_name or b"").decode(), (part.value or b"").decode()) for part in parts
        ]
    except UnicodeDecodeError:
        raise GigrError("the form is not UTF-8") from None
    except ValueError:
        raise GigrError("the multipart form is malformed") from None
    if files:
        raise GigrError("the form contains a file upload; send the text in the field q")
    if not end_events:
        raise GigrError("the multipart form is truncated: its closing boundary is missing")
    return fields


def _format_validation_error(error: ValidationError, query_type: type[Query]) -> str:
    first_error = error.errors(include_url=False, include_input=False)[0]
    field_name = first_error["loc"][0] if first_error["loc"] else "the body"
    if field_name == "q":
        return f"q is required, and must be {query_type.expected_type}"
    if field_name == "format":
        return "format must be text or html"
    return f"{field_name}: {first_error['msg'].removeprefix('Input ')}"
