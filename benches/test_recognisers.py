"""Streaming translation and top-k recogniser input, on PHOENIX-2014T's dev lines."""

import random
from itertools import pairwise, takewhile

import pytest
from models import everyday_model, quick_model  # noqa: F401

from gigr.evaluation import bleu

TOP_1_ERROR_RATE = 0.2  # The fraction of signs whose correct gloss is ranked second.


def count_erased_words(captions):
    """Return the total number of words that updates erase from the end of `captions`."""
    erased_count = 0
    for previous_words, current_words in pairwise(map(str.split, captions)):
        common_prefix = takewhile(
            lambda words: words[0] == words[1], zip(previous_words, current_words, strict=False)
        )
        erased_count += len(previous_words) - len(list(common_prefix))
    return erased_count


def stream_captions(translator, line):
    """Feed `line` to a stream of `translator` gloss by gloss, and return every caption."""
    stream = translator.stream()
    return [*(stream.feed(gloss).text for gloss in line.split()), stream.end().text]


@pytest.mark.parametrize("model_name", ["quick", "everyday"])
def test_streaming_latency_and_erasure(request, run_benchmark, results_table, phoenix, model_name):
    translator, references = request.getfixturevalue(f"{model_name}_model")
    lines, captions_by_line = phoenix.dev.glosses if model_name == "quick" else list(references), []
    workload = f"{model_name}: streaming latency per gloss"
    glosses_by_line = [line.split() for line in lines]

    def stream_lines():
        captions_by_line[:] = [stream_captions(translator, line) for line in lines]

    run_benchmark(
        workload,
        "gigr",
        stream_lines,
        3,
        warmup_rounds=0,
        item_count=sum(map(len, glosses_by_line)),
    )
    results_table.set_bounds(workload, max_value=0.005)
    retranslation_erasure = 0
    for line_glosses in glosses_by_line:
        prefixes = [" ".join(line_glosses[: index + 1]) for index in range(len(line_glosses))]
        retranslation_erasure += count_erased_words(
            [result.text for result in translator.results(prefixes)]
        )
    erasure_ratio = sum(map(count_erased_words, captions_by_line)) / retranslation_erasure
    workload = f"{model_name}: words erased by streaming, relative to retranslating each prefix"
    results_table.add_metric(workload, erasure_ratio, "times as many", max_value=0.5)


def test_top_k_input_time_and_bleu_gain(run_benchmark, results_table, phoenix, quick_model):  # noqa: F811
    """Each sign has its correct gloss, and two distractors sampled by training frequency."""
    translator, rng, outputs = quick_model.translator, random.Random(0), []
    training_glosses = " ".join(phoenix.train.glosses).split()

    def sample_top_k(gloss):
        first, third = rng.sample(training_glosses, 2)
        first, second = (first, gloss) if rng.random() < TOP_1_ERROR_RATE else (gloss, first)
        return {third: 0.1, second: 0.35, first: 0.55}

    records = [{"signs": list(map(sample_top_k, line.split()))} for line in phoenix.dev.glosses]
    top_1_lines = [
        " ".join(max(choices, key=choices.get) for choices in record["signs"]) for record in records
    ]
    workload = f"{len(records)} clips with top-3 glosses per sign"
    run_benchmark(
        workload, "gigr", lambda: outputs.append(translator.results(records)), 3, warmup_rounds=0
    )
    top_k_bleu, top_1_bleu = (
        bleu([result.text for result in results], phoenix.dev.texts, translator.settings.tokenize)
        for results in (outputs[0], translator.results(top_1_lines))
    )
    results_table.add_metric(
        f"{workload}: BLEU-4 gain over top-1 input", top_k_bleu - top_1_bleu, min_value=1
    )
