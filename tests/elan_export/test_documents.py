"""Handling of an ELAN file's signers, media and header on export, with a stub translator."""

from types import SimpleNamespace

import pytest
from support.eaf import build_eaf, build_signs, parse_validated_tiers

from gigr.corpus import ReadOptions
from gigr.corpus.loading import read_corpus
from gigr.elan_export.draft import create_drafts
from gigr.elan_export.files import export_drafts
from gigr.readers.elan.sentences import read_sentences
from gigr.readers.options import TextIgnored

TRANSLATION_TIER = "Machine translation (gigr)"
ELAN_XML = build_eaf({"Gloss": build_signs("GO", 100)})


@pytest.fixture
def export_with_stub(tmp_path):
    """A function that exports `content` with the lowercased glosses as translations."""

    def export_with_stub(content, extension=".eaf"):
        (path := tmp_path / "in.eaf").write_text(content, "utf-8")
        drafts = create_drafts(
            read_sentences(path, TextIgnored()),
            lambda lines: [SimpleNamespace(text=line.lower(), warnings=[]) for line in lines],
        )
        return export_drafts(path, drafts, extension)

    return export_with_stub


@pytest.mark.parametrize(
    ("first_tier", "second_tier", "signers"),
    [
        (("Gloss A", "unknown"), ("Gloss B", "unknown"), ("unknown A", "unknown B")),
        (("Gloss S1", "?"), ("Gloss S2", "?"), ("? S1", "? S2")),
        ("Gloss A", ("Gloss B", "A"), ("A", "A'")),
        ("Gloss S1", ("Gloss S2", "S1"), ("S1", "S1'")),
    ],
)
def test_signers_with_colliding_names_get_separate_tiers(
    export_with_stub, tmp_path, first_tier, second_tier, signers
):
    content = export_with_stub(
        build_eaf({first_tier: build_signs("ME HUNGRY"), second_tier: build_signs("YOU NOT", 100)})
    )
    tiers = parse_validated_tiers(content)
    assert [tiers[f"{TRANSLATION_TIER} {signer}"] for signer in signers] == [
        [(0, 650, "me hungry")],
        [(100, 750, "you not")],
    ]
    (tmp_path / "out.eaf").write_bytes(content)
    _, pairs = read_corpus(tmp_path / "out.eaf", ReadOptions(text_field=TRANSLATION_TIER))
    assert [pair[:2] for pair in pairs] == [("ME HUNGRY", "me hungry"), ("YOU NOT", "you not")]


@pytest.mark.parametrize("mime_type", ["audio/x-wav", "unknown"])
def test_subtitles_use_video_offset_instead_of_audio_offset(export_with_stub, mime_type):
    audio_descriptor = (
        f'<MEDIA_DESCRIPTOR MEDIA_URL="file:///a.wav" MIME_TYPE="{mime_type}" TIME_ORIGIN="60000"/>'
    )
    content = ELAN_XML.replace(
        "<MEDIA_DESCRIPTOR", f'{audio_descriptor}<MEDIA_DESCRIPTOR TIME_ORIGIN="2000"'
    )
    assert b"00:00:02,100 --> 00:00:02,400" in export_with_stub(content, ".srt")


@pytest.mark.parametrize("template", ["<!-- 8 -->{}", " {} <!-- <a> --> <?keep 1?>"])
def test_comments_in_id_counter_are_preserved(export_with_stub, template):
    content = ELAN_XML.replace(">8<", f">{template.format(8)}<")
    assert f">{template.format(9)}</PROPERTY>".encode() in export_with_stub(content)
