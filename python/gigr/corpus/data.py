"""The data types of a loaded corpus."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from gigr.readers.pairs import Pair
from gigr.text.length_limit import get_length_error


@dataclass(frozen=True)
class Split:
    """Gloss lines and their translations: `texts[i]` translates `glosses[i]`.

    `ids` are the ids in the corpus's files, if any. Several translations of one clip share its id.
    """

    glosses: list[str]
    texts: list[str]
    ids: list[str] | None = field(default=None, compare=False)

    @classmethod
    def from_pairs(cls, pairs: Sequence[Pair]) -> Self:
        """Return a split of `pairs`, with ids if every pair has one and no id is ambiguous."""
        glosses, texts = [pair.gloss for pair in pairs], [pair.text for pair in pairs]
        ids = [pair.id for pair in pairs if pair.id]
        if not ids or len(ids) < len(pairs):
            return cls(glosses, texts)
        glosses_by_id = dict(zip(ids, glosses, strict=True))
        are_ids_unambiguous = [glosses_by_id[pair_id] for pair_id in ids] == glosses
        return cls(glosses, texts, ids if are_ids_unambiguous else None)

    def __len__(self) -> int:
        return len(self.glosses)

    def take(self, indices: Sequence[int]) -> Split:
        """Return a split of the pairs at `indices`, like `numpy.take`."""
        return Split(
            [self.glosses[index] for index in indices],
            [self.texts[index] for index in indices],
            None if self.ids is None else [self.ids[index] for index in indices],
        )

    def sample(self, max_count: int) -> Split:
        """Return up to `max_count` pairs at a constant stride, since a split may be sorted."""
        return self.take(range(0, len(self), -(-len(self) // max_count)))

    def normalize_pairs(self) -> Iterator[tuple[str, str]]:
        """Yield each (gloss line, text) case-folded and without final punctuation."""
        sides = (
            [line.casefold().rstrip(" .!?…。\uff01\uff1f") for line in side]
            for side in (self.glosses, self.texts)
        )
        return zip(*sides, strict=True)

    def compute_overlap_mask(self, other: Split) -> NDArray[np.bool_]:
        """Return for each pair whether it occurs in `other`, after `normalize_pairs`."""
        other_pairs = set(other.normalize_pairs())
        return np.fromiter(map(other_pairs.__contains__, self.normalize_pairs()), bool, len(self))

    def filter_by_length(self) -> Split:
        """Return the pairs whose gloss line and text are both within the length limit."""
        pairs = enumerate(zip(self.glosses, self.texts, strict=True))
        return self.take([index for index, pair in pairs if not any(map(get_length_error, pair))])

    def select_example_indices(self, count: int) -> list[int]:
        """Return up to `count` indices, at evenly spaced quantiles of gloss line length."""
        sorted_indices = sorted(range(len(self)), key=lambda index: len(self.glosses[index]))
        ranks = (len(sorted_indices) * step // (count + 1) for step in range(1, count + 1))
        return [sorted_indices[rank] for rank in dict.fromkeys(ranks)]

    def compute_digest(self) -> str:
        """Return the SHA-256 hex digest of the gloss lines and texts."""
        return hashlib.sha256(json.dumps([self.glosses, self.texts]).encode()).hexdigest()


@dataclass(frozen=True)
class Corpus:
    """The train, dev and test splits, with the metadata for scoring on them.

    Attributes:
        name: The corpus's name, which contains no local path.
        tokenize: The sacreBLEU tokenizer that published scores use, if known.
        gloss_separator: The separator between glosses in the files, if not a space.
        caveat: A note on how to interpret scores on this corpus.
        frame_numbers: Whether frame numbers were removed from the glosses.
        generated_splits: The names of the splits that gigr held out from the training pairs.
    """

    name: str
    train: Split
    dev: Split
    test: Split
    tokenize: str | None = None
    gloss_separator: str | None = None
    caveat: str | None = None
    licence: str | None = None
    citation: str | None = None
    frame_numbers: bool = False
    generated_splits: tuple[str, ...] = ()

    @property
    def splits(self) -> dict[str, Split]:
        """The three splits by name."""
        return {"train": self.train, "dev": self.dev, "test": self.test}
