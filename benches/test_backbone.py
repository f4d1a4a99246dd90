"""Fine-tuning flan-t5-small, compared with a standard `transformers` training loop."""

from contextlib import nullcontext
from itertools import cycle

import numpy as np
import pytest
import torch
from models import BACKBONE, cached_backbone  # noqa: F401
from support.training import start_training

from gigr.nn.devices import choose_precision
from gigr.parsing import parse_batch
from gigr.training.config.presets import resolve_settings
from gigr.training.data.batches import Batch, StepInputs, collate_batch
from gigr.training.loop.runtime import tune_cpu_runtime

BATCH_SIZE, STEP_COUNT = 32, 4


pytestmark = pytest.mark.usefixtures("cached_backbone")


@pytest.fixture(scope="module")
def batches(aslg):
    """Batches at evenly spaced quantiles of the length-sorted corpus, with almost no padding."""
    from transformers import AutoTokenizer

    pairs, tokenizer = aslg.train.sample(10_000), AutoTokenizer.from_pretrained(BACKBONE)
    sides = ([line.lower() for line in pairs.glosses], pairs.texts)
    order = np.lexsort([[*map(len, tokenizer(side).input_ids)] for side in sides])
    starts = ((np.arange(STEP_COUNT) + 0.5) / STEP_COUNT * (len(order) - BATCH_SIZE)).astype(int)
    return [pairs.take(order[start : start + BATCH_SIZE].tolist()) for start in starts]


def build_gigr_step(corpus, settings, device):
    """Return gigr's training step function for `corpus` and `settings` on `device`."""
    state, _ = start_training(corpus, settings, device)
    spec = state.model.spec

    def train_step(pairs):
        texts = spec.subwords.encode(pairs.texts)
        inputs = collate_batch(spec, parse_batch(pairs.glosses, spec.scheme), texts)
        token_count = np.array([texts.lengths.sum() + len(texts)])
        state.train_step(
            Batch(StepInputs(*inputs, token_count), state.step, has_fixed_shapes=False)
        )

    return train_step


def build_baseline_step(corpus, settings, device):
    """Return a `transformers` training step function, with the dropout of `settings`.

    It uses lowercased gloss lines, fused AdamW, and the fastest precision on `device`.
    """
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer, dtype = AutoTokenizer.from_pretrained(BACKBONE), choose_precision(settings, device)
    model = AutoModelForSeq2SeqLM.from_pretrained(BACKBONE, dropout_rate=settings.dropout)
    optimizer = torch.optim.AdamW(model.to(device).train().parameters(), 1e-4, fused=True)

    def train_step(pairs):
        lines = [line.lower() for line in pairs.glosses]
        batch = tokenizer(lines, text_target=pairs.texts, padding=True, return_tensors="pt")
        batch.labels[batch.labels == tokenizer.pad_token_id] = -100
        with torch.autocast(device.type, dtype, dtype != torch.float32):
            loss = model(**batch.to(device), use_cache=False).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()

    return train_step


@pytest.mark.parametrize("implementation", ["gigr", "transformers"])
@pytest.mark.parametrize("dropout", [0.1, 0.0])
def test_fine_tuning_step_time(run_benchmark, aslg, batches, device, dropout, implementation):
    is_gigr = implementation == "gigr"
    settings = resolve_settings(aslg, backbone=BACKBONE, dropout=dropout)
    build_step = build_gigr_step if is_gigr else build_baseline_step
    train_step, batch_iterator = build_step(aslg, settings, device), cycle(batches)
    workload = (
        f"training step of {BATCH_SIZE} pairs with flan-t5-small, dropout {dropout}, {aslg.name}"
    )
    with tune_cpu_runtime(device) if is_gigr else nullcontext():
        run_benchmark(
            workload,
            implementation,
            lambda: train_step(next(batch_iterator)),
            2,
            STEP_COUNT,
            targets={"transformers": 1.5},
        )
