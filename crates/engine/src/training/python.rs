//! Python bindings for the fused operations. Arrays are flat, and activations are raw bytes.

use bytemuck::{cast_slice, cast_slice_mut};
use numpy::{PyArray1, PyReadonlyArray1 as InputArray, PyReadwriteArray1 as OutputArray};
use pyo3::prelude::*;

use super::{
    CrossEntropy, Dropout, Float, PackedAttention, SentenceSpan, layer_norm_backward,
    layer_norm_forward,
};

/// Fused operations on up to `max_threads` threads. Activations are bfloat16 if `is_bfloat16`, and
/// float32 otherwise.
#[pyclass(frozen)]
struct FusedOps {
    is_bfloat16: bool,
    max_threads: usize,
}

/// Evaluates `$body` with `$float` defined as the activation type of `$self`.
macro_rules! dispatch_dtype {
    ($self:ident, $float:ident, $body:expr) => {
        if $self.is_bfloat16 {
            type $float = u16;
            Ok($body)
        } else {
            type $float = f32;
            Ok($body)
        }
    };
}

impl<'py> FromPyObject<'_, 'py> for SentenceSpan {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (query_start, query_count, key_start, key_count) = object.extract()?;
        Ok(Self { query_start, query_count, key_start, key_count })
    }
}

/// The `spans`, `width`, `head_count` and `is_causal` fields of [`PackedAttention`].
type AttentionShape = (Vec<SentenceSpan>, usize, usize, bool);

fn build_attention<'a, T: Float>(
    queries: &'a InputArray<u8>,
    keys_values: &'a InputArray<u8>,
    shape: &'a AttentionShape,
) -> PyResult<PackedAttention<'a, T>> {
    let &(ref spans, width, head_count, is_causal) = shape;
    let queries = cast_slice(queries.as_slice()?);
    let keys_values = cast_slice(keys_values.as_slice()?);
    Ok(PackedAttention { queries, keys_values, spans, width, head_count, is_causal })
}

#[pymethods]
impl FusedOps {
    #[new]
    fn new(is_bfloat16: bool, max_threads: usize) -> Self {
        Self { is_bfloat16, max_threads }
    }

    /// Writes the layer normalization of `input`, with `weight` and `bias`, to `output`.
    fn layer_norm_forward(
        &self,
        input: InputArray<f32>,
        weight: InputArray<f32>,
        bias: InputArray<f32>,
        mut output: OutputArray<u8>,
    ) -> PyResult<()> {
        let (input, weight, bias) = (input.as_slice()?, weight.as_slice()?, bias.as_slice()?);
        let output = output.as_slice_mut()?;
        dispatch_dtype!(self, T, {
            layer_norm_forward::<T>(input, weight, bias, cast_slice_mut(output), self.max_threads)
        })
    }

    /// Writes `grad_input`, given `input`, `weight` and `grad_output`. Returns the gradients of the
    /// weight and the bias, concatenated.
    fn layer_norm_backward<'py>(
        &self,
        input: InputArray<'py, f32>,
        weight: InputArray<f32>,
        grad_output: InputArray<u8>,
        mut grad_input: OutputArray<f32>,
    ) -> PyResult<Bound<'py, PyArray1<f32>>> {
        let py = input.py();
        let (input, weight) = (input.as_slice()?, weight.as_slice()?);
        let (grad_output, grad_input) = (grad_output.as_slice()?, grad_input.as_slice_mut()?);
        dispatch_dtype!(self, T, {
            let grad_output = cast_slice(grad_output);
            let grad_parameters =
                layer_norm_backward::<T>(input, weight, grad_output, grad_input, self.max_threads);
            PyArray1::from_vec(py, grad_parameters)
        })
    }

    /// Writes `residual + dropout(update)` to `output`. `rate` and `seed` define the mask.
    fn dropout_add_forward(
        &self,
        residual: InputArray<f32>,
        update: InputArray<u8>,
        mut output: OutputArray<f32>,
        rate: f32,
        seed: u32,
    ) -> PyResult<()> {
        let (residual, update) = (residual.as_slice()?, update.as_slice()?);
        let (dropout, output) = (Dropout { rate, seed }, output.as_slice_mut()?);
        dispatch_dtype!(self, T, dropout.forward::<T>(residual, cast_slice(update), output))
    }

    /// Writes `grad_update` from `grad_output`, given the forward pass's `rate` and `seed`.
    fn dropout_backward(
        &self,
        grad_output: InputArray<f32>,
        mut grad_update: OutputArray<u8>,
        rate: f32,
        seed: u32,
    ) -> PyResult<()> {
        let (grad_output, grad_update) = (grad_output.as_slice()?, grad_update.as_slice_mut()?);
        let dropout = Dropout { rate, seed };
        dispatch_dtype!(self, T, dropout.backward::<T>(grad_output, cast_slice_mut(grad_update)))
    }

    /// Writes the attention of `queries` over `keys_values`, within `shape`, to `output`.
    fn attention_forward(
        &self,
        queries: InputArray<u8>,
        keys_values: InputArray<u8>,
        shape: AttentionShape,
        mut output: OutputArray<u8>,
    ) -> PyResult<()> {
        let output = output.as_slice_mut()?;
        dispatch_dtype!(self, T, {
            let attention = build_attention::<T>(&queries, &keys_values, &shape)?;
            attention.forward(cast_slice_mut(output), self.max_threads)
        })
    }

    /// Writes `grad_queries` and `grad_keys_values`, given `grad_output` and the forward pass's
    /// `queries`, `keys_values` and `shape`.
    fn attention_backward(
        &self,
        queries: InputArray<u8>,
        keys_values: InputArray<u8>,
        shape: AttentionShape,
        grad_output: InputArray<u8>,
        mut grad_queries: OutputArray<u8>,
        mut grad_keys_values: OutputArray<u8>,
    ) -> PyResult<()> {
        dispatch_dtype!(self, T, {
            build_attention::<T>(&queries, &keys_values, &shape)?.backward(
                cast_slice(grad_output.as_slice()?),
                cast_slice_mut(grad_queries.as_slice_mut()?),
                cast_slice_mut(grad_keys_values.as_slice_mut()?),
                self.max_threads,
            )
        })
    }

    /// Returns the loss for `labels`, with `label_smoothing` and the R-Drop weight `r_drop`.
    /// Overwrites each forward pass's matrix in `logits` with its gradient.
    fn compute_loss(
        &self,
        mut logits: Vec<OutputArray<u8>>,
        labels: InputArray<i64>,
        label_smoothing: f32,
        r_drop: f32,
    ) -> PyResult<f32> {
        let (criterion, labels) = (CrossEntropy { label_smoothing, r_drop }, labels.as_slice()?);
        dispatch_dtype!(self, T, {
            let logits = logits.iter_mut().map(|matrix| Ok(cast_slice_mut(matrix.as_slice_mut()?)));
            criterion.compute_loss::<T>(logits.collect::<PyResult<_>>()?, labels, self.max_threads)
        })
    }
}

/// Adds the class `FusedOps` to `module`.
pub fn register_bindings(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<FusedOps>()
}
