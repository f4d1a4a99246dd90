import itertools
import signal
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support.decoding import (
    build_native_engine,
    build_options,
    collate_lines,
    compute_logits,
    encode_source,
)

from gigr.nn.network import Network
from gigr.parsing.ragged import Ragged
from gigr.serialization.model_directory import Model
from gigr.translation.engine import SearchJob, SearchOptions
from gigr.translation.pytorch import TokenPredictor, TorchEngine

LINES = ["IX-1P SEE TEA", "HATS", "IX-2P NOT-WANT RICE MILK"]
ALLOWED_IDS = [10, 11, 12]
ENGINE_FACTORIES = [TorchEngine, build_native_engine]


def run_search(engine, networks, lines, max_lengths, options, batch_size=9):
    sources = [collate_lines(network, lines) for network in networks]
    jobs = [SearchJob(max_length) for max_length in max_lengths]
    return engine(sources, jobs, options, batch_size)


def score_all_sequences(networks, line, max_length, length_penalty):
    """Return (score, tokens) for all sequences over `ALLOWED_IDS`, best first, by brute force."""
    sequences = [
        list(tokens)
        for length in range(1, max_length)
        for tokens in itertools.product(ALLOWED_IDS, repeat=length)
    ]
    targets, lines = Ragged.from_rows(sequences), [line] * len(sequences)
    labels = targets.wrap_rows([], [networks[0].spec.eos_token_id])
    probabilities = [
        compute_logits(network, *encode_source(network, lines), targets).softmax(-1)
        for network in networks
    ]
    log_probabilities = torch.stack(probabilities).mean(0).log()
    label_scores = log_probabilities[range(len(labels.values)), labels.values]
    scores = [
        row.sum().item() / ((5 + len(row)) / 6) ** length_penalty
        for row in label_scores.split(labels.lengths.tolist())
    ]
    return sorted(zip(scores, sequences, strict=True), reverse=True)


@pytest.mark.parametrize("length_penalty", [0, 1.5, 8])
@pytest.mark.parametrize(
    ("nbest", "encoders"), [(1, ["gigr"]), (7, ["gigr"]), (3, ["gigr", "lgse"])]
)
@pytest.mark.parametrize("build_engine", ENGINE_FACTORIES)
@torch.no_grad()
def test_wide_beam_equals_exhaustive_search(
    network_factory, length_penalty, nbest, encoders, build_engine
):
    networks, max_lengths = [network_factory(encoder=encoder) for encoder in encoders], [4, 5, 3]
    spec = networks[0].spec
    banned_ids = sorted({*range(len(spec.subwords))} - {*ALLOWED_IDS, spec.eos_token_id})
    options = build_options(networks[0], 3**4, length_penalty, nbest)
    options = options._replace(banned_ids=banned_ids)
    results = run_search(build_engine(networks), networks, LINES, max_lengths, options)
    for line, max_length, hypotheses in zip(LINES, max_lengths, results, strict=True):
        expected = score_all_sequences(networks, line, max_length, length_penalty)[:nbest]
        expected_scores, expected_tokens = zip(*expected, strict=True)
        assert [hypothesis.tokens for hypothesis in hypotheses] == list(expected_tokens)
        assert [
            hypothesis.log_probability / ((6 + len(hypothesis.tokens)) / 6) ** length_penalty
            for hypothesis in hypotheses
        ] == pytest.approx(expected_scores, abs=1e-4)


@pytest.mark.parametrize("build_engine", ENGINE_FACTORIES)
@torch.no_grad()
def test_search_follows_a_prefix_and_scores_a_forced_sequence(network_factory, build_engine):
    network, tokens = network_factory(), [20, 9, 31]
    end_id = network.spec.eos_token_id
    jobs = [SearchJob(9, [*tokens, end_id]), SearchJob(9, tokens[:2]), SearchJob(9)]
    (forced,), prefixed, unconstrained = build_engine([network])(
        [collate_lines(network, LINES[:1] * 3)], jobs, build_options(network, 3, 0, 3), 9
    )
    logits = compute_logits(network, *encode_source(network, LINES[:1]), Ragged.from_rows([tokens]))
    expected = logits.log_softmax(-1)[range(4), [*tokens, end_id]].tolist()
    assert forced.tokens == tokens
    assert forced.token_log_probabilities == pytest.approx(expected, abs=1e-4)
    assert [hypothesis.tokens[:2] for hypothesis in prefixed] == [tokens[:2]] * 3
    assert all(hypothesis.tokens[:2] != tokens[:2] for hypothesis in unconstrained)


@pytest.mark.parametrize("build_engine", ENGINE_FACTORIES)
@torch.no_grad()
def test_sampling_follows_the_truncated_distribution(trained_model_directory, build_engine):
    model, lines = Model.load(trained_model_directory), ["IX-1P IX-2P SEE WANT TEA RICE"] * 40
    network = Network.from_weights(model.spec, model.weights).eval()
    draws = np.random.default_rng(0).random((40, 30)).tolist()
    jobs = [SearchJob(30, random_draws=row) for row in draws]
    engine, options = build_engine([network]), build_options(network, 1, 0)
    results = engine([collate_lines(network, lines)], jobs, options, 9)
    samples = [
        (hypothesis.tokens, job)
        for hypotheses, job in zip(results, jobs, strict=True)
        for hypothesis in hypotheses
    ]
    assert len(samples) > 30 and len({tuple(tokens) for tokens, _ in samples}) > 3
    for tokens, job in samples:
        source = encode_source(network, lines[:1])
        probabilities = compute_logits(network, *source, Ragged.from_rows([tokens])).softmax(-1)
        probabilities[:, network.spec.banned_token_ids] = 0
        cumulative = (probabilities * (probabilities >= 0.01)).cumsum(-1)
        step_draws = torch.tensor(job.random_draws[: len(probabilities)])[:, None]
        is_below_draw = cumulative <= cumulative[:, -1:] * step_draws
        assert is_below_draw.sum(-1).tolist() == [*tokens, network.spec.eos_token_id]


@pytest.fixture
def lines(pairs):
    edge_cases = ["IX-2P-WAKE-UP Z+O+E", "A-" * 20, "TEA " * 249]
    return edge_cases + [
        " ".join(glosses for glosses, _ in pairs[index : index + 1 + index % 7])
        for index in range(17)
    ]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(
    ("overrides", "beam_size", "nbest", "lookahead_steps"),
    [
        ({}, 1, 1, 0),
        ({"width": 70, "heads": 5, "feed_forward": 33, "rounds": 2}, 5, 1, 2),
        ({"width": 96, "layers": 3, "pooling": "mean", "places": False}, 4, 3, None),
        ({"whole_forms": True}, 4, 3, 2),
        ({"encoder": "rbgd"}, 2, 1, 2),
        ({"encoder": "lgse", "whole_forms": True}, 2, 1, 2),
    ],
)
def test_native_engine_matches_torch_engine(
    network_factory, lines, device, overrides, beam_size, nbest, lookahead_steps
):
    network = network_factory(**overrides)
    options = build_options(network, beam_size, 2, nbest, lookahead_steps)
    native_engine = build_native_engine([network])
    torch_engine = TorchEngine([network.move_to_device(torch.device(device))])
    for batch in (lines, lines[::-1], lines[3:9]):
        max_lengths = range(2, 2 + len(batch))
        actual, expected = (
            list(itertools.chain(*run_search(engine, [network], batch, max_lengths, options)))
            for engine in (native_engine, torch_engine)
        )
        assert [hypothesis.tokens for hypothesis in actual] == [
            hypothesis.tokens for hypothesis in expected
        ]
        assert [hypothesis.log_probability for hypothesis in actual] == pytest.approx(
            [hypothesis.log_probability for hypothesis in expected], abs=2e-4
        )


def test_native_results_are_independent_of_batch_size_and_thread_count(network_factory, lines):
    networks, results = [network_factory()], []
    engine, options = build_native_engine(networks), build_options(networks[0], 3, 2, 2, 2)
    for batch_size, engine.threads in ((1, 1), (7, 1), (9, 2), (64, 5)):
        results.append(run_search(engine, networks, lines, [12] * len(lines), options, batch_size))
    assert all(result == results[0] for result in results)


def test_ensemble_predicts_the_mean_probability():
    decoders = [
        SimpleNamespace(step=lambda *_, row=probabilities: torch.tensor([row]).log())
        for probabilities in ([0.8, 0.15, 0.05], [0.2, 0.05, 0.75])
    ]
    predictor = TokenPredictor(decoders, SearchOptions(0, 0, [], 1, 1.0), 1, torch.device("cpu"))
    end_score, best_score, _, best_id = predictor(*np.full((4, 1), -1))[0]
    assert [end_score.exp(), best_score.exp(), best_id] == pytest.approx([0.5, 0.4, 2])


@pytest.fixture
def default_sigint_handler():
    """A process that a shell starts in the background ignores SIGINT."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)


@pytest.mark.parametrize("build_engine", ENGINE_FACTORIES)
def test_sigint_interrupts_a_search(network_factory, build_engine, default_sigint_handler):
    """Without the signal, this search would run for hours."""
    networks = [network_factory()]
    engine, options = build_engine(networks), build_options(networks[0], 10, 20)
    engine.threads = 2
    max_lengths = [2] * 7 + [10**6 if engine.batches_per_call > 1 else 4000]
    threading.Thread(target=lambda: (time.sleep(0.2), signal.raise_signal(signal.SIGINT))).start()
    with pytest.raises(KeyboardInterrupt):
        run_search(engine, networks, ["TEA"] * 8, max_lengths, options)
