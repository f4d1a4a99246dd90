"""The sentence rule for timed signs, alone and in each input format."""

from pathlib import Path

import pytest

import gigr
from gigr.parsing.segmentation import TimedSign, is_dependent_gloss, split_sentences
from gigr.readers.clips import read_clips
from gigr.readers.elan.sentences import read_sentences
from gigr.readers.options import TextIgnored

INPUTS = Path(__file__).parents[1] / "readers" / "inputs"


@pytest.fixture(scope="module")
def translator():
    return gigr.load(Path(__file__).parents[1] / "stored" / "format-3")


def build_signs(line, speed=1.0):
    """Return signs of 0.3 s, 0.1 s apart. A number in `line` is a further gap in seconds."""
    signs, time = [], 0.0
    for token in line.split():
        if token[0].isalpha():
            signs.append(TimedSign(time / speed, (time + 0.3) / speed, token))
        time += 0.4 if token[0].isalpha() else float(token)
    return signs


def segment(signs, pause=None):
    return list(map(" ".join, split_sentences([sign.gloss for sign in signs], signs, pause)))


@pytest.mark.parametrize("speed", [1, 0.5, 0.25])
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("ME GO HOME 1 YOU STAY", ["ME GO HOME", "YOU STAY"]),
        ("STOP 2 NOT TOUCH ME", ["STOP", "NOT TOUCH ME"]),
        ("ME LIKE COFFEE 1 NOT", ["ME LIKE COFFEE NOT"]),
        ("ME LIKE COFFEE 1 NOT 2 YOU STAY", ["ME LIKE COFFEE NOT", "YOU STAY"]),
        ("ME GO HOME 2 WHY 1 YOU STAY", ["ME GO HOME", "WHY YOU STAY"]),
        ("WHERE 1 YOU LIVE NOW", ["WHERE YOU LIVE NOW"]),
        ("ME GO HOME 60 NO", ["ME GO HOME", "NO"]),
        ("HELLO 5 GOODBYE", ["HELLO", "GOODBYE"]),
    ],
)
def test_every_format_finds_the_same_sentences_at_any_speed(
    translator, write_file, line, expected, speed
):
    signs = build_signs(line, speed)
    assert segment(signs) == expected
    files = {
        "durations.ctm": [f"a 1 {start} {end - start} {gloss}" for start, end, gloss in signs],
        "ends.ctm": [f"a 1 {start} {end} {gloss}" for start, end, gloss in signs],
        "ms.csv": ["gloss,start,end", *(f"{g},{1000 * s:.0f},{1000 * e:.0f}" for s, e, g in signs)],
    }
    for name, rows in files.items():
        clips = read_clips(write_file(name, "\n".join(rows)))
        assert [part.glosses for clip in clips for part in clip.split_sentences()] == expected
    stream = translator.stream()
    for start, end, gloss in signs:
        stream.feed(gloss, start, end)
    assert [result.glosses for result in stream.end().sentences] == expected


@pytest.mark.parametrize(("interval", "duration"), [(0.8, None), (2, None), (2, 0.4)])
def test_stream_of_slow_signer_is_one_sentence(translator, interval, duration):
    stream = translator.stream()
    for index, gloss in enumerate(["ME", "LIKE", "COFFEE", "NOT"]):
        stream.feed(gloss, index * interval, duration and index * interval + duration)
    assert [result.glosses for result in stream.end().sentences] == ["ME LIKE COFFEE NOT"]


def test_explicit_pause_does_not_adapt():
    assert segment(build_signs("ME GO NOT", 0.1), pause=0.7) == ["ME", "GO NOT"]


def test_long_run_is_not_cut_before_a_negation():
    assert segment(build_signs("GO " * 30 + "NOT"))[1] == "GO NOT"


def test_only_negations_and_question_words_are_dependent():
    assert all(map(is_dependent_gloss, ["NOT", "never", "DONT", "NOT-YET", "HOW-MANY", "WAS"]))
    assert not any(map(is_dependent_gloss, ["NOT-KNOW", "MANY", "NOTE", "WHO GO", ""]))


def test_ctm_clip_is_translated_sentence_by_sentence(translator):
    (clip,) = read_clips(INPUTS / "pause.ctm")
    result, *parts = translator.results([clip, "STOP", "NOT TOUCH ME"])
    assert result.text == " ".join(part.text for part in parts)
    assert result.glosses == "STOP NOT TOUCH ME"
    assert all(result.glosses.split()[link.position] == link.gloss for link in result.alignment)


def test_length_limit_applies_to_each_sentence_of_a_clip(write_file):
    (clip,) = read_clips(write_file("a.ctm", "".join(f"a 1 {i} 0.5 COFFEE\n" for i in range(200))))
    assert clip.enforce_length_limit("a.ctm") == clip


def test_late_negation_in_elan_file_joins_its_sentence():
    (sentence,) = read_sentences(INPUTS / "pause.eaf", TextIgnored())
    assert sentence.glosses == "ME ALLERGIC PENICILLIN NOT"


def test_stream_without_pauses_is_cut_like_a_file(translator):
    rows = map(str.split, (INPUTS / "nonstop.frames").read_text("utf-8").splitlines())
    signs, stream = (
        [TimedSign(float(time), None, gloss) for time, gloss in rows],
        translator.stream(),
    )
    for start, _, gloss in signs:
        stream.feed(gloss, start)
    lines = [result.glosses for result in stream.end().sentences]
    assert lines == segment(signs) and [len(line.split()) for line in lines] == [30, 22]
