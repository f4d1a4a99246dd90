"""A batch of gloss graphs, with the indices that message passing needs."""

from typing import NamedTuple, Self

import numpy as np

from gigr.nn.padding import IndexArray, Padding, no_padding
from gigr.parsing import GlossBatch
from gigr.parsing.ragged import IntArray, get_row_indices, get_row_pointers


class GraphBatch(NamedTuple):
    """G glosses with N nodes and E edges. Each gloss has a node, and no edge joins two glosses.

    Each edge carries one message. Messages are sorted by relation, so one matrix product computes
    all messages of a relation.
    """

    gloss_ptr: IndexArray  # [G + 1] each gloss's range of nodes
    node_gloss: IndexArray  # [N] each node's gloss
    sender: IndexArray  # [E] each message's source node
    receiver: IndexArray  # [E] each message's target node
    incoming_ptr: IndexArray  # [N + 1] each node's range of `incoming`
    incoming: IndexArray  # [E] message indices, sorted by receiver
    outgoing_ptr: IndexArray  # [N + 1] each node's range of `outgoing`
    outgoing: IndexArray  # [E] message indices, sorted by sender
    message_counts: tuple[int, ...]  # Per relation. On the host, so reading needs no device sync.

    @classmethod
    def from_gloss_batch(cls, batch: GlossBatch, padding: Padding = no_padding) -> Self:
        """Return the graphs of all glosses in `batch`, which is usually another batch's `types`.

        `padding` sets the padded numbers of glosses, nodes and messages.
        """
        sizes, relation = np.diff(batch.gloss_ptr), batch.edge_relation
        sender, receiver = batch.edge_src, get_row_indices(np.diff(batch.edge_ptr))
        counts = np.bincount(relation, minlength=len(batch.relations))
        if padding is not no_padding:
            # Pad with extra glosses that have only self-loops, and whose output is never read.
            gloss_count, node_count = len(sizes), int(sizes.sum())
            extra_glosses = padding("glosses", gloss_count + 1) - gloss_count
            non_root_count = node_count - gloss_count
            extra_nodes = extra_glosses + padding("non-root nodes", non_root_count) - non_root_count
            extra_messages = [
                padding(f"relation {index}", count) - count
                for index, count in enumerate(counts.tolist())
            ]
            loops = node_count + np.arange(sum(extra_messages)) % extra_nodes
            sizes = np.concatenate([sizes, np.bincount(np.arange(extra_nodes) % extra_glosses)])
            sender, receiver = np.concatenate([sender, loops]), np.concatenate([receiver, loops])
            loop_relations = get_row_indices(np.array(extra_messages, np.int64))
            relation = np.concatenate([relation, loop_relations])
            counts = counts + extra_messages
        order, node_gloss = np.argsort(relation, kind="stable"), get_row_indices(sizes)
        sender, receiver = sender[order].astype(np.int64), receiver[order]
        return cls(
            get_row_pointers(sizes),
            node_gloss,
            sender,
            receiver,
            *_group_messages_by_node(receiver, len(node_gloss)),
            *_group_messages_by_node(sender, len(node_gloss)),
            tuple(counts.tolist()),
        )

    @property
    def gloss_count(self) -> int:
        """The number of glosses, G, including padding."""
        return self.gloss_ptr.shape[0] - 1

    @property
    def node_count(self) -> int:
        """The number of nodes, N, including padding."""
        return self.node_gloss.shape[0]


def _group_messages_by_node(message_nodes: IntArray, node_count: int) -> tuple[IntArray, IntArray]:
    """Return CSR row pointers and message indices, where message `i` has `message_nodes[i]`."""
    row_pointers = get_row_pointers(np.bincount(message_nodes, minlength=node_count))
    return row_pointers, np.argsort(message_nodes, kind="stable")
