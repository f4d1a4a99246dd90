"""Helpers that run a network, stub the search, and check a backbone's cached decoder."""

import numpy as np
import torch

from gigr.adequacy.candidate import Candidate
from gigr.nn.cuda_graphs import to_device
from gigr.nn.packing import IGNORE_INDEX, collate_pairs
from gigr.nn.source_batch import collate_source
from gigr.parsing import parse_batch
from gigr.parsing.ragged import Ragged
from gigr.serialization.model_directory import Model
from gigr.translation.engine import NativeEngine, build_search_options
from gigr.translation.pytorch import TorchEngine

LINES = ["IX-1P SEE TEA", "HATS", "IX-2P NOT-WANT Z+O+E RICE MILK", "IX-3P PAINT"]


def get_device(network):
    return next(network.parameters()).device


def collate_lines(network, lines):
    return collate_source(network.spec, parse_batch(lines, network.spec.scheme))


def encode_source(network, lines):
    """Return the source vectors of `lines`, and the length of each line in vectors."""
    batch, lengths = collate_lines(network, lines)
    return network.embed_source(to_device(get_device(network), batch)), lengths


def compute_logits(network, vectors, lengths, targets):
    """Return the logits at each token of the `Ragged` `targets`, including each end token."""
    batch = to_device(vectors.device, collate_pairs(network.spec, lengths, targets))
    states = network.backbone.compute_label_states(vectors, batch)
    return network.backbone.compute_logits(states)[batch.labels != IGNORE_INDEX]


def build_options(network, beam_size, length_penalty=1.0, nbest=1, lookahead_steps=None):
    return build_search_options(network.spec, beam_size, length_penalty, nbest, lookahead_steps)


def get_weights(network):
    return {name: weight.numpy(force=True) for name, weight in network.named_parameters()}


def build_native_engine(networks, compute_type="float32"):
    models = [Model(network.spec, None, get_weights(network)) for network in networks]
    return NativeEngine(models, compute_type)


@torch.no_grad()
def assert_cached_equals_uncached(network, beam_size=3):
    """Extend, reorder and prune hypotheses at random, comparing each step with a full pass."""
    engine, generator = TorchEngine([network]), np.random.default_rng(0)
    start_id = network.spec.template.target_prefix[-1]
    # The second batch reuses the buffers of the first.
    for lines, step_count in ((LINES, 20), (LINES[:0:-1], 4)):
        (decoder,) = engine.start_decoders([collate_lines(network, lines)], beam_size, step_count)
        prefixes = {beam_size * index: [] for index in range(len(lines))}  # Keyed by slot.
        parents = np.array(list(prefixes))
        for step in range(step_count):
            tokens = np.array([prefix[-1] if prefix else start_id for prefix in prefixes.values()])
            actual = decoder.step(np.array(list(prefixes)), parents, tokens)
            targets = Ragged.from_rows(list(prefixes.values()))
            source = encode_source(network, [lines[slot // beam_size] for slot in prefixes])
            expected = compute_logits(network, *source, targets)
            torch.testing.assert_close(actual, expected[step :: step + 1], atol=2e-4, rtol=1e-4)
            extended, parents = {}, []
            for sentence in sorted({slot // beam_size for slot in prefixes} - {step // 2 + 1}):
                slots = [slot for slot in prefixes if slot // beam_size == sentence]
                for rank in range(1 + generator.integers(beam_size)):
                    parents.append(generator.choice(slots))
                    token = generator.integers(4, 30)
                    extended[sentence * beam_size + rank] = [*prefixes[parents[-1]], token]
            prefixes, parents = extended, np.array(parents)


def stub_hypotheses(translator, monkeypatch, *outputs, gap=1.0):
    """Make the search of `translator` return `outputs`, best first, and return `translator`.

    The log-probabilities of consecutive outputs differ by `gap`.
    """
    encode = translator.models[0].spec.subwords.encode

    def search_batch(sentences, options, *_):
        return [list(build_candidates(sentence))[: options.nbest] for sentence in sentences]

    def build_candidates(sentence):
        for rank, output in enumerate(outputs):
            text = translator.preprocessor.restore_text(sentence, output)
            yield Candidate(text, output, encode([output]).values.tolist(), [], -1 - gap * rank)

    monkeypatch.setattr(translator.search, "search_batch", search_batch)
    return translator
