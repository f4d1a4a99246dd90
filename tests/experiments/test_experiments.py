import json
import statistics
from functools import partial

import pytest
import tomlkit
from support.pages import read_page

import gigr
from gigr.cli import main
from gigr.corpus import load_corpus
from gigr.evaluation import score
from gigr.experiments.runs import ExperimentConfig
from gigr.experiments.studies import STUDIES
from gigr.parsing import SCHEMES
from gigr.training.config.presets import resolve_settings
from gigr.training.loop.state import TrainerState


@pytest.fixture(scope="module")
def config_path(tiny_settings, tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "tiny.toml"
    path.write_text(tomlkit.dumps(tiny_settings))
    return path


@pytest.fixture(scope="module")
def baselines_study(corpus_csv_path, config_path, tmp_path_factory):
    """The output directory and options of a two-seed study, trained until its scores differ."""
    output_directory = tmp_path_factory.mktemp("studies")
    options = [
        "--data",
        corpus_csv_path,
        "--config",
        config_path,
        "--out",
        output_directory,
        "--seeds",
        2,
        "--max-steps",
        40,
    ]
    assert main(["experiment", "baselines", *map(str, options)]) == 0
    return output_directory, options


def read_results(directory, name):
    return json.loads((directory / f"{name}.json").read_text(encoding="utf-8"))


def build_variants(pairs, name, tmp_path, seeds=(1,), **settings):
    corpus = load_corpus(pairs)
    config = ExperimentConfig(
        [corpus], partial(resolve_settings, corpus, **settings), seeds, tmp_path, "quick"
    )
    return config.build_variants(STUDIES[name])


def get_reused_variant_names(variants):
    return {variant.name for variant in variants[1:] if variant.runs == variants[0].runs}


def test_results_match_model_of_each_run(baselines_study, corpus_csv_path):
    output_directory, test = baselines_study[0], load_corpus(corpus_csv_path).test
    variants = read_results(output_directory, "baselines")["variants"]
    encoders = []
    for variant in variants:
        models = [gigr.load(output_directory / "runs" / name) for (name,) in variant["runs"]]
        assert [model.settings.seed for model in models] == [1, 2]
        encoders.append((models[0].settings.encoder, models[0].settings.whole_forms))
        scores = [score(model.translate(test.glosses), test.texts, "13a") for model in models]
        values = [seed_scores["chrF++"].value for seed_scores in scores]
        assert variant["test"]["all sentences"]["scores"]["chrF++"] == {
            "mean": pytest.approx(statistics.mean(values)),
            "deviation": pytest.approx(statistics.stdev(values)),
            "values": values,
        }
        glosses = [line for line, _ in read_results(output_directory, "baselines")["examples"]]
        assert variant["examples"] == models[0].translate(glosses) != []
    assert encoders == [("gigr", False), ("lgse", False), ("lgse", True), ("rbgd", False)]
    assert [variant["test"]["all sentences"]["p_values"] is None for variant in variants] == [
        1,
        0,
        0,
        0,
    ]


def test_report_is_self_contained_and_warns_of_shortened_runs(baselines_study):
    tags, text = read_page(baselines_study[0] / "baselines.html")
    assert "svg" in tags
    assert "shortened to 40 of the preset's" in text
    assert "lgse, whole glosses" in text


def test_studies_share_and_skip_finished_runs(
    baselines_study, run_cli, corpus_csv_path, monkeypatch
):
    output_directory, options = baselines_study
    monkeypatch.delattr(TrainerState, "train_step")
    status, stdout, stderr = run_cli("experiment", "structure", *options)
    assert status == 0
    assert "Runs: 8 needed, 8 finished, 0 to train" in stderr
    assert "Test, with an unseen compound\nNone." in stdout
    groups = read_results(output_directory, "structure")["groups"]
    assert groups["with a compound"] == len(load_corpus(corpus_csv_path).test)


@pytest.mark.parametrize("deleted_file", ["model.safetensors", "test-translations.txt"])
def test_only_run_with_missing_file_is_retrained(
    run_cli, corpus_csv_path, config_path, tmp_path, deleted_file
):
    options = "--data", corpus_csv_path, "--config", config_path, "--out", tmp_path, "--seeds", 1
    run_cli("experiment", "pooling", *options)
    next(tmp_path.glob(f"runs/*/{deleted_file}")).unlink()
    status, _, stderr = run_cli("experiment", "pooling", *options)
    assert status == 0
    assert "2 needed, 1 finished, 1 to train" in stderr


def test_all_studies_train_each_run_once_with_overwrite(
    run_cli, corpus_csv_path, config_path, tmp_path
):
    options = (
        "--data",
        corpus_csv_path,
        "--config",
        config_path,
        "--out",
        tmp_path,
        "--seeds",
        1,
        "--overwrite",
    )
    status, stdout, stderr = run_cli("experiment", "all", *options, "--max-steps", 1)
    assert status == 0
    run_count = len(list((tmp_path / "runs").iterdir()))
    assert f"{run_count} needed, 0 finished, {run_count} to train" in stderr
    assert stderr.count("Training ") == run_count
    assert {page.stem for page in tmp_path.glob("*.html")} == {*STUDIES, "coverage"}
    assert "without compound: changes nothing for this model and corpus; not trained" in stdout
    rules = read_results(tmp_path, "rules")["variants"]
    assert [len(variant["rules_off"][0]) for variant in rules] == [0, 4, 8]
    assert all(
        variant["latency_ms"] > 0 for variant in read_results(tmp_path, "layers")["variants"]
    )
    for variant in read_results(tmp_path, "relations")["variants"]:
        scheme = gigr.load_scheme(tmp_path / "runs" / variant["runs"][0][0] / "scheme.toml")
        relations = {edge.relation for edge in gigr.parse("IX-1P-NOT-GO", scheme).edges}
        assert variant["idle_seeds"] or variant["name"].split()[1] not in relations


def test_cross_validation_tests_each_pair_once(run_cli, config_path, tmp_path):
    rows = [(f"A{index}-B{index} C", f"text {index}") for index in range(12)] + [
        ("IX-1P GO", "go")
    ] * 2
    rows += [(f"IX-1P D{index}", f"word {index}") for index in range(12)] + [("E", "e"), ("F", "f")]
    corpus_path = tmp_path / "small.csv"
    corpus_path.write_text("gloss,text\n" + "".join(f"{gloss},{text}\n" for gloss, text in rows))
    options = "--data", corpus_path, "--config", config_path, "--out", tmp_path, "--max-steps", 1
    status, _, stderr = run_cli("experiment", "structure", *options, "--seeds", 1, "--folds", 2)
    assert status == 0
    assert "8 needed" in stderr
    assert read_results(tmp_path, "structure")["groups"] == {
        "with a compound": 26,
        "with an unseen compound": 12,
        "with no compound": 2,
    }
    rbgd = read_results(tmp_path, "structure")["variants"][-1]["test"]
    assert [group["p_values"] is not None for group in rbgd.values()] == [True, False, False]


def test_coverage_study_counts_markers_and_compounds_without_training(run_cli, tmp_path):
    corpus_path = tmp_path / "marked.csv"
    rows = ["DESC-GOOD IX-2P-WAKE-UP SUN-SHINE RAIN,a,train", "A,b,dev", "A+B+C+D+E+F,c,test"]
    corpus_path.write_text("\n".join(["gloss,text,split", *rows]))
    status, _, stderr = run_cli("experiment", "coverage", "--data", corpus_path, "--out", tmp_path)
    assert (status, (tmp_path / "runs").exists()) == (0, False)
    assert "0 to train" in stderr
    generic, paper = (
        coverage["splits"] for coverage in read_results(tmp_path, "coverage")["schemes"]
    )
    keys = "marker_share", "coverage_with_plain_words", "compound_share", "compound_lengths"
    assert [generic["train"][key] for key in keys] == [0.5, 0.75, 0.75, {"2": 2, "4": 1}]
    assert [paper["train"][key] for key in keys] == [0.25, 1, 0.25, {"4": 1}]
    assert generic["test"]["compound_lengths"] == {"6": 1}


def test_variant_without_effect_reuses_full_model_runs(pairs, tmp_path):
    build_study_variants = partial(build_variants, tmp_path=tmp_path)
    plain_pairs = [(gloss.replace("-", " "), text) for gloss, text in pairs]
    assert get_reused_variant_names(build_study_variants(pairs, "relations")) == {
        "without compound",
        "without agreement",
    }
    assert (
        get_reused_variant_names(build_study_variants(pairs, "pooling"))
        == get_reused_variant_names(build_study_variants(plain_pairs, "rounds"))
        == set()
    )
    assert get_reused_variant_names(build_study_variants(plain_pairs, "pooling")) == {"mean"}
    assert get_reused_variant_names(build_study_variants(pairs, "rounds", encoder="lgse")) == {
        "rounds = 2",
        "rounds = 3",
    }
    assert get_reused_variant_names(build_study_variants(pairs, "layers", backbone="any")) == {
        "layers = 4",
        "layers = 6",
    }
    assert (
        len(get_reused_variant_names(build_study_variants(pairs, "relations", encoder="rbgd"))) == 5
    )


@pytest.mark.parametrize("scheme", SCHEMES)
def test_disabled_rules_depend_on_seed(scheme, pairs, tmp_path):
    settings = resolve_settings(load_corpus(pairs), scheme=scheme)
    rule_count = len(gigr.load_scheme(scheme).rules) - 1

    def get_disabled_rules(seed):
        _, *ablations = (
            STUDIES["rules"].build_overrides(settings.model_copy(update={"seed": seed})).values()
        )
        return [
            set(tomlkit.parse(variant["scheme"].to_toml())["without_rules"])
            for variant in ablations
        ]

    disabled_at_80, disabled_at_60 = get_disabled_rules(1)
    assert disabled_at_80 < disabled_at_60
    assert (len(disabled_at_80), len(disabled_at_60)) == (
        round(0.2 * rule_count),
        round(0.4 * rule_count),
    )
    assert get_disabled_rules(1) == get_disabled_rules(1) != get_disabled_rules(2)


def test_full_model_uses_train_command_settings(pairs, tmp_path):
    assert build_variants(pairs, "layers", tmp_path, preset="paper")[0].name == "layers = 6"
    assert build_variants(pairs, "layers", tmp_path, layers=3)[0].name == "layers = 3"
    first, *other_variants = build_variants(
        pairs, "baselines", tmp_path, preset="paper", encoder="lgse"
    )
    assert first.name == "lgse, subwords"
    assert all(variant.runs[0][0].settings.whole_forms for variant in other_variants)


def test_run_directory_depends_on_settings_and_data(pairs, tmp_path):
    inputs = [(pairs, {}), (pairs[1:], {}), (pairs, {"dropout": 0}), (pairs, {"scheme": "paper"})]
    runs = {
        build_variants(corpus, "pooling", tmp_path, **overrides)[0].runs[0][0].directory
        for corpus, overrides in inputs
    }
    assert len(runs) == len(inputs)


def test_report_escapes_user_text(run_cli, config_path, tmp_path):
    name = "<script>$x^$</script>手"
    scheme = tmp_path / "custom.toml"
    scheme.write_text(f'extends = "paper"\n[roles]\nnegation = "{name}"', encoding="utf-8")
    corpus_path = tmp_path / "a&lt;.csv"
    corpus_path.write_text(
        "gloss,text\n" + "".join(f"NOT-A{index},a {index}\n" for index in range(20))
    )
    options = "--data", corpus_path, "--config", config_path, "--out", tmp_path, "--scheme", scheme
    assert run_cli("experiment", "relations", *options, "--seeds", 1)[0] == 0
    tags, text = read_page(tmp_path / "relations.html")
    assert "script" not in tags
    assert text.count(f"without {name}") >= 3  # In two tables and the plot.
    assert "a&lt;" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["depth"], "layers"),
        (["rules", "--seeds", "0"], "--seeds must be from 1"),
        (["rules", "--folds", "1"], "--folds must be at least 2"),
        (["rules", "--folds", "1000000000"], "288 distinct pairs are too few"),
        (["rules", "--scheme", "mine"], "unknown scheme 'mine'"),
    ],
)
def test_invalid_arguments_print_error_message(
    run_cli, corpus_csv_path, tmp_path, arguments, message
):
    status, stdout, stderr = run_cli(
        "experiment", *arguments, "--data", corpus_csv_path, "--out", tmp_path / "o"
    )
    assert (bool(status), stdout, (tmp_path / "o").exists()) == (True, "", False)
    assert message in stderr


def test_init_fine_tunes_variants_with_compatible_architecture(
    run_cli, corpus_csv_path, config_path, trained_model_directory, tmp_path
):
    options = ["--data", corpus_csv_path, "--config", config_path, "--out", tmp_path, "--seeds", 1]
    assert run_cli("experiment", "pooling", *options, "--init", trained_model_directory)[0] == 0
    full_model, *others = read_results(tmp_path, "pooling")["variants"]
    assert all(variant["name"].endswith(", from scratch") for variant in others)
    assert others[-1]["name"] == "the full model, from scratch"
    assert full_model["dev_bleu"]["mean"] > 50 > others[-1]["dev_bleu"]["mean"]
