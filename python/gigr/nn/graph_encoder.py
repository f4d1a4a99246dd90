"""The graph encoder, which maps the embeddings of a gloss's nodes to one vector for the gloss."""

from typing import Literal, cast

import torch
from torch import Tensor, nn

from gigr.errors import GigrError
from gigr.nn import message_passing
from gigr.nn.cuda_graphs import to_device
from gigr.nn.graphs import GraphBatch
from gigr.parsing import GlossBatch
from gigr.serialization.settings import check_choice

Pooling = Literal["attention", "mean"]
Kernel = Literal["torch", "triton"]


class MessagePassingLayer(nn.Module):
    """The weights of one round: a self-loop matrix, then `relation_count` relation matrices.

    Each matrix is [`width`, `width`].
    """

    def __init__(self, width: int, relation_count: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(1 + relation_count, width, width))
        self.bias = nn.Parameter(torch.zeros(width))
        for matrix in self.weight.detach():
            nn.init.xavier_uniform_(matrix, gain=0.5)


class GraphEncoder(nn.Module):
    """Relation-specific message passing, followed by a weighted mean of each gloss's nodes.

    Args:
        width: The size of the node embeddings and of the result.
        relations: The number of edge labels in the scheme.
        rounds: The number of rounds of message passing.
        pooling: `attention` for learned node weights, or `mean`.
        kernel: `torch`, or `triton` for float32, float16 and bfloat16 on a GPU.
    """

    score: Tensor

    def __init__(
        self,
        width: int,
        relations: int,
        rounds: int = 1,
        pooling: Pooling = "attention",
        kernel: str = "torch",
    ) -> None:
        super().__init__()
        check_choice("pooling", pooling, Pooling)
        check_choice("kernel", kernel, Kernel)
        if rounds < 1:
            raise GigrError(f"rounds must be at least 1, got {rounds}")
        self.width, self.relations, self.kernel = width, relations, kernel
        self.rounds = nn.ModuleList(MessagePassingLayer(width, relations) for _ in range(rounds))
        # A zero `score` weights all nodes equally. Attention pooling learns it from that value.
        if pooling == "attention":
            self.score = nn.Parameter(torch.zeros(width))
        else:
            self.register_buffer("score", torch.zeros(width), persistent=False)

    def forward(self, h0: Tensor, graphs: GlossBatch | GraphBatch) -> Tensor:
        """Return a vector per gloss of `graphs`, from the node embeddings `h0` [nodes, width].

        The result is [glosses, width], and has the dtype of `h0` even under autocast.
        """
        if isinstance(graphs, GlossBatch):
            graphs = self._build_graph_batch(h0, graphs)
        device = h0.device.type
        h = h0.to(torch.get_autocast_dtype(device)) if torch.is_autocast_enabled(device) else h0
        propagate_messages = message_passing.propagate_messages
        if self.kernel == "triton":
            # Imported lazily: a checkout without symbolic links has no `gigr.kernels`.
            from gigr.kernels.fused import propagate_messages
        for round_number, layer in enumerate(cast(list[MessagePassingLayer], self.rounds), 1):
            score = self.score if round_number == len(self.rounds) else None
            h = propagate_messages(h, layer.weight.to(h.dtype), layer.bias, score, graphs)
        return h.to(h0.dtype)

    def _build_graph_batch(self, h0: Tensor, batch: GlossBatch) -> GraphBatch:
        """Validate the sizes of `h0` and `batch` first: the Triton kernel has no bounds checks."""
        if len(batch.relations) != self.relations:
            raise GigrError(
                f"this encoder has {self.relations} relations, but the scheme "
                f"{batch.scheme.name} has {len(batch.relations)}"
            )
        if h0.shape != (expected_shape := (len(batch.node_form), self.width)):
            raise GigrError(
                "the embeddings must have one row per node: "
                f"expected shape {expected_shape}, got {tuple(h0.shape)}"
            )
        return to_device(h0.device, GraphBatch.from_gloss_batch(batch))
