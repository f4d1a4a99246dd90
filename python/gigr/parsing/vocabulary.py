"""Gloss and form ids that are consistent across batches, processes and machines."""

import json
import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gigr.errors import GigrError
from gigr.parsing.batch import GlossBatch, parse_batch
from gigr.parsing.scheme import Scheme, SchemeLike
from gigr.text.atomic_write import atomic_write

UNKNOWN_TOKEN = "<unk>"
_FORMAT_VERSION = 1


class Vocabulary:
    """A fixed mapping from glosses and their forms to ids.

    Ids depend only on the set of glosses, so shards may be read and merged in any order.
    Id 0, `<unk>`, represents every out-of-vocabulary gloss or form.
    """

    def __init__(self, lines: Iterable[Any], scheme: SchemeLike = "generic") -> None:
        """Collect the distinct glosses of `lines`, parsed with `scheme`."""
        batch = parse_batch(lines, scheme)
        self.scheme = batch.scheme
        self.types: GlossBatch = parse_batch(
            [UNKNOWN_TOKEN, *sorted(set(batch.glosses) - {UNKNOWN_TOKEN})], self.scheme
        )
        self.glosses, self.forms = self.types.glosses, self.types.forms

    def merge(self, *others: Vocabulary) -> Vocabulary:
        """Return the union of this vocabulary and `others`, with ids reassigned."""
        if any(other.scheme != self.scheme for other in others):
            names = [vocab.scheme.name for vocab in (self, *others)]
            raise GigrError(
                f"vocabularies can be merged only if they share a scheme, got the schemes {names}"
            )
        glosses = [gloss for vocab in (self, *others) for gloss in vocab.glosses]
        return Vocabulary(glosses, self.scheme)

    def type_ids(self, glosses: Sequence[str]) -> NDArray[np.int32]:
        """Return the index of each of `glosses` in `self.glosses`, or 0 if it is unknown."""
        return _look_up_ids(self._type_ids, glosses)

    def form_ids(self, forms: Sequence[str]) -> NDArray[np.int32]:
        """Return the index of each of `forms` in `self.forms`, or 0 if it is unknown."""
        return _look_up_ids(self._form_ids, forms)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the glosses and the scheme to the JSON file `path`."""
        document = {
            "format": _FORMAT_VERSION,
            "scheme": self.scheme.to_toml(),
            "glosses": self.glosses,
        }
        with atomic_write(Path(path)) as file:
            file.write(json.dumps(document, ensure_ascii=False, indent=1).encode() + b"\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Vocabulary:
        """Return the vocabulary that `save` wrote to `path`."""
        try:
            document = json.loads(Path(path).read_bytes())
            if document["format"] != _FORMAT_VERSION:
                raise ValueError(f"expected format {_FORMAT_VERSION}, got {document['format']}")
            vocab = cls(document["glosses"], Scheme.from_toml(document["scheme"]))
            if vocab.glosses != document["glosses"]:
                raise ValueError("`glosses` was modified, so ids would not match its indices")
        except (KeyError, TypeError, ValueError) as error:
            raise GigrError(f"{path}: not a saved vocabulary ({error})") from None
        return vocab

    @cached_property
    def _type_ids(self) -> dict[str, int]:
        return {gloss: index for index, gloss in enumerate(self.glosses)}

    @cached_property
    def _form_ids(self) -> dict[str, int]:
        return {form: index for index, form in enumerate(self.forms)}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vocabulary) and self.types == other.types

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary, (self.glosses, self.scheme)

    def __repr__(self) -> str:
        return (
            f"<Vocabulary of {len(self.glosses):,} glosses and {len(self.forms):,} forms; "
            f"scheme {self.scheme.name}>"
        )


def _look_up_ids(ids: dict[str, int], keys: Sequence[str]) -> NDArray[np.int32]:
    return np.fromiter(map(ids.get, keys, repeat(0)), np.int32, len(keys))
