"""Converts a `transformers` tokenizer to a `SubwordTokenizer`, and extends its vocabulary."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import Any

import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers
from transformers.convert_slow_tokenizer import bytes_to_unicode

from gigr.errors import GigrError
from gigr.serialization.families import MODEL_FAMILIES
from gigr.serialization.model_spec import SpecialTokenTemplate
from gigr.serialization.subwords import SubwordTokenizer

_MAX_UNKNOWN_FRACTION = 0.01
# The language code tokens of mBART, NLLB and Marian.
_LANGUAGE_CODE = re.compile(r"[a-z]{2}_[A-Z]{2}|[a-z]{3}_[A-Z][a-z]{3}|>>\w+<<")
_BYTE_TOKEN = re.compile(r"<0x[0-9A-F]{2}>")  # SentencePiece's byte fallback.
_SENTINEL = re.compile(r"▁?<extra_id_\d+>")  # mT5 does not mark its sentinels as special tokens.


def convert_tokenizer(
    tokenizer: Any, embedding_row_count: int
) -> tuple[SubwordTokenizer, list[int]]:
    """Return `tokenizer` in a form that never encodes text as control tokens, and the banned ids.

    The banned ids are those below `embedding_row_count` that are neither a text token nor EOS.
    """
    backend = _ensure_prefix_space(_get_backend(tokenizer))
    vocabulary = backend.get_vocab(with_added_tokens=False)
    control_ids = {
        *tokenizer.all_special_ids,
        *(token_id for token_id, token in tokenizer.added_tokens_decoder.items() if token.special),
        *_get_language_codes(tokenizer).values(),
        *(token_id for token, token_id in vocabulary.items() if _SENTINEL.fullmatch(token)),
    }
    config = json.loads(backend.to_str())
    config |= dict.fromkeys(("post_processor", "padding", "truncation"))
    config["added_tokens"], model = [], config["model"]
    if not (model.get("byte_fallback") and "ByteFallback" in json.dumps(config["decoder"])):
        # They would be decoded as literal text. `find_missing_characters` supplies replacements.
        control_ids |= {
            token_id for token, token_id in vocabulary.items() if _BYTE_TOKEN.fullmatch(token)
        }
        if model.get("byte_fallback"):
            model["byte_fallback"] = False
    if model["type"] == "Unigram":
        control_ids |= {
            token_id
            for token, token_id in vocabulary.items()
            if token == _create_unused_entry(token_id)[0]
        }
        model["vocab"] = [
            _create_unused_entry(token_id) if token_id in control_ids else entry
            for token_id, entry in enumerate(model["vocab"])
        ]
    text_ids = {*vocabulary.values()} - control_ids
    banned_ids = {*range(embedding_row_count)} - text_ids - {tokenizer.eos_token_id}
    return SubwordTokenizer(Tokenizer.from_str(json.dumps(config))), sorted(banned_ids)


def build_template(
    tokenizer: Any, subwords: SubwordTokenizer, model_type: str, language: str | None
) -> SpecialTokenTemplate:
    """Return the special tokens of `model_type`, with the ids of `tokenizer`.

    `subwords` is the converted `tokenizer`. Glosses are words of the target language, so a
    multilingual model gets the code of `language` on both sides.
    """
    bos_id, eos_id = tokenizer.bos_token_id, tokenizer.eos_token_id
    if MODEL_FAMILIES[model_type].decoder_only:
        separator_ids = subwords.encode(["="]).values.tolist()
        return SpecialTokenTemplate([eos_id if bos_id is None else bos_id], [], separator_ids)
    if model_type in ("t5", "mt5"):
        return SpecialTokenTemplate([], [eos_id], [tokenizer.pad_token_id])
    if model_type == "bart":
        return SpecialTokenTemplate([bos_id], [eos_id], [eos_id, bos_id])
    codes = _get_language_codes(tokenizer)
    if model_type == "marian":
        source_prefix = [_find_language_id(codes, language)] if codes else []
        return SpecialTokenTemplate(source_prefix, [eos_id], [tokenizer.pad_token_id])
    language_id = _find_language_id(codes, language)
    if isinstance(tokenizer, transformers.MBartTokenizer):  # mBART-50 uses M2M100's template.
        return SpecialTokenTemplate([], [eos_id, language_id], [language_id])
    return SpecialTokenTemplate([language_id], [eos_id], [eos_id, language_id])


def find_missing_characters(
    subwords: SubwordTokenizer, banned_ids: list[int], lines: Iterable[str], backbone_name: str
) -> list[str]:
    """Return the characters of `lines` that `subwords` maps to `banned_ids`, most frequent first.

    Raises a `GigrError` about `backbone_name` if they exceed `_MAX_UNKNOWN_FRACTION` of the text.
    """
    tokenizer, unknown_ids, counts = subwords.tokenizer, set(banned_ids), Counter[str]()
    for line in lines:
        counts.update(tokenizer.normalizer.normalize_str(line) if tokenizer.normalizer else line)
    del counts[" "]
    missing = [
        character
        for character, _ in counts.most_common()
        if unknown_ids.intersection(tokenizer.encode(character).ids)
    ]
    fraction = sum(counts[character] for character in missing) / counts.total()
    if fraction > _MAX_UNKNOWN_FRACTION:
        raise GigrError(
            f"the backbone {backbone_name} cannot encode {fraction:.1%} of the corpus's "
            f"characters, such as {''.join(missing[:8])!r}, and the limit is "
            f"{_MAX_UNKNOWN_FRACTION:.0%}: choose a backbone that was trained on this language, "
            "or omit --backbone"
        )
    return missing


def find_similar_token(subwords: SubwordTokenizer, character: str) -> int:
    """Return the id in `subwords` of the base letter of `character` ("A" for "Ä"), or of UNK."""
    base_id = subwords.tokenizer.token_to_id(unicodedata.normalize("NFD", character)[0])
    return base_id or subwords.tokenizer.encode(character).ids[-1]


def extend_vocabulary(subwords: SubwordTokenizer, new_tokens: dict[str, int]) -> SubwordTokenizer:
    """Return a copy of `subwords` that also has `new_tokens`, a mapping from token to id."""
    # Edit the model's vocabulary, because `add_tokens` would split a word at each new token.
    config = json.loads(subwords.to_json())
    vocabulary = config["model"]["vocab"]
    if config["model"]["type"] == "Unigram":  # A Unigram token's id is its index in the list.
        min_score = min(score for _, score in vocabulary)
        for token, token_id in new_tokens.items():
            unused_entries = map(_create_unused_entry, range(len(vocabulary), token_id))
            vocabulary += [*unused_entries, (token, min_score)]
    else:
        vocabulary |= new_tokens
    return SubwordTokenizer(Tokenizer.from_str(json.dumps(config)))


def _create_unused_entry(token_id: int) -> tuple[str, float]:
    """Return a Unigram entry for `token_id` that never matches, because it contains a space."""
    return f" {token_id}", 0.0


def _get_language_codes(tokenizer: Any) -> dict[str, int]:
    """Return the token id of each language code of `tokenizer`."""
    if isinstance(tokenizer, transformers.M2M100Tokenizer):
        return dict(tokenizer.lang_code_to_id)
    return {
        token.strip("<>"): token_id
        for token, token_id in tokenizer.get_vocab().items()
        if _LANGUAGE_CODE.fullmatch(token)
    }


def _find_language_id(codes: dict[str, int], language: str | None) -> int:
    """Return the id of the one code in `codes` that equals `language` or has it as its prefix."""
    matches = [code for code in codes if language == code]
    matches = matches or [code for code in codes if language == code.partition("_")[0]]
    if len(matches) != 1:
        choices = ", ".join(sorted(matches or codes))
        actual = "no value" if language is None else repr(language)
        raise GigrError(f"this backbone needs --language to be one of {choices}; got {actual}")
    return codes[matches[0]]


def _ensure_prefix_space(tokenizer: Tokenizer) -> Tokenizer:
    """Make `tokenizer` encode a line's first word like later ones, so glosses match text words."""
    once, twice = (tokenizer.encode(text, add_special_tokens=False).ids for text in ("a", "a a"))
    if twice != 2 * once:
        steps = filter(None, [normalizers.Prepend(" "), tokenizer.normalizer])
        tokenizer.normalizer = normalizers.Sequence(list(steps))
    return tokenizer


def _get_backend(tokenizer: Any) -> Tokenizer:
    """Return the `tokenizers` backend of `tokenizer`, building one for ByT5, M2M100 and Marian."""
    if tokenizer.is_fast:
        return tokenizer.backend_tokenizer
    if isinstance(tokenizer, transformers.ByT5Tokenizer):
        offset = tokenizer.offset
        vocabulary = {tokenizer.convert_ids_to_tokens(index): index for index in range(offset)}
        vocabulary |= {character: byte + offset for byte, character in bytes_to_unicode().items()}
        backend = Tokenizer(models.BPE(vocabulary, []))
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        backend.decoder = decoders.ByteLevel()
        return backend
    if not isinstance(tokenizer, transformers.MarianTokenizer | transformers.M2M100Tokenizer):
        raise GigrError(
            f"the backbone's tokenizer {type(tokenizer).__name__} is not supported: "
            "expected a fast tokenizer, or that of ByT5, M2M100 or Marian"
        )
    is_marian = isinstance(tokenizer, transformers.MarianTokenizer)
    backend = Tokenizer(_build_unigram(tokenizer) if is_marian else _build_bpe(tokenizer))
    backend.normalizer = normalizers.NFKC()
    backend.pre_tokenizer = pre_tokenizers.Metaspace()
    backend.decoder = decoders.Metaspace()
    return backend


def _get_piece_scores(processor: Any) -> dict[str, float]:
    """Return the score of each piece of the SentencePiece `processor`, in id order."""
    piece_ids = range(processor.get_piece_size())
    return {processor.id_to_piece(index): processor.get_score(index) for index in piece_ids}


def _build_unigram(tokenizer: Any) -> models.Unigram:
    """Return a model of only the target language's pieces, with the ids of the joint vocabulary."""
    scores = _get_piece_scores(tokenizer.spm_target)
    entries = {
        token_id: (piece, scores[piece])
        for piece, token_id in tokenizer.get_vocab().items()
        if piece in scores
    }
    vocabulary = [
        entries.get(token_id) or _create_unused_entry(token_id)
        for token_id in range(len(tokenizer))
    ]
    return models.Unigram(vocabulary, tokenizer.unk_token_id)


def _build_bpe(tokenizer: Any) -> models.BPE:
    """Return a model with a merge for each split of a piece into two tokens of the vocabulary."""
    vocabulary = tokenizer.get_vocab()
    merges = [
        (piece[:offset], piece[offset:])
        for piece in _get_piece_scores(tokenizer.sp_model)
        for offset in range(1, len(piece))
        if all(token in vocabulary for token in (piece, piece[:offset], piece[offset:]))
    ]
    return models.BPE(vocabulary, merges, unk_token=tokenizer.unk_token)
