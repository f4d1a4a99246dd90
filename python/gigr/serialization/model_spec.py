"""The specification of a network: everything that defines it except the values of its weights."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from gigr.parsing.scheme import Scheme, load_notation
from gigr.serialization.families import MODEL_FAMILIES
from gigr.serialization.settings import Settings
from gigr.serialization.subwords import BOS, EOS, PAD, UNK, SubwordTokenizer
from gigr.serialization.weights import Weights, get_shapes_and_dtypes

FEATURE_EMBEDDING_SCALE = 0.3  # Scale of role and position embeddings, relative to form embeddings.
MAX_NODE_POSITIONS = 16  # Later nodes of a gloss share the last position embedding.
# Field name to key in backbone.json, where the two differ.
_STORED_KEYS = {
    "ties_embeddings": "tied",
    "template": "frame",
    "eos_token_id": "end",
    "banned_token_ids": "banned",
    "added_token_count": "added",
}

type NamedShapes = Iterable[tuple[str, tuple[int, ...]]]


class SpecialTokenTemplate(NamedTuple):
    """The token ids that a backbone expects around its source and before its target."""

    source_prefix: list[int]
    source_suffix: list[int]
    target_prefix: list[int]


class PretrainedSpec(BaseModel):
    """A pretrained backbone without its weights and tokenizer. It loads with no download."""

    model_config = ConfigDict(
        alias_generator=lambda name: _STORED_KEYS.get(name, name),
        validate_by_name=True,
        serialize_by_alias=True,
    )

    origin: str  # The backbone's name, without a local path.
    # The checksum of the backbone's model.safetensors, if it has that file and was tuned with LoRA.
    weights_sha256: str | None = Field(default=None, pattern="^[0-9a-f]{64}$")
    config: dict[str, Any]
    ties_embeddings: bool  # Whether the output layer shares the embeddings. T5's config omits this.
    output_scale: float
    embedding_scale: float = 1.0  # The RMS of the token embeddings.
    template: SpecialTokenTemplate
    eos_token_id: int
    banned_token_ids: list[int]
    added_token_count: int = 0  # The number of tokens that this run appended to the vocabulary.

    @property
    def supports_packing(self) -> bool:
        """Whether several sentences can share a row of a batch."""
        return MODEL_FAMILIES[self.config["model_type"]].supports_packing


@dataclass(frozen=True)
class ModelSpec:
    """The settings, scheme and vocabularies that determine a network's structure."""

    settings: Settings
    scheme: Scheme
    subwords: SubwordTokenizer
    form_tokenizer: SubwordTokenizer | None = None  # The source vocabulary if `whole_forms` is set.
    pretrained: PretrainedSpec | None = None
    notation: Scheme = field(default_factory=load_notation)  # The rules for parsing an input line.

    @property
    def template(self) -> SpecialTokenTemplate:
        """The special tokens around the source and before the target."""
        return self.pretrained.template if self.pretrained else SpecialTokenTemplate([], [], [EOS])

    @property
    def eos_token_id(self) -> int:
        """The id of the token that ends a target."""
        return self.pretrained.eos_token_id if self.pretrained else EOS

    @property
    def banned_token_ids(self) -> list[int]:
        """The ids of the tokens that the decoder must not generate."""
        return self.pretrained.banned_token_ids if self.pretrained else [BOS, PAD, UNK]

    def check_token_ids(self, embedding_row_count: int) -> None:
        """Raise `ValueError` unless all token ids are in `[0, embedding_row_count)`.

        The ids of `form_tokenizer` are checked against its own size.
        """
        special_ids = [*chain(*self.template), self.eos_token_id, *self.banned_token_ids]
        token_ids = self.subwords.get_token_ids() + special_ids
        min_id, max_id = min(token_ids), max(token_ids)
        if min_id < 0 or max_id >= embedding_row_count:
            raise ValueError(
                f"token ids must be in [0, {embedding_row_count}), got {min_id} to {max_id}"
            )
        form_ids = self.form_tokenizer.get_token_ids() if self.form_tokenizer else []
        if max(form_ids, default=-1) >= len(form_ids):
            raise ValueError(f"form ids must be in [0, {len(form_ids)}), got {max(form_ids)}")

    def iter_builtin_shapes(self) -> NamedShapes:
        """Yield the name and shape of each weight of a network with the built-in backbone.

        The shapes are generated lazily, so a check fails early on a huge value such as `layers`.
        """
        settings, width, ffn_size = self.settings, self.settings.width, self.settings.feed_forward
        yield "backbone.embedding.weight", (len(self.subwords), width)
        if self.form_tokenizer:
            yield "forms.embed.weight", (len(self.form_tokenizer), width)
        if settings.encoder == "gigr":
            yield from self._iter_graph_encoder_shapes(width)
        for stack, attention_prefixes in (("encoder", [""]), ("decoder", ["", "cross_"])):
            yield from _iter_affine_shapes(f"backbone.{stack}_norm", width)
            for index in range(settings.layers if stack == "encoder" else settings.decoder_depth):
                layer = f"backbone.{stack}.{index}"
                for name in (f"{layer}.{prefix}attention" for prefix in attention_prefixes):
                    yield from _iter_affine_shapes(f"{name}.norm", width)
                    for projection, count in (("query", 1), ("key_value", 2), ("output", 1)):
                        yield from _iter_affine_shapes(f"{name}.{projection}", count * width, width)
                yield from _iter_affine_shapes(f"{layer}.feed_forward.norm", width)
                yield from _iter_affine_shapes(f"{layer}.feed_forward.up", ffn_size, width)
                yield from _iter_affine_shapes(f"{layer}.feed_forward.down", width, ffn_size)

    def _iter_graph_encoder_shapes(self, width: int) -> NamedShapes:
        yield "encoder.roles.weight", (len(self.scheme.roles), width)
        if self.settings.places:
            yield "encoder.places.weight", (MAX_NODE_POSITIONS, width)
        if self.settings.pooling == "attention":
            yield "encoder.graph.score", (width,)
        for name in (f"encoder.graph.rounds.{index}" for index in range(self.settings.rounds)):
            yield f"{name}.weight", (1 + len(self.scheme.relations), width, width)
            yield f"{name}.bias", (width,)


def check_shapes(weights: Weights, expected_shapes: NamedShapes) -> None:
    """Raise `ValueError` unless `weights` has exactly the `expected_shapes`, all in float32."""
    unmatched = get_shapes_and_dtypes(weights)
    for name, shape in expected_shapes:
        actual = unmatched.pop(name, None)
        if actual != (shape, "float32"):
            description = f"{actual[1]} {actual[0]}" if actual else "no such weight"
            raise _build_mismatch_error(name, f"expected float32 {shape}, got {description}")
    if unexpected_name := next(iter(unmatched), None):
        raise _build_mismatch_error(unexpected_name, "expected no weight of this name")


def _build_mismatch_error(name: str, reason: str) -> ValueError:
    return ValueError(f"the weight {name} does not match the settings and vocabularies: {reason}")


def _iter_affine_shapes(name: str, *shape: int) -> Iterator[tuple[str, tuple[int, ...]]]:
    yield f"{name}.weight", shape
    yield f"{name}.bias", shape[:1]
