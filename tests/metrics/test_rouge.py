from functools import cache
from pathlib import Path
from statistics import fmean

import pytest
import sacrebleu

import gigr
from gigr.corpus import Split
from gigr.evaluation import System, choose_tokenizer, compare, score
from gigr.reports.run import build_run_report
from gigr.reports.scores import print_scores


@pytest.mark.parametrize(
    ("hypothesis", "reference", "expected"),
    [
        ("police kill the gunman", "police killed the gunman", 3 / 4),
        ("the gunman kill police", "police killed the gunman", 2 / 4),
        ("a b", "a x y b z b", 2 * 2 / 8),
        ("a a a", "a a", 2 * 2 / 5),
        ("Rain, today.", "rain today.", 2 * 2 / 7),
        ("es ist schön", "es ist schün", 2 / 3),
        ("завтра будет снег", "завтра будет дождь", 2 / 3),
        ("कल बारिश होगी", "कल बर्फ़ होगी", 2 / 3),
        ("明天不下雨", "明天会下雨", 4 / 5),
        ("내일 눈이 옵니다", "내일 비가 옵니다", 5 / 7),
        ("", "rain", 0),
        ("rain", "", 0),
        ("", "", 0),
    ],
)
def test_sentence_rouge_supports_every_script(hypothesis, reference, expected):
    tokenize = choose_tokenizer(None, None, [reference])
    rouge = score([hypothesis], [reference], tokenize)["ROUGE-L"]
    assert rouge.value == pytest.approx(100 * expected)
    assert rouge.signature == (
        f"nrefs:1|case:mixed|tok:{tokenize}|beta:1|stem:no|sacrebleu:{sacrebleu.__version__}"
    )


@cache
def compute_lcs_length(left, right):
    if not (left and right):
        return 0
    return (
        1 + compute_lcs_length(left[1:], right[1:])
        if left[0] == right[0]
        else max(compute_lcs_length(left[1:], right), compute_lcs_length(left, right[1:]))
    )


def test_corpus_rouge_is_mean_of_sentence_scores(references, corrupt_lines):
    hypotheses = corrupt_lines(references, 0.4, seed=1)
    pairs = zip(
        *([tuple(line.split()) for line in lines] for lines in (hypotheses, references)),
        strict=True,
    )
    sentence_scores = [
        200 * compute_lcs_length(left, right) / (len(left) + len(right)) for left, right in pairs
    ]
    (result,) = compare([System("a", hypotheses)], references, "none").systems
    assert result.scores["ROUGE-L"].value == pytest.approx(fmean(sentence_scores))
    standard_error = (
        fmean((value - fmean(sentence_scores)) ** 2 for value in sentence_scores)
        / len(sentence_scores)
    ) ** 0.5
    low, high = result.intervals["ROUGE-L"]
    assert (high - low) / 2 == pytest.approx(1.96 * standard_error, rel=0.1)


def test_model_without_stored_rouge_can_be_printed_and_exported(run_cli, capsys, tmp_path):
    model_directory = Path(__file__).parents[1] / "stored" / "format-2"
    translator = gigr.load(model_directory)
    print_scores(translator.facts.scores)
    output = capsys.readouterr().out
    page = build_run_report(
        translator.facts, translator.settings, {"dev": {1: 1.0}}, Split(["A"], ["a"]), ["a"]
    ).render_html()
    assert run_cli("export", model_directory, tmp_path / "out")[0] == 0
    for text in (output, page, (tmp_path / "out" / "README.md").read_text("utf-8")):
        assert (
            f"{translator.facts.scores['test']['chrF++'].value:.2f}" in text and "ROUGE" not in text
        )
