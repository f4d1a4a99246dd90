//! Dropout fused with a residual sum.

use pulp::Arch;

use super::Float;

/// Dropout whose mask is a hash of the element index and the seed, so that the backward pass can
/// recompute the mask instead of storing it.
#[derive(Clone, Copy)]
pub struct Dropout {
    /// The probability of zeroing an element.
    pub rate: f32,
    /// The seed of the mask.
    pub seed: u32,
}

impl Dropout {
    /// Writes `residual + dropout(update)` to `output`.
    pub fn forward<T: Float>(self, residual: &[f32], update: &[T], output: &mut [f32]) {
        Arch::new().dispatch(
            #[inline(always)]
            || {
                let elements = output.iter_mut().zip(residual).zip(update);
                for (index, ((output, residual), update)) in elements.enumerate() {
                    *output = residual + self.compute_mask_factor(index) * update.to_f32();
                }
            },
        );
    }

    /// Writes the gradient of the update to `grad_update`, given `grad_output`.
    pub fn backward<T: Float>(self, grad_output: &[f32], grad_update: &mut [T]) {
        Arch::new().dispatch(
            #[inline(always)]
            || {
                let elements = grad_update.iter_mut().zip(grad_output);
                for (index, (grad_update, grad_output)) in elements.enumerate() {
                    *grad_update = T::from_f32(self.compute_mask_factor(index) * grad_output);
                }
            },
        );
    }

    /// Returns 0 if the element at `index` is dropped, and `1 / (1 - rate)` otherwise. The hash
    /// uses the mixing steps of MurmurHash3's finalizer.
    #[inline(always)]
    fn compute_mask_factor(self, index: usize) -> f32 {
        let mut hash = (index as u32).wrapping_mul(0x9e37_79b9) ^ self.seed;
        hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
        hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
        let is_dropped = hash < (self.rate * u32::MAX as f32) as u32;
        if is_dropped { 0.0 } else { (1.0 - self.rate).recip() }
    }
}
