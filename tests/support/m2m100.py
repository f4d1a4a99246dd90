"""Copies the built-in Transformer's weights to `transformers`' M2M100, for tests and benchmarks."""

import pytest
import torch

transformers = pytest.importorskip("transformers")


@torch.no_grad()
def convert_to_m2m100(network):
    """Return an M2M100 model in evaluation mode, with the backbone weights of `network`."""
    backbone, settings = network.backbone, network.settings
    sizes = {"layers": settings.layers, "attention_heads": settings.heads}
    sizes |= {"ffn_dim": settings.feed_forward, "layerdrop": 0.0}
    config = transformers.M2M100Config(
        vocab_size=len(network.spec.subwords),
        d_model=settings.width,
        dropout=settings.dropout,
        attention_dropout=0.0,
        **{
            f"{side}_{name}": size
            for side in ("encoder", "decoder")
            for name, size in sizes.items()
        }
        | {"decoder_layers": settings.decoder_depth},
    )
    m2m100 = transformers.M2M100ForConditionalGeneration(config)
    m2m100.model.shared.weight.copy_(backbone.embedding.weight)
    for stack, layers, norm in (
        (m2m100.model.encoder, backbone.encoder, backbone.encoder_norm),
        (m2m100.model.decoder, backbone.decoder, backbone.decoder_norm),
    ):
        _copy_weights(stack.layer_norm, norm)
        for target, layer in zip(stack.layers, layers, strict=True):
            _copy_attention(target.self_attn, target.self_attn_layer_norm, layer.attention)
            if layers is backbone.decoder:
                attention = layer.cross_attention
                _copy_attention(target.encoder_attn, target.encoder_attn_layer_norm, attention)
            _copy_weights(target.final_layer_norm, layer.feed_forward.norm)
            _copy_weights(target.fc1, layer.feed_forward.up)
            _copy_weights(target.fc2, layer.feed_forward.down)
    return m2m100.to(backbone.embedding.weight.device).eval()


def pad_rows(rows, padding_value):
    """Return `rows`, a `Ragged` or (vectors, lengths), padded with `padding_value`, and a mask."""
    values, lengths = (rows.values, rows.lengths) if hasattr(rows, "values") else rows
    tensors = torch.as_tensor(values).split(lengths.tolist())
    padded = torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=padding_value)
    mask = torch.arange(padded.shape[1]) < torch.as_tensor(lengths)[:, None]
    return padded, mask.to(padded.device)


def _copy_weights(target, source):
    target.load_state_dict(source.state_dict())


def _copy_attention(target, target_norm, source):
    _copy_weights(target_norm, source.norm)
    _copy_weights(target.q_proj, source.query)
    _copy_weights(target.out_proj, source.output)
    chunks = zip(source.key_value.weight.chunk(2), source.key_value.bias.chunk(2), strict=True)
    for linear, (weight, bias) in zip((target.k_proj, target.v_proj), chunks, strict=True):
        linear.load_state_dict({"weight": weight, "bias": bias})
