//! Fused CPU kernels for the operations between the matrix products of a training step.
//!
//! In PyTorch, each operation takes several passes over memory, with casts between them. Here each
//! takes one pass, and computes in float32 on float32 or bfloat16 storage. The PyTorch modules
//! remain the reference: the Python tests compare with them. Results do not depend on the thread
//! count.

mod attention;
mod dropout;
mod layer_norm;
mod loss;
#[cfg(feature = "python")]
pub(crate) mod python;

pub use attention::{PackedAttention, SentenceSpan};
pub use dropout::Dropout;
pub use layer_norm::{layer_norm_backward, layer_norm_forward};
pub use loss::CrossEntropy;

/// A storage type for activations.
pub trait Float: bytemuck::Pod + Send + Sync {
    /// Returns the value as float32.
    fn to_f32(self) -> f32;
    /// Returns `value` rounded to this type, with ties to even.
    fn from_f32(value: f32) -> Self;
}

impl Float for f32 {
    #[inline(always)]
    fn to_f32(self) -> f32 {
        self
    }

    #[inline(always)]
    fn from_f32(value: f32) -> Self {
        value
    }
}

/// bfloat16: the upper 16 bits of a float32.
impl Float for u16 {
    #[inline(always)]
    fn to_f32(self) -> f32 {
        f32::from_bits(u32::from(self) << 16)
    }

    #[inline(always)]
    fn from_f32(value: f32) -> Self {
        let bits = value.to_bits();
        (bits.wrapping_add(0x7fff + (bits >> 16 & 1)) >> 16) as u16
    }
}

#[inline(always)]
fn convert_to_f32<T: Float>(input: &[T], output: &mut [f32]) {
    output.iter_mut().zip(input).for_each(|(output, input)| *output = input.to_f32());
}

#[inline(always)]
fn convert_from_f32<T: Float>(input: &[f32], output: &mut [T]) {
    output.iter_mut().zip(input).for_each(|(output, &input)| *output = T::from_f32(input));
}
