"""`gigr evaluate` on files with ids: a recogniser's glosses, and translations."""

import json
from pathlib import Path

import pytest

import gigr
from gigr.evaluation import System, compare
from gigr.evaluation.files import References, read_hypotheses, read_recognised_clips
from gigr.metrics.wer import EditStatistics, GlossErrors

GOLD = {
    "a": ("IX-1P SEE TEA", "I see tea."),
    "b": ("IX-2P NOT-WANT HATS", "You do not want hats."),
    "c": ("IX-3P SELL RICE", "They sell rice."),
}
TEXTS = [text for _, text in GOLD.values()]
REFERENCES_WITH_IDS, REFERENCES_WITHOUT_IDS = (
    References("gold", TEXTS, list(GOLD)),
    References("gold", TEXTS),
)


@pytest.fixture(autouse=True)
def _working_directory(tmp_path, monkeypatch, write_lines):
    monkeypatch.chdir(tmp_path)
    write_lines(
        "gold.csv",
        ["id,gloss,text", *(",".join([clip_id, *pair]) for clip_id, pair in GOLD.items())],
    )


@pytest.fixture
def run_evaluate(run_cli, trained_model_directory):
    def run_evaluate(*options):
        status, stdout, stderr = run_cli(
            "evaluate", trained_model_directory, "--data", "gold.csv", "--json", *options
        )
        assert status == 0, stderr
        systems = json.loads(stdout)["systems"]
        return {
            system["name"].removeprefix(f"{trained_model_directory}, "): system
            for system in systems
        }, stderr

    return run_evaluate


def get_rounded_score(system, metric):
    return round(system["scores"][metric]["value"], 2)


@pytest.mark.parametrize(
    ("recognised", "errors"),
    [
        ("süd  regen Regen", (0, 0, 0)),
        ("SU\u0308D REGEN REGEN", (0, 0, 0)),
        ("loc-SÜD REGEN REGEN", (1, 0, 0)),
        ("SÜD REGEN", (0, 1, 0)),
        ("", (0, 3, 0)),
        ("A SÜD REGEN B REGEN C D", (0, 0, 4)),
    ],
)
def test_edit_counts_of_single_line(recognised, errors):
    edits = EditStatistics.from_lines([recognised], ["SÜD REGEN REGEN"])
    assert edits.count_errors() == GlossErrors(*errors, 3)
    assert edits.compute_scores()["WER"].value == pytest.approx(100 * sum(errors) / 3)


@pytest.mark.usefixtures("enable_p_values")
def test_wer_is_corpus_level_with_intervals_and_p_values():
    gold = ["A", "A B C D", "A B C D E"]
    lines = {"one": ["X", *gold[1:]], "same": ["Y", *gold[1:]], "gold": None}
    systems = [
        System(name, TEXTS, recognised=recognised_lines) for name, recognised_lines in lines.items()
    ]
    first_result, second_result, gold_result = compare(
        systems, TEXTS, "13a", [0, 1], gold=gold
    ).systems
    assert (first_result.scores["WER"].value, first_result.unseen_scores["WER"].value) == (10, 20)
    assert (first_result.intervals["WER"], second_result.p_values["WER"]) == ((0, 100), 1)
    assert (
        "WER" not in gold_result.scores | gold_result.p_values and gold_result.gloss_errors is None
    )


def test_recogniser_output_is_joined_by_id_and_compared_with_gold(run_evaluate, write_lines):
    write_lines("r.tsv", ["id\tgloss", "z\tTEA", "c\tIX-3P SELL MILK XQZ", "a\tIX-1P SEE TEA"])
    systems, stderr = run_evaluate("--recognised", "r.tsv", "--sentences", "out.jsonl")
    assert list(systems) == ["recognised glosses", "gold glosses"]
    recognised, gold = systems.values()
    assert list(recognised["gloss_errors"].values()) == [1, 3, 1, 9]
    assert recognised["scores"]["WER"].keys() == gold["scores"]["BLEU-4"].keys()
    assert (get_rounded_score(recognised, "WER"), get_rounded_score(gold, "BLEU-4")) == (55.56, 100)
    assert "missing 1 of the 3 ids in gold.csv, scored as empty: 'b'" in stderr
    assert "1 extra id, not in gold.csv: 'z'" in stderr
    assert "lines with warnings: 1 of 3" in stderr and "`results`" not in stderr
    first_row, gold_row, *_ = map(json.loads, Path("out.jsonl").read_text().splitlines())
    assert (first_row["source"], first_row["translation"], gold_row["source"]) == (
        "",
        "",
        GOLD["b"][0],
    )


def test_uncertain_input_is_compared_with_one_best_glosses(run_evaluate, write_lines):
    records = [{"id": clip_id, "glosses": glosses} for clip_id, (glosses, _) in GOLD.items()]
    records[0] = {"id": "a", "signs": [{"IX-1P": 1}, {"SEE": 1}, {"XQZ": 0.5, "TEA": 0.4}]}
    systems, _ = run_evaluate("--recognised", write_lines("r.jsonl", map(json.dumps, records)))
    rescored_system, one_best_system = systems["recognised glosses"], systems["first choice"]
    assert (
        get_rounded_score(rescored_system, "WER"),
        get_rounded_score(one_best_system, "WER"),
    ) == (0, 11.11)
    assert (
        get_rounded_score(one_best_system, "BLEU-4")
        < get_rounded_score(rescored_system, "BLEU-4")
        == 100
    )


def test_baselines_report_wer_without_model(run_cli, write_lines):
    Path("data").mkdir()
    for split in ("train", "dev", "test"):
        write_lines(
            f"data/{split}.gloss", [glosses.replace(" ", "/") for glosses, _ in GOLD.values()]
        )
        write_lines(f"data/{split}.en", TEXTS)
    write_lines("r.txt", ["IX-1P/SEE/TEA", "IX-2P NOT-WANT HATS", "IX-3P/SELL"])
    _, stdout, stderr = run_cli("evaluate", "--data", "data", "--recognised", "r.txt")
    assert (
        "copying, recognised glosses" in stdout
        and "1 (11.11 %)" in stdout
        and "case:folded" in stdout
    )
    assert "by order, because r.txt has no ids" in stderr


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("r.ctm", ["c 1 0 1 C", "a 1 0 1 A"]),
        ("r.txt", ["z\tZ", "c\tC", "b", "a\tA"]),
        ("r.tsv", ["c\tC", "b\t", "a\tA"]),
        ("r.tsv", ["Run 7\t", "id\tgloss", "c\tC", "a\tA"]),
        ("r.txt", ["A", "", "C", ""]),
    ],
)
def test_recogniser_output_is_joined_in_every_format(write_lines, name, lines):
    clips = read_recognised_clips(Path(write_lines(name, lines)), "utf-8", REFERENCES_WITH_IDS)
    assert [clip.glosses for clip in clips] == ["A", "", "C"]


def test_references_with_same_id_share_clip(write_lines):
    references = References("gold", TEXTS, ["a", "b", "a"])
    clips = read_recognised_clips(Path(write_lines("r.txt", ["b\tB", "a\tA"])), "utf-8", references)
    assert [clip.glosses for clip in clips] == ["A", "B", "A"]


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (["id\tgloss", "x\tA"], "--data gold.csv", "has none of the ids in gold.csv"),
        (["A", "B"], "--data gold.csv", "2 lines, but gold.csv has 3"),
        (["id\tguess", "a\tA"], "--data gold.csv", "one column `id` and one `gloss`"),
        (["id\tgloss", "a\tA"], "--data synthetic", "test split of synthetic has no ids"),
        ([], "--data gold.csv", "has 0 lines"),
        ([], "--data gold.csv --noise 0.1", "cannot be combined with --noise"),
        ([], "--data gold.csv --checks", "computes no scores"),
        ([], "--ref gold.csv", "requires the gold glosses"),
    ],
)
def test_invalid_recogniser_input_is_rejected(
    run_cli, trained_model_directory, write_lines, lines, options, message
):
    path = write_lines("r.tsv" if lines[1:] and "\t" in lines[0] else "r.txt", lines)
    status, stdout, stderr = run_cli(
        "evaluate", trained_model_directory, "--recognised", path, *options.split()
    )
    assert (status, stdout) == (1, "") and message in stderr


def test_translate_output_is_joined_by_id(
    run_cli, run_evaluate, trained_model_directory, write_lines
):
    write_lines("r.tsv", ["id\tgloss", *(f"{clip_id}\t{GOLD[clip_id][0]}" for clip_id in "cab")])
    outputs = {"plain.txt": (), "nbest.tsv": ("--nbest", 2), "records.jsonl": ()}
    for name, options in outputs.items():
        run_cli(
            "translate", trained_model_directory, "--input", "r.tsv", "--output", name, *options
        )
    systems, stderr = run_evaluate("--hyp", *outputs)
    assert [get_rounded_score(systems[name], "BLEU-4") for name in outputs] == [100] * 3
    assert "by order" not in stderr


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("h.csv", ["id,prediction", 'c,"C, c"', "a,A"]),
        ("h.txt", ["name\tscore\ttranslation", "c\t1\tC, c", "b\t1\t", "a\t1\tA"]),
        ("h.json", [json.dumps([{"id": "c", "text": "C, c"}, {"id": "a", "text": "A"}], indent=1)]),
    ],
)
def test_hypotheses_are_joined_in_every_format(write_lines, name, lines):
    assert read_hypotheses(Path(write_lines(name, lines)), "utf-8", REFERENCES_WITH_IDS) == [
        "A",
        "",
        "C, c",
    ]


def test_join_by_id_requires_ids_in_both_files(run_cli, write_lines, caplog):
    lines = [f"clip-0{index}\t{text}" for index, text in enumerate(TEXTS)]
    assert (
        read_hypotheses(Path(write_lines("ref", lines)), "utf-8", REFERENCES_WITHOUT_IDS) == TEXTS
    )
    assert "by order, because gold has no ids" in caplog.text
    stdout = run_cli(
        "evaluate", "--hyp", write_lines("hyp", lines[::-1]), "--ref", "ref", "--json"
    )[1]
    assert get_rounded_score(json.loads(stdout)["systems"][0], "BLEU-4") == 100


@pytest.mark.parametrize("name", ["h.txt", "h.csv", "h.tsv", "h.json", "h.ctm"])
@pytest.mark.parametrize(
    "lines",
    [
        ["1. Mai", "2. Juni", "3. Juli"],
        ["a book", "b", "c is a letter"],
        ["Name, text and all", '"Go," I said', "x"],
        ["gate b 10.30 11.30 open", "a\tb", "so\tit is"],
        ["covid-19 is bad", "mers-12 too", "sars-03 was"],
    ],
)
def test_sentence_prefix_is_not_parsed_as_id(write_lines, caplog, name, lines):
    expected = [" ".join(line.split()) for line in lines]
    assert read_hypotheses(Path(write_lines(name, lines)), "utf-8", REFERENCES_WITH_IDS) == expected
    assert not caplog.text


def test_model_name_need_not_be_directory(run_cli, trained_model_directory, monkeypatch):
    monkeypatch.setattr("gigr.cli.translate.load", lambda *_: gigr.load(trained_model_directory))
    status, stdout, _ = run_cli("evaluate", "bundled", "--data", "gold.csv")
    assert status == 0 and "bundled  100.00" in stdout
