"""The static files of the web page."""

import html
from importlib.resources import files
from string import Template

from gigr.serialization.metadata import Metadata
from gigr.serving.languages import LanguagePair

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # The next server on this port may serve a different model.
}

_SCRIPTS = ("page.js", "requests.js", "sentence.js", "words.js", "graphs.js", "element.js")


def render_page_files(metadata: Metadata, languages: LanguagePair) -> dict[str, tuple[str, str]]:
    """Return (content, media type) by URL path, labelled for `metadata` and `languages`."""
    source, target = ("Text", "Glosses") if languages.reverse else ("Glosses", "Text")
    labels = {
        "source": source,
        "title": f"{source} to {target.lower()}",
        "input": source.lower(),
        "language": (languages.language or "").replace("_", "-"),
        # A non-public corpus name is a file name, which could identify the signers.
        "corpus": f"Trained on {metadata.corpus}" if metadata.has_public_name else "",
        "caveat": metadata.caveat or "",
        "examples": "\n".join(metadata.examples),
    }
    escaped_labels = {name: html.escape(label) for name, label in labels.items()}
    return {
        "/": (Template(_read_resource("index.html")).substitute(escaped_labels), "text/html"),
        "/page.css": (_read_resource("page.css"), "text/css"),
        **{f"/{name}": (_read_resource(name), "text/javascript") for name in _SCRIPTS},
    }


def _read_resource(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")
