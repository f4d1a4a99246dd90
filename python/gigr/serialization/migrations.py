"""Conversions from model formats 1 to 3 to the current format, applied once on load.

No other module checks a model's format. What an older format implies becomes a value of `Settings`
or a field of `Lexicon`. A converted lexicon is saved in its original form, so that it loads the
same again.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gigr.parsing import SCHEMES, Scheme, load_scheme
from gigr.parsing.scheme import load_notation
from gigr.serialization.lexicon import OPEN_VOCABULARY, Lexicon

_SETTINGS_ADDED_IN_FORMAT = {
    2: (
        *("marker_positions", "copying", "augmentation"),
        *("final_share", "back_translations", "consensus", "rerank_weights"),
    ),
    3: ("coverage", "repair", "rehearsal"),
    4: ("real_weight",),
}


def migrate_settings(
    values: dict[str, Any], format_version: int, defaults: Mapping[str, Any]
) -> dict[str, Any]:
    """Return `values` plus the `defaults` of the settings added after `format_version`.

    A model's settings file is complete, so the features added later were disabled in its run.
    Explicit defaults keep a preset from enabling them when the file is used as a configuration.
    """
    added_defaults = {
        name: defaults[name]
        for version, names in _SETTINGS_ADDED_IN_FORMAT.items()
        if version > format_version
        for name in names
    }
    return added_defaults | values


def migrate_lexicon(values: dict[str, Any] | None, scheme: Scheme) -> Lexicon:
    """Return the lexicon of a model of any format.

    Args:
        values: The JSON object in the model's lexicon file, or None if it has no such file.
        scheme: The scheme stored with the model.
    """
    if values is None:
        return _create_format_1_lexicon(scheme)
    if values.get("numbered") is None:
        values = _migrate_format_2_lexicon(values)
    if values.get("numerals") and "is_canonical" not in values:
        values = _migrate_format_3_lexicon(values)
    return Lexicon.model_validate(values)


def migrate_notation(path: Path) -> Scheme:
    """Return the notation stored at `path`. Formats 1 to 3 store none, and use the built-in one."""
    return load_scheme(path) if path.exists() else load_notation()


def serialize_lexicon(lexicon: Lexicon) -> str | None:
    """Return the JSON that `migrate_lexicon` converts to `lexicon`, or None for no file."""
    if lexicon.is_open_vocabulary:
        return None
    if lexicon.has_variant_number_forms:
        lexicon = lexicon.model_copy(update={"variant_numbered_glosses": None})
    return lexicon.model_dump_json()


def _create_format_1_lexicon(scheme: Scheme) -> Lexicon:
    """Format 1 has no lexicon, and its copy of a built-in `scheme` lists fewer negations."""
    scheme_name = scheme.name if scheme.name in SCHEMES else None
    return OPEN_VOCABULARY.model_copy(update={"builtin_scheme_name": scheme_name})


def _migrate_format_2_lexicon(values: dict[str, Any]) -> dict[str, Any]:
    """Format 2 lists a variant number among the forms ("2"), instead of its gloss ("WORK-2")."""
    return values | {"numbered": [], "has_variant_number_forms": True}


def _migrate_format_3_lexicon(values: dict[str, Any]) -> dict[str, Any]:
    """Convert a format 3 lexicon.

    A rule-glossed model lists the periods of abbreviations, but learned no sentence-final period.
    """
    return values | {"forms": [form for form in values.get("forms", ()) if form not in (".", "!")]}
