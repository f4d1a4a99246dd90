"""Rendering of a model card in Markdown."""

import re
import string

from jinja2 import Environment, PackageLoader, StrictUndefined

from gigr.serialization.metadata import Metadata
from gigr.serialization.settings import Settings
from gigr.text.terminal import escape_controls

_MARKDOWN_SPECIAL = re.compile(f"[{re.escape(''.join(set(string.punctuation) - set(',.;-')))}]")


def render_model_card(
    metadata: Metadata, settings: Settings, parameter_count: int, is_adapter: bool = False
) -> str:
    """Return the card of a model with `metadata`, `settings` and `parameter_count` weights.

    With `is_adapter`, those are the weights of an adapter, without the backbone's.
    """
    environment = Environment(
        loader=PackageLoader("gigr.reports", ""),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["text"] = lambda text: _MARKDOWN_SPECIAL.sub(
        r"\\\g<0>", escape_controls(text)
    )
    return environment.get_template("card.md").render(
        metadata=metadata, settings=settings, parameter_count=parameter_count, is_adapter=is_adapter
    )
