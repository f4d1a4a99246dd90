"""`gigr serve`."""

import logging
from collections.abc import Iterable
from pathlib import Path

from gigr.cli.translate import TranslationOptions
from gigr.errors import GigrError
from gigr.translation.results import Result
from gigr.translation.source_nbest import Line

log = logging.getLogger(__name__)

_DEFAULT_OPTIONS = TranslationOptions()


def serve(
    *models: Path,
    host: str = "127.0.0.1",
    port: int = 5000,
    language: str | None = None,
    allow_origin: list[str] | None = None,
    options: TranslationOptions = _DEFAULT_OPTIONS,
) -> None:
    """Translate over HTTP, with the LibreTranslate API and a web page.

    Parameters
    ----------
    models
        A model directory, or everyday-en. Several form an ensemble.
    host
        The address to listen on. By default, only this machine can connect.
    port
        The port to listen on. 0 selects any free port.
    language
        The target language code to report to clients, such as `de`.
    allow_origin
        An origin that may call the server, or a proxy's origin, such as `https://example.org`.
    """
    try:
        from gigr.serving.app import create_app
        from gigr.serving.middleware import is_loopback
        from gigr.serving.server import create_listener, create_server, get_listener_url
    except ModuleNotFoundError as error:
        raise GigrError(
            f"serving requires the package {error.name}: install gigr's extra `serve`"
        ) from None

    # The socket is bound first, because a large model is slow to load.
    with create_listener(host, port) as listener:
        translator = options.load_translator(models)

        def translate_lines(lines: Iterable[Line], nbest: int) -> list[Result]:
            return translator.results(lines, nbest, **options.decoding_kwargs)

        translate_lines(["GLOSS"], 1)  # Validates the options once, before any request.
        loopback_only = is_loopback(listener.getsockname()[0])
        server = create_server(
            create_app(translator, translate_lines, language, loopback_only, allow_origin or ())
        )
        if not loopback_only:
            log.warning(
                "warning: the server has no authentication, "
                "so anyone who can reach this port can use it"
            )
        log.info("Serving on %s", get_listener_url(listener))
        server.run([listener])
