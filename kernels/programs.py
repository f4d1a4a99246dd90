"""The Triton kernels and their launcher. No other module of the package imports Triton.

`rows` is [N + E, D]: a row for each node, then a row for each message. A program processes whole
glosses, one node at a time, in float32. No launch reads what it writes and no two programs write
the same row, so there are no atomics and results are deterministic. Row indices are int64.

Loops use `while`, because Triton's interpreter may reject a loaded value as a bound of `range`.
"""

# Triton interprets a kernel's annotations as its own types, so only constants are annotated.
# mypy: allow-untyped-defs

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

# Each backward program writes partial sums of the gradients of `bias` and `score`. This many
# programs saturate a large GPU, while the partial sums stay small compared with `rows`.
MAX_BACKWARD_PROGRAMS = 8192


@triton.jit
def _load_row(matrix, row, D: tl.constexpr, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    return tl.load(matrix + row * D + column, mask=column < D, other=0.0).to(tl.float32)


@triton.jit
def _store_row(matrix, row, value, D: tl.constexpr, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    tl.store(matrix + row * D + column, value.to(matrix.dtype.element_ty), mask=column < D)


@triton.jit
def _gather_rows(
    rows, message_ptr, messages, node_count, node, D: tl.constexpr, BLOCK: tl.constexpr
):
    """Return the row of `node` plus the rows of its `messages`, whose ranges are `message_ptr`."""
    total = _load_row(rows, node, D, BLOCK)
    index, end = tl.load(message_ptr + node), tl.load(message_ptr + node + 1)
    while index < end:
        total += _load_row(rows, node_count + tl.load(messages + index), D, BLOCK)
        index += 1
    return total


@triton.jit
def _scatter_rows(
    rows, message_ptr, messages, node_count, node, value, D: tl.constexpr, BLOCK: tl.constexpr
):
    """The backward pass of `_gather_rows`: write `value` to each row that it read."""
    _store_row(rows, node, value, D, BLOCK)
    index, end = tl.load(message_ptr + node), tl.load(message_ptr + node + 1)
    while index < end:
        _store_row(rows, node_count + tl.load(messages + index), value, D, BLOCK)
        index += 1


@triton.jit
def _compute_normal_cdf_pdf(x):
    """Return the standard normal CDF and PDF at `x`, by Abramowitz and Stegun's formula 26.2.17.

    Its error is under 1e-7, the precision of float32. Unlike `tl.erf`, it has no branch and shares
    its exponential with the PDF, which keeps the kernels memory-bound rather than compute-bound.
    """
    pdf = 0.3989422804014327 * tl.exp2(-0.7213475204444817 * x * x)  # exp(-x^2 / 2) / sqrt(2 pi)
    t = 1 / (1 + 0.2316419 * tl.abs(x))
    higher_terms = 1.781477937 + t * (-1.821255978 + t * 1.330274429)
    tail = pdf * t * (0.319381530 + t * (-0.356563782 + t * higher_terms))
    return tl.where(x < 0, tail, 1 - tail), pdf


@triton.jit
def _update_node(
    h, rows, bias, incoming_ptr, incoming, node_count, node, D: tl.constexpr, BLOCK: tl.constexpr
):
    """Return the new state of `node`, which is 0 in columns past `D`, and its GELU derivative."""
    residual = _load_row(h, node, D, BLOCK)
    x = _gather_rows(rows, incoming_ptr, incoming, node_count, node, D, BLOCK) + bias
    cdf, pdf = _compute_normal_cdf_pdf(x)
    return residual + x * cdf, cdf + x * pdf


@triton.jit
def _pool_nodes(
    h, rows, bias, score, incoming_ptr, incoming, node_count, node, end,
    D: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """Pool the nodes in [`node`, `end`) by online softmax. Return the vector and log-sum-exp."""
    pooled = tl.zeros([BLOCK], tl.float32)
    max_logit = tl.full([], float("-inf"), tl.float32)
    denominator = tl.zeros([], tl.float32)
    while node < end:
        state, _ = _update_node(h, rows, bias, incoming_ptr, incoming, node_count, node, D, BLOCK)
        logit = tl.sum(state * score, 0)
        new_max = tl.maximum(max_logit, logit)
        rescale, exp_logit = tl.exp(max_logit - new_max), tl.exp(logit - new_max)
        pooled = pooled * rescale + state * exp_logit
        denominator = denominator * rescale + exp_logit
        max_logit = new_max
        node += 1
    return pooled * (1 / denominator), max_logit + tl.log(denominator)


@triton.jit(do_not_specialize=["node_count"])
def forward_kernel(
    out, lse, h, rows, bias_ptr, score_ptr, gloss_ptr, incoming_ptr, incoming, node_count,
    POOL: tl.constexpr, D: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """Update the states `h` of one gloss from `rows`, and write them to `out`.

    With `POOL`, write their pooled vector to `out` instead, and its log-sum-exp to `lse`.
    """
    gloss = tl.program_id(0).to(tl.int64)
    node, end = tl.load(gloss_ptr + gloss), tl.load(gloss_ptr + gloss + 1)
    bias = _load_row(bias_ptr, 0, D, BLOCK)
    if POOL:
        score = _load_row(score_ptr, 0, D, BLOCK)
        pooled, log_sum_exp = _pool_nodes(
            h, rows, bias, score, incoming_ptr, incoming, node_count, node, end, D, BLOCK
        )
        tl.store(lse + gloss, log_sum_exp)
        _store_row(out, gloss, pooled, D, BLOCK)
    else:
        while node < end:
            state, _ = _update_node(
                h, rows, bias, incoming_ptr, incoming, node_count, node, D, BLOCK
            )
            _store_row(out, node, state, D, BLOCK)
            node += 1


@triton.jit(do_not_specialize=["node_count", "gloss_count", "glosses_per_program"])
def backward_kernel(
    d_states, d_rows, partial_sums, d_out, out, lse,
    h, rows, bias_ptr, score_ptr, gloss_ptr, incoming_ptr, incoming,
    node_count, gloss_count, glosses_per_program,
    POOL: tl.constexpr, D: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """Backpropagate `d_out` through `forward_kernel`, for `glosses_per_program` glosses.

    It writes the gradients of the new states to `d_states`, those of `rows` to `d_rows`, and this
    program's sums for the bias and the score to `partial_sums`.
    """
    program = tl.program_id(0).to(tl.int64)
    bias = _load_row(bias_ptr, 0, D, BLOCK)
    d_bias, d_score = tl.zeros([BLOCK], tl.float32), tl.zeros([BLOCK], tl.float32)
    if POOL:
        score = _load_row(score_ptr, 0, D, BLOCK)
    gloss = program * glosses_per_program
    gloss_end = tl.minimum(gloss + glosses_per_program, gloss_count)
    while gloss < gloss_end:
        node, end = tl.load(gloss_ptr + gloss), tl.load(gloss_ptr + gloss + 1)
        if POOL:
            # As in FlashAttention, the saved output and log-sum-exp avoid a second pass.
            d_pooled, pooled = _load_row(d_out, gloss, D, BLOCK), _load_row(out, gloss, D, BLOCK)
            log_sum_exp, has_multiple_nodes = tl.load(lse + gloss), end - node > 1
        while node < end:
            state, derivative = _update_node(
                h, rows, bias, incoming_ptr, incoming, node_count, node, D, BLOCK
            )
            if POOL:
                d_state = d_pooled
                if has_multiple_nodes:
                    alpha = tl.exp(tl.sum(state * score, 0) - log_sum_exp)
                    centered = state - pooled
                    d_logit = alpha * tl.sum(d_pooled * centered, 0)
                    d_state = alpha * d_pooled + d_logit * score
                    # A gloss's `d_logit` sum to 0, so centering only reduces the rounding error.
                    d_score += d_logit * centered
            else:
                d_state = _load_row(d_out, node, D, BLOCK)
            d_sum = d_state * derivative
            d_bias += d_sum
            _store_row(d_states, node, d_state, D, BLOCK)
            _scatter_rows(d_rows, incoming_ptr, incoming, node_count, node, d_sum, D, BLOCK)
            node += 1
        gloss += 1
    _store_row(partial_sums, 2 * program, d_bias, D, BLOCK)
    _store_row(partial_sums, 2 * program + 1, d_score, D, BLOCK)


@triton.jit(do_not_specialize=["node_count"])
def gather_kernel(
    out, rows, message_ptr, messages, node_count, D: tl.constexpr, BLOCK: tl.constexpr
):
    """Write one node's row of `rows` plus the rows of its `messages` to `out`."""
    node = tl.program_id(0).to(tl.int64)
    _store_row(
        out, node, _gather_rows(rows, message_ptr, messages, node_count, node, D, BLOCK), D, BLOCK
    )


def probe_device(device: torch.device) -> None:
    """Compile and run the smallest kernel on `device`, and propagate any error."""
    rows = torch.zeros(1, 16, device=device)
    indices = torch.zeros(2, dtype=torch.int64, device=device)
    launch_kernel(gather_kernel, 1, torch.empty_like(rows), rows, indices, indices, 1)


def launch_kernel(
    kernel: Any, program_count: int, out: Tensor, *arguments: Any, **flags: bool
) -> None:
    """Run `program_count` programs of `kernel` on the device of its first output, `out` [_, D].

    `arguments` and the constant `flags` follow `out`. All output tensors must be contiguous.
    """
    if program_count:
        contiguous = [x.contiguous() if isinstance(x, Tensor) else x for x in arguments]
        width = out.shape[1]
        block_size = 1 << (width - 1).bit_length()
        # Eight columns per thread measured fastest: more use too many registers to hide latency.
        warp_count = min(max(block_size // 256, 1), 8)
        with torch.cuda.device_of(out):
            kernel[(program_count,)](
                out,
                *contiguous,
                **flags,
                D=width,
                BLOCK=block_size,
                num_warps=warp_count,
                enable_fp_fusion=True,
            )
