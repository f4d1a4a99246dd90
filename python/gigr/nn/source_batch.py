"""Collates parsed gloss lines into the token, node and position indices that a network reads.

PyTorch and the CPU engine read the same `SourceBatch`. It describes each distinct gloss once.
"""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gigr.nn.graphs import GraphBatch
from gigr.nn.padding import IndexArray, Padding, no_padding, pad_array
from gigr.parsing import GlossBatch
from gigr.parsing.ragged import IntArray, Ragged, get_positions, get_row_indices, get_row_pointers
from gigr.serialization.model_spec import MAX_NODE_POSITIONS, ModelSpec

_AFTER_SEPARATOR = re.compile(r"(?<=[-+])(?=\w)")


class NodeBatch(NamedTuple):
    """The graph encoder's input: N nodes with their tokens, features and graphs."""

    token_ptr: IndexArray  # [N + 1] each node's range of `token_index`
    token_index: IndexArray  # indices into `SourceBatch.token_ids`
    role: IndexArray  # [N]
    position: IndexArray  # [N] each node's position in its gloss
    graphs: GraphBatch
    gloss_index: IndexArray  # [positions] the graph of each source position


class SourceBatch(NamedTuple):
    """The concatenated source positions of a batch of non-empty sentences."""

    token_ids: IndexArray  # the tokens to embed
    token_index: IndexArray  # [positions] indices into `token_ids`
    nodes: NodeBatch | None  # None for an encoder without graphs


def collate_source(
    spec: ModelSpec,
    batch: GlossBatch,
    dropout_mask: NDArray[np.bool_] | None = None,
    padding: Padding = no_padding,
) -> tuple[SourceBatch, IntArray]:
    """Return the input of the model `spec` for `batch`, and each sentence's position count.

    `dropout_mask` marks the tokens that BPE dropout splits, and `padding` sets the array sizes.
    """
    settings, tokenizer = spec.settings, spec.form_tokenizer or spec.subwords
    units = batch.glosses if settings.encoder == "lgse" else batch.forms
    if settings.encoder == "lgse" and not settings.whole_forms:
        # As in WordPiece, a word starts after a hyphen, so DESC-GOOD shares the token of "good".
        units = [_AFTER_SEPARATOR.sub(" ", gloss) for gloss in units]
    tokens = tokenizer.apply_bpe_dropout(
        tokenizer.encode_forms(units), None if spec.form_tokenizer else dropout_mask
    )
    type_tokens = node_tokens = Ragged(np.arange(len(tokens.values)), tokens.lengths)
    if settings.encoder != "lgse":
        node_tokens = node_tokens.take(batch.types.node_form)
        position_tokens = _select_position_tokens(spec, batch.types, node_tokens)
        type_tokens = position_tokens.merge_rows(batch.types.gloss_ptr)
    gloss_tokens = type_tokens.take(batch.gloss_type)
    position_count, nodes = padding("positions", len(gloss_tokens.values)), None
    if settings.encoder == "gigr":
        gloss_index = np.repeat(batch.gloss_type.astype(np.int64), gloss_tokens.lengths)
        padded_gloss_index = pad_array(gloss_index, position_count)
        nodes = _collate_nodes(batch.types, node_tokens, padded_gloss_index, padding)
    token_ids = pad_array(tokens.values, padding("tokens", len(tokens.values)))
    lengths = gloss_tokens.merge_rows(batch.sentence_ptr).lengths
    return SourceBatch(token_ids, pad_array(gloss_tokens.values, position_count), nodes), lengths


def _select_position_tokens(spec: ModelSpec, types: GlossBatch, node_tokens: Ragged) -> Ragged:
    """Return `node_tokens` with an empty row for each node that has no source position.

    One vector cannot encode the spelling of a surname, so a gloss has several positions unless
    `whole_forms` is set.
    """
    settings = spec.settings
    if settings.encoder == "rbgd" or (settings.marker_positions and not settings.whole_forms):
        return node_tokens
    node_mask = (types.node_role == types.roles.index("lexical")) & (spec.form_tokenizer is None)
    node_mask[types.root] = True
    token_mask = node_mask[get_row_indices(node_tokens.lengths)]
    return Ragged(node_tokens.values[token_mask], node_tokens.lengths * node_mask)


def _collate_nodes(
    types: GlossBatch, node_tokens: Ragged, gloss_index: IntArray, padding: Padding
) -> NodeBatch:
    graphs = GraphBatch.from_gloss_batch(types, padding)
    node_count, token_count = len(node_tokens), len(node_tokens.values)
    padded_node_count, padded_token_count = graphs.node_count, padding("node tokens", token_count)
    token_ptr = pad_array(get_row_pointers(node_tokens.lengths), padded_node_count + 1, token_count)
    if padded_node_count > node_count:  # Distribute the padding tokens over the padding nodes.
        token_ptr[node_count:] = np.linspace(
            token_count, padded_token_count, padded_node_count - node_count + 1
        )
    position = np.minimum(get_positions(np.diff(graphs.gloss_ptr)), MAX_NODE_POSITIONS - 1)
    role = pad_array(types.node_role.astype(np.int64), padded_node_count)
    token_index = pad_array(node_tokens.values, padded_token_count)
    return NodeBatch(token_ptr, token_index, role, position, graphs, gloss_index)
