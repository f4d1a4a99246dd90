"""The logits, tokenization and loading of each backbone family, tested with tiny random models."""

import json
import shutil
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
import pytest
import tokenizers
import torch
from safetensors.torch import save_file
from support.backbones import FAMILIES, LANGUAGE_MODELS, MAX_POSITIONS, SENTINELS, save_backbone
from support.decoding import (
    LINES,
    assert_cached_equals_uncached,
    build_options,
    collate_lines,
    compute_logits,
    encode_source,
)

import gigr
from gigr.nn.network import Network
from gigr.nn.packing import assign_pair_rows
from gigr.nn.pretrained import build_backbone
from gigr.nn.pretrained.modules import replace_modules
from gigr.serialization.model_directory import Model
from gigr.serialization.settings import Settings
from gigr.translation.engine import NativeEngine, SearchJob
from gigr.translation.pytorch import TorchEngine

transformers = pytest.importorskip("transformers")

BYTE_FAMILIES = [family for family, (_, algorithm, _) in FAMILIES.items() if algorithm == "bytes"]
CHARACTER_FAMILIES = [family for family in FAMILIES if family not in BYTE_FAMILIES]


@pytest.fixture(scope="module")
def get_backbone(pairs, tmp_path_factory):
    """A function that returns the directory, tokenizer and model of a family's saved backbone."""

    @cache
    def get_backbone(family):
        directory = tmp_path_factory.mktemp("backbone")
        return directory, *save_backbone(family, directory, pairs)

    return get_backbone


@pytest.fixture
def create_network(get_backbone, pairs):
    """A function that returns a network on a `family` backbone, for `pairs` and `extra_text`."""

    def create_network(family, extra_text="", **overrides):
        glosses, texts = zip(*pairs, strict=True)
        values = {"backbone": str(get_backbone(family)[0]), "language": FAMILIES[family][2]}
        settings, scheme = Settings.from_mapping(values | overrides), gigr.load_scheme("generic")
        batch = gigr.parse_batch([*glosses, ""])
        return Network.create(settings, scheme, batch, [*texts, extra_text]).eval()

    return create_network


def compute_reference_logits(family, tokenizer, model, line, text):
    """Return the logits of `model`, whose last rows predict the tokens of `text` and EOS."""
    space = " " * (family in BYTE_FAMILIES)
    if family in LANGUAGE_MODELS:
        token_ids = tokenizer(f" {line} = {text}", add_special_tokens=False).input_ids
        return model(torch.tensor([[tokenizer.bos_token_id, *token_ids]])).logits[0]
    line = ">>deu<<" * (family == "marian") + space + line
    logits = model(**tokenizer(line, text_target=space + text, return_tensors="pt")).logits[0]
    return logits[:-1] if family == "mbart" else logits  # mBART's last label is its language code.


def assert_logits_match_reference(get_backbone, create_network, family, lines, texts):
    network = create_network(family)
    sources, targets = map(network.spec.subwords.encode, (lines, texts))
    vectors = network.backbone.embed(torch.from_numpy(sources.values))
    actual = compute_logits(network, vectors, sources.lengths, targets)
    expected = [
        compute_reference_logits(family, *get_backbone(family)[1:], line, text)[-length - 1 :]
        for line, text, length in zip(lines, texts, targets.lengths, strict=True)
    ]
    torch.testing.assert_close(actual, torch.cat(expected), atol=1e-4, rtol=1e-4)


@torch.no_grad()
@pytest.mark.parametrize("family", FAMILIES)
def test_logits_match_original_model_and_tokenizer(get_backbone, create_network, pairs, family):
    lines, texts = ["see tea", "not want books milk", "hats"], [pairs[0][1], "I see.", "You see"]
    assert_logits_match_reference(get_backbone, create_network, family, lines, texts)


@torch.no_grad()
@pytest.mark.parametrize("family", LANGUAGE_MODELS)
def test_logits_match_for_lines_longer_than_sliding_window(get_backbone, create_network, family):
    """The lines share a packed row, so the window must count positions rather than columns."""
    lines, texts = ["see tea " * 9 + "hats", "tea", "milk"], ["I see.", "You see tea. " * 4, "I"]
    assert_logits_match_reference(get_backbone, create_network, family, lines, texts)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(
    "family", [family for family in FAMILIES if family not in ("mbart50", "nllb", "flan")]
)
def test_cached_decoding_equals_uncached(create_network, family, device):
    assert_cached_equals_uncached(create_network(family).move_to_device(torch.device(device)))


@pytest.mark.parametrize("family", [family for family in FAMILIES if family not in LANGUAGE_MODELS])
def test_cpu_engine_hypotheses_match_pytorch(create_network, family):
    """The last line exceeds both the position embeddings and T5's maximum relative distance."""
    original = create_network(family)
    model = Model(original.spec, None, original.export_weights({}))
    network, lines = Network.from_weights(model.spec, model.weights), [*LINES, "SEE TEA " * 80]
    options = build_options(network, 3, 9, 2)
    native_results, torch_results = (
        engine([collate_lines(network, lines)], [SearchJob(40)] * 5, options, 5)
        for engine in (NativeEngine([model], "float32"), TorchEngine([network]))
    )
    for actual, expected in zip(chain(*native_results), chain(*torch_results), strict=True):
        assert actual.tokens == expected.tokens
        assert actual.token_log_probabilities == pytest.approx(
            expected.token_log_probabilities, abs=2e-3
        )


@torch.no_grad()
@pytest.mark.parametrize("lora", [0, 2])
@pytest.mark.parametrize("family", FAMILIES)
def test_exported_weights_reproduce_trained_logits(create_network, family, lora):
    network = create_network(family, "é", lora=lora)
    trainable = {
        name: weight for name, weight in network.named_parameters() if weight.requires_grad
    }
    values = {name: weight + 0.1 * torch.randn_like(weight) for name, weight in trainable.items()}
    exported = Network.from_weights(network.spec, network.export_weights(values)).eval()
    for name, weight in trainable.items():
        weight.data = values[name]
    texts = network.spec.subwords.encode(["I see é.", "Hats.", "You do not.", "They paint."])
    trained_logits = compute_logits(network, *encode_source(network, LINES), texts)
    exported_logits = compute_logits(exported, *encode_source(exported, LINES), texts)
    torch.testing.assert_close(trained_logits, exported_logits, atol=1e-3, rtol=1e-3)


@torch.no_grad()
@pytest.mark.parametrize("lora", [0, 2])
def test_sampled_softmax_estimates_full_softmax(create_network, lora):
    backbone = create_network("marian", lora=lora).backbone
    tuned_ids, states = backbone.get_tuned_token_ids(), torch.randn(3, 16) / 4
    frozen_id = len(backbone.embedding_matrices[0]) - 1
    labels = torch.tensor([tuned_ids[3], frozen_id, -100])
    full_logits, sums = backbone.compute_logits(states), []
    for _ in range(300):
        layer, columns = backbone.train().get_output_layer(labels)
        logits = layer(states)
        torch.testing.assert_close(logits[[0, 1], columns[:2]], full_logits[[0, 1], labels[:2]])
        assert columns[2] == -100
        assert logits.shape[1] < len(tuned_ids) + 12 < full_logits.shape[1] / 2
        sums.append(logits.exp().sum(1))
    expected_sum = full_logits.exp().sum(1)
    torch.testing.assert_close(torch.stack(sums).mean(0), expected_sum, atol=0, rtol=0.08)


@torch.no_grad()
def test_tokens_of_single_pair_are_not_tuned(get_backbone, pairs):
    def get_tuned_ids(extra_pairs):
        glosses, texts = zip(*pairs, *extra_pairs, strict=True)
        settings = Settings(backbone=str(get_backbone("byt5")[0]))
        scheme = gigr.load_scheme("generic")
        network = Network.create(settings, scheme, gigr.parse_batch(glosses), texts)
        return {*network.backbone.get_tuned_token_ids().tolist()}

    one_pair = [("魏", "魏.")]
    two_pairs = [*one_pair, ("SEE 魏", "I see 魏.")]
    assert get_tuned_ids(one_pair) == get_tuned_ids([]) < get_tuned_ids(two_pairs)


def test_stored_backbone_reproduces_logits():
    model = Model.load(Path(__file__).parents[1] / "stored" / "format-2-flan")
    network = Network.from_weights(model.spec, model.weights).eval()
    targets = model.spec.subwords.encode(["I see."])
    logits = compute_logits(network, *encode_source(network, ["HATS"]), targets)
    assert logits[1, :5].tolist() == pytest.approx(
        [-4.5408, -0.2235, -5.9609, 4.4272, -1.6519], abs=1e-3
    )


def test_assign_pair_rows_balances_both_sides():
    source_lengths, target_lengths = np.random.default_rng(0).integers(5, 25, (2, 48))
    rows = assign_pair_rows(source_lengths, target_lengths)
    for lengths in (source_lengths, target_lengths):
        assert np.bincount(rows, lengths).mean() > 0.85 * np.bincount(rows, lengths).max()


@torch.no_grad()
@pytest.mark.parametrize("family", ["bart", "marian", "mbart", "gpt2"])
def test_sequence_may_exceed_position_embeddings(create_network, family):
    network = create_network(family)
    short_text, long_text = (
        network.spec.subwords.encode(["tea " * count + "."]) for count in (2, MAX_POSITIONS)
    )
    short_logits, long_logits = (
        compute_logits(network, *encode_source(network, ["TEA"]), text)
        for text in (short_text, long_text)
    )
    torch.testing.assert_close(short_logits[:2], long_logits[:2], atol=1e-4, rtol=1e-4)
    long_source = encode_source(network, ["TEA " * MAX_POSITIONS])
    assert compute_logits(network, *long_source, long_text).isfinite().all()


@pytest.mark.parametrize("family", ["bart", "marian", "mbart", "gpt2", "t5"])
def test_replace_modules_preserves_parameters_and_random_state(pairs, tmp_path, family):
    _, model = save_backbone(family, tmp_path, pairs)
    parameters, random_state = dict(model.named_parameters()), torch.get_rng_state()
    replace_modules(model)
    assert torch.equal(torch.get_rng_state(), random_state)
    assert [name for name, _ in model.named_parameters()] == list(parameters)
    assert all(weight is parameters[name] for name, weight in model.named_parameters())


@pytest.mark.parametrize("family", FAMILIES)
def test_missing_characters_are_added_without_splitting_words(create_network, family):
    network = create_network(family, "Ämter señor </s>")
    backbone, spec = network.backbone, network.spec
    token_ids = spec.subwords.encode(["señor Ämter </s> tea"]).values.tolist()
    assert spec.subwords.decode(token_ids) == "señor Ämter </s> tea"
    assert not {*token_ids} & {*spec.banned_token_ids, spec.eos_token_id}
    last_id = backbone.compute_logits(torch.zeros(1, 16)).shape[1] - 1
    assert (max(token_ids) == last_id) == (family in CHARACTER_FAMILIES)


def test_control_and_source_language_tokens_are_banned(get_backbone, create_network):
    for family, tokens in {
        "mt5": SENTINELS,
        "byt5": ["<extra_id_0>", "<pad>"],
        "marian": [">>fra<<", "▁thé", "<pad>"],
        "bart": ["<mask>", "<s>"],
    }.items():
        spec, vocabulary = create_network(family).spec, get_backbone(family)[1].get_vocab()
        assert {vocabulary[token] for token in tokens} <= {*spec.banned_token_ids}
        encoded_ids = spec.subwords.encode(tokens).values.tolist()
        assert not {vocabulary[token] for token in tokens} & {*encoded_ids}


@pytest.mark.parametrize("family", ["t5", "m2m100", "marian"])
def test_backbone_that_cannot_encode_script_is_rejected(create_network, family):
    with pytest.raises(gigr.GigrError, match=r"cannot encode [\d.]+% of the corpus's characters"):
        create_network(family, "집에 불이 났어요 " * 30)


@pytest.mark.parametrize("family", [family for family in FAMILIES if FAMILIES[family][2]])
def test_multilingual_backbone_requires_language(create_network, family):
    code = FAMILIES[family][2]
    with pytest.raises(gigr.GigrError, match=f"--language to be one of .*{code}"):
        create_network(family, language=None)
    network = create_network(family, language=code.partition("_")[0])
    assert network.backbone.spec == create_network(family).backbone.spec


@pytest.mark.parametrize(
    ("file_name", "overrides", "message"),
    [
        ("config.json", {"model_type": "pegasus"}, "has model_type pegasus, expected one of t5"),
        ("config.json", {"share_encoder_decoder_embeddings": False}, "separate source and target"),
        ("config.json", {"quantization_config": {"quant_method": "awq"}}, "is quantized"),
        ("config.json", {"quantization": {"bits": 4}}, "is quantized"),
        (
            "config.json",
            {"encoder_layers": 2},
            "missing 16 of the weights .* model.encoder.layers.1",
        ),
        ("config.json", {"decoder_ffn_dim": 8}, "missing 3 of the weights .*fc1.bias"),
        ("adapter_config.json", {}, "contains an adapter"),
    ],
)
def test_unsupported_configuration_is_rejected(
    get_backbone, create_network, tmp_path, file_name, overrides, message
):
    directory = shutil.copytree(get_backbone("marian")[0], tmp_path / "base")
    config = json.loads((directory / "config.json").read_text())
    (directory / file_name).write_text(json.dumps(config | overrides))
    with pytest.raises(gigr.GigrError, match=message):
        create_network("marian", backbone=str(directory))


@pytest.mark.parametrize(
    ("removed_name", "added_name", "message"),
    [
        ("lm_head.weight", None, "missing 1 of the weights .* such as lm_head.weight"),
        ("model.norm.weight", None, "missing 1 of the weights .* such as model.norm.weight"),
        (None, "model.layers.0.mlp.up_proj.weight_scale_inv", "is quantized"),
    ],
)
def test_incomplete_or_quantized_checkpoint_is_rejected(
    get_backbone, create_network, tmp_path, removed_name, added_name, message
):
    directory = shutil.copytree(get_backbone("llama")[0], tmp_path / "base")
    state_dict = get_backbone("llama")[2].state_dict()
    weights = {name: weight for name, weight in state_dict.items() if name != removed_name}
    weights |= {added_name: torch.ones(1)} if added_name else {}
    save_file(weights, directory / "model.safetensors")
    with pytest.raises(gigr.GigrError, match=message):
        create_network("llama", backbone=str(directory))


@pytest.mark.parametrize(
    "overrides",
    [
        {"attn_implementation": "stranger/kernel"},
        {"_attn_implementation": "stranger/kernel"},
        {"attn_implementation": "flash_attention_2"},  # This falls back to a kernel from the Hub.
        {"quantization_config": {"quant_method": "eetq"}},
    ],
)
def test_configuration_cannot_load_remote_code(pairs, tmp_path, monkeypatch, overrides):
    from_pretrained, use_kernels_values = transformers.AutoModelForSeq2SeqLM.from_pretrained, []

    def record_load(*arguments, **options):
        use_kernels_values.append(options["use_kernels"])
        return from_pretrained(*arguments, **options)

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr(transformers.AutoModelForSeq2SeqLM, "from_pretrained", record_load)
    save_backbone("mbart", tmp_path / "base", pairs)
    path = tmp_path / "base/config.json"
    # Training rejects a quantized backbone, but a stored model could still have the key.
    if "quantization_config" not in overrides:
        path.write_text(json.dumps(json.loads(path.read_text()) | overrides))
    options = {"backbone": tmp_path / "base", "language": "de", "max_steps": 1, "beam": 1}
    gigr.fit(pairs[:20], out=tmp_path / "run", **options)
    model = Model.load(tmp_path / "run")
    model.spec.pretrained.config.update(overrides)
    model.save(tmp_path / "run")
    config = build_backbone(Model.load(tmp_path / "run").spec.pretrained).model.config
    assert use_kernels_values == [False]
    assert config._attn_implementation == "sdpa" and not hasattr(config, "quantization_config")


@pytest.mark.parametrize("decodes_bytes", [False, True])
def test_byte_fallback_tokens_are_decoded_or_banned(decodes_bytes):
    from gigr.nn.pretrained.tokenizer_adapter import convert_tokenizer

    pieces = ["<unk>", "</s>", "▁", "a", "<0xC3>", "<0xA9>"]
    backend = tokenizers.Tokenizer(tokenizers.models.Unigram([(p, -1.0) for p in pieces], 0, True))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    steps = [tokenizers.decoders.ByteFallback()] * decodes_bytes + [tokenizers.decoders.Metaspace()]
    backend.decoder = tokenizers.decoders.Sequence(steps)
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, unk_token="<unk>", eos_token="</s>"
    )
    subwords, banned_ids = convert_tokenizer(tokenizer, len(pieces))
    token_ids = subwords.encode(["aé"]).values.tolist()
    if decodes_bytes:
        assert (banned_ids, subwords.decode(token_ids)) == ([0], "aé")
    else:
        assert (banned_ids, token_ids) == ([0, 4, 5], [2, 3, 0])
