"""The model families that are supported as backbones, keyed by `transformers`' `model_type`."""

from typing import NamedTuple


class ModelFamily(NamedTuple):
    """The fine-tuning defaults and the capabilities of a family of pretrained models."""

    # Both rates are in the family's usual range for fine-tuning. T5's weights are the largest.
    learning_rate: float = 1e-4
    lora_learning_rate: float = 5e-4
    decoder_only: bool = False
    # Whether sentences can share a row, which requires relative positions or explicit position ids.
    supports_packing: bool = False
    multilingual: bool = False  # Whether the setting `language` can select a special token.


_T5 = ModelFamily(1e-3, 3e-3, supports_packing=True)
_LANGUAGE_MODELS = ("gpt2", "llama", "mistral", "qwen2", "qwen3", "gemma3_text")

MODEL_FAMILIES = {
    "t5": _T5,  # Includes flan-t5 and ByT5.
    "mt5": _T5,
    "bart": ModelFamily(),
    "mbart": ModelFamily(5e-5, multilingual=True),
    "m2m_100": ModelFamily(multilingual=True),  # Includes NLLB.
    "marian": ModelFamily(multilingual=True),
} | dict.fromkeys(_LANGUAGE_MODELS, ModelFamily(decoder_only=True, supports_packing=True))
