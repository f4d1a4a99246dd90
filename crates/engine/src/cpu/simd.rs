//! SIMD operations on slices of floats.
//!
//! `pulp::with_simd` generates a wrapper for each `*_simd` function, which dispatches to the widest
//! instruction set that the CPU supports.

use std::f32::consts::LOG2_E;

use pulp::{Arch, Simd};

/// Floats aligned to a cache line, so that a SIMD load rarely spans two cache lines.
pub type AlignedFloats = aligned_vec::AVec<f32>;

/// 1.5 * 2^23. Adding it to a float leaves the nearest integer in the low mantissa bits.
pub const ROUNDING_BIAS: f32 = 12_582_912.0;
/// The number of floats in the widest SIMD vector.
pub const MAX_LANES: usize = 16;

/// Normalizes each row of `input` into `output`, with `weight`, `bias` and `epsilon`.
///
/// If `is_rms`, the mean is not subtracted.
#[pulp::with_simd(normalize_rows = Arch::new())]
#[inline(always)]
pub fn normalize_rows_simd<'a, S: Simd>(
    simd: S,
    input: &'a [f32],
    weight: &'a [f32],
    bias: &'a [f32],
    is_rms: bool,
    epsilon: f32,
    output: &'a mut [f32],
) {
    let width = weight.len();
    for (input_row, row) in input.chunks(width).zip(output.chunks_mut(width)) {
        let mean = if is_rms { 0.0 } else { compute_sum(simd, input_row) / width as f32 };
        row.iter_mut().zip(input_row).for_each(|(value, input)| *value = input - mean);
        let scale = (compute_dot_product(simd, row, row) / width as f32 + epsilon).sqrt().recip();
        for ((value, weight), bias) in row.iter_mut().zip(weight).zip(bias) {
            *value = *value * scale * weight + bias;
        }
    }
}

/// Returns the index of the first element of `values` that exceeds `threshold`.
#[pulp::with_simd(find_first_above = Arch::new())]
#[inline(always)]
pub fn find_first_above_simd<S: Simd>(simd: S, values: &[f32], threshold: f32) -> Option<usize> {
    for (block_index, block) in values.chunks(4 * MAX_LANES).enumerate() {
        if find_min_max(simd, block).1 > threshold {
            let offset = block.iter().position(|&value| value > threshold)?;
            return Some(block_index * 4 * MAX_LANES + offset);
        }
    }
    None
}

/// Returns the dot product of `left` and `right`.
#[inline(always)]
pub fn compute_dot_product<S: Simd>(simd: S, left: &[f32], right: &[f32]) -> f32 {
    let (left_vectors, left_remainder) = S::as_simd_f32s(left);
    let (right_vectors, right_remainder) = S::as_simd_f32s(right);
    let mut sums = simd.splat_f32s(0.0);
    for (&left, &right) in left_vectors.iter().zip(right_vectors) {
        sums = simd.mul_add_e_f32s(left, right, sums);
    }
    let remaining_pairs = left_remainder.iter().zip(right_remainder);
    remaining_pairs.fold(simd.reduce_sum_f32s(sums), |sum, (left, right)| sum + left * right)
}

/// Returns the sum of `values`.
#[inline(always)]
pub fn compute_sum<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let ((vectors, remainder), mut sums) = (S::as_simd_f32s(values), simd.splat_f32s(0.0));
    for &vector in vectors {
        sums = simd.add_f32s(sums, vector);
    }
    simd.reduce_sum_f32s(sums) + remainder.iter().sum::<f32>()
}

/// Returns the minimum and the maximum of `values`.
#[inline(always)]
pub fn find_min_max<S: Simd>(simd: S, values: &[f32]) -> (f32, f32) {
    let (vectors, remainder) = S::as_simd_f32s(values);
    let mut minima = simd.splat_f32s(f32::INFINITY);
    let mut maxima = simd.splat_f32s(-f32::INFINITY);
    for &vector in vectors {
        (minima, maxima) = (simd.min_f32s(minima, vector), simd.max_f32s(maxima, vector));
    }
    let bounds = (simd.reduce_min_f32s(minima), simd.reduce_max_f32s(maxima));
    remainder.iter().fold(bounds, |(min, max), &value| (min.min(value), max.max(value)))
}

/// Adds `scale` times the first `output.len()` elements of `input` to `output`.
#[pulp::with_simd(add_scaled = Arch::new())]
#[inline(always)]
pub fn add_scaled_simd<'a, S: Simd>(simd: S, output: &'a mut [f32], scale: f32, input: &'a [f32]) {
    let (input_vectors, input_remainder) = S::as_simd_f32s(&input[..output.len()]);
    let (output_vectors, output_remainder) = S::as_mut_simd_f32s(output);
    for (output, &input) in output_vectors.iter_mut().zip(input_vectors) {
        *output = simd.mul_add_e_f32s(simd.splat_f32s(scale), input, *output);
    }
    let remaining_pairs = output_remainder.iter_mut().zip(input_remainder);
    remaining_pairs.for_each(|(output, input)| *output += scale * input);
}

/// Replaces each element of `logits` with `exp(logit - max(logits))`, and returns their sum.
#[pulp::with_simd(exponentiate_logits = Arch::new())]
#[inline(always)]
pub fn exponentiate_logits_simd<S: Simd>(simd: S, logits: &mut [f32]) -> f32 {
    let max_logit = simd.splat_f32s(find_min_max(simd, logits).1);
    let ((vectors, remainder), mut sums) = (S::as_mut_simd_f32s(logits), simd.splat_f32s(0.0));
    for vector in vectors {
        *vector = exp(simd, simd.sub_f32s(*vector, max_logit));
        sums = simd.add_f32s(sums, *vector);
    }
    let last_vector = exp(simd, simd.sub_f32s(simd.partial_load_f32s(remainder), max_logit));
    simd.partial_store_f32s(remainder, last_vector);
    simd.reduce_sum_f32s(sums) + remainder.iter().sum::<f32>()
}

/// Returns `e^x` for `x <= 0`, without branches or calls: `2^n` times the Taylor series of the
/// reduced argument `x - n * ln(2)`.
#[inline(always)]
pub fn exp<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    // The high part has few mantissa bits, so its product with the exponent is exact.
    const LN_2_PARTS: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    // Adding this constant leaves the biased IEEE 754 exponent in the low bits.
    const EXPONENT_SHIFT: f32 = ROUNDING_BIAS + 127.0;
    let mut x = simd.max_f32s(simd.splat_f32s(-80.0), x);
    let shifted = simd.mul_add_e_f32s(x, simd.splat_f32s(LOG2_E), simd.splat_f32s(EXPONENT_SHIFT));
    let exponent = simd.sub_f32s(shifted, simd.splat_f32s(EXPONENT_SHIFT));
    for part in LN_2_PARTS {
        x = simd.mul_add_e_f32s(exponent, simd.splat_f32s(-part), x);
    }
    let mut series = simd.splat_f32s(1.0 / 720.0);
    for factorial in [120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        series = simd.mul_add_e_f32s(series, x, simd.splat_f32s(1.0 / factorial));
    }
    let power = simd.wrapping_dyn_shl_u32s(simd.transmute_u32s_f32s(shifted), simd.splat_u32s(23));
    simd.mul_f32s(series, simd.transmute_f32s_u32s(power))
}

/// Returns the instruction sets that this CPU supports.
#[cfg(test)]
pub fn detect_instruction_sets() -> Vec<Arch> {
    let avx2 = cfg_select! {
        target_arch = "x86_64" => pulp::x86::V3::try_new().map(Arch::V3),
        _ => None,
    };
    [Arch::new(), Arch::Scalar].into_iter().chain(avx2).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn exp_has_small_relative_error() {
        let logits = Vec::from_iter((0..79_999).map(|step| -0.001 * step as f32));
        let mut exponentials = [&logits[..], &[f32::NEG_INFINITY, -1.0]].concat();
        super::exponentiate_logits(&mut exponentials);
        for (logit, exponential) in logits.iter().zip(&exponentials) {
            assert!((exponential / logit.exp() - 1.0).abs() < 5e-7, "logit = {logit}");
        }
        std::assert_matches!(exponentials[logits.len()..], [..1e-30, 0.36787..0.36788]);
    }
}
