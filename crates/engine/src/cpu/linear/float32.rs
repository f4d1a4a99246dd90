//! Matrix products in float32.

use pulp::{Simd, WithSimd};

use super::tiles::{Matmul, TileArithmetic};

/// A float32 matrix product followed by the addition of `bias`.
pub struct Float32Matmul<'a> {
    pub matmul: Matmul<'a>,
    pub bias: &'a [f32],
}

impl WithSimd for Float32Matmul<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { matmul, bias } = self;
        match S::REGISTER_COUNT {
            32.. => matmul.compute_tiles::<_, 4>(Float32Arithmetic { simd, bias }),
            _ => matmul.compute_tiles::<_, 2>(Float32Arithmetic { simd, bias }),
        }
    }
}

struct Float32Arithmetic<'a, S> {
    simd: S,
    bias: &'a [f32],
}

impl<S: Simd> TileArithmetic for Float32Arithmetic<'_, S> {
    type Vector = S::f32s;

    #[inline(always)]
    fn multiply_add(&self, input: u32, weights: S::f32s, sums: S::f32s) -> S::f32s {
        self.simd.mul_add_e_f32s(self.simd.splat_f32s(f32::from_bits(input)), weights, sums)
    }

    #[inline(always)]
    fn finalize_sums(&self, _: usize, column: usize, sums: &mut [f32]) {
        let bias = &self.bias[column..][..sums.len()];
        sums.iter_mut().zip(bias).for_each(|(sum, bias)| *sum += bias);
    }
}
