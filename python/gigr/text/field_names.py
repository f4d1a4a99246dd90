"""Classification of fields (columns, keys, tiers or files) by name: glosses, text or ids."""

import re
from collections.abc import Sequence

from gigr.text.cleaning import clean_text

GIGR_ANNOTATOR = "gigr"
"""The ANNOTATOR attribute of each ELAN tier that gigr writes."""
GIGR_TIER_MARKER = re.compile(rf"\({GIGR_ANNOTATOR}( \d+)?\)")
"""Occurs in the name of such a tier, and therefore of its column in an ELAN export."""


def _build_word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_GLOSS_NAME = re.compile(
    r"gloss(?!ar)|\b(glosas?|gloses?|gls|orth)\b|lexeme? (gebärde|sign)|글로스|グロス"
)
_SIGN_LANGUAGES = _build_word_set(
    "asl auslan bsl csl dgs dsgs gsl isl jsl ksl libras lis lse lsf ngt"
)
_TEXT_NAME = re.compile(
    r"transl|übersetzung|[oö]vers[aäeæ]tt?(ning|else|ing)|vertaling|käännös|tłumaczenie|перевод"
    r"|traduc|traduz|\b(text[eos]?|sentences?|satz|spoken)\b|文本|句子|문장|번역"
)
_LANGUAGES = _build_word_set(
    "arabic chinese deutsch dutch english español finnish français french german greek hindi "
    "italian japanese korean polish portuguese russian spanish swedish turkish 中文 한국어 日本語"
)
_LANGUAGE_CODES = _build_word_set("ar de el en eng es fi fr it ja ko nl pl pt ru sv tr zh")
# A field whose name ends in one of these words, such as `gloss count`, contains metadata.
_METADATA_WORDS = _build_word_set(
    "annotator by comment comments count date duration end file id ids idx index key lang "
    "language len length name no note notes nr num number path start translator type"
)
_ID_NAME = re.compile(
    r"((clip|file|sample|segment|sent|sentence|utt|utterance|video) ?)?(id|key|name)"
    r"|clip|file|ids|uid|utt|video"
)


def normalize_name(name: str) -> str:
    """Return `name` with its letter case and white space normalized for comparison."""
    return clean_text(name).casefold()


def tokenize_name(name: str) -> list[str]:
    """Return the normalized words of `name`, split at non-letters and camelCase boundaries."""
    return re.findall(r"[^\W\d_]+", normalize_name(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def find_gloss_fields(names: Sequence[str]) -> list[int]:
    """Return the indices of the `names` that contain a word for gloss, or else a sign language."""
    words_by_index = _tokenize_content_names(names)
    explicit_indices = [
        index for index, words in words_by_index.items() if _GLOSS_NAME.search(" ".join(words))
    ]
    return explicit_indices or [
        index
        for index, words in words_by_index.items()
        if len(words) == 1 and words[0] in _SIGN_LANGUAGES
    ]


def find_text_fields(names: Sequence[str]) -> list[int]:
    """Return the indices of the `names` that contain a word for text, or a spoken language."""
    return [
        index
        for index, words in _tokenize_content_names(names).items()
        if not _GLOSS_NAME.search(" ".join(words))
        and (_TEXT_NAME.search(" ".join(words)) or is_language_name(names[index]))
    ]


def find_id_fields(names: Sequence[str]) -> list[int]:
    """Return the indices of the `names` that denote ids, with the exact name `id` first."""
    indices = [
        index
        for index, name in enumerate(names)
        if _ID_NAME.fullmatch(" ".join(tokenize_name(name)))
    ]
    return sorted(indices, key=lambda index: normalize_name(names[index]) != "id")


def find_source_target_fields(names: Sequence[str]) -> tuple[int, int] | None:
    """Return the indices of the source and target among `names`, if there is exactly one of each.

    Such names do not indicate which of the two fields contains the glosses.
    """
    last_words = {index: words[-1] for index, words in _tokenize_content_names(names).items()}
    sources = [index for index, word in last_words.items() if word in ("src", "source", "input")]
    targets = [
        index for index, word in last_words.items() if word in ("tgt", "trg", "target", "output")
    ]
    return (sources[0], targets[0]) if len(sources) == len(targets) == 1 else None


def find_named_fields(names: Sequence[str], requested_name: str) -> list[int]:
    """Return the indices of the `names` equal to `requested_name`, or else equal ignoring case."""
    exact_indices = [index for index, name in enumerate(names) if name == requested_name]
    return exact_indices or [
        index
        for index, name in enumerate(names)
        if normalize_name(name) == normalize_name(requested_name)
    ]


def is_language_name(name: str) -> bool:
    """Return whether `name` contains the name of a spoken language, or is a language code."""
    words = tokenize_name(name)
    return not _LANGUAGES.isdisjoint(words) or (len(words) == 1 and words[0] in _LANGUAGE_CODES)


def is_metadata_name(name: str) -> bool:
    """Return whether `name`, such as `ids`, denotes metadata rather than glosses or text."""
    return any(word in _METADATA_WORDS for word in tokenize_name(name)[-1:])


def _tokenize_content_names(names: Sequence[str]) -> dict[int, list[str]]:
    """Return the words of `names` by index, except for metadata and gigr's own output."""
    return {
        index: words
        for index, name in enumerate(names)
        if (words := tokenize_name(name))
        and not is_metadata_name(name)
        and not GIGR_TIER_MARKER.search(name)
    }
