//! The Transformer: encodes one sentence, and runs a decoder step for all active hypotheses.

use std::iter::repeat;

use aligned_vec::avec;

use super::architecture::{Architecture, LoadResult, WeightLoader, format_shape_error};
use super::layers::{Attention, FeedForward, Workspace};
use super::linear::{Epilogue, Linear};
use super::simd::AlignedFloats;
use super::stack::Stack;
use crate::beam::Beam;

/// An encoder-decoder Transformer whose weights are packed for CPU inference.
pub struct Transformer {
    /// The hidden size.
    pub width: usize,
    /// The number of token ids.
    pub vocabulary_size: usize,
    /// Shape `[vocabulary_size, width]`, already multiplied by the input scale.
    pub(super) token_embeddings: Vec<f32>,
    source_prefix: Vec<usize>,
    source_suffix: Vec<usize>,
    /// The decoder's input tokens before the start token.
    target_prefix: Vec<usize>,
    encoder: Stack,
    encoder_layers: Vec<EncoderLayer>,
    decoder: Stack,
    decoder_layers: Vec<DecoderLayer>,
    output_projection: Linear,
}

struct EncoderLayer {
    self_attention: Attention,
    feed_forward: FeedForward,
}

struct DecoderLayer {
    self_attention: Attention,
    cross_attention: Attention,
    feed_forward: FeedForward,
}

/// The key-value cache of one sentence in one decoder layer. An entry is a key row and a value row.
pub struct LayerCache {
    /// The cross-attention entries of the encoder's output.
    source_entries: AlignedFloats,
    /// The self-attention entries of the target prefix.
    prefix_entries: AlignedFloats,
    /// For each step, the token history index of its first hypothesis, and an entry per hypothesis.
    /// Entries are addressed through a hypothesis's path, so they are never reordered.
    step_entries: Vec<(usize, AlignedFloats)>,
}

impl LayerCache {
    /// Returns the self-attention entries, of `entry_size` floats, of the hypothesis with `path`.
    fn iter_entries(&self, path: &[usize], entry_size: usize) -> impl Iterator<Item = &[f32]> {
        let steps = self.step_entries.iter().zip(path);
        let generated_entries = steps.map(move |((first_index, entries), index)| {
            &entries[(index - first_index) * entry_size..][..entry_size]
        });
        self.prefix_entries.chunks(entry_size).chain(generated_entries)
    }
}

impl Transformer {
    /// Loads the backbone of `architecture` from `loader`.
    pub fn new(loader: &WeightLoader, architecture: &Architecture) -> LoadResult<Self> {
        let &Architecture { width, layer_counts, head_counts, .. } = architecture;
        // The two vocabulary matrices are the largest. Loading them first, one at a time, minimizes
        // peak memory.
        let (vocabulary_size, output_projection) = {
            let [mut weight, bias] = loader.load_affine("backbone.output", width, None)?;
            weight.iter_mut().for_each(|value| *value *= architecture.output_scale);
            (bias.len(), Linear::new(&weight, &bias, loader.int8_kernel))
        };
        let mut token_embeddings = loader.load_matrix("backbone.embedding.weight", width)?;
        if token_embeddings.len() != vocabulary_size * width {
            let row_count = token_embeddings.len() / width;
            let detail = format!("expected {vocabulary_size} rows, got {row_count}");
            return Err(format_shape_error("backbone.embedding", &detail));
        }
        token_embeddings.iter_mut().for_each(|value| *value *= architecture.input_scale);
        let load_attention =
            |name: String, head_count| Attention::new(loader, &name, architecture, head_count);
        let load_feed_forward =
            |prefix: String| FeedForward::new(loader, &(prefix + ".feed_forward"), architecture);
        let encoder_layers = (0..layer_counts[0]).map(|index| {
            let prefix = format!("backbone.encoder.{index}");
            Ok(EncoderLayer {
                self_attention: load_attention(format!("{prefix}.attention"), head_counts[0])?,
                feed_forward: load_feed_forward(prefix)?,
            })
        });
        let decoder_layers = (0..layer_counts[1]).map(|index| {
            let (prefix, head_count) = (format!("backbone.decoder.{index}"), head_counts[1]);
            Ok(DecoderLayer {
                self_attention: load_attention(format!("{prefix}.attention"), head_count)?,
                cross_attention: load_attention(format!("{prefix}.cross_attention"), head_count)?,
                feed_forward: load_feed_forward(prefix)?,
            })
        });
        let encoder_layers: Vec<_> = encoder_layers.collect::<LoadResult<_>>()?;
        let decoder_layers: Vec<_> = decoder_layers.collect::<LoadResult<_>>()?;
        let ([encoder_layer, ..], [.., decoder_layer]) = (&encoder_layers[..], &decoder_layers[..])
        else {
            return Err(format!("layer_counts must both be at least 1, got {layer_counts:?}"));
        };
        let load_stack =
            |name, attention: &Attention| Stack::new(loader, name, architecture, &attention.layout);
        let [source_prefix, source_suffix, target_prefix] = architecture.special_tokens.clone();
        Ok(Self {
            width,
            vocabulary_size,
            token_embeddings,
            source_prefix,
            source_suffix,
            target_prefix,
            encoder: load_stack("encoder", &encoder_layer.self_attention)?,
            decoder: load_stack("decoder", &decoder_layer.self_attention)?,
            encoder_layers,
            decoder_layers,
            output_projection,
        })
    }

    fn embed_token(&self, token: usize) -> &[f32] {
        &self.token_embeddings[token * self.width..][..self.width]
    }

    fn embed_tokens(&self, tokens: &[usize]) -> impl Iterator<Item = &[f32]> {
        tokens.iter().map(|&token| self.embed_token(token))
    }

    /// Encodes the embeddings `source` of one sentence in `workspace`, and returns the initial
    /// cache of each decoder layer.
    pub(super) fn encode_source(
        &self,
        source: &[f32],
        workspace: &mut Workspace,
    ) -> Vec<LayerCache> {
        let embeddings = (self.embed_tokens(&self.source_prefix))
            .chain(source.chunks(self.width))
            .chain(self.embed_tokens(&self.source_suffix));
        self.encoder.initialize_states(workspace, embeddings.enumerate());
        let mut entries = avec![];
        for EncoderLayer { self_attention, feed_forward } in &self.encoder_layers {
            self_attention.prepare_input(workspace);
            let input = &workspace.layer_input;
            self_attention.key_value.forward(input, &mut entries, Epilogue::Overwrite);
            let contexts = repeat(entries.chunks(self_attention.key_value_size())).enumerate();
            self_attention.forward(workspace, self.encoder.position_bias.as_ref(), contexts);
            feed_forward.forward(workspace);
        }
        self.encoder.finalize_states(workspace);
        let create_cache = |layer: &DecoderLayer| {
            let (projection, mut source_entries) = (&layer.cross_attention.key_value, avec![]);
            projection.forward(&workspace.layer_input, &mut source_entries, Epilogue::Overwrite);
            LayerCache { source_entries, prefix_entries: avec![], step_entries: Vec::new() }
        };
        let mut caches = Vec::from_iter(self.decoder_layers.iter().map(create_cache));
        if !self.target_prefix.is_empty() {
            self.prefill_target_prefix(&mut caches, workspace);
        }
        caches
    }

    fn prefill_target_prefix(&self, caches: &mut [LayerCache], workspace: &mut Workspace) {
        let embeddings = self.embed_tokens(&self.target_prefix);
        self.decoder.initialize_states(workspace, embeddings.enumerate());
        for (layer, cache) in self.decoder_layers.iter().zip(caches) {
            let DecoderLayer { self_attention, cross_attention, feed_forward } = layer;
            self_attention.prepare_input(workspace);
            let input = &workspace.layer_input;
            self_attention.key_value.forward(input, &mut cache.prefix_entries, Epilogue::Overwrite);
            let entries = cache.prefix_entries.chunks(self_attention.key_value_size());
            let contexts = (0..).map(|position| (position, entries.clone().take(position + 1)));
            self_attention.forward(workspace, self.decoder.position_bias.as_ref(), contexts);
            cross_attention.prepare_input(workspace);
            let source_entries = cache.source_entries.chunks(cross_attention.key_value_size());
            cross_attention.forward(workspace, None, repeat((0, source_entries)));
            feed_forward.forward(workspace);
        }
    }

    /// Runs one decoder step in `workspace`, appends to the caches in `sentences`, and writes one
    /// row of `logits` per active hypothesis.
    pub(super) fn compute_logits(
        &self,
        sentences: &mut [(&Beam, &mut Vec<LayerCache>)],
        workspace: &mut Workspace,
        logits: &mut AlignedFloats,
    ) {
        let prefix_length = self.target_prefix.len();
        let inputs = sentences.iter().flat_map(|(beam, _)| {
            beam.active.iter().map(|hypothesis| {
                (prefix_length + beam.step, self.embed_token(beam.last_token(hypothesis)))
            })
        });
        self.decoder.initialize_states(workspace, inputs);
        for (layer_index, layer) in self.decoder_layers.iter().enumerate() {
            let DecoderLayer { self_attention, cross_attention, feed_forward } = layer;
            self_attention.prepare_input(workspace);
            let Workspace { layer_input, key_values, .. } = workspace;
            self_attention.key_value.forward(layer_input, key_values, Epilogue::Overwrite);
            let (entry_size, mut remainder) = (self_attention.key_value_size(), &key_values[..]);
            for (beam, caches) in sentences.iter_mut() {
                let entries = remainder.split_off(..beam.active.len() * entry_size);
                let entries = entries.expect("key_values should have an entry per hypothesis");
                let first_index = beam.active[0].path[beam.step];
                let entries = AlignedFloats::from_slice(0, entries);
                caches[layer_index].step_entries.push((first_index, entries));
            }
            let hypotheses = sentences.iter().flat_map(|(beam, caches)| {
                beam.active.iter().map(move |hypothesis| {
                    (prefix_length + beam.step, &hypothesis.path, &caches[layer_index])
                })
            });
            let contexts = (hypotheses.clone())
                .map(|(position, path, cache)| (position, cache.iter_entries(path, entry_size)));
            self_attention.forward(workspace, self.decoder.position_bias.as_ref(), contexts);
            cross_attention.prepare_input(workspace);
            let source_contexts = hypotheses.map(|(.., cache)| {
                (0, cache.source_entries.chunks(cross_attention.key_value_size()))
            });
            cross_attention.forward(workspace, None, source_contexts);
            feed_forward.forward(workspace);
        }
        self.decoder.finalize_states(workspace);
        self.output_projection.forward(&workspace.layer_input, logits, Epilogue::Overwrite);
    }
}
