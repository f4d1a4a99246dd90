//! The tiled loops of a matrix product over 32-bit words, each holding one float or four bytes.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

/// The number of output channels in a weight panel: four of the widest SIMD vectors.
pub const PANEL_WIDTH: usize = 64;
/// The maximum number of rows in a tile, whose accumulators all stay in registers.
const MAX_TILE_ROWS: usize = 6;

/// The operands of a matrix product.
pub struct Matmul<'a> {
    /// Shape `[row, depth]`.
    pub input: &'a [u32],
    /// The number of words in the reduction dimension.
    pub depth: usize,
    /// Shape `[panel, depth, PANEL_WIDTH]`.
    pub weights: &'a [u32],
    /// Shape `[row, output_size]`.
    pub output: &'a mut [f32],
    pub output_size: usize,
    pub epilogue: Epilogue,
}

/// The operation that stores a product's result in the output buffer.
#[derive(Clone, Copy)]
pub enum Epilogue {
    Overwrite,
    Relu,
    Add,
    Multiply,
}

/// The arithmetic of a matrix product for one element type.
pub trait TileArithmetic {
    /// A SIMD vector of weights or accumulators.
    type Vector: Pod;

    /// Returns `sums` plus the product of the word `input` with each lane of `weights`.
    fn multiply_add(&self, input: u32, weights: Self::Vector, sums: Self::Vector) -> Self::Vector;

    /// Converts the accumulators `sums` of `row`, starting at `column`, to output values in place.
    fn finalize_sums(&self, row: usize, column: usize, sums: &mut [f32]);
}

impl Matmul<'_> {
    /// Computes the product with `arithmetic`, in tiles of up to `MAX_TILE_ROWS` rows by `VECTORS`
    /// SIMD vectors. Each weight panel is loaded from main memory once.
    #[inline(always)]
    pub fn compute_tiles<A: TileArithmetic, const VECTORS: usize>(mut self, arithmetic: A) {
        let row_count = self.input.len() / self.depth;
        let tile_width = VECTORS * size_of::<A::Vector>() / 4;
        for panel_start in (0..self.output_size).step_by(PANEL_WIDTH) {
            for row in (0..row_count).step_by(MAX_TILE_ROWS) {
                let panel_end = self.output_size.min(panel_start + PANEL_WIDTH);
                for column in (panel_start..panel_end).step_by(tile_width) {
                    match row_count - row {
                        1 => self.compute_tile::<A, 1, VECTORS>(&arithmetic, row, column),
                        2 => self.compute_tile::<A, 2, VECTORS>(&arithmetic, row, column),
                        3 => self.compute_tile::<A, 3, VECTORS>(&arithmetic, row, column),
                        4 => self.compute_tile::<A, 4, VECTORS>(&arithmetic, row, column),
                        5 => self.compute_tile::<A, 5, VECTORS>(&arithmetic, row, column),
                        _ => {
                            self.compute_tile::<A, MAX_TILE_ROWS, VECTORS>(&arithmetic, row, column)
                        }
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn compute_tile<A: TileArithmetic, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        arithmetic: &A,
        row: usize,
        column: usize,
    ) {
        let Self { input, depth, weights, output_size, .. } = *self;
        let panel = &weights.as_chunks::<PANEL_WIDTH>().0[column / PANEL_WIDTH * depth..][..depth];
        let mut input_rows = [input; ROWS];
        for (index, input_row) in input_rows.iter_mut().enumerate() {
            *input_row = &input[(row + index) * depth..][..depth];
        }
        let mut sums = [[bytemuck::Zeroable::zeroed(); VECTORS]; ROWS];
        for word_index in 0..depth {
            let tile_width = size_of::<[A::Vector; VECTORS]>() / 4;
            let words = &panel[word_index][column % PANEL_WIDTH..][..tile_width];
            let weights: [A::Vector; VECTORS] = bytemuck::pod_read_unaligned(cast_slice(words));
            for (row_sums, input_row) in sums.iter_mut().zip(input_rows) {
                for (sum, weight) in row_sums.iter_mut().zip(weights) {
                    *sum = arithmetic.multiply_add(input_row[word_index], weight, *sum);
                }
            }
        }
        for (index, row_sums) in sums.iter().enumerate() {
            let mut row_sums = *row_sums;
            let results = cast_slice_mut(&mut row_sums);
            arithmetic.finalize_sums(row + index, column, results);
            let output = &mut self.output[(row + index) * output_size..][column..output_size];
            match output.get_mut(..results.len()) {
                Some(full_tile_row) => self.epilogue.store_results(results, full_tile_row),
                None => self.epilogue.store_results(results, output),
            }
        }
    }
}

impl Epilogue {
    #[inline(always)]
    fn store_results(self, results: &[f32], output: &mut [f32]) {
        let pairs = output.iter_mut().zip(results);
        match self {
            Self::Overwrite => pairs.for_each(|(output, &result)| *output = result),
            Self::Relu => pairs
                .for_each(|(output, &result)| *output = if result > 0.0 { result } else { 0.0 }),
            Self::Add => pairs.for_each(|(output, result)| *output += result),
            Self::Multiply => pairs.for_each(|(output, result)| *output *= result),
        }
    }
}

/// Writes the weights `words` of output channel `channel` to its column in `panels`.
pub fn pack_channel(panels: &mut [u32], channel: usize, words: &[u32]) {
    let rows = &mut panels.as_chunks_mut::<PANEL_WIDTH>().0[channel / PANEL_WIDTH * words.len()..];
    rows.iter_mut().zip(words).for_each(|(row, word)| row[channel % PANEL_WIDTH] = *word);
}
