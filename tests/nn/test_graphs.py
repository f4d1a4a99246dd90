"""`GraphBatch` built from the parser's output."""

import torch

from gigr.nn.cuda_graphs import to_device
from gigr.nn.graph_encoder import GraphEncoder
from gigr.nn.graphs import GraphBatch
from gigr.parsing import parse_batch


def test_each_parsed_edge_becomes_one_message():
    batch = parse_batch(["IX-2P-WAKE-UP HOUSE", "", "A+R+M"])
    graphs = GraphBatch.from_gloss_batch(batch)
    relations = [
        relation
        for relation, count in zip(batch.relations, graphs.message_counts, strict=True)
        for _ in range(count)
    ]
    messages = zip(graphs.sender.tolist(), graphs.receiver.tolist(), relations, strict=True)
    assert set(messages) == {
        (0, 2, "reference"),
        (1, 2, "agreement"),
        (1, 0, "rel_agreement"),
        (3, 2, "modification"),
        (6, 5, "compound"),
        (7, 5, "compound"),
    }
    assert graphs.node_gloss.tolist() == [0, 0, 0, 0, 1, 2, 2, 2]


def test_blank_lines_encode_to_empty_tensor():
    batch = parse_batch(["", " "]).types
    encoder = GraphEncoder(8, len(batch.relations))
    graphs = to_device(torch.device("cpu"), GraphBatch.from_gloss_batch(batch))
    assert encoder(torch.empty(0, 8), graphs).shape == (0, 8)
