"""Training with monolingual text, with teachers, and from an initial model."""

import logging
import signal
from dataclasses import replace

import numpy as np
import pytest

import gigr
from gigr.corpus import Split, load_corpus
from gigr.glossing.glosser import Glosser
from gigr.glossing.tables import read_table_text
from gigr.serialization.model_directory import Model
from gigr.serialization.settings import Settings
from gigr.serialization.training_hashes import load_training_hashes
from gigr.training.config.auxiliary_inputs import AuxiliaryInputs
from gigr.training.config.presets import resolve_settings
from gigr.training.data import journal
from gigr.training.data.sampling import Sampler
from gigr.training.data.sources import DataSource
from gigr.training.data.synthetic import (
    generate_back_translations,
    generate_distilled_pairs,
    load_synthetic_sources,
)
from gigr.training.loop.state import TrainerState
from gigr.training.statistics.lexicon import learn_monolingual_lexicon
from gigr.translation.translator import Translator

MONOLINGUAL_TEXTS = [
    f"{subject} {verb} {noun}."
    for subject in ("I", "You")
    for verb in ("see", "want", "find", "sell", "paint", "need")
    for noun in ("kites", "figs")
]
CONVERGING_SETTINGS = {"max_steps": 300, "batch_size": 32, "dropout": 0.1, "subword_dropout": 0}
SINGLE_STEP_SETTINGS = {"max_steps": 1, "length_penalties": [1]}


def assert_same_weights(first, second):
    np.testing.assert_equal(dict(first.models[0].weights), dict(second.models[0].weights))


def distil_pairs(teacher_directory, real_pairs, directory):
    teacher, scheme = gigr.load(teacher_directory), gigr.load_scheme("generic")
    generate_distilled_pairs(teacher, real_pairs, scheme, Settings(), directory)
    return load_synthetic_sources(directory, Settings())[0].pairs


def back_translate_texts(translator, texts, settings, directory):
    generate_back_translations(translator, texts, settings, directory)
    return load_synthetic_sources(directory, Settings())[1].pairs


def create_source(pair_count, **options):
    return DataSource("", Split([""] * pair_count, [""] * pair_count), **options)


def test_monolingual_texts_in_the_corpus_are_skipped_and_counted(corpus_csv_path, tmp_path, caplog):
    corpus, path = load_corpus(corpus_csv_path), tmp_path / "plain.txt"
    dev_texts, test_texts = corpus.dev.texts, corpus.test.texts
    lines = [
        dev_texts[0].upper(),
        dev_texts[1].replace(" ", "\u2019", 1).replace("e", "\uff45"),
        test_texts[0][:-1],
        corpus.train.texts[0],
    ]
    lines += ["", " Kites  fly.", "kites fly", "x" * 1001]
    path.write_text("\r\n".join(lines), encoding="utf-8-sig", newline="")
    with caplog.at_level(logging.INFO, "gigr"):
        assert AuxiliaryInputs.load(corpus, monolingual=path).monolingual == ["Kites fly."]
    assert "Skipped 2 that are in dev, 1 that are in test, 1 that are in train" in caplog.text
    with pytest.raises(gigr.GigrError, match="no new sentence"):
        AuxiliaryInputs.load(corpus, monolingual=dev_texts)
    with pytest.raises(gigr.GigrError, match="takes plain text"):
        AuxiliaryInputs.load(corpus, monolingual=corpus_csv_path)


@pytest.mark.parametrize(("reverse", "back_translations"), [(True, 2), (False, 2), (False, 0)])
def test_monolingual_run_resumes_in_reverse_and_forward_training(
    corpus_csv_path, tiny_settings, tmp_path, monkeypatch, reverse, back_translations
):
    def fit_model(name, **overrides):
        overrides |= {"monolingual": MONOLINGUAL_TEXTS, "back_translations": back_translations}
        return gigr.fit(corpus_csv_path, out=tmp_path / name, **tiny_settings | overrides)

    train_step = TrainerState.train_step

    def interrupt_step(state, batch):
        if (state.step, state.settings.reverse) == (1, reverse):
            signal.raise_signal(signal.SIGINT)
        train_step(state, batch)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(TrainerState, "train_step", interrupt_step)
        fit_model("interrupted")
    with pytest.raises(gigr.GigrError, match="different unfinished run: seed was 1"):
        fit_model("interrupted", seed=2)
    resumed_translator, directory = fit_model("interrupted"), tmp_path / "interrupted"
    assert_same_weights(resumed_translator, fit_model("uninterrupted"))
    assert not (directory / "unfinished-run").exists()
    with pytest.raises(gigr.GigrError, match="trained with another --monolingual"):
        gigr.fit(corpus_csv_path, out=directory, monolingual=MONOLINGUAL_TEXTS[1:], **tiny_settings)
    with pytest.raises(gigr.GigrError, match="trained with --monolingual"):
        gigr.fit(corpus_csv_path, out=directory, **tiny_settings)


def test_model_learns_words_that_occur_only_in_monolingual_text(
    corpus_csv_path, tiny_settings, tmp_path
):
    settings = tiny_settings | CONVERGING_SETTINGS
    translator = gigr.fit(corpus_csv_path, out=tmp_path, monolingual=MONOLINGUAL_TEXTS, **settings)
    (result,) = translator.results(["IX-2P WANT KITES"])
    assert (result.text, result.warnings) == ("You want kites.", [])
    assert translator.facts.back_translated == len(MONOLINGUAL_TEXTS)


def test_monolingual_lexicon_excludes_hallucinated_glosses():
    glosses = ["fs-ELENA BUYOFFEE FIGS", "fs-ELENA BUYOFFEE FIGS NOW"]
    texts = ["Sofi buys figs.", "Sofi buys figs now."]
    lexicon = learn_monolingual_lexicon(Split(glosses, texts), texts, gigr.load_scheme("generic"))
    assert (lexicon.forms, lexicon.uncopied_entities) == (["FIGS"], [])


def test_monolingual_lexicon_counts_each_sampled_text_once():
    glosses = ["GOUT", "SEE GOUT", "MUMPS", "SEE MUMPS"]
    pairs = Split(glosses, ["I see gout."] * 2 + ["I see mumps."] * 2)
    lexicon = learn_monolingual_lexicon(pairs, ["I see gout."], gigr.load_scheme("generic"))
    assert lexicon.forms == []


def test_back_translations_sets_the_samples_per_training_text(
    corpus_csv_path, tiny_settings, tmp_path
):
    settings = tiny_settings | CONVERGING_SETTINGS | {"back_translations": 3, "final_share": 0.5}
    translator = gigr.fit(corpus_csv_path, out=tmp_path, **settings)
    assert 2.5 < translator.facts.back_translated / translator.facts.pairs["train"] <= 3
    assert translator.translate(["IX-2P NOT-WANT RICE"]) == ["You do not want rice."]
    assert not list(tmp_path.glob("reverse-*"))


def test_back_translations_of_one_text_are_sampled_independently(trained_model_directory, tmp_path):
    line = "IX-1P IX-2P SEE WANT TEA RICE"
    translator = Translator([replace(Model.load(trained_model_directory), coverage=None)])
    pairs = back_translate_texts(translator, [line], Settings(back_translations=40), tmp_path)
    assert set(pairs.texts) == {line} and len(set(pairs.glosses)) > 3


def test_back_translation_count_is_limited_to_the_run_sample_count(
    trained_model_directory, pairs, tmp_path
):
    settings = Settings(back_translations=3, max_steps=10, batch_size=4, final_share=0.5)
    translator, lines = gigr.load(trained_model_directory), [line for line, _ in pairs]
    synthetic_pairs = back_translate_texts(translator, lines, settings, tmp_path)
    assert 15 < len(set(synthetic_pairs.texts)) == len(synthetic_pairs) <= 20


def test_back_translation_resumes_from_a_truncated_journal(
    trained_model_directory, pairs, tmp_path, monkeypatch, caplog
):
    def generate_pairs():
        translator, lines = gigr.load(trained_model_directory), [line for line, _ in pairs[:40]]
        return back_translate_texts(translator, lines, Settings(back_translations=1), tmp_path)

    monkeypatch.setattr(journal, "CHUNK_SIZE", 8)
    with caplog.at_level(logging.INFO, "gigr"):
        expected_pairs = generate_pairs()
    assert "line 24 of 40, back-translating" in caplog.text
    (path,) = tmp_path.iterdir()
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:4])[:-9])
    calls, sample = [], Translator.sample
    monkeypatch.setattr(Translator, "sample", lambda *args: calls.append(args) or sample(*args))
    assert generate_pairs() == expected_pairs and len(calls) == 2


def test_best_preset_with_monolingual_text_runs_every_stage(
    corpus_csv_path, tiny_settings, tmp_path
):
    settings = tiny_settings | CONVERGING_SETTINGS | {"max_steps": 250}
    settings |= {"back_translations": 1, "rerank_weights": [0.1], "beam": 4, "r_drop": 0.5}
    translator = gigr.fit(
        corpus_csv_path, out=tmp_path, preset="best", monolingual=MONOLINGUAL_TEXTS, **settings
    )
    assert translator.settings.consensus and translator.models[0].reverse
    assert translator.facts.back_translated > translator.facts.pairs["train"]
    assert gigr.load(tmp_path).translate(["IX-2P NOT-WANT FIGS"]) == ["You do not want figs."]


def test_training_overlap_includes_the_monolingual_text_of_the_initial_model(
    pairs, tiny_settings, tmp_path
):
    test_split = load_corpus(pairs[100:]).test
    gigr.fit(pairs[:100], out=tmp_path / "a", monolingual=test_split.texts, **tiny_settings)
    translator = gigr.fit(pairs[100:], out=tmp_path / "b", init=tmp_path / "a", **tiny_settings)
    assert translator.facts.training_overlap == {"dev": 0, "test": len(test_split)}


def test_sampling_is_determined_by_the_seed(trained_model_directory):
    translator = gigr.load(trained_model_directory)
    lines = [f"SEE WANT {'TEA RICE ' * count}" for count in range(1, 9)]
    texts, same_seed_texts, other_seed_texts = (
        [result.text for result in translator.sample(lines, np.random.default_rng(seed))]
        for seed in (1, 1, 2)
    )
    assert texts == same_seed_texts != other_seed_texts


def test_teacher_with_unknown_glosses_is_rejected(trained_model_directory, tmp_path):
    real_pairs = Split(["DOCTOR HURT HEAD", "HEAD HURT"], ["", ""])
    with pytest.raises(gigr.GigrError, match="valid translations for only"):
        distil_pairs(trained_model_directory, real_pairs, tmp_path)


def test_training_overlap_is_unknown_after_init_from_an_export(
    run_cli, trained_model_directory, corpus_csv_path, tmp_path, caplog
):
    export_directory, output_directory = tmp_path / "export", tmp_path / "run"
    run_cli("export", trained_model_directory, export_directory)
    options = SINGLE_STEP_SETTINGS | {"init": export_directory, "teacher": None}
    translator = gigr.fit(corpus_csv_path, out=output_directory, **options)
    assert load_training_hashes(output_directory, translator.facts) is None
    assert translator.facts.training_overlap == {"dev": None, "test": None}
    assert "It is unknown how many" in (output_directory / "report.html").read_text()
    resolve_settings(load_corpus(corpus_csv_path), config=output_directory / "settings.toml")
    assert "was trained with --init, and this run is not" in caplog.text


def test_final_steps_sample_only_sources_with_in_final_steps():
    sources = [create_source(30), create_source(120, in_final_steps=False)]
    sampler = Sampler(Settings(max_steps=20, batch_size=10, final_share=0.25), sources)
    batches = [sampler.get_indices(step) for step in range(18)]
    assert sorted(np.concatenate(batches[:15])) == list(range(150))
    assert sorted(np.concatenate(batches[15:])) == list(range(30))


def test_length_bucketing_samples_each_pair_once_per_epoch():
    lengths = np.random.default_rng(0).permutation(100)
    sampler = Sampler(Settings(max_steps=100, batch_size=10), [create_source(100)], lengths)
    batches = [sorted(lengths[sampler.get_indices(step)]) for step in range(10)]
    assert batches != sorted(batches) == np.arange(100).reshape(10, 10).tolist()


def test_teacher_translates_real_back_translated_and_spliced_lines(
    trained_model_directory, tmp_path
):
    real_pairs = Split(["IX-1P SEE TEA", "IX-2P SEE MAPS"] * 5, [""] * 10)
    (tmp_path / "back-translated.jsonl").write_text('[["IX-3P WANT RICE", ""]]\n')
    pairs = distil_pairs(trained_model_directory, real_pairs, tmp_path)
    assert dict(zip(pairs.glosses, pairs.texts, strict=True)) == {
        "IX-1P SEE TEA": "I see tea.",
        "IX-2P SEE MAPS": "You see maps.",
        "IX-3P WANT RICE": "They want rice.",
        "IX-1P SEE MAPS": "I see maps.",
        "IX-2P SEE TEA": "You see tea.",
    }


def test_student_inherits_training_overlap_and_stores_no_singleton_word(
    run_cli, trained_model_directory, pairs, tmp_path
):
    corpus_path, output_directory = tmp_path / "small.tsv", tmp_path / "student"
    rows = [("IX-1P SEE QUOKKA", "I see quokka.", "train")]
    rows += [
        (*pair, ["train", "train", "dev", "test"][index % 4])
        for index, pair in enumerate(pairs[:80])
    ]
    corpus_path.write_text("gloss\ttext\tsplit\n" + "".join("\t".join(row) + "\n" for row in rows))
    arguments = ["--data", corpus_path, "--teacher", *2 * [trained_model_directory]]
    status, _, _ = run_cli("train", *arguments, "--out", output_directory, "--max-steps", 2)
    assert status == 0
    student, teacher_pairs = Model.load(output_directory), load_corpus(pairs).train
    expected_overlap = load_corpus(corpus_path).test.compute_overlap_mask(teacher_pairs).sum()
    assert student.metadata.training_overlap["test"] == expected_overlap > 0
    assert student.metadata.distilled > 41
    assert student.metadata.also_learned_from == ["a model of an unnamed corpus"]
    assert "quokka" not in (student.spec.subwords.to_json() + str(student.lexicon)).lower()


def test_fine_tuning_learns_new_glosses_and_characters(trained_model_directory, pairs, tmp_path):
    new_pairs = [
        (line.replace("TEA", "ÑAME"), text.replace("tea", "ñame"))
        for line, text in pairs
        if "MAPS" not in line
    ]
    translator = gigr.fit(
        new_pairs, out=tmp_path, init=trained_model_directory, max_steps=60, batch_size=32, warmup=5
    )
    results = translator.results(["IX-1P NOT-WANT ÑAME", "IX-2P SEE RICE", "IX-2P SEE MAPS"])
    assert [result.text for result in results[:2]] == ["I do not want ñame.", "You see rice."]
    assert not any(result.warnings for result in results)
    assert translator.settings.width == 32


@pytest.mark.parametrize("rehearsal", [None, 0])
def test_rehearsal_prevents_forgetting(trained_model_directory, pairs, tmp_path, rehearsal):
    animals, foods = ("FOX", "OWL", "CRAB", "GNU"), ("FIG", "JAM", "CORN", "YAM", "LEEK")
    new_pairs = [
        (f"{animal} {food}", f"The {animal.lower()} ate a {food.lower()}!")
        for animal in animals
        for food in foods
    ]
    settings = {"max_steps": 80, "batch_size": 16, "warmup": 5, "rehearsal": rehearsal}
    translator = gigr.fit(new_pairs, out=tmp_path, init=trained_model_directory, **settings)
    lines, references = zip(*[pair for pair in pairs if "PAINT" in pair[0]], strict=True)
    hypotheses = translator.translate(lines)
    correct_count = sum(
        hypothesis == reference
        for hypothesis, reference in zip(hypotheses, references, strict=True)
    )
    assert (correct_count / len(references) > 0.9) == (rehearsal is None)


def test_fine_tuning_lowers_the_learning_rate_only_for_a_large_model(trained_model_directory):
    corpus = load_corpus([(f"IX-1P SEE {number}", f"I see {number}.") for number in range(10)])
    for init, expected_learning_rate in [("everyday-en", 0.0013), (trained_model_directory, 0.008)]:
        settings = resolve_settings(corpus, auxiliary_inputs=AuxiliaryInputs.load(corpus, init))
        assert settings.learning_rate == expected_learning_rate


def test_fine_tuning_learns_only_frequent_markup(trained_model_directory, tmp_path):
    pairs = [(f"IX-1P SEE:i {number}", f"I see {number}.") for number in range(40)]
    pairs += [(f"IX-1P (2h)WANT {number}", f"I want {number}.") for number in range(8)]
    translator = gigr.fit(pairs, out=tmp_path, init=trained_model_directory, **SINGLE_STEP_SETTINGS)
    ((sentence,),) = translator.preprocessor.prepare_lines(["SEE:i (2h)WANT"])
    assert sentence.source == "SEE:i WANT"


def test_model_fine_tuned_from_format_1_warns_about_unknown_glosses(
    request, corpus_csv_path, tmp_path
):
    directory = request.config.rootpath / "tests/stored/format-1"
    translator = gigr.fit(corpus_csv_path, out=tmp_path, init=directory, **SINGLE_STEP_SETTINGS)
    (result,) = translator.results(["IX-1P SEE XQZ"])
    assert "unknown" in [warning.kind for warning in result.warnings]


@pytest.mark.parametrize("name", ["format-1", "format-1-whole-forms", "format-2"])
def test_init_copies_the_stored_weights_and_vocabulary(request, name, corpus_csv_path, tmp_path):
    directory = request.config.rootpath / "tests/stored" / name
    settings = SINGLE_STEP_SETTINGS | {"learning_rate": 1e-9}
    initial_model = Model.load(directory)
    (tuned_model,) = gigr.fit(corpus_csv_path, out=tmp_path, init=directory, **settings).models
    for key, weight in initial_model.weights.items():
        np.testing.assert_allclose(tuned_model.weights[key][: len(weight)], weight, atol=1e-6)
    initial_vocabulary, tuned_vocabulary = (
        model.spec.subwords.tokenizer.get_vocab() for model in (initial_model, tuned_model)
    )
    assert initial_vocabulary.items() <= tuned_vocabulary.items()


def test_incompatible_options_are_rejected_before_any_file_is_written(
    trained_model_directory, corpus_csv_path, tmp_path
):
    for options, message in [
        ({"init": trained_model_directory, "width": 64}, "width = 32, which --init cannot change"),
        ({"init": trained_model_directory, "reverse": True}, "reverse = False"),
        ({"init": tmp_path / "none"}, "no model directory"),
        ({"teacher": trained_model_directory, "reverse": True}, "opposite direction"),
        ({"teacher": trained_model_directory, "backbone": "t5"}, "requires the built-in backbone"),
        ({"monolingual": MONOLINGUAL_TEXTS, "reverse": True}, "outputs glosses"),
        ({"back_translations": 1, "reverse": True}, "back_translations = 1 requires"),
    ]:
        with pytest.raises(gigr.GigrError, match=message):
            gigr.fit(corpus_csv_path, out=tmp_path / "run", **options)
    assert not list(tmp_path.iterdir())


def test_run_does_not_replace_its_initial_model(corpus_csv_path, tiny_settings, tmp_path):
    gigr.fit(corpus_csv_path, out=tmp_path, **tiny_settings)
    with pytest.raises(gigr.GigrError, match="which it also reads"):
        gigr.fit(corpus_csv_path, out=tmp_path, init=tmp_path, overwrite=True)


def test_best_preset_back_translates_a_small_corpus_regardless_of_monolingual_size(
    trained_model_directory, pairs
):
    corpus = load_corpus(
        [(f"{line} N{number}", f"{text} {number}") for number in range(20) for line, text in pairs]
    )
    monolingual_inputs = AuxiliaryInputs(
        monolingual=["A sentence of plain text, of a usual length."] * 200_000
    )
    for settings in (
        resolve_settings(corpus, "best"),
        resolve_settings(corpus, "best", auxiliary_inputs=monolingual_inputs),
    ):
        assert settings.back_translations and settings.r_drop and settings.consensus
    teacher_inputs = AuxiliaryInputs.load(corpus, teacher=trained_model_directory)
    for settings in (
        resolve_settings(corpus),
        resolve_settings(corpus, "best", reverse=True),
        resolve_settings(corpus, "best", auxiliary_inputs=teacher_inputs),
    ):
        assert not (settings.back_translations or settings.rerank_weights or settings.consensus)


def test_int8_export_is_smaller_and_has_the_metadata_overrides(
    run_cli, trained_model_directory, tmp_path
):
    metadata_options = "--corpus", "Letters", "--licence", "CC0", "--example", "IX-1P GO"
    run_cli("export", trained_model_directory, tmp_path, "--int8", *metadata_options)
    original_size, exported_size = (
        (directory / "model.safetensors").stat().st_size
        for directory in (trained_model_directory, tmp_path)
    )
    assert exported_size < 0.35 * original_size
    original, exported = gigr.load(trained_model_directory), gigr.load(tmp_path)
    for name, weight in original.models[0].weights.items():
        assert abs(exported.models[0].weights[name] - weight).max() <= abs(weight).max() / 250
    assert exported.facts.examples == ["IX-1P GO"]
    model_card = (tmp_path / "README.md").read_text()
    assert all(text in model_card for text in ("to text: Letters", "licence: CC0", "- IX-1P GO"))


@pytest.mark.parametrize(("language", "expected"), [(None, "de"), ("de-CH", "de-CH")])
def test_glosser_sets_default_language(pairs, language, expected):
    inputs = AuxiliaryInputs(monolingual=["Ein Satz."], glosser=Glosser(read_table_text("de")))
    settings = resolve_settings(load_corpus(pairs), auxiliary_inputs=inputs, language=language)
    assert settings.language == expected
