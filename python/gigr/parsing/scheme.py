"""Schemes: the parsing rules for a corpus's gloss notation."""

import os
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from gigr import _native
from gigr.errors import GigrError

_BUILT_IN_SCHEMES = dict(_native.BUILT_IN_SCHEMES)
SCHEMES = tuple(_BUILT_IN_SCHEMES)


class Scheme:
    """A compiled scheme. Create one with `load_scheme` or `Scheme.from_toml`."""

    def __init__(self, native: _native.Scheme) -> None:
        self._native = native
        self._toml = native.to_toml()
        self.name = native.name
        self.rules = tuple(native.rules)
        self.roles = tuple(native.roles)
        self.relations = tuple(native.relations)

    @staticmethod
    def from_toml(text: str) -> Scheme:
        """Compile a scheme from the TOML in `text`, which may extend a built-in scheme."""
        return _compile_scheme(text)

    def to_toml(self) -> str:
        """Return the scheme as self-contained TOML, with `extends` resolved."""
        return self._toml

    def without(self, rules: Iterable[str] = (), relations: Iterable[str] = ()) -> Scheme:
        """Return a copy with `rules` and `relations` disabled. All ids are unchanged."""
        return Scheme(self._native.without(_to_name_list(rules), _to_name_list(relations)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scheme) and self._toml == other._toml

    def __hash__(self) -> int:
        return hash(self._toml)

    def __reduce__(self) -> tuple[Any, ...]:
        return Scheme.from_toml, (self._toml,)

    def __repr__(self) -> str:
        return f"<Scheme {self.name}>"


SchemeLike = str | os.PathLike[str] | Scheme


def load_scheme(scheme: SchemeLike) -> Scheme:
    """Return the compiled `scheme`, which is a built-in name, a TOML file path or a `Scheme`."""
    if isinstance(scheme, Scheme):
        return scheme
    if scheme in _BUILT_IN_SCHEMES:
        return _compile_scheme(_BUILT_IN_SCHEMES[str(scheme)])
    path = Path(scheme)
    if not path.is_file():
        raise GigrError(
            f"unknown scheme {str(scheme)!r}; expected one of {', '.join(SCHEMES)}, "
            "or the path of a TOML file"
        )
    try:
        return _compile_scheme(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise GigrError(f"{path}: a scheme must be saved as UTF-8") from None
    except GigrError as error:
        raise GigrError(f"{path}: {error}") from None


@cache
def load_notation() -> Scheme:
    """Return the built-in notation: the scheme and conventions by which new models read lines."""
    return _compile_scheme(Path(__file__).with_name("notation.toml").read_text(encoding="utf-8"))


@lru_cache(maxsize=64)
def _compile_scheme(text: str) -> Scheme:
    return Scheme(_native.Scheme(text))


def _to_name_list(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
