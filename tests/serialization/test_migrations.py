"""Formats 1 and 2 are converted on load, and a converted model round-trips through `save`."""

import json
from pathlib import Path

import pytest

from gigr.parsing import load_scheme
from gigr.serialization.lexicon import Lexicon
from gigr.serialization.migrations import migrate_lexicon, serialize_lexicon
from gigr.serialization.model_directory import LEXICON_FILE, Model

STORED_MODELS = Path(__file__).parents[1] / "stored"
MODEL_NAMES = sorted(path.name for path in STORED_MODELS.glob("format-*"))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("format-1", (True, "generic", False)),
        ("format-2", (False, None, True)),
        ("format-3", (False, None, False)),
    ],
)
def test_lexicon_fields_describe_stored_format(name, expected):
    lexicon = Model.load(STORED_MODELS / name).lexicon
    assert expected == (
        lexicon.is_open_vocabulary,
        lexicon.builtin_scheme_name,
        lexicon.has_variant_number_forms,
    )


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_converted_model_is_unchanged_after_save_and_load(name, tmp_path):
    model = Model.load(STORED_MODELS / name)
    model.save(tmp_path)
    reloaded = Model.load(tmp_path)
    assert reloaded.lexicon == model.lexicon
    assert reloaded.metadata.model_dump_json() == model.metadata.model_dump_json()
    assert reloaded.spec.settings == model.spec.settings
    assert reloaded.spec.pretrained == model.spec.pretrained
    assert (tmp_path / LEXICON_FILE).exists() == (STORED_MODELS / name / LEXICON_FILE).exists()


def test_lexicon_serializes_with_stored_keys():
    stored_values = json.loads((STORED_MODELS / "format-3" / LEXICON_FILE).read_bytes())
    lexicon = migrate_lexicon(stored_values, load_scheme("generic"))
    defaults = {
        "synonyms": {},
        "numerals": [],
        "numeral_pattern": "[2-9]|[1-9][0-9]",
        "is_canonical": False,
    }
    assert json.loads(serialize_lexicon(lexicon)) == defaults | stored_values


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_merging_converted_lexicon_keeps_current_format(name):
    merged = Lexicon(forms=["NEW"]).merge(Model.load(STORED_MODELS / name).lexicon)
    assert not (merged.is_open_vocabulary or merged.has_variant_number_forms)
    assert merged.builtin_scheme_name is None
