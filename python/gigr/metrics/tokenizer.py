"""Selection of the sacreBLEU tokenizer."""

from collections.abc import Iterable

from gigr.errors import GigrError
from gigr.text.scripts import detect_tokenizer

# sacreBLEU's other tokenizers require extra packages or download a model.
TOKENIZERS = ("13a", "intl", "zh", "char", "none")


def choose_tokenizer(option: str | None, corpus_setting: str | None, texts: Iterable[str]) -> str:
    """Return `option` if set, else `corpus_setting`, else the tokenizer for the `texts` script."""
    for name in (option, corpus_setting):
        if name is not None:
            check_tokenizer(name)
            return name
    return detect_tokenizer(texts)


def check_tokenizer(name: str) -> None:
    """Raise `GigrError` unless `name` is one of `TOKENIZERS`."""
    if name not in TOKENIZERS:
        raise GigrError(f"unknown tokenizer {name!r}; choose one of {', '.join(TOKENIZERS)}")
