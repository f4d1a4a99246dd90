"""Message passing in plain PyTorch: the reference for the Triton kernels, and the non-CUDA path.

Rows are gathered with `index_select` and summed with `index_add_`. On a CPU both are bitwise
deterministic, forward and backward; the backward pass of `h[index]` is not.
"""

import torch
from torch import Tensor
from torch.nn.functional import gelu

from gigr.nn.graphs import GraphBatch


def propagate_messages(
    h: Tensor, weight: Tensor, bias: Tensor, score: Tensor | None, graphs: GraphBatch
) -> Tensor:
    """Return the node states [N, D] after one round over `graphs`, pooled to [G, D] by any `score`.

    h[v] + gelu(h[v] @ weight[0] + bias + sum over edges (u, v, r) of h[u] @ weight[1 + r])

    `h` [N, D] and `weight` [1 + R, D, D] have the result's dtype; `bias` and `score` are [D].
    """
    with torch.autocast(h.device.type, enabled=False):
        self_weight, *relation_weights = weight.unbind()
        sender_states = h.index_select(0, graphs.sender).split(list(graphs.message_counts))
        messages = [
            rows @ matrix for rows, matrix in zip(sender_states, relation_weights, strict=True)
        ]
        total = torch.addmm(bias.to(h.dtype), h, self_weight)
        if messages:
            total.index_add_(0, graphs.receiver, torch.cat(messages))
        states = gelu(total).add_(h)
        return states if score is None else _pool_nodes(states, score, graphs)


def _pool_nodes(states: Tensor, score: Tensor, graphs: GraphBatch) -> Tensor:
    """Sum each gloss's `states`, weighted by softmax(`states @ score`), in at least float32."""
    node_gloss = graphs.node_gloss
    upcast_states = states.to(torch.promote_types(states.dtype, torch.float32))
    logits = upcast_states @ score.to(upcast_states.dtype)
    zeros = upcast_states.new_zeros(graphs.gloss_count)
    max_logits = zeros.scatter_reduce(0, node_gloss, logits.detach(), "amax", include_self=False)
    exp_logits = (logits - max_logits.index_select(0, node_gloss)).exp()
    alpha = exp_logits / zeros.index_add(0, node_gloss, exp_logits).index_select(0, node_gloss)
    pooled = upcast_states.new_zeros(graphs.gloss_count, upcast_states.shape[1])
    return pooled.index_add_(0, node_gloss, alpha[:, None] * upcast_states).to(states.dtype)
