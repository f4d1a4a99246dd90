"""The JSON Schemas of the responses, and of a recogniser's record."""

from typing import Any

type Schema = dict[str, Any]


def _build_object(optional_fields: tuple[str, ...] = (), **fields: Schema) -> Schema:
    required = [name for name in fields if name not in optional_fields]
    return {"type": "object", "properties": fields, "required": required}


def _build_array(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _build_scalar_or_array(schema: Schema) -> Schema:
    """Return the schema of a per-text field: one `schema`, or an array of them."""
    return {
        "anyOf": [schema, _build_array(schema)],
        "description": "One item per text, if `q` is a list.",
    }


_STRING, _INTEGER, _NUMBER = {"type": "string"}, {"type": "integer"}, {"type": "number"}
_PROBABILITY: Schema = {**_NUMBER, "minimum": 0, "maximum": 1}
_LOG_PROBABILITY: Schema = {**_NUMBER, "maximum": 0, "description": "A log-probability."}
_OFFSET = _INTEGER | {"description": "An offset into `translatedText`, in Unicode code points."}
_SIGN: Schema = {"type": "object", "additionalProperties": _PROBABILITY, "minProperties": 1}
_WARNING: dict[str, Any] = {
    "kind": _STRING,
    "gloss": _STRING,
    "message": _STRING,
    "known": {"type": ["string", "null"]},
}
_LINK = _build_object(
    word=_STRING, start=_OFFSET, end=_OFFSET, gloss=_STRING, position=_INTEGER, line=_INTEGER
)
_GRAPH = _build_object(
    ("svg",),
    gloss=_STRING,
    nodes=_build_array(_build_object(text=_STRING, role=_STRING)),
    root=_INTEGER,
    edges=_build_array({"type": "array", "prefixItems": [_INTEGER, _INTEGER, _STRING]}),
    svg=_STRING,
)

RECORD = {
    "anyOf": [
        _build_object(nbest=_build_array(_build_object(glosses=_STRING, score=_LOG_PROBABILITY))),
        _build_object(signs=_build_array(_SIGN)),
        _build_object(glosses=_STRING),
    ]
}
TRANSLATION = _build_object(
    ("glosses", "alternatives", "detectedLanguage"),
    translatedText=_build_scalar_or_array(_STRING),
    warnings=_build_scalar_or_array(_build_array(_build_object(**_WARNING, line=_INTEGER))),
    confidence=_build_scalar_or_array(_PROBABILITY),
    alignment=_build_scalar_or_array(_build_array(_LINK)),
    glosses=_build_scalar_or_array(_STRING),
    alternatives=_build_scalar_or_array(_build_array(_STRING)),
    detectedLanguage=_build_scalar_or_array(_build_object(confidence=_NUMBER, language=_STRING)),
)
CAPTION = _build_object(text=_STRING, warnings=_build_array(_build_object(**_WARNING)))
GRAPHS = _build_object(glosses=_build_scalar_or_array(_build_array(_GRAPH)))
LANGUAGES = _build_array(_build_object(code=_STRING, name=_STRING, targets=_build_array(_STRING)))
HEALTH = _build_object(
    status={"enum": ["ok", "full", "stalled"]}, queued=_INTEGER, running=_INTEGER, seconds=_NUMBER
)
ERROR = _build_object(error=_STRING)
