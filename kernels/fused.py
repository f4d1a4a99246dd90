"""One round of message passing on a GPU: matrix products, then one Triton launch.

`rows` is [N + E, D]: each node's state times the self-loop matrix, then each message's sender state
times the matrix of its relation. The products write into it with `out=`, which also bypasses
autocast. All sizes are known on the host, so nothing here synchronizes with the device.

A name that starts with `d_` is the gradient of the loss with respect to the rest of the name.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from gigr.kernels.programs import (
    MAX_BACKWARD_PROGRAMS,
    backward_kernel,
    forward_kernel,
    gather_kernel,
    launch_kernel,
)

if TYPE_CHECKING:
    from gigr.nn.graphs import GraphBatch


def propagate_messages(
    h: Tensor, weight: Tensor, bias: Tensor, score: Tensor | None, graphs: GraphBatch
) -> Tensor:
    """Return the node states [N, D] after one round over `graphs`, pooled to [G, D] by any `score`.

    This is `message_passing.propagate_messages`, with the same `h`, `weight` and `bias`, for
    float32, float16 and bfloat16 on CUDA.
    """
    width, relation_count = h.shape[-1], len(graphs.message_counts)
    # The kernels index memory by these shapes, and would read out of bounds with any others.
    if (
        h.shape != (graphs.node_count, width)
        or weight.shape != (1 + relation_count, width, width)
        or any(vector is not None and vector.shape != (width,) for vector in (bias, score))
    ):
        raise ValueError(
            f"h {tuple(h.shape)}, weight {tuple(weight.shape)}, bias {tuple(bias.shape)} and score "
            f"{None if score is None else tuple(score.shape)} do not match graphs of "
            f"{graphs.node_count} nodes and {relation_count} relations"
        )
    indices = [
        graphs.gloss_ptr,
        graphs.incoming_ptr,
        graphs.incoming,
        graphs.outgoing_ptr,
        graphs.outgoing,
    ]
    return FusedRound.apply(h, weight, bias, score, graphs.sender, indices, graphs.message_counts)


class FusedRound(torch.autograd.Function):
    """The autograd function of one round. Only `torch.compile` uses the registered operators.

    A training batch is small enough to be bound by host overhead, which dispatch would add to.
    """

    @staticmethod
    def forward(
        ctx: Any,
        h: Tensor,
        weight: Tensor,
        bias: Tensor,
        score: Tensor | None,
        sender: Tensor,
        indices: list[Tensor],
        message_counts: tuple[int, ...],
    ) -> Tensor:
        """Return the result of `propagate_messages` for `h`, `weight`, `bias` and `score`.

        `sender`, `indices` and `message_counts` are the fields of its `graphs`.
        """
        operator = forward_operator if torch.compiler.is_compiling() else _run_forward
        h_senders = h.index_select(0, sender)
        out, lse, rows = operator(h, h_senders, weight, bias, score, indices, message_counts)
        ctx.save_for_backward(out, lse, rows, h, h_senders, weight, bias, score)
        ctx.indices, ctx.message_counts = indices, message_counts
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        """Return the gradients of `h`, `weight`, `bias` and `score`, given `d_out`."""
        operator = backward_operator if torch.compiler.is_compiling() else _run_backward
        arguments: tuple[Any, ...] = (d_out, *ctx.saved_tensors, ctx.indices, ctx.message_counts)
        d_h, d_weight, d_vectors = operator(*arguments)
        d_bias, d_score = d_vectors.unbind()
        return d_h, d_weight, d_bias, d_score if ctx.needs_input_grad[3] else None, None, None, None


def _run_forward(
    h: Tensor, h_senders: Tensor, weight: Tensor, bias: Tensor, score: Tensor | None,
    indices: Sequence[Tensor], message_counts: Sequence[int],
) -> tuple[Tensor, Tensor, Tensor]:  # fmt: skip
    """Return the output, each softmax's log-sum-exp, and `rows`. `h_senders` is [E, D]."""
    gloss_ptr, incoming_ptr, incoming, _, _ = indices
    node_count, gloss_count = h.shape[0], gloss_ptr.shape[0] - 1
    out, lse, rows = _allocate_outputs(h, h_senders, weight, bias, score, indices, message_counts)
    sizes = (node_count, *message_counts)
    inputs = (h, *h_senders.split_with_sizes(message_counts))
    products = zip(sizes, inputs, weight.unbind(), rows.split_with_sizes(sizes), strict=True)
    for size, x, matrix, y in products:
        if size:
            torch.mm(x, matrix, out=y)
    arguments = (h, rows, bias, score, gloss_ptr, incoming_ptr, incoming, node_count)
    launch_kernel(forward_kernel, gloss_count, out, lse, *arguments, POOL=score is not None)
    return out, lse, rows


def _run_backward(
    d_out: Tensor, out: Tensor, lse: Tensor, rows: Tensor, h: Tensor, h_senders: Tensor,
    weight: Tensor, bias: Tensor, score: Tensor | None, indices: Sequence[Tensor],
    message_counts: Sequence[int],
) -> tuple[Tensor, Tensor, Tensor]:  # fmt: skip
    """Return the gradients of `h`, of `weight`, and of `bias` and `score` as one float32 [2, D]."""
    gloss_ptr, incoming_ptr, incoming, outgoing_ptr, outgoing = indices
    node_count, gloss_count = h.shape[0], gloss_ptr.shape[0] - 1
    d_h, d_weight, d_vectors = _allocate_gradients(d_out, out, lse, rows, h, h_senders, weight)
    glosses_per_program = gloss_count // MAX_BACKWARD_PROGRAMS + 1
    program_count = (gloss_count + glosses_per_program - 1) // glosses_per_program
    d_inputs, d_rows = rows.new_empty(rows.shape), rows.new_empty(rows.shape)
    partial_sums = d_vectors.new_empty(program_count, *d_vectors.shape)
    launch_kernel(
        backward_kernel, program_count, d_inputs, d_rows, partial_sums, d_out, out, lse,
        h, rows, bias, score, gloss_ptr, incoming_ptr, incoming,
        node_count, gloss_count, glosses_per_program, POOL=score is not None,
    )  # fmt: skip
    torch.sum(partial_sums, 0, out=d_vectors)

    sizes = (node_count, *message_counts)
    inputs = (h.T, *h_senders.T.split_with_sizes(message_counts, 1))
    d_xs, d_ys = d_inputs.split_with_sizes(sizes), d_rows.split_with_sizes(sizes)
    matrices, d_matrices = weight.mT.unbind(), d_weight.unbind()
    for index, size in enumerate(sizes):
        if size:
            torch.mm(inputs[index], d_ys[index], out=d_matrices[index])
            # The node rows already have the residual's gradient. The others are uninitialized.
            d_xs[index].addmm_(d_ys[index], matrices[index], beta=int(index == 0))
    launch_kernel(gather_kernel, node_count, d_h, d_inputs, outgoing_ptr, outgoing, node_count)
    return d_h, d_weight, d_vectors


def _allocate_outputs(
    h: Tensor, h_senders: Tensor, *arguments: Any
) -> tuple[Tensor, Tensor, Tensor]:
    """Return uninitialized results for `_run_forward`, which has the same arguments."""
    _, _, score, (gloss_ptr, *_), _ = arguments
    (node_count, width), gloss_count = h.shape, gloss_ptr.shape[0] - 1
    out = h.new_empty(node_count if score is None else gloss_count, width)
    lse = h.new_empty(0 if score is None else gloss_count, dtype=torch.float32)
    return out, lse, h.new_empty(node_count + h_senders.shape[0], width)


def _allocate_gradients(*arguments: Any) -> tuple[Tensor, Tensor, Tensor]:
    """Return the result buffers for `_run_backward`, which has the same arguments."""
    h, _, weight = arguments[4:7]
    d_vectors = h.new_empty(2, h.shape[1], dtype=torch.float32)
    return h.new_empty(h.shape), weight.new_zeros(weight.shape), d_vectors


forward_operator = torch.library.custom_op("gigr::round_forward", _run_forward, mutates_args=())
forward_operator.register_fake(_allocate_outputs)
backward_operator = torch.library.custom_op("gigr::round_backward", _run_backward, mutates_args=())
backward_operator.register_fake(_allocate_gradients)
