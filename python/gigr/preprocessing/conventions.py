"""The table [reading] of a notation scheme, compiled. `parsing/notation.toml` documents it."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from gigr.parsing import Scheme


@dataclass(frozen=True)
class TokenRule:
    """One `[[reading.token]]` entry."""

    kind: str
    pattern: str
    text: str = ""
    replace: Mapping[str, str] = field(default_factory=dict)
    case: str = ""
    in_text: bool = False

    def rewrite(self, surface: str) -> str:
        """Return the text that `surface`, a match of `pattern`, stands for."""
        text = re.sub(self.pattern, self.text, surface, flags=re.I) if self.text else surface
        if self.case and (surface.isupper() or surface.islower() or self.replace):
            text = text.upper() if self.case == "upper" else text.lower()
        for old, new in self.replace.items():
            text = text.replace(old, new)
        return text


class Conventions:
    """The conventions of the scheme `notation`. With `is_text`, those for a text as the source."""

    def __init__(self, notation: Scheme, is_text: bool) -> None:
        table = tomllib.loads(notation.to_toml())["reading"]
        self.notation, self._table = notation, table
        self.actions: dict[str, str] = table["actions"]
        self.canonical: dict[str, list[str]] = table["canonical"]
        self.question_words = frozenset(table["question_words"])
        self.conditional_words = frozenset(table["conditional_words"])
        rules = [TokenRule(**entry) for entry in table["token"]]
        self.rules = {f"r{i}": rule for i, rule in enumerate(rules) if rule.in_text or not is_text}

    @cached_property
    def token_pattern(self) -> re.Pattern[str]:
        """Matches one token. The match's `lastgroup` is a key of `rules`."""
        alternatives = (f"(?P<{name}>{rule.pattern})" for name, rule in self.rules.items())
        return re.compile(rf"(?=\S)(?:{'|'.join(alternatives)})", re.IGNORECASE)

    def is_code(self, gloss: str) -> bool:
        """Return whether `gloss` consists of letters and digits that form no word."""
        return bool(re.fullmatch(self._table["code"], gloss, re.IGNORECASE))

    def rewrite_gloss(self, gloss: str) -> str:
        """Return `gloss` with its pointing signs, name markers and contractions made canonical."""
        for pattern, template in self._table["rewrites"].items():
            gloss = re.sub(pattern, template, gloss, flags=re.IGNORECASE)
        return gloss


load_conventions = lru_cache(maxsize=8)(Conventions)
