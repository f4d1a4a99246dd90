//! Attention over a packed batch. Each sentence attends only to its own keys and values.

use std::ops::Range;

use aligned_vec::avec;
use pulp::{Arch, Simd};

use super::{Float, convert_from_f32, convert_to_f32};
use crate::cpu::simd::{AlignedFloats, MAX_LANES, compute_dot_product, exp, find_min_max};

/// The number of rows in a tile of a matrix product.
const TILE_ROWS: usize = 4;
/// The minimum number of sentences that amortizes a thread's start-up.
const MIN_SENTENCES_PER_THREAD: usize = 32;

/// The rows of one sentence in a packed batch.
#[derive(Clone, Copy)]
pub struct SentenceSpan {
    /// The index of its first query row.
    pub query_start: usize,
    /// The number of its query rows.
    pub query_count: usize,
    /// The index of its first key-value row.
    pub key_start: usize,
    /// The number of its key-value rows.
    pub key_count: usize,
}

/// The inputs of multi-head attention over a packed batch.
pub struct PackedAttention<'a, T> {
    /// Shape `[row, width]`.
    pub queries: &'a [T],
    /// Shape `[row, 2 * width]`: each row's keys, then its values.
    pub keys_values: &'a [T],
    /// The sentences, in ascending row order.
    pub spans: &'a [SentenceSpan],
    /// The total size of all heads.
    pub width: usize,
    /// The number of heads.
    pub head_count: usize,
    /// Whether a query attends only to keys at or before its own position.
    pub is_causal: bool,
}

impl<T: Float> PackedAttention<'_, T> {
    /// Writes the attention result to `output`, on up to `max_threads` threads.
    pub fn forward(&self, output: &mut [T], max_threads: usize) {
        let outputs = split_by_sentence(output, self.width, self.spans, SentenceSpan::query_rows);
        let jobs = self.spans.iter().zip(outputs);
        threads::run_with_queue(self.choose_thread_count(max_threads), jobs, |queue| {
            let mut buffers = HeadBuffers::default();
            queue.for_each(|(span, output)| attend_sentence(self, *span, &mut buffers, output));
        });
    }

    /// Writes `grad_queries` and `grad_keys_values`, given `grad_output`, on up to `max_threads`
    /// threads.
    pub fn backward(
        &self,
        grad_output: &[T],
        grad_queries: &mut [T],
        grad_keys_values: &mut [T],
        max_threads: usize,
    ) {
        let grad_queries =
            split_by_sentence(grad_queries, self.width, self.spans, SentenceSpan::query_rows);
        let grad_keys_values =
            split_by_sentence(grad_keys_values, 2 * self.width, self.spans, SentenceSpan::key_rows);
        let jobs = self.spans.iter().zip(grad_queries.into_iter().zip(grad_keys_values));
        threads::run_with_queue(self.choose_thread_count(max_threads), jobs, |queue| {
            let mut buffers = HeadBuffers::default();
            queue.for_each(|(span, (grad_queries, grad_keys_values))| {
                backpropagate_sentence(
                    self,
                    *span,
                    &mut buffers,
                    grad_output,
                    grad_queries,
                    grad_keys_values,
                );
            });
        });
    }

    fn choose_thread_count(&self, max_threads: usize) -> usize {
        threads::choose_thread_count(max_threads, self.spans.len() / MIN_SENTENCES_PER_THREAD)
    }

    /// Loads the queries, keys and values of head `head_index` in `span` into `buffers`, and
    /// computes their attention weights.
    #[inline(always)]
    fn compute_weights<S: Simd>(
        &self,
        simd: S,
        span: SentenceSpan,
        head_index: usize,
        buffers: &mut HeadBuffers,
    ) {
        let (width, head_size) = (self.width, self.width / self.head_count);
        let keys_values = &self.keys_values[span.key_start * 2 * width + head_index * head_size..];
        let queries = &self.queries[span.query_start * width + head_index * head_size..];
        buffers.queries.load_rows(queries, width, span.query_count, head_size);
        buffers.keys.load_rows(keys_values, 2 * width, span.key_count, head_size);
        buffers.values.load_rows(&keys_values[width..], 2 * width, span.key_count, head_size);
        buffers.transposed.assign_transpose(&buffers.keys);
        buffers.weights.assign_product(simd, &buffers.queries, &buffers.transposed);
        let scale = (head_size as f32).sqrt().recip();
        for (position, row) in buffers.weights.rows_mut().enumerate() {
            let unmasked_count = if self.is_causal { position + 1 } else { span.key_count };
            row[unmasked_count..].fill(f32::NEG_INFINITY);
            let max_score = simd.splat_f32s(find_min_max(simd, row).1);
            let mut sums = simd.splat_f32s(0.0);
            for scores in S::as_mut_simd_f32s(row).0 {
                let shifted_scores = simd.sub_f32s(*scores, max_score);
                *scores = exp(simd, simd.mul_f32s(shifted_scores, simd.splat_f32s(scale)));
                sums = simd.add_f32s(sums, *scores);
            }
            let normalizer = simd.reduce_sum_f32s(sums).recip();
            row.iter_mut().for_each(|weight| *weight *= normalizer);
            // Products with the near-zero masked weights would be subnormal, which is slow.
            row[unmasked_count..].fill(0.0);
        }
    }
}

impl SentenceSpan {
    fn query_rows(&self) -> Range<usize> {
        self.query_start..self.query_start + self.query_count
    }

    fn key_rows(&self) -> Range<usize> {
        self.key_start..self.key_start + self.key_count
    }
}

/// Splits `matrix`, with rows of `width` values, into the range `get_rows` of each of `spans`.
/// Rows outside all spans are zeroed.
fn split_by_sentence<'a, T: Float>(
    mut matrix: &'a mut [T],
    width: usize,
    spans: &[SentenceSpan],
    get_rows: fn(&SentenceSpan) -> Range<usize>,
) -> Vec<&'a mut [T]> {
    let (mut slices, mut previous_end) = (Vec::new(), 0);
    for rows in spans.iter().map(get_rows) {
        let mut take_rows = |row_count| {
            matrix.split_off_mut(..row_count * width).expect("spans should lie within the matrix")
        };
        take_rows(rows.start - previous_end).fill(T::from_f32(0.0));
        slices.push(take_rows(rows.len()));
        previous_end = rows.end;
    }
    matrix.fill(T::from_f32(0.0));
    slices
}

/// Scratch matrices for one head of one sentence.
#[derive(Default)]
struct HeadBuffers {
    queries: Matrix,
    keys: Matrix,
    values: Matrix,
    weights: Matrix,
    transposed: Matrix,
    product: Matrix,
    grad_output: Matrix,
    grad_scores: Matrix,
}

#[pulp::with_simd(attend_sentence = Arch::new())]
#[inline(always)]
fn attend_sentence_simd<'a, S: Simd, T: Float>(
    simd: S,
    attention: &'a PackedAttention<'a, T>,
    span: SentenceSpan,
    buffers: &'a mut HeadBuffers,
    output: &'a mut [T],
) {
    let (width, head_size) = (attention.width, attention.width / attention.head_count);
    for head_index in 0..attention.head_count {
        attention.compute_weights(simd, span, head_index, buffers);
        buffers.product.assign_product(simd, &buffers.weights, &buffers.values);
        buffers.product.store_rows(&mut output[head_index * head_size..], width);
    }
}

#[pulp::with_simd(backpropagate_sentence = Arch::new())]
#[inline(always)]
fn backpropagate_sentence_simd<'a, S: Simd, T: Float>(
    simd: S,
    attention: &'a PackedAttention<'a, T>,
    span: SentenceSpan,
    buffers: &'a mut HeadBuffers,
    grad_output: &'a [T],
    grad_queries: &'a mut [T],
    grad_keys_values: &'a mut [T],
) {
    let (width, head_size) = (attention.width, attention.width / attention.head_count);
    let scale = (head_size as f32).sqrt().recip();
    for head_index in 0..attention.head_count {
        let head_offset = head_index * head_size;
        attention.compute_weights(simd, span, head_index, buffers);
        let grad_head = &grad_output[span.query_start * width + head_offset..];
        buffers.grad_output.load_rows(grad_head, width, span.query_count, head_size);
        buffers.transposed.assign_transpose(&buffers.weights);
        buffers.product.assign_product(simd, &buffers.transposed, &buffers.grad_output);
        buffers.product.store_rows(&mut grad_keys_values[width + head_offset..], 2 * width);

        buffers.transposed.assign_transpose(&buffers.values);
        buffers.grad_scores.assign_product(simd, &buffers.grad_output, &buffers.transposed);
        for (row, weights) in buffers.grad_scores.rows_mut().zip(buffers.weights.rows_mut()) {
            let mean = compute_dot_product(simd, row, weights);
            row.iter_mut().zip(weights).for_each(|(gradient, weight)| {
                *gradient = scale * *weight * (*gradient - mean);
            });
        }
        buffers.product.assign_product(simd, &buffers.grad_scores, &buffers.keys);
        buffers.product.store_rows(&mut grad_queries[head_offset..], width);
        buffers.transposed.assign_transpose(&buffers.grad_scores);
        buffers.product.assign_product(simd, &buffers.transposed, &buffers.queries);
        buffers.product.store_rows(&mut grad_keys_values[head_offset..], 2 * width);
    }
}

/// A row-major matrix, zero-padded to multiples of `TILE_ROWS` rows and `MAX_LANES` columns.
struct Matrix {
    values: AlignedFloats,
    row_count: usize,
    column_count: usize,
    stride: usize,
}

impl Default for Matrix {
    fn default() -> Self {
        Self { values: avec![], row_count: 0, column_count: 0, stride: 0 }
    }
}

impl Matrix {
    #[inline(always)]
    fn assign_zeros(&mut self, row_count: usize, column_count: usize) {
        (self.row_count, self.column_count) = (row_count, column_count);
        self.stride = column_count.next_multiple_of(MAX_LANES);
        let padded_size = row_count.next_multiple_of(TILE_ROWS) * self.stride;
        if self.values.len() < padded_size {
            self.values.resize(padded_size, 0.0);
        }
        self.values[..padded_size].fill(0.0);
    }

    #[inline(always)]
    fn rows_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        self.values.chunks_exact_mut(self.stride).take(self.row_count)
    }

    #[inline(always)]
    fn load_rows<T: Float>(
        &mut self,
        input: &[T],
        stride: usize,
        row_count: usize,
        column_count: usize,
    ) {
        self.assign_zeros(row_count, column_count);
        for (row, input_row) in self.rows_mut().zip(input.chunks(stride)) {
            convert_to_f32(&input_row[..column_count], row);
        }
    }

    #[inline(always)]
    fn store_rows<T: Float>(&mut self, output: &mut [T], stride: usize) {
        let column_count = self.column_count;
        for (row, output_row) in self.rows_mut().zip(output.chunks_mut(stride)) {
            convert_from_f32(&row[..column_count], output_row);
        }
    }

    #[inline(always)]
    fn assign_transpose(&mut self, source: &Self) {
        self.assign_zeros(source.column_count, source.row_count);
        let source_rows = source.values.chunks_exact(source.stride).take(source.row_count);
        for (column, source_row) in source_rows.enumerate() {
            for (row, &value) in self.rows_mut().zip(source_row) {
                row[column] = value;
            }
        }
    }

    #[inline(always)]
    fn assign_product<S: Simd>(&mut self, simd: S, left: &Self, right: &Self) {
        self.assign_zeros(left.row_count, right.column_count);
        let vectors_per_row = self.stride / S::F32_LANES;
        let right_vectors = S::as_simd_f32s(&right.values).0;
        let product = S::as_mut_simd_f32s(&mut self.values).0;
        for first_row in (0..left.row_count).step_by(TILE_ROWS) {
            let left_rows: [_; TILE_ROWS] = std::array::from_fn(|index| {
                &left.values[(first_row + index) * left.stride..][..left.column_count]
            });
            for column in 0..vectors_per_row {
                let mut sums = [simd.splat_f32s(0.0); TILE_ROWS];
                for inner_index in 0..left.column_count {
                    let right_vector = right_vectors[inner_index * vectors_per_row + column];
                    for (sum, row) in sums.iter_mut().zip(left_rows) {
                        let left_vector = simd.splat_f32s(row[inner_index]);
                        *sum = simd.mul_add_e_f32s(left_vector, right_vector, *sum);
                    }
                }
                for (index, sum) in sums.into_iter().enumerate() {
                    product[(first_row + index) * vectors_per_row + column] = sum;
                }
            }
        }
    }
}
