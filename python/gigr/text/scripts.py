"""Detection of a writing system's word segmentation."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

# A letter's script is identified by the first word of its Unicode name.
_HAN_SCRIPTS = {"CJK", "IDEOGRAPHIC"}
_CHARACTER_LEVEL_SCRIPTS = {
    "HIRAGANA",
    "KATAKANA",
    "HANGUL",
    "THAI",
    "LAO",
    "KHMER",
    "MYANMAR",
    "TIBETAN",
}


def has_word_spaces(texts: Sequence[str]) -> bool:
    """Return whether spaces separate the words of `texts`.

    This is true of Korean, although Korean is scored at character level.
    """
    space_count = sum(text.count(" ") for text in texts)
    return 10 * space_count > sum(map(len, texts)) or detect_tokenizer(texts) == "13a"


def detect_tokenizer(texts: Iterable[str]) -> str:
    """Return the name of the sacreBLEU tokenizer for the script of `texts`."""
    character_counts: Counter[str] = Counter()
    for text in texts:
        character_counts.update(text)
    script_counts: Counter[str] = Counter()
    for character, count in character_counts.items():
        if character.isalpha():
            script_counts[unicodedata.name(character, "").partition(" ")[0]] += count
    han_count = sum(script_counts[script] for script in _HAN_SCRIPTS)
    non_han_count = sum(script_counts[script] for script in _CHARACTER_LEVEL_SCRIPTS)
    # One character of these scripts is equivalent to about three alphabetic letters.
    if 3 * (han_count + non_han_count) <= script_counts.total() - han_count - non_han_count:
        return "13a"
    # Japanese mixes Han with kana, whereas Chinese contains kana only in short quotations.
    return "char" if 10 * non_han_count > han_count else "zh"
