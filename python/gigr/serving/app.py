"""The ASGI application: routes, middleware and exception handlers."""

import json
from collections.abc import Collection
from typing import Any
from urllib.parse import urlsplit

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from gigr.errors import GigrError
from gigr.serving import openapi, page
from gigr.serving.api import Api, TranslateFunction
from gigr.serving.languages import LanguagePair
from gigr.serving.middleware import AdmissionMiddleware, build_error_response
from gigr.text.length_limit import MAX_CHARACTERS
from gigr.translation.translator import Translator

_DEFAULT_PORTS = {"http": 80, "https": 443}


def create_app(
    translator: Translator,
    translate_clips: TranslateFunction,
    language: str | None = None,
    loopback_only: bool = True,
    allowed_origins: Collection[str] = (),
) -> ASGIApp:
    """Return the ASGI application that serves `translator`.

    Args:
        translator: The model or ensemble.
        translate_clips: `translator.results`, with the decoding options bound.
        language: The language code of the texts. The default is the model's setting.
        loopback_only: Whether the server listens on a loopback address.
        allowed_origins: The URLs of the sites that may send cross-origin requests.
    """
    settings = translator.settings
    languages = LanguagePair(language or settings.language, settings.reverse)
    api = Api(translator, translate_clips, languages)
    static_files = page.render_page_files(translator.facts, languages)
    for path, document in _build_json_documents(languages).items():
        static_files[path] = json.dumps(document), "application/json"
    routes = [
        Route("/translate", api.handle_translate, methods=["POST"]),
        Route("/caption", api.handle_caption, methods=["POST"]),
        Route("/parse", api.handle_parse, methods=["POST"]),
        Route("/languages", api.handle_languages, methods=["GET", "POST"]),
        Route("/health", api.handle_health),
        *(_create_static_route(path, *file) for path, file in static_files.items()),
    ]
    handlers = dict.fromkeys((HTTPException, GigrError, Exception), _handle_exception)
    origins = list(map(_normalize_origin, allowed_origins))
    app = AdmissionMiddleware(
        Starlette(routes=routes, exception_handlers=handlers), loopback_only, origins
    )
    return CORSMiddleware(app, origins, ["GET", "POST"], ["*"]) if origins else app


def _build_json_documents(languages: LanguagePair) -> dict[str, Any]:
    """Return the static JSON responses, by URL path."""
    specification = openapi.build_specification()
    # Clients such as Dialect detect the protocol by this title, then request /frontend/settings.
    info = specification["info"] | {"title": "LibreTranslate", "summary": "As gigr serves it"}
    source, target = languages.list_languages()
    frontend_settings = {
        "apiKeys": False,
        "keyRequired": False,
        "charLimit": MAX_CHARACTERS,
        "suggestions": False,
        "filesTranslation": False,
        "supportedFilesFormat": [],
        "language": {"source": source, "target": target},
    }
    return {
        "/openapi.json": specification,
        "/spec": specification | {"info": info},
        "/frontend/settings": frontend_settings,
    }


def _create_static_route(path: str, content: str, media_type: str) -> Route:
    async def handle_request(_: Request) -> Response:
        return Response(content, headers=page.HEADERS, media_type=media_type)

    return Route(path, handle_request)


async def _handle_exception(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        response = build_error_response(error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, GigrError):
        return build_error_response(400, str(error))
    return build_error_response(500, "internal server error")


def _normalize_origin(url: str) -> str:
    """Return the origin of `url` as browsers send it: lowercase ASCII, without a default port."""
    try:
        parts = urlsplit(url)
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        host = ""
    if not (host and parts.scheme):
        raise GigrError(f"--allow-origin must be a URL such as https://example.org, got {url!r}")
    origin = f"{parts.scheme}://[{host}]" if ":" in host else f"{parts.scheme}://{host}"
    return origin if port in (None, _DEFAULT_PORTS.get(parts.scheme)) else f"{origin}:{port}"
