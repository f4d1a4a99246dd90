"""The source encoder `gigr`, which maps a batch's tokens and graphs to gloss vectors.

The baseline encoders have no parameters: their vectors are the token embeddings.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gigr.nn.graph_encoder import GraphEncoder
from gigr.nn.source_batch import NodeBatch
from gigr.serialization.model_spec import FEATURE_EMBEDDING_SCALE, MAX_NODE_POSITIONS, ModelSpec


class GlossEncoder(nn.Module):
    """The role and position embeddings and the graph encoder of `spec`, of size `width`."""

    def __init__(self, spec: ModelSpec, width: int) -> None:
        super().__init__()
        settings, scheme = spec.settings, spec.scheme
        embedding_scale = spec.pretrained.embedding_scale if spec.pretrained else 1
        self.feature_scale = FEATURE_EMBEDDING_SCALE * embedding_scale
        self.roles = nn.Embedding(len(scheme.roles), width)
        # The node position embeddings. The attribute's name is part of a stored weight's name.
        self.places = nn.Embedding(MAX_NODE_POSITIONS, width) if settings.places else None
        self.graph = GraphEncoder(width, len(scheme.relations), settings.rounds, settings.pooling)

    def forward(self, nodes: NodeBatch, token_vectors: Tensor) -> Tensor:
        """Return the pooled gloss vector of each source position in `nodes`, [positions, width].

        `token_vectors` has the embeddings of `SourceBatch.token_ids`.
        """
        forms = F.embedding_bag(
            nodes.token_index, token_vectors, nodes.token_ptr, include_last_offset=True
        )
        features = self.roles(nodes.role)
        if self.places is not None:
            features = features + self.places(nodes.position)
        pooled = self.graph(torch.add(forms, features, alpha=self.feature_scale), nodes.graphs)
        return F.embedding(nodes.gloss_index, pooled)
