"""Shared fixtures: a synthetic language that a small model learns in seconds, and such a model."""

import csv
import itertools
import random

import pytest

import gigr
from gigr.cli import main
from gigr.corpus import ReadOptions
from gigr.corpus.loading import read_corpus

SUBJECTS = {"IX-1P": "I", "IX-2P": "You", "IX-3P": "They"}
VERBS = ["see", "want", "find", "sell", "paint", "need"]
OBJECTS = ["bread", "maps", "tea", "shoes", "rice", "hats", "milk", "books"]
TINY_ARCHITECTURE = {"width": 32, "feed_forward": 64, "heads": 2, "layers": 1, "subwords": 120}


@pytest.fixture(scope="session")
def pairs():
    """All (gloss line, text) pairs of the synthetic language, shuffled."""
    combinations = itertools.product(SUBJECTS, (False, True), VERBS, OBJECTS)
    pairs = [
        (
            f"{subject} {'NOT-' * is_negated}{verb.upper()} {noun.upper()}",
            f"{SUBJECTS[subject]} {'do not ' * is_negated}{verb} {noun}.",
        )
        for subject, is_negated, verb, noun in combinations
    ]
    random.Random(0).shuffle(pairs)
    return pairs


@pytest.fixture(scope="session")
def corpus_csv_path(pairs, tmp_path_factory):
    """The path of a CSV file that contains `pairs`."""
    path = tmp_path_factory.mktemp("data") / "toy.csv"
    path.write_text("gloss,text\n" + "".join(f"{gloss},{text}\n" for gloss, text in pairs))
    return path


@pytest.fixture(scope="session")
def tiny_settings():
    """Settings for a four-step run with `TINY_ARCHITECTURE`."""
    return TINY_ARCHITECTURE | {"max_steps": 4, "batch_size": 8, "length_penalties": [1], "beam": 2}


@pytest.fixture(scope="session")
def trained_model_directory(corpus_csv_path, tmp_path_factory):
    """The directory of a model that is trained to convergence on `corpus_csv_path`."""
    directory = tmp_path_factory.mktemp("runs") / "toy"
    settings = TINY_ARCHITECTURE | {"max_steps": 400, "batch_size": 32, "dropout": 0.1}
    gigr.fit(corpus_csv_path, out=directory, **settings)
    return directory


@pytest.fixture
def run_cli(capsys):
    """A function that runs `gigr` in this process, and returns (exit status, stdout, stderr)."""

    def run_cli(*arguments):
        capsys.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as error:
            status = error.code
        return status, *capsys.readouterr()

    return run_cli


@pytest.fixture
def network_factory(pairs):
    """A function that creates an untrained network from setting overrides.

    Noise is added to the weights, so that every input measurably affects the output.
    """
    import torch

    from gigr.nn.network import Network
    from gigr.serialization.settings import Settings

    def create_network(**overrides):
        settings = Settings.from_mapping(TINY_ARCHITECTURE | {"layers": 2} | overrides)
        scheme = gigr.load_scheme(settings.scheme)
        glosses, texts = zip(*pairs, strict=True)
        torch.manual_seed(0)
        network = Network.create(settings, scheme, gigr.parse_batch(glosses, scheme), texts)
        with torch.no_grad():
            for weight in network.parameters():
                weight += 0.1 * torch.randn_like(weight)
        return network.eval()

    return create_network


@pytest.fixture
def read_pairs():
    """A function that returns the (gloss line, text) pairs of `data` in input order."""
    return lambda data, **options: [
        pair[:2] for pair in read_corpus(data, ReadOptions(**options))[1]
    ]


@pytest.fixture
def write_file(tmp_path):
    """A function that writes text or CSV rows to a file, without newline translation."""

    def write_file(name, content, encoding="utf-8", **dialect):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding=encoding, newline="") as file:
            if isinstance(content, str):
                file.write(content)
            else:
                csv.writer(file, **dialect).writerows(content)
        return path

    return write_file
