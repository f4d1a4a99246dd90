//! The attention kernel, which interleaves several heads in each SIMD vector.
//!
//! The projection weights are permuted on load, so that a lane always belongs to the same head. One
//! pass over a key then scores all those heads, and each weight is in the same lane as its values.

use pulp::{Arch, Simd, WithSimd};

use super::simd::{AlignedFloats, exp};

/// The number of SIMD vectors in a block. Each has an independent accumulator.
const BLOCK_SIZE: usize = 4;

/// The memory layout of a row of queries, keys or values.
///
/// A row consists of groups of interleaved heads. Each group is zero-padded to complete blocks.
#[derive(Clone, Copy)]
pub struct HeadLayout {
    arch: Arch,
    /// The number of floats in a head.
    head_size: usize,
    heads_per_group: usize,
    /// The number of floats in a group, including padding.
    group_size: usize,
    /// The number of floats in a row, including padding.
    pub row_size: usize,
    pub head_count: usize,
    score_scale: f32,
}

/// A bias on attention scores that depends on the key's position relative to the query.
pub struct PositionBias {
    /// Shape `[distance, group, lane]`.
    values: AlignedFloats,
    /// Larger distances are clamped to this one.
    max_distance: usize,
}

impl HeadLayout {
    /// Returns the layout on `arch` for `head_count` heads with `width` floats in total.
    ///
    /// If `is_scaled`, scores are divided by the square root of the head size.
    pub fn new(arch: Arch, width: usize, head_count: usize, is_scaled: bool) -> Self {
        let (lane_count, head_size) = (count_lanes(arch), width / head_count);
        let heads_per_group = lane_count.min(1 << head_count.trailing_zeros());
        let group_size = (heads_per_group * head_size).next_multiple_of(BLOCK_SIZE * lane_count);
        let row_size = head_count / heads_per_group * group_size;
        let score_scale = if is_scaled { (head_size as f32).sqrt().recip() } else { 1.0 };
        Self { arch, head_size, heads_per_group, group_size, row_size, head_count, score_scale }
    }

    /// Returns the bias for `table`, which has a value per head for each distance from -n to n.
    pub fn build_position_bias(&self, table: &[f32]) -> PositionBias {
        let groups = table.chunks(self.heads_per_group);
        let lanes = groups.flat_map(|group| group.iter().cycle().take(count_lanes(self.arch)));
        PositionBias {
            values: AlignedFloats::from_iter(0, lanes.copied()),
            max_distance: (table.len() / self.head_count - 1) / 2,
        }
    }

    /// Returns `values` permuted from PyTorch's head-major order to this layout. The permutation
    /// moves elements of `element_size` consecutive floats.
    pub fn interleave_heads(&self, values: &[f32], element_size: usize) -> Vec<f32> {
        let groups = values.chunks(self.heads_per_group * self.head_size * element_size);
        let mut output = vec![0.0; groups.len() * self.group_size * element_size];
        for (group, output_group) in groups.zip(output.chunks_mut(self.group_size * element_size)) {
            for (head_index, head) in group.chunks(self.head_size * element_size).enumerate() {
                let slots = output_group.chunks_mut(element_size).skip(head_index);
                let pairs = slots.step_by(self.heads_per_group).zip(head.chunks(element_size));
                pairs.for_each(|(slot, element)| slot.copy_from_slice(element));
            }
        }
        output
    }

    /// Replaces the queries in `row` with their attention output over `key_values`.
    ///
    /// Each item of `key_values` is a key row followed by a value row. `bias` includes the query's
    /// position. `scores` is a scratch buffer.
    pub fn compute_attention(
        &self,
        row: &mut [f32],
        key_values: &[&[f32]],
        bias: Option<(&PositionBias, usize)>,
        scores: &mut AlignedFloats,
    ) {
        self.arch.dispatch(AttentionKernel { layout: self, row, key_values, bias, scores });
    }
}

fn count_lanes(arch: Arch) -> usize {
    struct LaneCount;
    impl WithSimd for LaneCount {
        type Output = usize;

        fn with_simd<S: Simd>(self, _: S) -> usize {
            S::F32_LANES
        }
    }
    arch.dispatch(LaneCount)
}

struct AttentionKernel<'a> {
    layout: &'a HeadLayout,
    row: &'a mut [f32],
    key_values: &'a [&'a [f32]],
    bias: Option<(&'a PositionBias, usize)>,
    scores: &'a mut AlignedFloats,
}

impl WithSimd for AttentionKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { layout, row, key_values, bias, scores } = self;
        if scores.len() < key_values.len() * S::F32_LANES {
            scores.resize(key_values.len() * S::F32_LANES, 0.0);
        }
        let scores = &mut S::as_mut_simd_f32s(scores).0[..key_values.len()];
        let scale = simd.splat_f32s(layout.score_scale);
        for (group_index, group) in row.chunks_mut(layout.group_size).enumerate() {
            let group = S::as_mut_simd_f32s(group).0.as_chunks_mut().0;
            let key_offset = group_index * layout.group_size;
            let value_offset = key_offset + layout.row_size;
            for (score, key_value) in scores.iter_mut().zip(key_values) {
                let keys = as_blocks::<S>(&key_value[key_offset..]);
                let dot_products = compute_dot_products(simd, group, keys, layout.heads_per_group);
                *score = simd.mul_f32s(scale, dot_products);
            }
            if let Some((PositionBias { values, max_distance }, query_position)) = bias {
                let bias_vectors = S::as_simd_f32s(values).0;
                let group_count = layout.head_count / layout.heads_per_group;
                for (key_position, score) in scores.iter_mut().enumerate() {
                    let distance_index = (max_distance + key_position)
                        .saturating_sub(query_position)
                        .min(2 * max_distance);
                    let bias_vector = bias_vectors[distance_index * group_count + group_index];
                    *score = simd.add_f32s(*score, bias_vector);
                }
            }
            let normalizer = exponentiate_scores(simd, scores);
            for (block_index, block) in group.iter_mut().enumerate() {
                let block_offset = value_offset + block_index * BLOCK_SIZE * S::F32_LANES;
                let sums = sum_weighted_values(simd, scores, key_values, block_offset);
                for (output, sum) in block.iter_mut().zip(sums) {
                    *output = simd.mul_f32s(sum, normalizer);
                }
            }
        }
    }
}

type Block<S> = [<S as Simd>::f32s; BLOCK_SIZE];

#[inline(always)]
fn as_blocks<S: Simd>(values: &[f32]) -> &[Block<S>] {
    S::as_simd_f32s(values).0.as_chunks().0
}

/// Returns, in each lane, the dot product of `queries` and `keys` for that lane's head, where
/// `head_count` heads are interleaved.
#[inline(always)]
fn compute_dot_products<S: Simd>(
    simd: S,
    queries: &[Block<S>],
    keys: &[Block<S>],
    head_count: usize,
) -> S::f32s {
    let mut sums = [simd.splat_f32s(0.0); BLOCK_SIZE];
    for (query_block, key_block) in queries.iter().zip(keys) {
        for index in 0..BLOCK_SIZE {
            sums[index] = simd.mul_add_e_f32s(query_block[index], key_block[index], sums[index]);
        }
    }
    let mut sum = simd.add_f32s(simd.add_f32s(sums[0], sums[1]), simd.add_f32s(sums[2], sums[3]));
    for distance in [8, 4, 2, 1] {
        if (head_count..S::F32_LANES).contains(&distance) {
            sum = simd.add_f32s(sum, simd.rotate_right_f32s(sum, distance));
        }
    }
    sum
}

/// Replaces `scores` with their unnormalized softmax per lane, and returns the normalizing factor.
#[inline(always)]
fn exponentiate_scores<S: Simd>(simd: S, scores: &mut [S::f32s]) -> S::f32s {
    let (mut max_score, mut total) = (simd.splat_f32s(f32::NEG_INFINITY), simd.splat_f32s(0.0));
    for &score in scores.iter() {
        max_score = simd.max_f32s(max_score, score);
    }
    for score in scores {
        *score = exp(simd, simd.sub_f32s(*score, max_score));
        total = simd.add_f32s(total, *score);
    }
    simd.div_f32s(simd.splat_f32s(1.0), total)
}

/// Returns the sum, under `weights`, of the block at `offset` in each item of `key_values`.
#[inline(always)]
fn sum_weighted_values<S: Simd>(
    simd: S,
    weights: &[S::f32s],
    key_values: &[&[f32]],
    offset: usize,
) -> Block<S> {
    let mut sums = [simd.splat_f32s(0.0); BLOCK_SIZE];
    for (&weight, key_value) in weights.iter().zip(key_values) {
        for (sum, value) in sums.iter_mut().zip(as_blocks::<S>(&key_value[offset..])[0]) {
            *sum = simd.mul_add_e_f32s(weight, value, *sum);
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compute_reference_attention(
        queries: &[f32],
        key_values: &[f32],
        head_size: usize,
    ) -> Vec<f32> {
        let width = queries.len();
        let compute_output = |column: usize| {
            let head_start = column / head_size * head_size;
            let compute_weight = |keys: &[f32]| {
                let head_columns = head_start..head_start + head_size;
                let score = head_columns.map(|index| queries[index] * keys[index]).sum::<f32>();
                (score / (head_size as f32).sqrt()).exp()
            };
            let rows = key_values.chunks(2 * width);
            let weighted_values = rows.clone().map(|row| compute_weight(row) * row[width + column]);
            weighted_values.sum::<f32>() / rows.map(compute_weight).sum::<f32>()
        };
        (0..width).map(compute_output).collect()
    }

    #[test]
    fn attention_matches_reference_on_every_instruction_set() {
        let head_shapes = [(1, 5), (2, 70), (4, 48), (5, 14), (8, 9), (12, 3), (32, 2)];
        for arch in crate::cpu::simd::detect_instruction_sets() {
            for (head_count, head_size) in head_shapes {
                let width = head_count * head_size;
                let layout = HeadLayout::new(arch, width, head_count, true);
                let inputs = (0..7 * width).map(|index| ((index * index) as f32).sin());
                let inputs = Vec::from_iter(inputs);
                let (queries, key_values) = inputs.split_at(width);
                let expected = compute_reference_attention(queries, key_values, head_size);
                let expected = layout.interleave_heads(&expected, 1);
                let mut row = layout.interleave_heads(queries, 1);
                let key_values = layout.interleave_heads(key_values, 1);
                let key_values = Vec::from_iter(key_values.chunks(2 * layout.row_size));
                layout.compute_attention(&mut row, &key_values, None, &mut aligned_vec::avec![]);
                for (actual, expected) in row.iter().zip(expected) {
                    assert!((actual - expected).abs() < 1e-5, "head_count = {head_count}");
                }
            }
        }
    }
}
