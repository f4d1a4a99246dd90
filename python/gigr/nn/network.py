"""The complete network: a source encoder that feeds a backbone."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from types import ModuleType
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gigr.errors import require_extra
from gigr.nn.backbone import Backbone
from gigr.nn.devices import choose_kernel
from gigr.nn.packing import PairBatch
from gigr.nn.source_batch import SourceBatch
from gigr.nn.source_encoder import GlossEncoder
from gigr.nn.transformer import Transformer
from gigr.parsing import GlossBatch, Scheme
from gigr.parsing.ragged import IntArray, gather_rows
from gigr.serialization.lexicon import filter_singletons
from gigr.serialization.model_spec import ModelSpec, check_shapes
from gigr.serialization.settings import Settings
from gigr.serialization.subwords import SubwordTokenizer
from gigr.serialization.weights import Weights
from gigr.text.scripts import detect_tokenizer


class Network(nn.Module):
    """All parameters of the model `spec`. If `backbone` is None, an untrained one is built."""

    def __init__(self, spec: ModelSpec, backbone: Backbone | None = None) -> None:
        super().__init__()
        self.spec, self.settings = spec, spec.settings
        if backbone is None and spec.pretrained:
            backbone = _import_pretrained().build_backbone(spec.pretrained)
        self.backbone = backbone or Transformer(self.settings, len(spec.subwords))
        forms, width = spec.form_tokenizer, self.backbone.width
        self.forms = nn.ModuleDict({"embed": nn.Embedding(len(forms), width)}) if forms else None
        self.encoder = GlossEncoder(spec, width) if self.settings.encoder == "gigr" else None

    @classmethod
    def create(
        cls,
        settings: Settings,
        scheme: Scheme,
        glosses: GlossBatch,
        texts: Sequence[str],
        reserved_characters: str = "",
    ) -> Self:
        """Return an untrained network for `settings` and `scheme`.

        Its vocabularies are learned from the training pairs `glosses` and `texts`. Each of the
        `reserved_characters` gets a token even if no pair contains it.
        """
        # Subwords do not depend on the encoder, so encoders compare fairly and can be ensembled.
        sentence_node_ptr = glosses.gloss_ptr[glosses.sentence_ptr]
        words = _gather_casefolded(glosses.forms, glosses.node_form, sentence_node_ptr)
        pairs, form_tokenizer = list(zip(map(" ".join, words), texts, strict=True)), None
        if settings.whole_forms:
            if settings.encoder == "lgse":
                words = _gather_casefolded(
                    glosses.glosses, glosses.gloss_type, glosses.sentence_ptr
                )
            forms = {*filter_singletons(pairs, words), *reserved_characters}
            form_tokenizer = SubwordTokenizer.from_whole_forms(forms)
        if settings.backbone:
            lines = chain.from_iterable(pairs)
            backbone, subwords = _import_pretrained().load_backbone(settings, lines)
            spec = ModelSpec(settings, scheme, subwords, form_tokenizer, backbone.spec)
            return cls(spec, backbone)
        alphabet = {*"".join(glosses.glosses).casefold(), *reserved_characters}
        subwords = SubwordTokenizer.train(
            pairs, settings.subwords, alphabet, has_word_spaces=detect_tokenizer(texts) == "13a"
        )
        return cls(ModelSpec(settings, scheme, subwords, form_tokenizer))

    @classmethod
    def from_weights(
        cls, spec: ModelSpec, weights: Weights, tuned_token_ids: IntArray | None = None
    ) -> Network:
        """Return the network `spec`, whose parameters share memory with `weights`.

        For the checkpoint of a pretrained backbone, `tuned_token_ids` is the saved result of
        `Backbone.get_tuned_token_ids`.
        """

        def build_network() -> Network:
            network = cls(spec)
            if tuned_token_ids is not None:
                network.backbone.prepare_fine_tuning(tuned_token_ids, spec.settings.lora)
            return network

        with torch.device("meta"):
            expected = build_network().named_parameters()
        check_shapes(weights, ((name, tuple(weight.shape)) for name, weight in expected))
        # The random initial values are discarded, so they must not advance the caller's generator.
        with torch.random.fork_rng(devices=[]):
            network = build_network()
        for name, weight in network.named_parameters():
            weight.data = torch.from_numpy(weights[name])
        return network

    def export_weights(self, overrides: Mapping[str, Tensor]) -> Weights:
        """Return the weights as a model directory stores them, with fine-tuning weights merged.

        `overrides` replaces parameter values by name, for example with their moving averages.
        """
        return self._export_arrays(overrides, self.backbone.merge_tuned_weights)

    def export_adapter(self, overrides: Mapping[str, Tensor]) -> Weights:
        """Return the LoRA adapter and the source encoder's weights, or nothing without LoRA.

        See `export_weights` for `overrides`.
        """
        if not self.settings.lora:
            return {}
        return self._export_arrays(overrides, self.backbone.extract_adapter)

    def _export_arrays(
        self,
        overrides: Mapping[str, Tensor],
        convert_backbone_values: Callable[[dict[str, Tensor]], dict[str, Tensor]],
    ) -> Weights:
        values = {
            name: overrides.get(name, weight).detach() for name, weight in self.named_parameters()
        }
        backbone_values = {
            name: values.pop(f"backbone.{name}") for name, _ in self.backbone.named_parameters()
        }
        converted = {
            f"backbone.{name}": value
            for name, value in convert_backbone_values(backbone_values).items()
        }
        return {name: value.numpy(force=True) for name, value in (converted | values).items()}

    def move_to_device(self, device: torch.device, kernel: str = "auto") -> Self:
        """Move the network to `device`, select the graph encoder's `kernel`, and return `self`."""
        if self.encoder:
            self.encoder.graph.kernel = choose_kernel(kernel, device)
        return self.to(device)

    def embed_source(self, batch: SourceBatch) -> Tensor:
        """Return the backbone's input for `batch`, [positions, width].

        With the graph encoder and subwords, that is the mean of a gloss's and a token's vector.
        """
        # These products are small and vary in shape, and a CPU compiles bfloat16 ones per shape.
        with torch.autocast("cpu", enabled=False):
            embed = self.forms["embed"] if self.forms else self.backbone.embed
            token_vectors = embed(batch.token_ids)
            # Unlike indexing, `F.embedding` sums its gradient in a deterministic order.
            if not self.encoder:
                return F.embedding(batch.token_index, token_vectors)
            gloss_vectors = self.encoder(batch.nodes, token_vectors)
            if self.forms:
                return gloss_vectors
            return (gloss_vectors + F.embedding(batch.token_index, token_vectors)) / 2

    def forward(self, source: SourceBatch, pairs: PairBatch) -> Tensor:
        """Return the loss summed over the labels of `pairs`, whose glosses are in `source`."""
        r_drop = self.settings.r_drop * self.training
        vectors = self.embed_source(source)
        return self.backbone.compute_loss(vectors, pairs, self.settings.label_smoothing, r_drop)


def _gather_casefolded(
    strings: Sequence[str], indices: IntArray, row_pointers: IntArray
) -> list[list[str]]:
    return gather_rows([string.casefold() for string in strings], indices, row_pointers)


def _import_pretrained() -> ModuleType:
    with require_extra("a pretrained backbone"):
        from gigr.nn import pretrained
    return pretrained
