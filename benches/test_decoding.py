"""Beam search on a test set, compared with `generate` and CTranslate2 with the same weights."""

from contextlib import ExitStack
from functools import cache
from statistics import median

import pytest
from baselines import CTRANSLATE2_VARIANTS, BaselineModel
from models import (  # noqa: F401
    cached_backbone,
    everyday_model,
    flan_model,
    load_or_train_translator,
    quick_model,
)
from support.decoding import get_weights

import gigr
from gigr.evaluation import bleu
from gigr.nn.network import Network
from gigr.serialization.metadata import Metadata
from gigr.serialization.model_directory import Model
from gigr.training.config.presets import resolve_settings
from gigr.translation.engine import build_search_options

slow = pytest.mark.slow

BEAM_SIZE = 5
# The number of lines decoded when `batch_size` is 1.
UNBATCHED_LINE_COUNTS = {"quick": 128, "everyday": 128, "flan": 24}
INT8_BASELINES = [variant for variant in CTRANSLATE2_VARIANTS if "int8" in variant]
SLOW_BASELINES = [
    pytest.param(variant, marks=slow)
    for variant in ("generate", *CTRANSLATE2_VARIANTS)
    if variant not in INT8_BASELINES
]
# By name: the ensemble size, `compute_type`, `consensus`, and the maximum time relative to "gigr".
DECODING_VARIANTS = {
    "gigr": (1, "auto", False, None),
    "float32": (1, "float32", False, None),
    "ensemble of two": (2, "auto", False, 2.3),
    "consensus": (1, "auto", True, 4),
}

get_baseline_model = cache(BaselineModel)


@pytest.fixture(scope="module")
def large_translator(phoenix, device):
    """The paper's largest model, with random weights and one maximum length for all sources."""
    settings = resolve_settings(phoenix, "paper", encoder="lgse", scheme="generic")
    scheme, pairs = gigr.load_scheme(settings.scheme), phoenix.train
    network = Network.create(settings, scheme, gigr.parse_batch(pairs.glosses, scheme), pairs.texts)
    # With `length_ratio` 0, the maximum length is independent of the source length.
    metadata = Metadata.model_construct(length_ratio=0)
    return gigr.Translator([Model(network.spec, metadata, get_weights(network))], device.type)


def decode_to_max_length(translator, lines, batch_size):
    """Yield a text of the maximum length for each of `lines`, longest line first.

    `translator` must have `length_ratio` 0. This runs one search, because `translator.translate`
    would retry on a random model's repetitions.
    """
    spec, max_length = translator.models[0].spec, translator.search.get_max_lengths(1)
    # With a length penalty of 20, no hypothesis ends before `max_length`.
    options = build_search_options(spec, BEAM_SIZE, 20, 1, None)
    sentences_by_line = translator.preprocessor.prepare_lines(sorted(lines, key=len)[::-1])
    sentences = [line_sentences[0] for line_sentences in sentences_by_line]
    for (candidate,) in translator.search.search_batch(sentences, options, batch_size):
        assert len(candidate.tokens) + 1 == max_length
        yield spec.subwords.decode(candidate.tokens)


@pytest.fixture(scope="module")
def ctranslate2_exporter(tmp_path_factory):
    """A memoized function that exports a model, and returns its directory and source tokens."""

    @cache
    def export_model(baseline, lines):
        model_directory = tmp_path_factory.mktemp("ctranslate2")
        return model_directory, baseline.export_to_ctranslate2(lines, model_directory)

    return export_model


@pytest.fixture
def runner_factory(require_package, device, ctranslate2_exporter):
    """A factory that returns the function to time, and one that converts its output to texts."""

    def build_runner(implementation, translator, lines, batch_size, force_max_length=False):
        batches = [[line] for line in lines] if batch_size == 1 else [lines]

        def translate_batches():
            if force_max_length:
                return [
                    text
                    for batch in batches
                    for text in decode_to_max_length(translator, batch, batch_size)
                ]
            return [
                result.text
                for batch in batches
                for result in translator.results(batch, 1, BEAM_SIZE, batch_size)
            ]

        if implementation == "gigr":
            return translate_batches, list
        require_package("transformers")
        baseline = get_baseline_model(translator)
        if implementation == "generate":
            runner = baseline.build_generate_runner(lines, batch_size, BEAM_SIZE, device)
        else:
            require_package("ctranslate2")
            directory, tokens = ctranslate2_exporter(baseline, tuple(lines))
            runner = stack.enter_context(
                baseline.start_ctranslate2_worker(
                    implementation,
                    directory,
                    tokens,
                    batch_size,
                    BEAM_SIZE,
                    device,
                    force_max_length,
                )
            )
        return runner, lambda hypotheses: baseline.decode_texts(lines, hypotheses)

    with ExitStack() as stack:
        yield build_runner


@pytest.mark.parametrize("implementation", ["gigr", *INT8_BASELINES, *SLOW_BASELINES])
@pytest.mark.parametrize("batch_size", [32, 1])
@pytest.mark.parametrize("model_name", ["everyday", "quick", pytest.param("flan", marks=slow)])
def test_decoding_time(
    request,
    run_benchmark,
    results_table,
    runner_factory,
    device,
    model_name,
    batch_size,
    implementation,
):
    translator, references = request.getfixturevalue(f"{model_name}_model")
    lines = list(references)[: UNBATCHED_LINE_COUNTS[model_name] if batch_size == 1 else None]
    runner, decode_texts = runner_factory(implementation, translator, lines, batch_size)
    workload, outputs = f"{model_name}: {len(lines)} lines, batch {batch_size}", []
    gpu_target = 3 if model_name == "flan" else 10
    targets = {"generate": 2 if device.type == "cpu" else gpu_target, "CTranslate2": 2}
    rounds = 1 if implementation == "generate" else 3 if model_name == "flan" else 7
    run_benchmark(
        workload,
        implementation,
        lambda: outputs.append(runner()),
        rounds,
        warmup_rounds=0,
        targets=targets,
    )
    if "," not in implementation or implementation.endswith("inter_threads, default backend"):
        reference_texts = [references[line] for line in lines]
        score = bleu(decode_texts(outputs[0]), reference_texts, translator.settings.tokenize)
        name = ", ".join(implementation.split(", ")[:2])
        results_table.add_metric(f"{workload}: BLEU-4 of {name}", score)


@slow
@pytest.mark.parametrize("implementation", ["gigr", *INT8_BASELINES])
@pytest.mark.parametrize(("batch_size", "line_count"), [(32, 64), (1, 8)])
def test_decoding_time_at_paper_size(
    run_benchmark, runner_factory, phoenix, large_translator, batch_size, line_count, implementation
):
    lines = list(dict.fromkeys(phoenix.test.glosses))[:line_count]
    runner, _ = runner_factory(
        implementation, large_translator, lines, batch_size, force_max_length=True
    )
    settings, max_length = large_translator.settings, large_translator.search.get_max_lengths(1)
    workload = (
        f"decoding {line_count} lines of {max_length} tokens, batch {batch_size}, "
        f"width {settings.width}, {settings.layers} layers, random weights"
    )
    run_benchmark(workload, implementation, runner, 3, targets={"CTranslate2": 1.3})


@pytest.mark.gpu
def test_cpu_decoding_time_on_gpu_host(run_benchmark, quick_model):  # noqa: F811
    translator, references = quick_model
    cpu_translator = gigr.Translator(translator.models, "cpu")
    workload = f"quick: {len(references)} lines, batch 32"
    run_benchmark(workload, "gigr on the CPU", lambda: cpu_translator.results(references), 5)


@slow
@pytest.mark.parametrize("variant", DECODING_VARIANTS)
def test_decoding_variant_overhead(run_benchmark, results_table, quick_model, device, variant):  # noqa: F811
    ensemble_size, compute_type, consensus, max_ratio = DECODING_VARIANTS[variant]
    models, references = quick_model.translator.models * ensemble_size, quick_model.references
    translator = gigr.Translator(models, device.type, compute_type=compute_type)
    workload = f"decoding variants, {len(references)} lines"
    seconds = run_benchmark(
        workload, variant, lambda: translator.results(references, consensus=consensus), 5
    )
    if max_ratio and (default_times := results_table.measurements[workload].get("gigr")):
        ratio = seconds / median(default_times)
        results_table.add_metric(
            f"{workload}: {variant}", ratio, "times as long", max_value=max_ratio
        )


@slow
def test_best_preset_overhead(request, run_benchmark, results_table, phoenix, quick_model):  # noqa: F811
    overrides = {"max_steps": 500, "length_penalties": [1], "rerank_weights": [0.1]}
    translator = load_or_train_translator(request, phoenix, "best", **overrides)
    references = quick_model.references
    workload = f"decoding variants, {len(references)} lines"
    seconds = run_benchmark(workload, "best", lambda: translator.results(references))
    if default_times := results_table.measurements[workload].get("gigr"):
        ratio = seconds / median(default_times)
        results_table.add_metric(f"{workload}: best", ratio, "times as long", max_value=5)


@slow
def test_int8_bleu_loss_with_pretrained_backbone(run_benchmark, results_table, flan_model):  # noqa: F811
    translator, references = flan_model
    float32_translator = gigr.Translator(translator.models, "cpu", compute_type="float32")
    workload, outputs = f"flan: {len(references)} lines, batch 32", []
    run_benchmark(
        workload,
        "float32",
        lambda: outputs.append(float32_translator.translate(references)),
        1,
        warmup_rounds=0,
    )
    float32_bleu, int8_bleu = (
        bleu(texts, [*references.values()], "13a")
        for texts in (outputs[0], translator.translate(references))
    )
    results_table.add_metric(
        f"{workload}: BLEU-4 loss from int8", float32_bleu - int8_bleu, max_value=0.3
    )
