"""The metadata of a model's training run, stored in facts.json."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict, Field

# Field name to key in facts.json, where the two differ.
_STORED_KEYS = {"length_ratio": "stretch", "training_overlap": "seen"}


@dataclass(frozen=True)
class Score:
    """A metric's `value` from 0 to 100, and the `signature` needed to reproduce it."""

    value: float
    signature: str


@dataclass(frozen=True)
class Calibration:
    """Platt scaling: the log-odds that a text is adequate are `intercept - slope * risk_score`."""

    intercept: float = 3.5
    slope: float = 1.5


class Metadata(BaseModel):
    """A run's corpus statistics, tuned parameters and scores, with no corpus sentence or path."""

    model_config = ConfigDict(
        frozen=True,
        allow_inf_nan=False,
        alias_generator=lambda name: _STORED_KEYS.get(name, name),
        validate_by_name=True,
        serialize_by_alias=True,
    )

    corpus: str
    caveat: str | None
    licence: str | None
    citation: str | None
    weights_licence: str | None = None  # `licence` and `citation` are those of the corpus.
    pairs: Mapping[str, int]  # Pair count by split.
    digests: Mapping[str, str]  # By split name, and by option name for auxiliary inputs.
    distilled: int = 0  # This field and the next three count synthetic pairs.
    back_translated: int = 0
    rule_glossed: int = 0
    rehearsed: int = 0
    also_learned_from: Sequence[str] = ()  # Descriptions of the auxiliary inputs.
    examples: Sequence[str] = ()  # Example gloss lines, chosen by the model's author.
    gloss_separator: str | None
    frame_numbers: bool = False  # Whether the corpus's glosses had frame numbers to remove.
    length_ratio: float = Field(gt=0)  # Target tokens per source position.
    length_penalty: float
    rerank_weight: float = 0.0  # Weight of log p(glosses | text). Nonzero needs a reverse model.
    calibration: Calibration = Calibration()
    scores: Mapping[str, Mapping[str, Score]] = {}  # By split and metric.
    # By split, the number of pairs that also occur in the training data, or None if unknown.
    training_overlap: Mapping[str, int | None] = {}
    # For each split that overlaps the training data, the scores without the overlapping pairs.
    unseen_scores: Mapping[str, Mapping[str, Score]] = {}

    @property
    def sentence_count(self) -> int:
        """The number of distinct training sentences: real pairs plus rule-glossed pairs."""
        return self.pairs["train"] + self.rule_glossed

    @property
    def has_public_name(self) -> bool:
        """Whether `corpus` is a published name, and not a file name that may identify a person."""
        return bool(self.licence or self.citation)
