//! The int8 kernel for each instruction set. pulp does not expose these dot-product instructions,
//! so this module contains the crate's only `unsafe` code.
#![allow(unsafe_code)]

use super::int8::Dequantizer;
use super::tiles::Matmul;

/// An int8 kernel that this CPU supports. [`Int8Kernel::detect_supported`] is the only constructor.
#[derive(Clone, Copy, Debug)]
pub struct Int8Kernel {
    /// Whether the kernel is faster than float32.
    pub is_fast: bool,
    /// The minimum quantized input: 0 if the kernel reads inputs as unsigned, and -128 if as
    /// signed.
    pub(super) min_input: i8,
    function: unsafe fn(Matmul, Dequantizer),
}

impl Int8Kernel {
    /// Returns the supported kernels, fastest first. The list always ends with the portable kernel.
    pub fn detect_supported() -> Vec<Self> {
        let simd_kernels = list_simd_kernels()
            .into_iter()
            .filter(|(is_supported, ..)| *is_supported)
            .map(|(_, min_input, function)| Self { is_fast: true, min_input, function });
        let portable_kernel = Self { is_fast: false, min_input: 0, function: multiply_portable };
        simd_kernels.chain([portable_kernel]).collect()
    }

    /// Computes `matmul`, and converts its sums to floats with `dequantizer`.
    pub(super) fn run_matmul(self, matmul: Matmul, dequantizer: Dequantizer) {
        // SAFETY: `function` is unsafe only because of its target features, and `detect_supported`
        // has verified that the CPU has them.
        unsafe { (self.function)(matmul, dequantizer) }
    }
}

/// Whether the CPU has a kernel's target features, its minimum quantized input, and its function.
type KernelCandidate = (bool, i8, unsafe fn(Matmul, Dequantizer));

fn multiply_portable(matmul: Matmul, dequantizer: Dequantizer) {
    dequantizer.run_matmul::<i32, 4>(matmul, |input, weights, sum| {
        let pairs = input.to_ne_bytes().into_iter().zip(weights.to_ne_bytes());
        pairs.fold(sum, |sum, (input, weight)| sum + i32::from(input) * i32::from(weight as i8))
    });
}

#[cfg(target_arch = "x86_64")]
fn list_simd_kernels() -> [KernelCandidate; 3] {
    use std::arch::{is_x86_feature_detected, x86_64::*};

    #[target_feature(enable = "avx512vnni")]
    fn multiply_avx512_vnni(matmul: Matmul, dequantizer: Dequantizer) {
        dequantizer.run_matmul::<_, 4>(matmul, |input, weights, sums| {
            _mm512_dpbusd_epi32(sums, _mm512_set1_epi32(input as i32), weights)
        });
    }

    #[target_feature(enable = "avxvnni")]
    fn multiply_avx_vnni(matmul: Matmul, dequantizer: Dequantizer) {
        dequantizer.run_matmul::<_, 2>(matmul, |input, weights, sums| {
            _mm256_dpbusd_avx_epi32(sums, _mm256_set1_epi32(input as i32), weights)
        });
    }

    /// `maddubs` sums pairs of products in 16 bits. With the input's sign transferred to the
    /// weight, such a sum is at most 2 * 128 * 127 and cannot saturate.
    #[target_feature(enable = "avx2")]
    fn multiply_avx2(matmul: Matmul, dequantizer: Dequantizer) {
        dequantizer.run_matmul::<_, 2>(matmul, |input, weights, sums| {
            let input = _mm256_set1_epi32(input as i32);
            let pair_sums =
                _mm256_maddubs_epi16(_mm256_abs_epi8(input), _mm256_sign_epi8(weights, input));
            _mm256_add_epi32(sums, _mm256_madd_epi16(pair_sums, _mm256_set1_epi16(1)))
        });
    }

    [
        (is_x86_feature_detected!("avx512vnni"), 0, multiply_avx512_vnni),
        (is_x86_feature_detected!("avxvnni"), 0, multiply_avx_vnni),
        (is_x86_feature_detected!("avx2"), -128, multiply_avx2),
    ]
}

#[cfg(target_arch = "aarch64")]
fn list_simd_kernels() -> [KernelCandidate; 1] {
    use std::arch::{aarch64::*, asm, is_aarch64_feature_detected};

    #[target_feature(enable = "dotprod")]
    fn multiply_dotprod(matmul: Matmul, dequantizer: Dequantizer) {
        dequantizer.run_matmul::<int32x4_t, 4>(matmul, |input, weights, mut sums| {
            // SAFETY: `sdot` accesses only the listed registers.
            unsafe {
                asm!(
                    "sdot {:v}.4s, {:v}.16b, {:v}.16b",
                    inout(vreg) sums, in(vreg) vdupq_n_u32(input), in(vreg) weights,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            sums
        });
    }

    [(is_aarch64_feature_detected!("dotprod"), -128, multiply_dotprod)]
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn list_simd_kernels() -> [KernelCandidate; 0] {
    []
}
