//! Matrix products in int8. Weights are quantized symmetrically per output channel, and inputs
//! asymmetrically per row.

use std::marker::PhantomData;

use bytemuck::{Pod, cast_slice_mut};
use pulp::{Arch, Simd};

use super::super::simd::{ROUNDING_BIAS, find_min_max};
use super::tiles::{Matmul, TileArithmetic};

/// Quantization parameters: a byte represents `offset + scale * byte`.
#[derive(Clone, Copy)]
pub struct Quantization {
    pub offset: f32,
    pub scale: f32,
}

/// Quantizes one output channel's weights `row` to [-127, 127], packed four to each of `words`.
/// Returns the scale and the sum of the quantized weights.
#[pulp::with_simd(quantize_weights = Arch::new())]
#[inline(always)]
pub fn quantize_weights_simd<'a, S: Simd>(
    simd: S,
    row: &'a [f32],
    words: &'a mut [u32],
) -> [f32; 2] {
    let (min, max) = find_min_max(simd, row);
    let scale = (max.max(-min) / 127.0).max(f32::MIN_POSITIVE);
    quantize_row(row, Quantization { offset: 0.0, scale }, 0, words);
    let sum: i32 = cast_slice_mut::<_, i8>(words).iter().map(|&byte| i32::from(byte)).sum();
    [scale, sum as f32]
}

/// Quantizes each row of `input_size` values in `input` to the 256 values from `min_byte`, packed
/// four to each of `words`. Returns each row's quantization parameters.
#[pulp::with_simd(quantize_inputs = Arch::new())]
#[inline(always)]
pub fn quantize_inputs_simd<'a, S: Simd>(
    simd: S,
    input: &'a [f32],
    input_size: usize,
    min_byte: i8,
    words: &'a mut [u32],
) -> Vec<Quantization> {
    let mut quantizations = Vec::with_capacity(input.len() / input_size);
    for row in input.chunks(input_size) {
        let (min, max) = find_min_max(simd, row);
        let scale = ((max - min) / 255.0).max(f32::MIN_POSITIVE);
        quantizations.push(Quantization { offset: min, scale });
    }
    let rows = input.chunks(input_size).zip(words.chunks_mut(input_size.div_ceil(4)));
    for ((row, row_words), quantization) in rows.zip(&mut quantizations) {
        quantize_row(row, *quantization, min_byte, row_words);
        quantization.offset -= quantization.scale * f32::from(min_byte);
    }
    quantizations
}

#[inline(always)]
fn quantize_row(row: &[f32], quantization: Quantization, byte_offset: i8, words: &mut [u32]) {
    let inverse_scale = quantization.scale.recip();
    let shift = ROUNDING_BIAS + f32::from(byte_offset);
    for (byte, value) in cast_slice_mut::<_, u8>(words).iter_mut().zip(row) {
        *byte = ((value - quantization.offset) * inverse_scale + shift).to_bits() as u8;
    }
}

/// Converts the integer sums of a product to floats. `input_quantizations` is indexed by row, and
/// the other fields by output channel.
pub struct Dequantizer<'a> {
    pub input_quantizations: &'a [Quantization],
    pub weight_scales: &'a [f32],
    pub weight_sums: &'a [f32],
    pub bias: &'a [f32],
}

impl Dequantizer<'_> {
    /// Computes `matmul` in tiles that are `VECTORS` SIMD vectors wide, and dequantizes the result.
    ///
    /// `add_dot_products(input, weights, sums)` adds to each lane of `sums` the dot product of the
    /// four bytes of `input` with the four bytes in that lane of `weights`.
    #[inline(always)]
    pub fn run_matmul<T: Pod, const VECTORS: usize>(
        self,
        matmul: Matmul,
        add_dot_products: impl Fn(u32, T, T) -> T,
    ) {
        let arithmetic =
            Int8Arithmetic { dequantizer: self, add_dot_products, vector_type: PhantomData };
        matmul.compute_tiles::<_, VECTORS>(arithmetic);
    }
}

struct Int8Arithmetic<'a, T, F> {
    dequantizer: Dequantizer<'a>,
    add_dot_products: F,
    vector_type: PhantomData<T>,
}

impl<T: Pod, F: Fn(u32, T, T) -> T> TileArithmetic for Int8Arithmetic<'_, T, F> {
    type Vector = T;

    #[inline(always)]
    fn multiply_add(&self, input: u32, weights: T, sums: T) -> T {
        (self.add_dot_products)(input, weights, sums)
    }

    #[inline(always)]
    fn finalize_sums(&self, row: usize, column: usize, sums: &mut [f32]) {
        let Dequantizer { input_quantizations, weight_scales, weight_sums, bias } =
            self.dequantizer;
        let columns = column..column + sums.len();
        let weight_scales = &weight_scales[columns.clone()];
        let weight_sums = &weight_sums[columns.clone()];
        let (bias, Quantization { offset, scale }) = (&bias[columns], input_quantizations[row]);
        for (index, sum) in sums.iter_mut().enumerate() {
            let dot_product = sum.to_bits() as i32 as f32 * scale + offset * weight_sums[index];
            *sum = dot_product * weight_scales[index] + bias[index];
        }
    }
}
