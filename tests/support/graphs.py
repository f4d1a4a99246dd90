"""Test cases for the graph encoder: ragged batches of graphs, with random weights and inputs."""

import copy
import random
from itertools import accumulate
from types import SimpleNamespace

import numpy as np
import torch

from gigr.nn.cuda_graphs import to_device
from gigr.nn.graph_encoder import GraphEncoder
from gigr.nn.graphs import GraphBatch

RELATION_COUNT = 4


def make_star_graph(node_count, root=0):
    """Return (node_count, edges), with an edge (node, root, relation) from each other node."""
    return node_count, [(node, root, node % 2) for node in range(node_count) if node != root]


def make_random_graph(seed):
    """Return a graph that may have self-loops, parallel edges and several edges from one node."""
    randrange = random.Random(seed).randrange
    node_count = 1 + randrange(5)
    return node_count, [
        (randrange(node_count), randrange(node_count), randrange(RELATION_COUNT))
        for _ in range(randrange(8))
    ]


PRONOUN_GRAPH = 4, [(0, 2, 0), (1, 2, 1), (3, 2, 2), (1, 0, 3)]  # IX-2P-WAKE-UP
SINGLE_NODE = make_star_graph(1)

# name: (width, glosses)
CASES = {
    "empty batch": (16, []),
    "one node": (16, [SINGLE_NODE]),
    "single nodes": (16, [SINGLE_NODE] * 3),
    "no edges": (16, [(3, []), (1, []), (2, [])]),
    "long fingerspelling": (16, [make_star_graph(2), make_star_graph(40, root=1), SINGLE_NODE]),
    "mixed": (
        32,
        [SINGLE_NODE, PRONOUN_GRAPH, make_star_graph(3, root=2), SINGLE_NODE, PRONOUN_GRAPH],
    ),
    "odd width": (37, [PRONOUN_GRAPH, SINGLE_NODE, make_star_graph(2)]),
    "wide": (520, [SINGLE_NODE, PRONOUN_GRAPH]),
    "random": (24, [make_random_graph(seed) for seed in range(7)]),
}


class GraphTestCase:
    """`CASES[name]` repeated `copies` times, with a float64 encoder, input and output gradient."""

    def __init__(self, name, relation_count=RELATION_COUNT, copies=1, **encoder_options):
        width, glosses = CASES[name]
        self.glosses = glosses * copies
        self.relation_count = relation_count
        torch.manual_seed(0)
        self.encoder = GraphEncoder(width, relation_count, **encoder_options).double()
        for parameter in self.encoder.parameters():
            torch.nn.init.normal_(parameter, std=width**-0.5)
        self.h0 = torch.randn(sum(node_count for node_count, _ in self.glosses), width).double()
        self.grad_output = torch.randn(len(self.glosses), width).double()

    def build_graphs(self, device="cpu"):
        """Return the `GraphBatch` of the glosses on `device`."""
        starts = [0, *accumulate(node_count for node_count, _ in self.glosses)]
        edges = sorted(
            (start + target, start + source, relation)
            for start, (_, edges) in zip(starts, self.glosses, strict=False)
            for source, target, relation in edges
        )
        target, source, relation = np.array(edges, np.int32).reshape(-1, 3).T
        batch = SimpleNamespace(
            gloss_ptr=np.array(starts, np.int32),
            edge_ptr=np.searchsorted(target, np.arange(starts[-1] + 1)).astype(np.int32),
            edge_src=source,
            edge_relation=relation.astype(np.uint8),
            relations=range(self.relation_count),
        )
        return to_device(torch.device(device), GraphBatch.from_gloss_batch(batch))

    def run_encoder(self, forward=None, device="cpu", dtype=torch.float64, kernel="torch"):
        """Return the output of `forward(encoder, h0, graphs)` and all gradients, by name."""
        encoder = copy.deepcopy(self.encoder).to(device, dtype)
        encoder.kernel = kernel
        inputs = {"h0": self.h0.to(device, dtype, copy=True).requires_grad_()}
        inputs.update(encoder.named_parameters())
        forward = forward or GraphEncoder.__call__
        output = forward(encoder, inputs["h0"], self.build_graphs(device))
        gradients = torch.autograd.grad(output, list(inputs.values()), self.grad_output.to(output))
        return {"output": output.detach(), **dict(zip(inputs, gradients, strict=True))}

    def assert_matches_reference(self, results, tolerance):
        """Compare `results` with PyTorch in float64, within `tolerance` times the largest value."""
        for name, expected in self.run_encoder().items():
            scale = np.abs(expected.numpy()).max(initial=1)
            torch.testing.assert_close(
                results[name].cpu().double(),
                expected,
                rtol=0,
                atol=tolerance * scale,
                msg=lambda message, name=name: f"{name}: {message}",
            )
