//! The forward and backward passes of layer normalization.

use pulp::{Arch, Simd};

use super::Float;
use crate::cpu::simd::{compute_dot_product, compute_sum};

/// The number of rows in one job of a thread.
const ROWS_PER_CHUNK: usize = 128;
/// The minimum number of values that amortizes a thread's start-up.
const MIN_VALUES_PER_THREAD: usize = 1 << 19;

/// Writes the layer normalization of `input`, with `weight` and `bias`, to `output`, on up to
/// `max_threads` threads.
pub fn layer_norm_forward<T: Float>(
    input: &[f32],
    weight: &[f32],
    bias: &[f32],
    output: &mut [T],
    max_threads: usize,
) {
    let chunk_size = ROWS_PER_CHUNK * weight.len();
    let jobs = input.chunks(chunk_size).zip(output.chunks_mut(chunk_size));
    let thread_count =
        threads::choose_thread_count(max_threads, input.len() / MIN_VALUES_PER_THREAD);
    threads::parallel_for_each(thread_count, jobs, |(input, output)| {
        normalize_chunk(input, weight, bias, output);
    });
}

/// Writes `grad_input`, given `input`, `weight` and `grad_output`, on up to `max_threads` threads.
/// Returns the gradients of the weight and the bias, concatenated.
pub fn layer_norm_backward<T: Float>(
    input: &[f32],
    weight: &[f32],
    grad_output: &[T],
    grad_input: &mut [f32],
    max_threads: usize,
) -> Vec<f32> {
    let (chunk_size, parameter_count) = (ROWS_PER_CHUNK * weight.len(), 2 * weight.len());
    let mut partial_sums = vec![0.0; input.len().div_ceil(chunk_size) * parameter_count];
    let jobs = (input.chunks(chunk_size))
        .zip(grad_output.chunks(chunk_size))
        .zip(grad_input.chunks_mut(chunk_size))
        .zip(partial_sums.chunks_mut(parameter_count));
    let thread_count =
        threads::choose_thread_count(max_threads, input.len() / MIN_VALUES_PER_THREAD);
    threads::parallel_for_each(thread_count, jobs, |(((input, grad_output), grad_input), sums)| {
        backpropagate_chunk(input, weight, grad_output, grad_input, sums);
    });
    let sum_chunks = |index: usize| partial_sums[index..].iter().step_by(parameter_count).sum();
    (0..parameter_count).map(sum_chunks).collect()
}

/// Writes `row` with mean 0 and variance 1 to `output`. Returns the inverse standard deviation.
#[inline(always)]
fn standardize_row<S: Simd>(simd: S, row: &[f32], output: &mut [f32]) -> f32 {
    let mean = compute_sum(simd, row) / row.len() as f32;
    output.iter_mut().zip(row).for_each(|(output, value)| *output = value - mean);
    let variance = compute_dot_product(simd, output, output) / row.len() as f32;
    let inverse_std = (variance + 1e-5).sqrt().recip();
    output.iter_mut().for_each(|output| *output *= inverse_std);
    inverse_std
}

#[pulp::with_simd(normalize_chunk = Arch::new())]
#[inline(always)]
fn normalize_chunk_simd<'a, S: Simd, T: Float>(
    simd: S,
    input: &'a [f32],
    weight: &'a [f32],
    bias: &'a [f32],
    output: &'a mut [T],
) {
    let mut standardized = vec![0.0; weight.len()];
    for (input_row, output_row) in input.chunks(weight.len()).zip(output.chunks_mut(weight.len())) {
        standardize_row(simd, input_row, &mut standardized);
        let elements = output_row.iter_mut().zip(&standardized).zip(weight).zip(bias);
        for (((output, value), weight), bias) in elements {
            *output = T::from_f32(value * weight + bias);
        }
    }
}

#[pulp::with_simd(backpropagate_chunk = Arch::new())]
#[inline(always)]
fn backpropagate_chunk_simd<'a, S: Simd, T: Float>(
    simd: S,
    input: &'a [f32],
    weight: &'a [f32],
    grad_output: &'a [T],
    grad_input: &'a mut [f32],
    grad_parameters: &'a mut [f32],
) {
    let width = weight.len();
    let mut standardized = vec![0.0; width];
    let (grad_weight, grad_bias) = grad_parameters.split_at_mut(width);
    let rows = input.chunks(width).zip(grad_output.chunks(width)).zip(grad_input.chunks_mut(width));
    for ((input, grad_output), grad_input) in rows {
        let inverse_std = standardize_row(simd, input, &mut standardized);
        let elements =
            grad_weight.iter_mut().zip(&mut *grad_bias).zip(grad_output).zip(&standardized);
        for (((grad_weight, grad_bias), grad_output), value) in elements {
            *grad_weight += grad_output.to_f32() * value;
            *grad_bias += grad_output.to_f32();
        }
        let elements = grad_input.iter_mut().zip(grad_output).zip(weight);
        elements.for_each(|((gradient, grad_output), weight)| {
            *gradient = grad_output.to_f32() * weight;
        });
        let mean = compute_sum(simd, grad_input) / width as f32;
        let projection = compute_dot_product(simd, grad_input, &standardized) / width as f32;
        grad_input.iter_mut().zip(&standardized).for_each(|(gradient, value)| {
            *gradient = inverse_std * (*gradient - mean - value * projection);
        });
    }
}
