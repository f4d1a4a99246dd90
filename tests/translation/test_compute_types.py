import json
import pickle

import pytest
from support.backbones import save_backbone
from support.decoding import build_native_engine, build_options, collate_lines

import gigr
from gigr.translation.engine import SearchJob


@pytest.fixture
def lines(pairs):
    return [
        " ".join(glosses for glosses, _ in pairs[index : index + 1 + index % 4])
        for index in range(20)
    ]


def run_search(engine, network, lines, max_length, batch_size=8, beam_size=3):
    jobs = [SearchJob(max_length)] * len(lines)
    options = build_options(network, beam_size, 20, beam_size)
    return engine([collate_lines(network, lines)], jobs, options, batch_size)


@pytest.mark.parametrize("overrides", [{}, {"width": 70, "heads": 5, "feed_forward": 33}])
def test_int8_token_scores_are_close_to_float32(network_factory, lines, overrides):
    network = network_factory(**overrides)
    beam_size = len(network.spec.subwords)
    float32_results, int8_results = (
        run_search(
            build_native_engine([network], compute_type), network, lines, 2, beam_size=beam_size
        )
        for compute_type in ("float32", "int8")
    )
    assert float32_results != int8_results
    for pair in zip(float32_results, int8_results, strict=True):
        expected, actual = (
            {token: score for (token,), _, score, _ in hypotheses} for hypotheses in pair
        )
        assert actual == pytest.approx(expected, rel=0.05)


def test_int8_results_are_independent_of_batch_size_and_thread_count(network_factory, lines):
    network = network_factory()
    engine = build_native_engine([network], "int8")
    unbatched = [run_search(engine, network, [line], 12)[0] for line in lines]
    for batch_size, engine.threads in ((1, 1), (7, 1), (9, 2), (64, 5)):
        assert run_search(engine, network, lines, 12, batch_size) == unbatched


def test_compute_type_changes_scores_but_not_texts(trained_model_directory, pairs):
    lines = [glosses for glosses, _ in pairs[:40]]
    auto, int8, float32 = (
        gigr.load(trained_model_directory, "cpu", compute_type)
        for compute_type in ("auto", "int8", "float32")
    )
    assert int8.translate(lines) == float32.translate(lines)
    assert int8.nbest(lines, 1) != float32.nbest(lines, 1)
    assert auto.nbest(lines, 1) in (int8.nbest(lines, 1), float32.nbest(lines, 1))
    assert pickle.loads(pickle.dumps(float32)).nbest(lines, 1) == float32.nbest(lines, 1)


@pytest.mark.parametrize("compute_type", ["int8", "float32"])
def test_cli_accepts_compute_type(run_cli, trained_model_directory, tmp_path, compute_type):
    (input_path := tmp_path / "in.txt").write_text("ZOË 42\n")
    arguments = "--device", "cpu", "--compute-type", compute_type
    _, stdout, _ = run_cli(
        "translate", trained_model_directory, "--input", input_path, "--json", *arguments
    )
    (best,) = json.loads(stdout)["nbest"]
    ((expected,),) = gigr.load(trained_model_directory, "cpu", compute_type).nbest(["ZOË 42"], 1)
    assert best["score"] == round(expected.score, 4)


def test_unknown_compute_type_is_rejected(trained_model_directory):
    with pytest.raises(gigr.GigrError, match="compute type 'int4': choose from auto, int8"):
        gigr.load(trained_model_directory, compute_type="int4")


def test_decoder_only_model_rejects_int8(pairs, tmp_path):
    save_backbone("gpt2", tmp_path / "backbone", pairs)
    settings = {"backbone": str(tmp_path / "backbone"), "max_steps": 1, "length_penalties": [1]}
    gigr.fit(pairs[:20], out=tmp_path / "run", beam=1, **settings)
    with pytest.raises(gigr.GigrError, match=r"int8 requires an encoder-decoder.*runs in PyTorch"):
        gigr.load(tmp_path / "run", compute_type="int8")
