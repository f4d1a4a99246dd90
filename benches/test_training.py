"""Training step time compared with an equal-size `transformers` model, and a full GPU run."""

import itertools
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support.decoding import encode_source
from support.training import start_training

import gigr
from gigr.serialization.subwords import EOS
from gigr.training.config.presets import resolve_settings
from gigr.training.loop.optimizer import CombinedOptimizer
from gigr.training.loop.runtime import tune_cpu_runtime

BASELINES = [
    f"transformers, {precision}, {attention}"
    for precision in ("mixed precision", "float32")
    for attention in ("eager", "sdpa")
]


def iter_sorted_batches(corpus, network, batch_count):
    """Yield `batch_count` padded batches at even quantiles of the length-sorted training pairs.

    Sorting minimizes padding. `network` computes the source vectors of `corpus`.
    """
    from support.m2m100 import pad_rows

    texts = network.spec.subwords.encode(corpus.train.texts)
    batch_size = network.settings.batch_size
    order = np.lexsort(([len(line) for line in corpus.train.glosses], texts.lengths))
    for quantile in (np.arange(batch_count) + 0.5) / batch_count:
        rows = order[int(quantile * (len(order) - batch_size)) :][:batch_size]
        with torch.no_grad():
            vectors, mask = pad_rows(encode_source(network, corpus.train.take(rows).glosses), 0)
        yield (
            vectors,
            mask,
            pad_rows(texts.take(rows).wrap_rows([], [EOS]), -100)[0].to(mask.device),
        )


def build_gigr_runner(state, batch_loader, step_count):
    """Return a function that trains `state` for `step_count` steps from `batch_loader`.

    Its time includes batch collation, whereas the baseline's batches are precomputed.
    """
    step_numbers = itertools.count()
    return lambda: [
        state.train_step(batch_loader.get_batch(step))
        for step in itertools.islice(step_numbers, step_count)
    ]


def build_baseline_runner(state, corpus, step_count, precision, attention):
    """Return a function that trains an M2M100 copy of `state.network` for `step_count` steps.

    It uses gigr's loss and optimizers, the given `precision` and `attention` implementation, and
    source vectors of `corpus` that are precomputed on the device.
    """
    from support.m2m100 import convert_to_m2m100

    settings, use_autocast = state.settings, precision != "float32" and state.dtype != torch.float32
    model = convert_to_m2m100(state.network).train()
    model.set_attn_implementation(attention)
    matrices = [
        weight
        for name, weight in model.named_parameters()
        if weight.ndim == 2 and ".layers." in name
    ]
    optimizer = CombinedOptimizer(model, matrices, settings, state.dtype)
    optimizer.learning_rate.fill_(1e-4)
    inputs = list(iter_sorted_batches(corpus, state.network, step_count))

    def run_steps():
        for vectors, mask, labels in inputs:
            optimizer.zero_grad()
            with torch.autocast(vectors.device.type, state.dtype, use_autocast):
                logits = model(
                    inputs_embeds=vectors,
                    attention_mask=mask,
                    decoder_input_ids=F.pad(labels[:, :-1].clamp(min=0), (1, 0), value=EOS),
                    use_cache=False,
                ).logits
                loss = F.cross_entropy(
                    logits.flatten(0, 1), labels.flatten(), label_smoothing=settings.label_smoothing
                )
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
            optimizer.step()

    return run_steps


@pytest.mark.parametrize("implementation", ["gigr", *BASELINES])
def test_training_step_time(run_benchmark, require_package, phoenix, device, implementation):
    """Augmentation and BPE dropout are off, so that gigr and the baseline get the same tokens."""
    step_count = 6 if device.type == "cpu" else 32
    state, batch_loader = start_training(
        phoenix, resolve_settings(phoenix, augmentation=0, subword_dropout=0), device
    )
    if implementation == "gigr":
        run_steps = build_gigr_runner(state, batch_loader, step_count)
    else:
        require_package("transformers")
        run_steps = build_baseline_runner(
            state, phoenix, step_count, *implementation.split(", ")[1:]
        )
    targets = {"transformers": 1.5 if device.type == "cpu" else 3}
    with tune_cpu_runtime(device):
        run_benchmark(
            f"training step of quick, {phoenix.name}",
            implementation,
            run_steps,
            5,
            item_count=step_count,
            targets=targets,
        )


@pytest.mark.parametrize("implementation", ["gigr", "no contention"])
def test_step_time_under_cpu_contention(run_benchmark, phoenix, device, implementation):
    if device.type != "cpu":
        pytest.skip("this benchmark requires the device to be a CPU")
    state, batch_loader = start_training(phoenix, resolve_settings(phoenix), device)
    run_steps = build_gigr_runner(state, batch_loader, 6)
    workload = "training step with one competing busy process"
    busy_loop_script = "import time\nend = time.time() + 300\nwhile time.time() < end: pass"
    with subprocess.Popen(
        [sys.executable, "-c", busy_loop_script * (implementation == "gigr")]
    ) as busy_process:
        try:
            with tune_cpu_runtime(device):
                run_benchmark(
                    workload,
                    implementation,
                    run_steps,
                    5,
                    item_count=6,
                    targets={"no contention": 0.5},
                )
        finally:
            busy_process.kill()


@pytest.mark.gpu
def test_end_to_end_training_time(run_benchmark, results_table, phoenix, tmp_path):
    """The Triton cache is empty, as on a first run."""
    command = [
        sys.executable,
        "-m",
        "gigr.train",
        "--data",
        phoenix.name,
        "--out",
        tmp_path / "run",
    ]
    environment = os.environ | {"TRITON_CACHE_DIR": str(tmp_path / "triton")}
    workload = f"gigr train --data {phoenix.name}, end to end"
    torch.cuda.init()  # Makes `describe_machine` include the GPU's name.
    run_benchmark(
        workload,
        "gigr",
        lambda: subprocess.run(command, env=environment, check=True),
        1,
        warmup_rounds=0,
    )
    results_table.set_bounds(workload, max_value=45)
    for split, scores in gigr.load(tmp_path / "run", "cpu").facts.scores.items():
        min_bleu = 23 if split == "test" else None
        results_table.add_metric(
            f"{workload}: {split} BLEU-4", scores["BLEU-4"].value, min_value=min_bleu
        )
