//! The hyperparameters of an encoder-decoder Transformer, and the loading of its weights.

use super::linear::{Int8Kernel, Linear};

/// The hyperparameters of a model, as computed by `gigr.serialization.architecture`.
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Architecture {
    /// The hidden size.
    pub width: usize,
    /// The number of layers in the encoder and in the decoder.
    pub layer_counts: [usize; 2],
    /// The number of attention heads in the encoder and in the decoder.
    pub head_counts: [usize; 2],
    /// Whether normalization layers are RMSNorm rather than LayerNorm.
    pub rms_norm: bool,
    /// The constant that normalization layers add to the variance.
    pub epsilon: f32,
    /// Whether normalization precedes a sublayer (pre-norm) or follows its residual sum.
    pub norm_first: bool,
    /// `relu`, `gelu`, `gelu_tanh` or `silu`.
    pub activation: String,
    /// Whether feed-forward layers multiply their activations by a gate projection.
    pub gated: bool,
    /// Whether attention scores are divided by the square root of the head size.
    pub scaled_attention: bool,
    /// Whether position embeddings are sinusoidal.
    pub sinusoidal_positions: bool,
    /// The factor applied to token embeddings.
    pub input_scale: f32,
    /// The factor applied to the output projection's weights.
    pub output_scale: f32,
    /// The factor applied to the embeddings of a node's role and position.
    pub feature_embedding_scale: f32,
    /// The source prefix, the source suffix, and the target prefix before the start token.
    pub special_tokens: [Vec<usize>; 3],
}

/// The error message names the weight that is missing or has the wrong size.
pub type LoadResult<T> = Result<T, String>;

/// Loads weights by name and validates their sizes.
pub struct WeightLoader<'a> {
    /// Returns the weight with the given name in the built-in backbone, or `None` if it is absent.
    /// Weights are read on demand, so that only one is copied at a time.
    pub read_weight: &'a dyn Fn(&str) -> LoadResult<Option<Vec<f32>>>,
    /// The kernel for int8 matrix products, or `None` for float32.
    pub int8_kernel: Option<Int8Kernel>,
}

impl WeightLoader<'_> {
    /// Returns the weight `name` as one or more rows of `width` values, or `None` if it is absent.
    pub fn load_optional(&self, name: &str, width: usize) -> LoadResult<Option<Vec<f32>>> {
        match (self.read_weight)(name)? {
            Some(values) if values.is_empty() || !values.len().is_multiple_of(width) => {
                let detail =
                    format!("expected rows of {width} values, got {} values", values.len());
                Err(format_shape_error(name, &detail))
            }
            weight => Ok(weight),
        }
    }

    /// Returns the required weight `name` as one or more rows of `width` values.
    pub fn load_matrix(&self, name: &str, width: usize) -> LoadResult<Vec<f32>> {
        let weight = self.load_optional(name, width)?;
        weight.ok_or_else(|| format_shape_error(name, "the tensor is missing"))
    }

    /// Returns the `[output_size, input_size]` matrix and the bias of the layer `name`.
    ///
    /// An absent bias is returned as zeros. If `output_size` is `None`, it is inferred.
    pub fn load_affine(
        &self,
        name: &str,
        input_size: usize,
        output_size: Option<usize>,
    ) -> LoadResult<[Vec<f32>; 2]> {
        let weight = self.load_matrix(&format!("{name}.weight"), input_size)?;
        let output_size = output_size.unwrap_or(weight.len() / input_size);
        let bias = self.load_optional(&format!("{name}.bias"), output_size)?;
        let bias = bias.unwrap_or(vec![0.0; output_size]);
        let actual = (weight.len(), bias.len());
        let expected = (output_size * input_size, output_size);
        if actual != expected {
            let detail = format!("expected (weight, bias) sizes {expected:?}, got {actual:?}");
            return Err(format_shape_error(name, &detail));
        }
        Ok([weight, bias])
    }

    /// Returns the linear layer `name`. `input_size` and `output_size` are as for
    /// [`Self::load_affine`].
    pub fn load_linear(
        &self,
        name: &str,
        input_size: usize,
        output_size: Option<usize>,
    ) -> LoadResult<Linear> {
        let [weight, bias] = self.load_affine(name, input_size, output_size)?;
        Ok(Linear::new(&weight, &bias, self.int8_kernel))
    }
}

/// Returns the error message for the invalid weight `name`, followed by `detail`.
pub fn format_shape_error(name: &str, detail: &str) -> String {
    format!("the weight {name} does not match the settings and vocabularies: {detail}")
}
