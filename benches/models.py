"""Fixtures for the benchmarked models and their test lines. Trained models are cached by pytest."""

import zlib
from pathlib import Path
from typing import NamedTuple

import pytest

import gigr
from gigr.corpus import Corpus, Split
from gigr.training.config.presets import resolve_settings
from gigr.training.run import train_model

BACKBONE = "google/flan-t5-small"


class BenchmarkModel(NamedTuple):
    """A translator, and the reference translation of each of its test lines."""

    translator: gigr.Translator
    references: dict[str, str]


def load_or_train_translator(request, corpus, preset="quick", **overrides):
    """Return a translator trained on `corpus` with `preset` and the setting `overrides`.

    The model is stored in the pytest cache of `request`, and is reused by later sessions.
    """
    settings = resolve_settings(corpus, preset, **overrides)
    device = request.getfixturevalue("device").type
    cache_key = f"{corpus.name}-{zlib.crc32(settings.to_toml().encode())}"
    output_directory = request.config.cache.mkdir(cache_key)
    models = train_model(corpus, settings, output_directory, device=device).models
    return gigr.Translator(models, device)


def select_references(pairs, translator):
    """Return the reference text of each distinct single-sentence gloss line of `pairs`.

    `translator` deduplicates lines and splits them into sentences, but the baselines do not.
    """
    sentences_by_line = translator.preprocessor.prepare_lines(pairs.glosses)
    rows = zip(pairs.glosses, pairs.texts, sentences_by_line, strict=True)
    return {line: text for line, text, sentences in rows if len(sentences) == 1}


@pytest.fixture(scope="session")
def cached_backbone(require_package):
    """Skips the case unless `BACKBONE` is in the Hugging Face cache."""
    require_package("transformers")
    from huggingface_hub import try_to_load_from_cache

    if not isinstance(try_to_load_from_cache(BACKBONE, "model.safetensors"), str):
        pytest.skip(f"{BACKBONE} has not been downloaded")


@pytest.fixture(scope="session")
def quick_model(request, phoenix):
    """The preset `quick`, trained for a third of its default `max_steps`."""
    translator = load_or_train_translator(request, phoenix, max_steps=500, length_penalties=[1])
    return BenchmarkModel(translator, select_references(phoenix.test, translator))


@pytest.fixture(scope="session")
def everyday_model(device):
    translator = gigr.load("everyday-en", device.type)
    rows = (Path(__file__).with_name("everyday") / "test.tsv").read_text("utf-8").splitlines()
    lines, texts, _ = map(list, zip(*(row.split("\t") for row in rows[1:]), strict=True))
    return BenchmarkModel(translator, select_references(Split(lines, texts), translator))


@pytest.fixture(scope="session")
def flan_model(request, cached_backbone, aslg):
    dev_sample = aslg.dev.sample(8)
    corpus = Corpus(aslg.name, aslg.train.sample(4000), dev_sample, dev_sample)
    translator = load_or_train_translator(
        request, corpus, backbone=BACKBONE, max_steps=120, batch_size=16
    )
    test_pairs = aslg.test.take(range(min(len(aslg.test), 256)))
    return BenchmarkModel(translator, select_references(test_pairs, translator))
