"""The paper's latency benchmark: time per sentence and stage, at batch size 32.

The models have the paper's sizes and random weights. Weights affect only the output length, so each
sentence is decoded to the length of its reference. The encoder is timed as a one-step search.
"""

import numpy as np
import pytest
from support.decoding import build_native_engine, build_options

from gigr.corpus import clean_glosses
from gigr.nn.network import Network
from gigr.nn.source_batch import collate_source
from gigr.parsing import load_scheme, parse_batch
from gigr.training.config.presets import resolve_settings
from gigr.translation.engine import SearchJob
from gigr.translation.pytorch import TorchEngine

BATCH_SIZE = 32
TRAINING_PAIR_COUNT = 10_000  # The number of pairs that the vocabularies are learned from.
MODEL_CONFIGS = [
    pytest.param((encoder, layers), id=f"{encoder}-{layers}", marks=marks)
    for encoder, marks in (("gigr", ()), ("lgse", pytest.mark.slow), ("rbgd", pytest.mark.slow))
    for layers in (2, 4, 6)
]


@pytest.fixture(scope="module", params=MODEL_CONFIGS)
def network(request, corpus):
    settings = resolve_settings(corpus, "paper", encoder=request.param[0], layers=request.param[1])
    scheme, train_pairs = load_scheme(settings.scheme), corpus.train.sample(TRAINING_PAIR_COUNT)
    return Network.create(
        settings, scheme, parse_batch(train_pairs.glosses, scheme), train_pairs.texts
    )


@pytest.mark.parametrize("stage", ["preprocessing and graphs", "encoder", "total"])
def test_stage_latency(run_benchmark, results_table, corpus, device, network, stage):
    spec, settings, on_gpu = network.spec, network.settings, device.type == "cuda"
    engine = (
        TorchEngine([network.move_to_device(device)])
        if on_gpu
        else build_native_engine([network], "auto")
    )
    pairs = corpus.test.take(np.linspace(0, len(corpus.test) - 1, BATCH_SIZE).astype(int))
    max_lengths = (spec.subwords.encode(pairs.texts).lengths + 1).tolist()
    # With a length penalty of 20, no hypothesis ends before its maximum length.
    options = build_options(network, settings.beam, length_penalty=20)

    def prepare_sources():
        lines = [clean_glosses(line) for line in pairs.glosses]
        return [collate_source(spec, parse_batch(lines, spec.scheme, threads=1))]

    def translate_batch():
        return engine(
            prepare_sources(),
            [SearchJob(max_length) for max_length in max_lengths],
            options,
            BATCH_SIZE,
        )

    workload = f"latency, {settings.encoder}, {settings.layers} layers, {corpus.name}: {stage}"
    if stage == "total":
        assert [len(hypothesis.tokens) + 1 for (hypothesis,) in translate_batch()] == max_lengths
        run_benchmark(workload, "gigr", translate_batch, rounds=9, item_count=BATCH_SIZE)
        results_table.set_bounds(
            workload, max_value=5e-4 if on_gpu and settings.layers == 6 else None
        )
    elif stage == "encoder":
        sources = prepare_sources()
        run_benchmark(
            workload,
            "gigr",
            lambda: engine(sources, [SearchJob(1)] * BATCH_SIZE, options, BATCH_SIZE),
            15,
            item_count=BATCH_SIZE,
        )
    else:
        run_benchmark(
            workload, "gigr", prepare_sources, rounds=15, iterations=20, item_count=BATCH_SIZE
        )
