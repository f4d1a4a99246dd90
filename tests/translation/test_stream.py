"""Live captions."""

from itertools import pairwise

import pytest

import gigr


@pytest.fixture(scope="module")
def translator(trained_model_directory):
    return gigr.load(trained_model_directory)


def test_prefix_is_stable_and_final_caption_equals_offline_translation(translator, pairs):
    for line, _ in pairs[:30]:
        stream = translator.stream()
        captions = [stream.feed(gloss).text for gloss in line.split()] + [stream.end().text]
        assert all(later.startswith(earlier) for earlier, later in pairwise(captions))
        assert captions[-2] and captions[-1:] == translator.translate([line])


def test_final_negation_revises_the_caption(translator):
    stream = translator.stream()
    captions = [stream.feed(gloss).text for gloss in ("IX-1P", "WANT", "TEA", "NOT")]
    assert captions[2] == "I want" and "not" in stream.end().text


@pytest.mark.parametrize(
    "signs",
    [
        [("IX-1P",), ("SEE",), ("TEA.",), ("IX-2P",), ("WANT",), ("HATS",)],
        [("IX-1P SEE TEA",), (".",), ("IX-2P WANT HATS",)],
        [("IX-1P", 0, 0.5), ("SEE", 1, 1.5), ("TEA", 2, 3), ("IX-2P WANT", 4, 5), ("HATS", 5, 6)],
    ],
)
def test_punctuation_or_pause_finishes_a_sentence(translator, signs):
    stream = translator.stream()
    *_, last_caption = (stream.feed(*sign) for sign in signs)
    assert [result.text for result in last_caption.sentences] == ["I see tea."]
    assert stream.end().text == "I see tea. You want hats."
    assert stream.end().text == ""


def test_finished_sentence_has_warnings(translator):
    stream = translator.stream()
    assert not stream.feed("IX-1P SEE XQZ").warnings
    assert [warning.gloss for warning in stream.end().warnings] == ["XQZ"]


def test_stream_without_pauses_respects_the_length_limit(translator):
    stream = translator.stream()
    *_, last_caption = (stream.feed("X" * 400) for _ in range(5))
    assert [result.glosses.count("X") for result in last_caption.sentences] == [800, 800]


def test_alternatives_are_rescored_as_outside_a_stream(translator):
    signs, stream = [{"IX-1P": 1}, {"RICE": 0.51, "SEE": 0.49}, {"TEA": 0.9}], translator.stream()
    for sign in ["IX-1P", *signs[1:]]:
        stream.feed(sign)
    assert list(stream.end().sentences) == translator.results([{"signs": signs}])
    with pytest.raises(gigr.GigrError, match="must be from 0 to 1"):
        stream.feed({"TEA": 2})


def test_caption_retains_only_the_latest_sentences(translator):
    stream = translator.stream(history_size=2)
    *_, caption = (stream.feed(f"IX-1P SEE {noun}.") for noun in ("TEA", "RICE", "HATS"))
    assert (caption.text, caption.sentence_count) == ("I see rice. I see hats.", 3)
