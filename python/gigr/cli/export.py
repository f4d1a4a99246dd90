"""`gigr export`."""

from pathlib import Path
from typing import Any

from gigr.training.export import export_model


def export(
    model: Path,
    out: Path,
    /,
    *,
    int8: bool = False,
    adapter: bool = False,
    backbone: str | None = None,
    language: str | None = None,
    weights_licence: str | None = None,
    corpus: str | None = None,
    licence: str | None = None,
    citation: str | None = None,
    example: list[str] | None = None,
) -> None:
    """Export a model and its model card for distribution, without sentences or local paths.

    Parameters
    ----------
    model
        A model directory.
    out
        A new or empty output directory.
    int8
        Quantize the weights to 8 bits, which is a quarter of the size.
    adapter
        Write a LoRA model without its backbone's weights, which are downloaded on first use.
    backbone
        With `--adapter`, the backbone's Hugging Face name, if the run used a local copy.
    language
        The language code of the texts, such as `en`, which `gigr serve` reports.
    weights_licence
        The licence of the model's weights, for the card.
    corpus
        The corpus name, for the card.
    licence
        The corpus's licence, for the card.
    citation
        The corpus's citation, for the card.
    example
        An example gloss line for the card and the web page. Can be repeated.
    """
    overrides = {
        "corpus": corpus,
        "licence": licence,
        "citation": citation,
        "examples": example,
        "weights_licence": weights_licence,
    }
    metadata: dict[str, Any] = {name: value for name, value in overrides.items() if value}
    export_model(model, out, int8, adapter, backbone, language, **metadata)
    print(f"Wrote the model and its card to {out}")
