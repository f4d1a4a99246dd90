//! Linear layers, whose weights are packed for SIMD on load.
//!
//! `rten-gemm` is equally fast on 80 rows, but takes 1.6 times as long on the 5 rows of one
//! sentence. It can also saturate on AVX2, and it starts Rayon's global pool, which deadlocks after
//! a fork.

mod float32;
mod int8;
mod kernels;
mod tiles;

use aligned_vec::{AVec, avec};
use bytemuck::cast_slice;
use pulp::Arch;

use super::simd::AlignedFloats;
use float32::Float32Matmul;
use int8::{Dequantizer, quantize_inputs, quantize_weights};
pub use kernels::Int8Kernel;
pub use tiles::Epilogue;
use tiles::{Matmul, PANEL_WIDTH, pack_channel};

/// A linear layer with a bias, in float32 or int8.
pub struct Linear {
    input_size: usize,
    pub output_size: usize,
    /// `None` if the weights are float32.
    int8_kernel: Option<Int8Kernel>,
    /// The number of 32-bit words that hold one output channel's weights.
    depth: usize,
    panels: AVec<u32>,
    /// Per output channel, padded to complete panels, as are the next two fields, which only int8
    /// uses.
    bias: AlignedFloats,
    weight_scales: AlignedFloats,
    weight_sums: AlignedFloats,
}

impl Linear {
    /// Returns the layer with `bias` and the `[output_size, input_size]` matrix `weight`, which is
    /// quantized if `int8_kernel` is given.
    pub fn new(weight: &[f32], bias: &[f32], int8_kernel: Option<Int8Kernel>) -> Self {
        let (output_size, input_size) = (bias.len(), weight.len() / bias.len());
        let depth = if int8_kernel.is_some() { input_size.div_ceil(4) } else { input_size };
        let padded_size = output_size.next_multiple_of(PANEL_WIDTH);
        let (mut panels, mut words) = (avec![0; padded_size * depth], vec![0; depth]);
        let [mut padded_bias, mut weight_scales, mut weight_sums] =
            std::array::from_fn(|_| avec![0.0; padded_size]);
        padded_bias[..output_size].copy_from_slice(bias);
        for (channel, row) in weight.chunks(input_size).enumerate() {
            if int8_kernel.is_some() {
                [weight_scales[channel], weight_sums[channel]] = quantize_weights(row, &mut words);
            } else {
                words.copy_from_slice(cast_slice(row));
            }
            pack_channel(&mut panels, channel, &words);
        }
        let bias = padded_bias;
        Self {
            input_size,
            output_size,
            int8_kernel,
            depth,
            panels,
            bias,
            weight_scales,
            weight_sums,
        }
    }

    /// Applies the layer to each row of `input`, and stores the results in `output` by `epilogue`.
    pub fn forward(&self, input: &[f32], output: &mut AlignedFloats, epilogue: Epilogue) {
        let Self { bias, weight_scales, weight_sums, .. } = self;
        let row_count = input.len() / self.input_size;
        output.resize(row_count * self.output_size, 0.0);
        let Some(kernel) = self.int8_kernel else {
            let matmul = self.build_matmul(cast_slice(input), output, epilogue);
            return Arch::new().dispatch(Float32Matmul { matmul, bias });
        };
        let mut words = vec![0; row_count * self.depth];
        let input_quantizations =
            &quantize_inputs(input, self.input_size, kernel.min_input, &mut words);
        let dequantizer = Dequantizer { input_quantizations, weight_scales, weight_sums, bias };
        kernel.run_matmul(self.build_matmul(&words, output, epilogue), dequantizer);
    }

    fn build_matmul<'a>(
        &'a self,
        input: &'a [u32],
        output: &'a mut [f32],
        epilogue: Epilogue,
    ) -> Matmul<'a> {
        let &Self { depth, output_size, .. } = self;
        Matmul { input, depth, weights: &self.panels, output, output_size, epilogue }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Row count, input size and output size.
    const SHAPES: [[usize; 3]; 6] =
        [[0, 3, 2], [1, 2, 1], [5, 7, 64], [8, 37, 70], [16, 9, 131], [3, 64, 5]];

    /// Returns a `[row_count, width]` matrix of integers. Each row contains both `bounds`, so that
    /// quantization is lossless and sums are exact in any order. Some rows repeat one bound, which
    /// would saturate a 16-bit accumulator.
    fn build_integer_matrix(row_count: usize, width: usize, bounds: [i32; 2]) -> Vec<f32> {
        let compute_value = |row: usize, column: usize| match (column, row % 3) {
            (0 | 1, _) => bounds[column],
            (_, bound_index @ (0 | 1)) => bounds[bound_index],
            _ => bounds[0] + (row * 31 + column * 57) as i32 % (bounds[1] - bounds[0]),
        };
        let indices = 0..row_count * width;
        indices.map(|index| compute_value(index / width, index % width) as f32).collect()
    }

    fn assert_matches_reference(
        int8_kernel: Option<Int8Kernel>,
        run_forward: impl Fn(&Linear, &[f32], &mut AlignedFloats),
    ) {
        for [row_count, input_size, output_size] in SHAPES {
            let input = build_integer_matrix(row_count, input_size, [-100, 155]);
            let weight = build_integer_matrix(output_size, input_size, [-127, 127]);
            let bias = Vec::from_iter((0..output_size).map(|channel| 3.0 - channel as f32));
            let expected = Vec::from_iter(input.chunks(input_size).flat_map(|input_row| {
                weight.chunks(input_size).zip(&bias).map(move |(weight_row, bias)| {
                    let pairs = weight_row.iter().zip(input_row);
                    pairs.map(|(weight, input)| weight * input).sum::<f32>() + bias
                })
            }));
            let mut output = avec![f32::NAN; row_count * output_size];
            run_forward(&Linear::new(&weight, &bias, int8_kernel), &input, &mut output);
            assert_eq!(output[..], expected, "int8_kernel = {int8_kernel:?}");
        }
    }

    #[test]
    fn float32_matches_reference_on_every_instruction_set() {
        for arch in crate::cpu::simd::detect_instruction_sets() {
            assert_matches_reference(None, |linear, input, output| {
                let matmul = linear.build_matmul(cast_slice(input), output, Epilogue::Overwrite);
                arch.dispatch(Float32Matmul { matmul, bias: &linear.bias });
            });
        }
    }

    #[test]
    fn int8_matches_reference_on_every_instruction_set() {
        for kernel in Int8Kernel::detect_supported() {
            assert_matches_reference(Some(kernel), |linear, input, output| {
                linear.forward(input, output, Epilogue::Overwrite)
            });
        }
    }

    #[test]
    fn int8_scales_rows_and_channels_independently() {
        let build_matrix = |row_scales: [f32; 4]| {
            let compute_value =
                |index: usize| row_scales[index / 50] * (1.0 + (index as f32).sin());
            Vec::from_iter((0..4 * 50).map(compute_value))
        };
        let input = build_matrix([1e-4, 0.0, -1.0, 1e4]);
        let weight = build_matrix([1e3, -1e-3, 0.0, 1.0]);
        let (mut expected, mut actual) = (avec![], avec![]);
        Linear::new(&weight, &[0.0; 4], None).forward(&input, &mut expected, Epilogue::Overwrite);
        for kernel in Int8Kernel::detect_supported() {
            let linear = Linear::new(&weight, &[0.0; 4], Some(kernel));
            linear.forward(&input, &mut actual, Epilogue::Overwrite);
            for (expected, actual) in expected.iter().zip(actual.iter()) {
                let tolerance = 3e-3 * expected.abs() + 1e-20;
                assert!(
                    (expected - actual).abs() <= tolerance,
                    "expected {expected}, got {actual}"
                );
            }
        }
    }
}
