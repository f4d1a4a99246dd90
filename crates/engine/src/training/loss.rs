//! Cross-entropy with label smoothing and R-Drop, and its gradient, in one pass over the logits.

use pulp::{Arch, Simd};

use super::{Float, convert_from_f32, convert_to_f32};
use crate::cpu::simd::{compute_dot_product, compute_sum, exponentiate_logits_simd, find_min_max};

/// The number of rows in one job of a thread.
const ROWS_PER_CHUNK: usize = 32;

/// The hyperparameters of the training loss.
#[derive(Clone, Copy)]
pub struct CrossEntropy {
    /// The probability mass that is spread uniformly over the vocabulary.
    pub label_smoothing: f32,
    /// The weight of the symmetric KL divergence between two forward passes.
    pub r_drop: f32,
}

impl CrossEntropy {
    /// Returns the loss summed over `labels`, on up to `max_threads` threads. Negative labels are
    /// ignored.
    ///
    /// `logits` holds a `[label, vocabulary]` matrix for each of one or two forward passes. Each
    /// matrix is overwritten with its gradient.
    pub fn compute_loss<T: Float>(
        self,
        logits: Vec<&mut [T]>,
        labels: &[i64],
        max_threads: usize,
    ) -> f32 {
        let chunk_size = ROWS_PER_CHUNK * logits[0].len() / labels.len();
        let mut chunks_per_pass =
            Vec::from_iter(logits.into_iter().map(|matrix| matrix.chunks_mut(chunk_size)));
        let mut losses = vec![0.0; labels.len().div_ceil(ROWS_PER_CHUNK)];
        let thread_count = threads::choose_thread_count(max_threads, losses.len() / 4);
        let jobs = labels.chunks(ROWS_PER_CHUNK).zip(&mut losses).map(|(labels, loss)| {
            (Vec::from_iter(chunks_per_pass.iter_mut().flat_map(Iterator::next)), labels, loss)
        });
        threads::parallel_for_each(thread_count, jobs, |(logits, labels, loss)| {
            *loss = compute_chunk_loss(self, logits, labels);
        });
        losses.iter().sum()
    }
}

#[pulp::with_simd(compute_chunk_loss = Arch::new())]
#[inline(always)]
fn compute_chunk_loss_simd<'a, S: Simd, T: Float>(
    simd: S,
    options: CrossEntropy,
    logits: Vec<&'a mut [T]>,
    labels: &'a [i64],
) -> f32 {
    let (mut logits, CrossEntropy { label_smoothing, r_drop }) = (logits, options);
    let (pass_count, row_size) = (logits.len(), logits[0].len() / labels.len());
    let mut log_probabilities = vec![vec![0.0; row_size]; pass_count];
    let mut probabilities = vec![vec![0.0; row_size]; pass_count];
    let (mut gradients, mut log_ratios, mut loss) = (vec![0.0; row_size], vec![0.0; row_size], 0.0);
    let pass_weight = (pass_count as f32).recip();
    let uniform_mass = label_smoothing / row_size as f32;
    for (row, &label) in labels.iter().enumerate() {
        let Ok(label) = usize::try_from(label) else {
            for matrix in &mut logits {
                matrix[row * row_size..][..row_size].fill(T::from_f32(0.0));
            }
            continue;
        };
        let passes = logits.iter().zip(&mut log_probabilities).zip(&mut probabilities);
        for ((matrix, log_probabilities), probabilities) in passes {
            convert_to_f32(&matrix[row * row_size..], log_probabilities);
            probabilities.copy_from_slice(log_probabilities);
            let total_mass = exponentiate_logits_simd(simd, probabilities);
            let log_sum_exp = find_min_max(simd, log_probabilities).1 + total_mass.ln();
            let normalizer = total_mass.recip();
            log_probabilities.iter_mut().for_each(|value| *value -= log_sum_exp);
            probabilities.iter_mut().for_each(|value| *value *= normalizer);
            let label_term = (1.0 - label_smoothing) * log_probabilities[label];
            loss -=
                pass_weight * (label_term + uniform_mass * compute_sum(simd, log_probabilities));
        }
        for (pass, matrix) in logits.iter_mut().enumerate() {
            let (pass_probabilities, other_pass) = (&probabilities[pass], pass_count - 1 - pass);
            gradients.iter_mut().zip(pass_probabilities).for_each(|(gradient, probability)| {
                *gradient = pass_weight * (probability - uniform_mass);
            });
            gradients[label] -= pass_weight * (1.0 - label_smoothing);
            if other_pass != pass {
                let pairs = log_probabilities[pass].iter().zip(&log_probabilities[other_pass]);
                log_ratios.iter_mut().zip(pairs).for_each(|(log_ratio, (value, other_value))| {
                    *log_ratio = value - other_value;
                });
                let divergence = compute_dot_product(simd, pass_probabilities, &log_ratios);
                loss += r_drop / 2.0 * divergence;
                let elements = (gradients.iter_mut())
                    .zip(pass_probabilities)
                    .zip(&probabilities[other_pass])
                    .zip(&log_ratios);
                for (((gradient, probability), other_probability), log_ratio) in elements {
                    let divergence_gradient =
                        probability * (log_ratio - divergence) + probability - other_probability;
                    *gradient += r_drop / 2.0 * divergence_gradient;
                }
            }
            convert_from_f32(&gradients, &mut matrix[row * row_size..]);
        }
    }
    loss
}
