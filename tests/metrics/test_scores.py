import pytest
from sacrebleu.metrics import BLEU

from gigr.errors import GigrError
from gigr.evaluation import TOKENIZERS, Score, bleu, choose_tokenizer, score
from gigr.reports.scores import print_scores


@pytest.mark.parametrize("tokenize", TOKENIZERS)
def test_scores_equal_sacrebleu_command_output(tokenize, references, corrupt_lines, run_sacrebleu):
    hypotheses = ["", *corrupt_lines(references[1:], 0.3, seed=1)]
    expected_scores = run_sacrebleu(hypotheses, references, "--tokenize", tokenize)
    actual_scores = score(hypotheses, references, tokenize)
    for metric, expected in zip(("BLEU-4", "chrF++"), expected_scores, strict=True):
        assert actual_scores[metric] == Score(
            pytest.approx(expected["score"], abs=1e-7), expected["signature"]
        )
    assert bleu(hypotheses, references, tokenize) == actual_scores["BLEU-4"].value


@pytest.mark.parametrize("order", [1, 2, 3, 4])
@pytest.mark.parametrize(("sentence_count", "probability"), [(50, 0.3), (2, 0.9), (1, 1.0)])
def test_bleu_of_each_order_equals_sacrebleu(
    order, sentence_count, probability, references, corrupt_lines
):
    references = references[:sentence_count]
    hypotheses = corrupt_lines(references, probability, seed=2)
    expected = BLEU(max_ngram_order=order).corpus_score(hypotheses, [references])
    assert score(hypotheses, references, "13a")[f"BLEU-{order}"].value == expected.score


def test_blank_hypotheses_score_zero():
    assert [result.value for result in score(["", ""], ["a b", "c"], "13a").values()] == [0.0] * 6


def test_tokenized_text_logs_no_warning(references, caplog):
    score(references, references, "13a")
    assert not caplog.records


@pytest.mark.parametrize("function", [score, bleu])
@pytest.mark.parametrize(
    ("hypotheses", "references", "tokenize", "message"),
    [
        (["a"], ["a", "b"], "13a", "1 translations against 2 references"),
        (["a", "b"], ["a"], "13a", "2 translations against 1 references"),
        ([], [], "13a", "no sentences"),
        (["a"], ["a"], "moses", "unknown tokenizer 'moses'; choose one of 13a, intl"),
    ],
)
def test_scoring_rejects_invalid_input(function, hypotheses, references, tokenize, message):
    with pytest.raises(GigrError, match=message):
        function(hypotheses, references, tokenize)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["It rains.", "Im Süden schneit es."], "13a"),
        (["Завтра будет дождь."], "13a"),
        (["The sign 雨 means rain in Chinese."], "13a"),
        (["明天会下雨。"], "zh"),
        (["我的iPhone坏了"], "zh"),
        (["明天会下雨。", "我喜欢这家店の菜"], "zh"),
        (["明日は雨が降ります。"], "char"),
        (["내일 비가 옵니다."], "char"),
        (["พรุ่งนี้ฝนตก"], "char"),
        (["12 ?", ""], "13a"),
        ([], "13a"),
    ],
)
def test_choose_tokenizer_detects_script(texts, expected):
    assert choose_tokenizer(None, None, texts) == expected


def test_choose_tokenizer_prefers_option_then_corpus_setting():
    assert choose_tokenizer("none", "intl", ["下雨"]) == "none"
    assert choose_tokenizer(None, "intl", ["下雨"]) == "intl"
    with pytest.raises(GigrError, match="unknown tokenizer"):
        choose_tokenizer("", "intl", ["rain"])


def test_print_scores_escapes_names_and_deduplicates_signatures(capsys):
    scores = {"BLEU-1": Score(100, "b"), "BLEU-4": Score(7.126, "b"), "chrF++": Score(0, "c")}
    print_scores({"[red]雨[/]": scores, "a\x1b[2J": scores})
    assert capsys.readouterr().out.splitlines() == [
        "            BLEU-1  BLEU-4  chrF++",
        "[red]雨[/]  100.00    7.13    0.00",
        "a\\x1b[2J    100.00    7.13    0.00",
        "",
        "BLEU    b",
        "chrF++  c",
    ]
