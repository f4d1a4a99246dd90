//! The input and output stages of an encoder or decoder stack: positions and outer normalization.

use super::architecture::{Architecture, LoadResult, WeightLoader};
use super::attention::{HeadLayout, PositionBias};
use super::layers::{Norm, Workspace, add_in_place};

/// The number of sinusoidal position embeddings that are precomputed.
const PRECOMPUTED_POSITION_COUNT: usize = 256;

/// The parameters of an encoder or decoder that do not belong to one of its layers.
pub struct Stack {
    width: usize,
    is_sinusoidal: bool,
    /// Shape `[position, width]`. Positions beyond a learned table use its last row.
    position_embeddings: Vec<f32>,
    pub position_bias: Option<PositionBias>,
    input_norm: Option<Norm>,
    output_norm: Option<Norm>,
}

impl Stack {
    /// Loads the stack `name` ("encoder" or "decoder") of `architecture` from `loader`. `layout` is
    /// the head layout of its self-attention.
    pub fn new(
        loader: &WeightLoader,
        name: &str,
        architecture: &Architecture,
        layout: &HeadLayout,
    ) -> LoadResult<Self> {
        let (width, is_sinusoidal) = (architecture.width, architecture.sinusoidal_positions);
        let qualify_name = |suffix| format!("backbone.{name}_{suffix}");
        let position_embeddings = match loader.load_optional(&qualify_name("positions"), width)? {
            None if is_sinusoidal => (0..PRECOMPUTED_POSITION_COUNT)
                .flat_map(|position| compute_sinusoid(position, width))
                .collect(),
            table => table.unwrap_or_default(),
        };
        let bias_table = loader.load_optional(&qualify_name("bias"), layout.head_count)?;
        Ok(Self {
            width,
            is_sinusoidal,
            position_embeddings,
            position_bias: bias_table.map(|table| layout.build_position_bias(&table)),
            input_norm: Norm::load_optional(loader, &qualify_name("first_norm"), architecture)?,
            output_norm: Norm::load_optional(loader, &qualify_name("norm"), architecture)?,
        })
    }

    /// Sets the hidden states of `workspace` from `inputs`, which yields (position, embedding).
    pub fn initialize_states<'a>(
        &self,
        workspace: &mut Workspace,
        inputs: impl Iterator<Item = (usize, &'a [f32])>,
    ) {
        let (width, table_length) = (self.width, self.position_embeddings.len() / self.width);
        let states = &mut workspace.hidden_states;
        states.clear();
        for (position, embedding) in inputs {
            let row_start = states.len();
            states.extend_from_slice(embedding);
            if self.is_sinusoidal && position >= table_length {
                add_in_place(&mut states[row_start..], &compute_sinusoid(position, width));
            } else if table_length > 0 {
                let table_offset = position.min(table_length - 1) * width;
                add_in_place(&mut states[row_start..], &self.position_embeddings[table_offset..]);
            }
        }
        if let Some(norm) = &self.input_norm {
            norm.normalize_in_place(workspace);
        }
    }

    /// Writes the stack's output to the `layer_input` of `workspace`.
    pub fn finalize_states(&self, workspace: &mut Workspace) {
        match &self.output_norm {
            Some(norm) => norm.normalize_to_input(workspace),
            None => workspace.copy_states_to_input(),
        }
    }
}

/// Returns the embedding of `position`, with `width` values. As in M2M100, positions start at 2.
fn compute_sinusoid(position: usize, width: usize) -> Vec<f32> {
    let half_width = width / 2;
    let compute_frequency = |index| 1e4_f32.powf(-(index as f32) / (half_width - 1) as f32);
    let angles = (0..half_width).map(|index| (position + 2) as f32 * compute_frequency(index));
    let (sines, cosines): (Vec<_>, Vec<_>) = angles.map(f32::sin_cos).unzip();
    [sines, cosines, vec![0.0; width % 2]].concat()
}
