import json
import pickle
import shutil
import subprocess
import sys
import unicodedata

import pytest
import torch

import gigr

LINES = ["IX-1P SEE TEA", "ZOË 42", "IX-3P NOT-NEED HATS MILK MAPS BOOKS TEA", "IX-2P", "- + 집"]


@pytest.fixture(scope="module")
def translator(trained_model_directory):
    return gigr.load(trained_model_directory)


@pytest.fixture
def translate_content(run_cli, trained_model_directory, tmp_path):
    def translate_content(content, *options):
        (tmp_path / "in.txt").write_bytes(content.encode() if isinstance(content, str) else content)
        return run_cli(
            "translate", trained_model_directory, "--input", tmp_path / "in.txt", *options
        )

    return translate_content


@pytest.mark.parametrize("batch_size", [2, 7, 64])
@pytest.mark.parametrize("model_count", [1, 2])
def test_translation_is_independent_of_batch_size_and_other_lines(
    trained_model_directory, pairs, batch_size, model_count
):
    translator = gigr.load([trained_model_directory] * model_count)
    lines = LINES + [
        " ".join(line for line, _ in pairs[index : index + 1 + index % 3]) for index in range(20)
    ]
    batched = translator.nbest(lines, 3, batch_size=batch_size)
    for line, nbest in zip(lines, batched, strict=True):
        texts, scores = zip(*translator.nbest([line], 3)[0], strict=True)
        assert [text for text, _ in nbest] == list(texts)
        assert [score for _, score in nbest] == pytest.approx(scores, abs=1e-4)


def test_translation_ignores_case_spacing_and_unicode_normalization(translator):
    variants = [
        unicodedata.normalize("NFD", line).lower().replace(" ", "\u00a0\t") for line in LINES
    ]
    assert translator.nbest(variants, 2) == translator.nbest(LINES, 2)


def test_banned_tokens_are_never_generated(trained_model_directory):
    (model,) = gigr.load(trained_model_directory).models
    embeddings, banned = model.weights["backbone.embedding.weight"], model.spec.banned_token_ids
    bias = model.weights["backbone.decoder_norm.bias"]
    embeddings[banned] *= 3
    bias += 9 * embeddings[banned].sum(0)  # The banned tokens now have the highest logits.
    assert (embeddings @ bias).argmax() in banned
    assert all(text and "<" not in text for text in gigr.Translator([model]).translate(LINES))


def test_gloss_separator_from_training_applies_to_input(pairs, tiny_settings, tmp_path):
    gigr.fit(
        [(line.replace(" ", "/"), text) for line, text in pairs], out=tmp_path, **tiny_settings
    )
    slashed, spaced = gigr.load(tmp_path).nbest(["SEE/TEA/", "SEE TEA"], 1)
    assert slashed == spaced


def test_frame_number_removal_from_training_applies_to_input(pairs, tiny_settings, tmp_path):
    gigr.fit(
        [(line.replace(" ", "/1/9 ") + "/9/12", text) for line, text in pairs],
        out=tmp_path,
        **tiny_settings,
    )
    with_frames, without_frames = gigr.load(tmp_path).results(["SEE/3/14 TEA/15/92", "SEE TEA"])
    assert with_frames == without_frames


def test_invalid_arguments_are_rejected(translator):
    with pytest.raises(TypeError, match="list of gloss lines"):
        translator.translate("TEA")
    with pytest.raises(gigr.GigrError, match="beam must be from 1"):
        translator.translate(["TEA"], beam=0)
    with pytest.raises(gigr.GigrError, match="line 2 has 1,003 characters"):
        translator.translate(["TEA", "TEA " * 251])


def test_cli_writes_one_output_line_per_input_line(translate_content):
    content = "\ufeffIX-1P SEE TEA\r\n\r\n  \r\nIX-2P\u2028WANT\x0cHATS"
    assert translate_content(content) == (0, "I see tea.\n\n\nYou want hats.\n", "")


def test_cli_rejects_a_long_line_and_continues(translate_content):
    status, stdout, stderr = translate_content(f"IX-1P SEE TEA\n{'TEA ' * 999}\nIX-1P SEE HATS\n")
    assert (status, stdout) == (1, "I see tea.\n\nI see hats.\n")
    assert "in.txt, line 2 has 3,995 characters, and the limit is 1,000" in stderr


def test_cli_skips_an_undecodable_line_and_suggests_an_encoding(translate_content):
    content = "IX-1P SEE TEA\nZOË\nIX-1P SEE HATS\n"
    status, stdout, stderr = translate_content(content.encode("cp1252"))
    assert (status, stdout) == (1, "I see tea.\n\nI see hats.\n")
    assert "line 2" in stderr and "--encoding" in stderr
    assert translate_content(content.encode("utf-16"))[:2] == (1, "")
    assert translate_content(content.encode("utf-16"), "--encoding", "utf-16") == translate_content(
        content
    )


def test_cli_writes_nbest_as_tsv_and_json(translate_content):
    first, blank = translate_content("IX-1P SEE TEA\n\n", "--nbest", 3)[1].splitlines()
    record, empty = map(
        json.loads, translate_content("IX-1P SEE TEA\n\n", "--nbest", 3, "--json")[1].splitlines()
    )
    assert [entry["text"] for entry in record["nbest"]] == first.split("\t")
    assert len(set(first.split("\t"))) == 3
    assert record["text"] == "I see tea."
    assert record["nbest"][0]["score"] > record["nbest"][1]["score"] > record["nbest"][2]["score"]
    blank_record = {"glosses": "", "text": "", "nbest": [], "warnings": [], "alignment": []}
    assert (blank, empty) == ("", blank_record | {"confidence": 1})


def test_cli_streams_and_exits_silently_on_a_closed_pipe(trained_model_directory):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    program = "import sys, gigr.cli; sys.exit(gigr.cli.main())"
    arguments = [sys.executable, "-c", program, "translate", trained_model_directory]
    with subprocess.Popen(arguments, bufsize=0, **pipes) as process:
        process.stdin.write(b"IX-1P SEE TEA\n")
        assert process.stdout.readline().strip() == b"I see tea."
        process.stdout.close()
        process.stdin.write(b"IX-1P SEE HATS\n")
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_ensemble_requires_identical_subwords(
    translator, trained_model_directory, corpus_csv_path, tiny_settings, tmp_path
):
    ensemble = gigr.load([trained_model_directory, trained_model_directory])
    assert ensemble.translate(LINES) == translator.translate(LINES)
    gigr.fit(corpus_csv_path, out=tmp_path / "lgse", encoder="lgse", **tiny_settings)
    (mixed,) = gigr.load([trained_model_directory, tmp_path / "lgse"]).nbest(LINES[:1], 1)
    assert mixed[0].score < translator.nbest(LINES[:1], 1)[0][0].score
    gigr.fit(corpus_csv_path, out=tmp_path / "other", **tiny_settings | {"subwords": 60})
    with pytest.raises(gigr.GigrError, match="different subwords"):
        gigr.load([trained_model_directory, tmp_path / "other"])


def test_export_contains_only_the_model_and_its_card(
    run_cli, corpus_csv_path, pairs, tiny_settings, tmp_path
):
    data_path = shutil.copy(corpus_csv_path, tmp_path / "<script>[x](y).csv")
    fitted = gigr.fit(data_path, out=tmp_path / "run", **tiny_settings)
    (tmp_path / "run/notes.txt").write_text(pairs[0][1])
    assert run_cli("export", tmp_path / "run", tmp_path / "out")[0] == 0
    exported_bytes = b"".join(file.read_bytes() for file in (tmp_path / "out").iterdir())
    assert not any(text.encode() in exported_bytes for text in (tmp_path.name, *sum(pairs, ())))
    card = (tmp_path / "out/README.md").read_text()
    assert "script" not in card
    assert f"{fitted.facts.scores['test']['chrF++'].value:.2f}" in card
    assert gigr.load(tmp_path / "out").nbest(LINES, 2) == fitted.nbest(LINES, 2)
    assert "not an empty directory" in run_cli("export", tmp_path / "run", tmp_path / "out")[2]


def test_evaluate_reproduces_the_training_score_and_noise_lowers_it(
    run_cli, translator, trained_model_directory, corpus_csv_path
):
    def compute_bleu(*options):
        report = json.loads(
            run_cli(
                "evaluate", trained_model_directory, "--data", corpus_csv_path, "--json", *options
            )[1]
        )
        return report["systems"][0]["scores"]["BLEU-4"]["value"]

    assert compute_bleu() == translator.facts.scores["test"]["BLEU-4"].value
    assert compute_bleu("--noise", 0.3) == compute_bleu("--noise", 0.3) < compute_bleu() - 5
    assert (
        "from 0 to 1"
        in run_cli("evaluate", trained_model_directory, "--data", corpus_csv_path, "--noise", 10)[2]
    )


def test_loading_works_in_inference_mode(translator, trained_model_directory, pairs):
    lines = [glosses for glosses, _ in pairs[:64]]
    with torch.inference_mode():
        assert gigr.load(trained_model_directory).translate(lines, 20) == translator.translate(
            lines, 20
        )


def test_wide_beam_reduces_the_batch_size_for_long_lines(translator, monkeypatch):
    batch_sizes = []

    def record_batch_size(sentences, _options, batch_size, *_):
        batch_sizes.append(batch_size)
        return [[]] * len(sentences)

    monkeypatch.setattr(translator.search, "search_batch", record_batch_size)
    translator.translate(["TEA " * 249, "SEE " * 249], beam=100)
    translator.translate(["TEA", "SEE"], beam=100)
    assert (batch_sizes[0], batch_sizes[-1]) == (1, 32)


def test_repeated_sentence_without_spaces_is_not_one_token(pairs, tiny_settings, tmp_path):
    sentence = "今天北方地区会下大雨"
    corpus = [(glosses, f"{sentence}{number}") for number, (glosses, _) in enumerate(pairs[:40])]
    gigr.fit(corpus, out=tmp_path, **tiny_settings)
    assert sentence not in (tmp_path / "subwords.json").read_text(encoding="utf-8")


def test_translator_can_be_pickled(translator):
    lines = [*LINES, "</s> <unk>"]
    assert pickle.loads(pickle.dumps(translator)).nbest(lines, 2) == translator.nbest(lines, 2)


def test_builtin_backbone_translates_without_optional_packages(trained_model_directory):
    program = """
import sys
sys.modules.update(dict.fromkeys(["torch", "pyarrow", "sacrebleu", "matplotlib", "gigr.corpus"]))
import gigr.cli
print(*gigr.load(sys.argv[1:] * 2).translate(["IX-2P SEE HATS"]), flush=True)
gigr.cli.main(["translate", sys.argv[1], "--consensus"])
gigr.cli.main(["translate", sys.argv[1], "--device", "cuda"])
"""
    command = [sys.executable, "-c", program, trained_model_directory]
    process = subprocess.run(command, input="IX-1P SEE TEA", capture_output=True, text=True)
    assert process.stdout == "You see hats.\nI see tea.\n"
    assert (
        process.stderr
        == "error: a GPU requires the package torch: install gigr with its dependencies\n"
    )
