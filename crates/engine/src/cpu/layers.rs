//! Transformer sublayers. Their input rows may belong to any number of sentences.

use aligned_vec::avec;
use pulp::Arch;

use super::activation::{Activation, apply_activation};
use super::architecture::{Architecture, LoadResult, WeightLoader, format_shape_error};
use super::attention::{HeadLayout, PositionBias};
use super::linear::{Epilogue, Linear};
use super::simd::{AlignedFloats, normalize_rows};

/// Activation buffers, reused across layers and steps.
pub struct Workspace {
    /// The residual stream, with a row per position.
    pub hidden_states: AlignedFloats,
    /// The input of the current sublayer: `hidden_states`, normalized in a pre-norm model.
    pub layer_input: AlignedFloats,
    queries: AlignedFloats,
    pub key_values: AlignedFloats,
    feed_forward_states: AlignedFloats,
    scores: AlignedFloats,
}

impl Default for Workspace {
    fn default() -> Self {
        let [hidden_states, layer_input, queries, key_values, feed_forward_states, scores] =
            std::array::from_fn(|_| avec![]);
        Self { hidden_states, layer_input, queries, key_values, feed_forward_states, scores }
    }
}

impl Workspace {
    /// Copies `hidden_states` to `layer_input`.
    pub fn copy_states_to_input(&mut self) {
        self.layer_input.clear();
        self.layer_input.extend_from_slice(&self.hidden_states);
    }
}

/// Adds `update` to `values` element-wise, up to the length of the shorter one.
pub fn add_in_place(values: &mut [f32], update: &[f32]) {
    values.iter_mut().zip(update).for_each(|(value, update)| *value += update);
}

/// A LayerNorm or RMSNorm layer.
pub struct Norm {
    weight: Vec<f32>,
    bias: Vec<f32>,
    is_rms: bool,
    epsilon: f32,
    is_pre_norm: bool,
}

impl Norm {
    /// Loads the layer `name` of `architecture` from `loader`.
    pub fn new(loader: &WeightLoader, name: &str, architecture: &Architecture) -> LoadResult<Self> {
        let &Architecture { width, rms_norm, epsilon, norm_first, .. } = architecture;
        let [weight, bias] = loader.load_affine(name, 1, Some(width))?;
        Ok(Self { weight, bias, is_rms: rms_norm, epsilon, is_pre_norm: norm_first })
    }

    /// Loads the layer `name` of `architecture` from `loader`, or returns `None` if it is absent.
    pub fn load_optional(
        loader: &WeightLoader,
        name: &str,
        architecture: &Architecture,
    ) -> LoadResult<Option<Self>> {
        let weight = loader.load_optional(&format!("{name}.weight"), 1)?;
        weight.map(|_| Self::new(loader, name, architecture)).transpose()
    }

    /// Writes the normalized hidden states of `workspace` to its `layer_input`.
    pub fn normalize_to_input(&self, workspace: &mut Workspace) {
        let Workspace { hidden_states, layer_input, .. } = workspace;
        let Self { weight, bias, is_rms, epsilon, .. } = self;
        layer_input.resize(hidden_states.len(), 0.0);
        normalize_rows(hidden_states, weight, bias, *is_rms, *epsilon, layer_input);
    }

    /// Normalizes the hidden states of `workspace`. Overwrites its `layer_input`.
    pub fn normalize_in_place(&self, workspace: &mut Workspace) {
        self.normalize_to_input(workspace);
        std::mem::swap(&mut workspace.hidden_states, &mut workspace.layer_input);
    }

    fn apply_pre_norm(&self, workspace: &mut Workspace) {
        if self.is_pre_norm {
            self.normalize_to_input(workspace);
        } else {
            workspace.copy_states_to_input();
        }
    }

    fn apply_post_norm(&self, workspace: &mut Workspace) {
        if !self.is_pre_norm {
            self.normalize_in_place(workspace);
        }
    }
}

/// A multi-head attention sublayer, with its normalization and residual connection.
pub struct Attention {
    pub layout: HeadLayout,
    norm: Norm,
    query: Linear,
    pub key_value: Linear,
    output: Linear,
}

impl Attention {
    /// Loads the sublayer `name` of `architecture`, with `head_count` heads, from `loader`.
    pub fn new(
        loader: &WeightLoader,
        name: &str,
        architecture: &Architecture,
        head_count: usize,
    ) -> LoadResult<Self> {
        let (width, qualify_name) = (architecture.width, |suffix| format!("{name}.{suffix}"));
        let query = loader.load_affine(&qualify_name("query"), width, None)?;
        let inner_size = query[1].len();
        if !inner_size.is_multiple_of(head_count) {
            let detail =
                format!("expected a multiple of {head_count} query rows, got {inner_size}");
            return Err(format_shape_error(name, &detail));
        }
        let layout =
            HeadLayout::new(Arch::new(), inner_size, head_count, architecture.scaled_attention);
        let build_projection = |[weight, bias]: [Vec<f32>; 2]| {
            let weight = layout.interleave_heads(&weight, width);
            Linear::new(&weight, &layout.interleave_heads(&bias, 1), loader.int8_kernel)
        };
        let key_value = loader.load_affine(&qualify_name("key_value"), width, Some(2 * inner_size));
        let key_value = build_projection(key_value?);
        let [weight, bias] =
            loader.load_affine(&qualify_name("output"), inner_size, Some(width))?;
        let output = Linear::new(&layout.interleave_heads(&weight, 1), &bias, loader.int8_kernel);
        let norm = Norm::new(loader, &qualify_name("norm"), architecture)?;
        Ok(Self { layout, norm, query: build_projection(query), key_value, output })
    }

    /// Returns the number of floats in one position's key row and value row together.
    pub fn key_value_size(&self) -> usize {
        2 * self.layout.row_size
    }

    /// Fills the `layer_input` of `workspace`. Must precede [`Self::forward`].
    pub fn prepare_input(&self, workspace: &mut Workspace) {
        self.norm.apply_pre_norm(workspace);
    }

    /// Adds the attention output, with an optional position `bias`, to the hidden states of
    /// `workspace`. `contexts` yields each row's position and the keys and values it attends to.
    pub fn forward<'a>(
        &self,
        workspace: &mut Workspace,
        bias: Option<&PositionBias>,
        contexts: impl Iterator<Item = (usize, impl Iterator<Item = &'a [f32]>)>,
    ) {
        let Workspace { hidden_states, layer_input, queries, scores, .. } = workspace;
        self.query.forward(layer_input, queries, Epilogue::Overwrite);
        let mut key_values = Vec::new();
        for (row, (position, context)) in queries.chunks_mut(self.layout.row_size).zip(contexts) {
            key_values.clear();
            key_values.extend(context);
            let bias = bias.map(|bias| (bias, position));
            self.layout.compute_attention(row, &key_values, bias, scores);
        }
        self.output.forward(queries, hidden_states, Epilogue::Add);
        self.norm.apply_post_norm(workspace);
    }
}

/// A feed-forward sublayer, with its normalization and residual connection.
pub struct FeedForward {
    norm: Norm,
    activation: Activation,
    up_projection: Linear,
    gate_projection: Option<Linear>,
    down_projection: Linear,
}

impl FeedForward {
    /// Loads the sublayer `name` of `architecture` from `loader`.
    pub fn new(loader: &WeightLoader, name: &str, architecture: &Architecture) -> LoadResult<Self> {
        let (width, qualify_name) = (architecture.width, |suffix| format!("{name}.{suffix}"));
        let up_projection = loader.load_linear(&qualify_name("up"), width, None)?;
        let inner_size = up_projection.output_size;
        let load_gate = || loader.load_linear(&qualify_name("gate"), width, Some(inner_size));
        let gate_projection = architecture.gated.then(load_gate);
        Ok(Self {
            norm: Norm::new(loader, &qualify_name("norm"), architecture)?,
            activation: Activation::from_name(&architecture.activation)?,
            down_projection: loader.load_linear(&qualify_name("down"), inner_size, Some(width))?,
            gate_projection: gate_projection.transpose()?,
            up_projection,
        })
    }

    /// Adds the sublayer's output to the hidden states of `workspace`.
    pub fn forward(&self, workspace: &mut Workspace) {
        self.norm.apply_pre_norm(workspace);
        let Workspace { hidden_states, layer_input, feed_forward_states, .. } = workspace;
        if self.activation == Activation::Relu {
            self.up_projection.forward(layer_input, feed_forward_states, Epilogue::Relu);
        } else {
            self.up_projection.forward(layer_input, feed_forward_states, Epilogue::Overwrite);
            apply_activation(self.activation, feed_forward_states);
        }
        if let Some(gate_projection) = &self.gate_projection {
            gate_projection.forward(layer_input, feed_forward_states, Epilogue::Multiply);
        }
        self.down_projection.forward(feed_forward_states, hidden_states, Epilogue::Add);
        self.norm.apply_post_norm(workspace);
    }
}
