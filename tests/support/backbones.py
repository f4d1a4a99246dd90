"""Tiny random models of each family, with real tokenizer classes, built offline."""

import json
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import tokenizers
import torch

sentencepiece, transformers = map(pytest.importorskip, ["sentencepiece", "transformers"])

# family: (tokenizer class, tokenization algorithm, language code)
FAMILIES = {
    "t5": ("T5Tokenizer", "unigram", None),
    "flan": ("T5Tokenizer", "unigram", None),
    "mbart": ("MBartTokenizer", "unigram", "de_DE"),
    "mbart50": ("MBart50Tokenizer", "unigram", "de_DE"),
    "m2m100": ("M2M100Tokenizer", "bpe", "de"),
    "nllb": ("NllbTokenizer", "bpe", "deu_Latn"),
    "mt5": ("T5Tokenizer", "unigram", None),
    "byt5": ("ByT5Tokenizer", "bytes", None),
    "marian": ("MarianTokenizer", "unigram", "deu"),
    "bart": ("RobertaTokenizer", "bytes", None),
}
LANGUAGE_MODELS = ["gpt2", "llama", "mistral", "qwen2", "qwen3", "gemma3_text"]
FAMILIES |= dict.fromkeys(LANGUAGE_MODELS, ("GPT2Tokenizer", "bytes", None))
SENTINELS = ["▁<extra_id_1>", "▁<extra_id_0>"]
MAX_POSITIONS = 64
_MIXED_ATTENTION = {"sliding_window": 6, "layer_types": ["sliding_attention", "full_attention"]}
SLIDING_WINDOW_OPTIONS = {  # Each window is shorter than the test sentences.
    "llama": {"sliding_window": 6},  # Llama ignores this key.
    "mistral": {"sliding_window": 6},
    "qwen2": _MIXED_ATTENTION | {"use_sliding_window": True},
    "gemma3_text": _MIXED_ATTENTION,
}


def make_byte_tokenizer(class_name, texts):
    """Return a byte-level `class_name` tokenizer, trained on `texts` if it has merges."""
    if class_name == "ByT5Tokenizer":
        return transformers.ByT5Tokenizer()
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    special_tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "<|endoftext|>"]
    tokenizer.train_from_iterator(texts, 320, show_progress=False, special_tokens=special_tokens)
    model = json.loads(tokenizer.to_str())["model"]
    merges = [*map(tuple, model["merges"])]
    return getattr(transformers, class_name)(vocab=model["vocab"], merges=merges)


def make_tokenizer(family, directory, texts):
    """Return a tokenizer of `family`, trained on `texts`, with its files in `directory`."""
    class_name, algorithm, code = FAMILIES[family]
    if algorithm == "bytes":
        return make_byte_tokenizer(class_name, texts)
    special_ids = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1} if code is None else {}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts), model_prefix=directory / "spm", model_type=algorithm,
        vocab_size=60, hard_vocab_limit=False, character_coverage=1.0, minloglevel=2,
        num_threads=1, **special_ids,
    )  # fmt: skip
    spm = sentencepiece.SentencePieceProcessor(str(directory / "spm.model"))
    pieces = [
        (spm.id_to_piece(index), spm.get_score(index)) for index in range(spm.get_piece_size())
    ]
    if code is None:
        pieces += [(token, 0.0) for token in SENTINELS if family == "mt5"]
        return transformers.T5Tokenizer(vocab=pieces, extra_ids=0)
    if family == "marian":  # Its ids differ from SentencePiece's, and cover a second language.
        tokens = ["</s>", "<unk>", ">>deu<<", ">>fra<<", "▁thé", *sorted(dict(pieces[3:])), "<pad>"]
        vocabulary = {token: token_id for token_id, token in enumerate(tokens)}
        (directory / "vocab.json").write_text(json.dumps(vocabulary))
        files = (str(directory / file) for file in ("spm.model", "spm.model", "vocab.json"))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*sacremoses")
            return transformers.MarianTokenizer(*files)
    if family == "mbart50":
        return transformers.MBart50Tokenizer(vocab=pieces, src_lang=code, tgt_lang=code)
    pieces = [(token, 0.0) for token in ("<s>", "<pad>", "</s>", "<unk>")] + pieces[3:]
    vocabulary = {token: token_id for token_id, (token, _) in enumerate(pieces)}
    (directory / "vocab.json").write_text(json.dumps(vocabulary))
    if family == "m2m100":
        arguments = {
            "vocab_file": str(directory / "vocab.json"),
            "spm_file": str(directory / "spm.model"),
        }
    elif family == "nllb":
        splits = [
            (token[:offset], token[offset:])
            for token in vocabulary
            for offset in range(1, len(token))
        ]
        merges = [split for split in splits if set(split) <= vocabulary.keys()]
        arguments = {"vocab": vocabulary, "merges": merges}
    else:
        arguments = {"vocab": pieces}
    return getattr(transformers, class_name)(**arguments, src_lang=code, tgt_lang=code)


def make_config(family, vocabulary_size, tokenizer):
    """Return a tiny configuration of `family` for `tokenizer`, with `vocabulary_size` rows."""
    create_config = partial(transformers.AutoConfig.for_model, vocab_size=vocabulary_size)
    if family in ("t5", "flan", "mt5", "byt5"):
        return create_config(
            "mt5" if family == "mt5" else "t5", d_model=16, d_kv=8, d_ff=32, num_layers=1,
            num_heads=2, decoder_start_token_id=0, tie_word_embeddings=family == "t5",
            feed_forward_proj="relu" if family == "t5" else "gated-gelu",
        )  # fmt: skip
    if family in LANGUAGE_MODELS:
        return create_config(
            family, hidden_size=16, intermediate_size=32, num_hidden_layers=2, head_dim=8,
            num_attention_heads=2, num_key_value_heads=1, max_position_embeddings=MAX_POSITIONS,
            initializer_range=0.3, bos_token_id=0, eos_token_id=2,
            **SLIDING_WINDOW_OPTIONS.get(family, {}),
        )  # fmt: skip
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    options = {
        f"{side}_{key}": value for side in ("encoder", "decoder") for key, value in sizes.items()
    }
    if family == "marian":
        options |= dict.fromkeys(("pad_token_id", "decoder_start_token_id"), tokenizer.pad_token_id)
    model_type = {"mbart50": "mbart", "m2m100": "m2m_100", "nllb": "m2m_100"}.get(family, family)
    options |= {"scale_embedding": True, "max_position_embeddings": MAX_POSITIONS}
    return create_config(model_type, d_model=16, init_std=0.3, **options)


def make_model(family, tokenizer):
    """Return a randomly initialized model of `family` for `tokenizer`."""
    torch.manual_seed(0)
    vocabulary_size, is_causal = len(tokenizer) + 120, family in LANGUAGE_MODELS
    auto_class = (
        transformers.AutoModelForCausalLM if is_causal else transformers.AutoModelForSeq2SeqLM
    )
    model = auto_class.from_config(make_config(family, vocabulary_size, tokenizer))
    if family in ("flan", "mt5", "byt5"):
        model.lm_head.weight = torch.nn.Parameter(torch.randn(vocabulary_size, 16))
    if family in ("marian", "bart", "mbart50"):
        model.final_logits_bias.normal_()
    return model.eval()


def save_backbone(family, directory, pairs):
    """Save a `family` backbone for `pairs` to `directory`, and return its tokenizer and model."""
    texts = [f"{glosses.lower()} {text} z+q=" for glosses, text in pairs]
    with TemporaryDirectory() as temporary_directory:
        tokenizer = make_tokenizer(family, Path(temporary_directory), texts)
        tokenizer.save_pretrained(directory)
    model = make_model(family, tokenizer)
    model.save_pretrained(directory)
    return tokenizer, model
