"""The OpenAPI specification. Request schemas are generated from the models that validate them."""

from importlib.metadata import version

from gigr.serving import schemas
from gigr.serving.requests import CaptionQuery, ParseQuery, Query, TranslateQuery
from gigr.serving.schemas import Schema

_REQUEST_MEDIA_TYPES = (
    "application/json",
    "application/x-www-form-urlencoded",
    "multipart/form-data",
)


def build_specification() -> Schema:
    """Return the OpenAPI 3.1 document of the server."""
    health_path = _build_path_item("Report the state of the queues", schemas.HEALTH)
    health_path["get"]["responses"]["503"] = _build_response(
        "A queue is full or stalled", {"anyOf": [schemas.HEALTH, schemas.ERROR]}
    )
    return {
        "openapi": "3.1.0",
        "info": {"title": "gigr", "version": version("gigr")},
        "paths": {
            "/translate": _build_path_item(
                "Translate texts (LibreTranslate-compatible)", schemas.TRANSLATION, TranslateQuery
            ),
            "/caption": _build_path_item(
                "Caption an incomplete line", schemas.CAPTION, CaptionQuery
            ),
            "/parse": _build_path_item(
                "Parse glosses under the model's scheme", schemas.GRAPHS, ParseQuery
            ),
            "/languages": _build_path_item(
                "List the source and target languages", schemas.LANGUAGES
            ),
            "/health": health_path,
        },
    }


def _build_path_item(
    summary: str, response_schema: Schema, query_type: type[Query] | None = None
) -> Schema:
    """Return a path item with a POST operation if there is a `query_type`, otherwise a GET."""
    responses = {
        "200": _build_response("Success", response_schema),
        "default": _build_response("A client or server error", schemas.ERROR),
    }
    if query_type is None:
        return {"get": {"summary": summary, "responses": responses}}
    request_body = {
        "required": True,
        "content": {
            media_type: {"schema": query_type.model_json_schema()}
            for media_type in _REQUEST_MEDIA_TYPES
        },
    }
    return {"post": {"summary": summary, "requestBody": request_body, "responses": responses}}


def _build_response(description: str, schema: Schema) -> Schema:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
