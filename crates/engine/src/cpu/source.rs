//! Computes source embeddings from a source batch, with the graph encoder if the model has one.

use aligned_vec::avec;

use super::activation::{Activation, apply_activation};
use super::architecture::{Architecture, LoadResult, WeightLoader};
use super::layers::add_in_place;
use super::linear::{Epilogue, Linear};
use super::simd::{add_scaled, exponentiate_logits};
use super::transformer::Transformer;

/// The concatenated source positions of several sentences, as in `gigr.nn.source_batch`.
pub struct SourceBatch {
    /// The token ids whose embeddings are looked up.
    pub token_ids: Vec<usize>,
    /// Each source position's index into `token_ids`.
    pub token_index: Vec<usize>,
    /// The graph encoder's input, or `None` if the model has no graph encoder.
    pub nodes: Option<NodeBatch>,
}

/// The graphs of a batch's distinct glosses.
pub struct NodeBatch {
    /// The offsets of each node's range in `token_index`.
    pub token_ptr: Vec<usize>,
    /// Indices into [`SourceBatch::token_ids`].
    pub token_index: Vec<usize>,
    /// Each node's role id.
    pub role: Vec<usize>,
    /// Each node's position within its gloss.
    pub position: Vec<usize>,
    /// Each source position's gloss index.
    pub gloss_index: Vec<usize>,
    /// The offsets of each gloss's range of nodes.
    pub gloss_ptr: Vec<usize>,
    /// Each message's source node. Messages are grouped by relation.
    pub sender: Vec<usize>,
    /// Each message's target node.
    pub receiver: Vec<usize>,
    /// The number of messages of each relation.
    pub message_counts: Vec<usize>,
}

/// The source embedding tables and the graph encoder.
pub struct SourceEncoder {
    width: usize,
    form_embeddings: Option<Vec<f32>>,
    role_embeddings: Vec<f32>,
    position_embeddings: Option<Vec<f32>>,
    /// For each message-passing layer, the self-loop projection and then one per relation. They use
    /// float32, because their fraction of the run time does not justify int8's rounding error.
    message_layers: Vec<Vec<Linear>>,
    pooling_query: Vec<f32>,
}

impl SourceEncoder {
    /// Loads the source encoder of `architecture` from `loader`.
    pub fn new(loader: &WeightLoader, architecture: &Architecture) -> LoadResult<Self> {
        let (width, scale) = (architecture.width, architecture.feature_embedding_scale);
        let load_scaled_table = |name: &str| -> LoadResult<_> {
            let table = loader.load_optional(name, width)?;
            Ok(table.map(|table| Vec::from_iter(table.iter().map(|value| value * scale))))
        };
        let mut message_layers = Vec::new();
        let format_name = |index: usize, suffix| format!("encoder.graph.rounds.{index}.{suffix}");
        while let Some(matrices) =
            loader.load_optional(&format_name(message_layers.len(), "weight"), width * width)?
        {
            let bias = loader.load_matrix(&format_name(message_layers.len(), "bias"), width)?;
            let zeros = vec![0.0; width];
            let projections = matrices.chunks(width * width).enumerate().map(|(index, matrix)| {
                let columns = (0..width).flat_map(|column| matrix[column..].iter().step_by(width));
                let bias = if index == 0 { &bias[..width] } else { &zeros };
                Linear::new(&Vec::from_iter(columns.copied()), bias, None)
            });
            message_layers.push(projections.collect());
        }
        Ok(Self {
            width,
            form_embeddings: loader.load_optional("forms.embed.weight", width)?,
            role_embeddings: load_scaled_table("encoder.roles.weight")?.unwrap_or_default(),
            position_embeddings: load_scaled_table("encoder.places.weight")?,
            message_layers,
            pooling_query: (loader.load_optional("encoder.graph.score", width)?)
                .unwrap_or(vec![0.0; width]),
        })
    }

    /// Returns the `[position, width]` embeddings of `batch`. A model without form embeddings uses
    /// the token embeddings of `backbone`.
    pub fn embed_source(&self, batch: &SourceBatch, backbone: &Transformer) -> Vec<f32> {
        let table = self.form_embeddings.as_ref().unwrap_or(&backbone.token_embeddings);
        let token_embeddings = self.gather_rows(table, &batch.token_ids);
        let source_embeddings = self.gather_rows(&token_embeddings, &batch.token_index);
        let Some(nodes) = &batch.nodes else { return source_embeddings };
        let mut states = self.embed_nodes(nodes, &token_embeddings);
        for projections in &self.message_layers {
            self.pass_messages(projections, nodes, &mut states);
        }
        let mut output =
            self.gather_rows(&self.pool_nodes(&states, &nodes.gloss_ptr), &nodes.gloss_index);
        if self.form_embeddings.is_none() {
            for (gloss_value, token_value) in output.iter_mut().zip(source_embeddings) {
                *gloss_value = (*gloss_value + token_value) / 2.0;
            }
        }
        output
    }

    fn gather_rows(&self, table: &[f32], indices: &[usize]) -> Vec<f32> {
        let rows = indices.iter().map(|index| &table[index * self.width..][..self.width]);
        Vec::from_iter(rows).concat()
    }

    fn embed_nodes(&self, nodes: &NodeBatch, token_embeddings: &[f32]) -> Vec<f32> {
        let mut states = self.gather_rows(&self.role_embeddings, &nodes.role);
        if let Some(position_embeddings) = &self.position_embeddings {
            add_in_place(&mut states, &self.gather_rows(position_embeddings, &nodes.position));
        }
        let token_ranges = nodes.token_ptr.array_windows();
        for (state, &[start, end]) in states.chunks_mut(self.width).zip(token_ranges) {
            let token_weight = ((end - start) as f32).recip();
            for index in &nodes.token_index[start..end] {
                add_scaled(state, token_weight, &token_embeddings[index * self.width..]);
            }
        }
        states
    }

    fn pass_messages(&self, projections: &[Linear], nodes: &NodeBatch, states: &mut [f32]) {
        let (mut updates, mut messages, mut offset) = (avec![], avec![], 0);
        projections[0].forward(states, &mut updates, Epilogue::Overwrite);
        for (projection, &message_count) in projections[1..].iter().zip(&nodes.message_counts) {
            let sender_states = self.gather_rows(states, &nodes.sender[offset..][..message_count]);
            projection.forward(&sender_states, &mut messages, Epilogue::Overwrite);
            for (message, receiver) in messages.chunks(self.width).zip(&nodes.receiver[offset..]) {
                add_in_place(&mut updates[receiver * self.width..], message);
            }
            offset += message_count;
        }
        apply_activation(Activation::Gelu, &mut updates);
        add_in_place(states, &updates);
    }

    /// Returns one vector per range of `gloss_ptr`: the attention-weighted mean of its `states`.
    fn pool_nodes(&self, states: &[f32], gloss_ptr: &[usize]) -> Vec<f32> {
        let mut output = vec![0.0; (gloss_ptr.len() - 1) * self.width];
        for (row, &[start, end]) in output.chunks_mut(self.width).zip(gloss_ptr.array_windows()) {
            let node_states = states[start * self.width..end * self.width].chunks(self.width);
            let compute_score = |state: &[f32]| {
                state.iter().zip(&self.pooling_query).map(|(value, query)| value * query).sum()
            };
            let mut weights: Vec<f32> = node_states.clone().map(compute_score).collect();
            let normalizer = exponentiate_logits(&mut weights).recip();
            for (state, weight) in node_states.zip(weights) {
                add_scaled(row, weight * normalizer, state);
            }
        }
        output
    }
}
