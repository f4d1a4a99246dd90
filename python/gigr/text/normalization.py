"""Normalization of case, accents and typography, and word segmentation and search."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

# ASCII equivalents of letters that have no Unicode decomposition.
_NON_DECOMPOSABLE_TO_ASCII = str.maketrans("ıłøđħ", "ilodh")
_UMLAUT_EXPANSIONS = str.maketrans(
    {"ä": "ae", "ö": "oe", "ü": "ue", "å": "aa", "ø": "oe", "æ": "ae", "œ": "oe"}
)
_TURKISH_LOWERCASE = str.maketrans("Iİ", "ıi")  # noqa: RUF001
_WORD = re.compile(r"\w+(?:['’]\w+)*")  # noqa: RUF001
# A word character, excluding scripts in which no space separates adjacent words or particles.
_WORD_CHARACTER = r"[^\W\u0e00-\u109f\u1780-\u17ff\u2e80-\ud7ff]"
_WORD_START = re.compile(rf"(?<!{_WORD_CHARACTER})(?:(?!\d)|(?<!\d[-.,:/])(?<!\s-)(?<!^-))")
_WORD_END = re.compile(rf"(?!{_WORD_CHARACTER}|(?<=\d)[-.,:/]\d)")
_LETTER_VARIANTS = str.maketrans("\u0131\u03c2", "i\u03c3")  # Dotless i and final sigma.
_VOWELS = frozenset("aeiouy")
# Matches the Unicode names of sentence-final punctuation.
_TERMINATOR_NAME = re.compile("FULL STOP|QUESTION MARK|EXCLAMATION MARK|DANDA")
_FIRST_PICTOGRAPH = "\u2190"  # Symbols at lower code points, such as °, carry meaning.
_CHARACTER_TOKEN = re.compile(r"[A-Za-z0-9]+|\w")
_PUNCTUATION = r"""[.,;:!?…"“”„«»()¿¡،؟।]"""
_STANDALONE_TOKEN = re.compile(
    rf"(?<!\w)(?!\.\d){_PUNCTUATION}|{_PUNCTUATION}(?!\w)|[\u0e00-\u109f\u1780-\u17ff\u2e80-\u9fff\uff01-\uff0f\uff1a-\uff1f]"
)


class _AlphanumericTable(dict[int, int | None]):
    """A lazy `str.translate` table that retains only letters, combining marks and numbers."""

    def __missing__(self, code_point: int) -> int | None:
        return self.setdefault(
            code_point, code_point if unicodedata.category(chr(code_point))[0] in "LMN" else None
        )


_ALPHANUMERIC_TABLE = _AlphanumericTable()


def to_lowercase(word: str, turkish: bool = False) -> str:
    """Return `word` in lowercase. `turkish` selects the Turkish mapping of dotted and dotless I."""
    return (word.translate(_TURKISH_LOWERCASE) if turkish else word.replace("İ", "i")).lower()


def fold_case(word: str, turkish: bool) -> str:
    """Return the case-folded lexicon key of `word`, with Turkish case mapping if `turkish`."""
    return to_lowercase(word, turkish).casefold()


def capitalize(word: str, turkish: bool = False, every_word: bool = False) -> str:
    """Return `word` with its first letter, or each word's if `every_word`, in title case.

    `turkish` selects the Turkish mapping of i.
    """

    def capitalize_letter(match: re.Match[str]) -> str:
        return "İ" if turkish and match[0] == "i" else match[0].title()

    return re.sub(r"\b\w", capitalize_letter, word, count=0 if every_word else 1)


def swap_case(text: str) -> str:
    """Return `text` with its case swapped reversibly, which leaves letters such as ß unchanged."""
    return "".join(char.swapcase() if char.swapcase().swapcase() == char else char for char in text)


def tokenize_text(text: str) -> str:
    """Return `text` with spaces around punctuation and each character of an unspaced script."""
    return " ".join(_STANDALONE_TOKEN.sub(r" \g<0> ", text).split())


def normalize_to_alphanumeric(text: str) -> str:
    """Return `text` in NFKC and case-folded, without whitespace, punctuation or symbols."""
    folded_text = unicodedata.normalize("NFKC", text).casefold()
    return folded_text.translate(_ALPHANUMERIC_TABLE)


def normalize_typography(word: str) -> str:
    """Return `word` with ASCII hyphens and quotes, standard-width letters, and no pictographs."""
    return word if word.isascii() else "".join(map(_normalize_character, word))


def _normalize_character(character: str) -> str:
    category, name = unicodedata.category(character), unicodedata.name(character, "")
    if category == "Pd" or name == "MINUS SIGN":
        return "-"
    if category in ("Pi", "Pf", "Ps") and "QUOTATION MARK" in name:
        return "'" if "SINGLE" in name else '"'
    is_pictograph = category in ("So", "Sk") and character >= _FIRST_PICTOGRAPH
    if is_pictograph or category in ("Cf", "Me") or name.startswith("VARIATION SELECTOR"):
        return ""
    # NFKC would convert 10² to 102.
    return character if category in ("No", "Sk") else unicodedata.normalize("NFKC", character)


def is_punctuation(text: str) -> bool:
    """Return whether every character of `text` is in a Unicode punctuation category."""
    return all(unicodedata.category(character)[0] == "P" for character in text)


@cache
def ends_sentence(character: str) -> bool:
    """Return whether `character` is sentence-final punctuation in any script."""
    name = unicodedata.name(character, "")
    return (
        is_punctuation(character) and "INVERTED" not in name and bool(_TERMINATOR_NAME.search(name))
    )


def has_vowel(word: str) -> bool:
    """Return whether `word` contains a vowel. A non-ASCII word is assumed to contain one."""
    return not (word.isascii() and _VOWELS.isdisjoint(word.lower()))


def expand_umlauts(word: str) -> str:
    """Return `word` case-folded, with umlauts and ligatures as digraphs: `SÜD` becomes `sued`."""
    return word.casefold().translate(_UMLAUT_EXPANSIONS)


def get_unaccented_spellings(word: str) -> set[str]:
    """Return the case-folded, unaccented spellings of `word`: `sud` and `sued` for `SÜD`."""
    folded_word = word.casefold()
    if folded_word.isascii():
        return {folded_word}
    decompositions = (
        unicodedata.normalize("NFD", spelling) for spelling in (folded_word, expand_umlauts(word))
    )
    return {
        re.sub("[\u0300-\u036f]", "", decomposition).translate(_NON_DECOMPOSABLE_TO_ASCII)
        for decomposition in decompositions
    }


def find_words(text: str, has_word_spaces: bool = True) -> list[re.Match[str]]:
    """Return a match per word of `text`. Unless `has_word_spaces`, each character is a word."""
    return list((_WORD if has_word_spaces else _CHARACTER_TOKEN).finditer(text))


def split_words(text: str, has_word_spaces: bool = True) -> list[str]:
    """Return the words of `text`. Unless `has_word_spaces`, each character is a word."""
    return (_WORD if has_word_spaces else _CHARACTER_TOKEN).findall(text)


def find_occurrences(word: str, text: str) -> Iterator[slice]:
    """Yield the span of each case-insensitive, whole-word occurrence of `word` in `text`.

    A number does not match part of another: 5 does not occur in -5, 2.5 or 5:30.
    """
    word, text = (to_lowercase(string).translate(_LETTER_VARIANTS) for string in (word, text))
    start = text.find(word)
    while start >= 0:
        if _WORD_START.match(text, start) and _WORD_END.match(text, start + len(word)):
            yield slice(start, start + len(word))
        start = text.find(word, start + 1)


def find_word(word: str, text: str) -> slice | None:
    """Return the span of the first whole-word occurrence of `word` in `text`, or None."""
    return next(find_occurrences(word, text), None)
