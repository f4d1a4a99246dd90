"""LibreTranslate language codes for a model that translates between glosses and text."""

import re
from dataclasses import dataclass
from typing import Any

from gigr.errors import GigrError
from gigr.serialization.settings import check_language_code

GLOSS_CODE, TEXT_CODE = "gloss", "text"


@dataclass(frozen=True)
class LanguagePair:
    """The direction of a model: from glosses to `language`, or the opposite if `reverse`."""

    language: str | None  # The language code of the texts. A model may not store it.
    reverse: bool

    def __post_init__(self) -> None:
        check_language_code(self.language)

    @property
    def source(self) -> str:
        """The code of the source language."""
        return (self.language or TEXT_CODE) if self.reverse else GLOSS_CODE

    @property
    def target(self) -> str:
        """The code of the target language."""
        return GLOSS_CODE if self.reverse else self.language or TEXT_CODE

    def list_languages(self) -> list[dict[str, Any]]:
        """Return the source and the target language, in the format of `/languages`."""
        return [
            {"code": code, "name": "Glosses" if code == GLOSS_CODE else "Text", "targets": targets}
            for code, targets in ((self.source, [self.target]), (self.target, []))
        ]

    def validate_codes(self, source: str | None, target: str | None) -> None:
        """Raise `GigrError` if a request's `source` or `target` contradicts the model's languages.

        Other codes are accepted, because many clients can send only ISO codes.
        """
        gloss_code, text_code = (target, source) if self.reverse else (source, target)
        if gloss_code == TEXT_CODE or not self._matches_text_language(text_code or TEXT_CODE):
            raise GigrError(
                f"unsupported source or target: this model translates only from {self.source} to "
                f"{self.target}"
            )

    def _matches_text_language(self, code: str) -> bool:
        if self.language is None:
            return code != GLOSS_CODE
        model_subtag, request_subtag = map(_get_primary_subtag, (self.language, code))
        # A three-letter code such as NLLB's `deu_Latn` is not comparable with a client's `de`.
        if (len(model_subtag), len(request_subtag)) == (3, 2):
            return code != GLOSS_CODE
        return code in (TEXT_CODE, "auto") or request_subtag == model_subtag


def _get_primary_subtag(code: str) -> str:
    """Return the primary subtag of `code`, such as `pt` for `pt-BR`."""
    return re.split("[-_]", code)[0].lower()
