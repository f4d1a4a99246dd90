//! Activation functions of feed-forward layers. ReLU is normally fused into the matrix product.

use pulp::{Arch, Simd};

use super::simd::exp;

/// An element-wise activation function.
#[derive(Clone, Copy, PartialEq)]
pub enum Activation {
    Relu,
    Gelu,
    GeluTanh,
    Silu,
}

impl Activation {
    /// Returns the activation called `name`, or an error message.
    pub fn from_name(name: &str) -> Result<Self, String> {
        match name {
            "relu" => Ok(Self::Relu),
            "gelu" => Ok(Self::Gelu),
            "gelu_tanh" => Ok(Self::GeluTanh),
            "silu" => Ok(Self::Silu),
            _ => {
                Err(format!("unknown activation {name:?}; choose from relu, gelu, gelu_tanh, silu"))
            }
        }
    }
}

/// Applies `activation` to `values` in place.
#[pulp::with_simd(apply_activation = Arch::new())]
#[inline(always)]
pub fn apply_activation_simd<S: Simd>(simd: S, activation: Activation, values: &mut [f32]) {
    let (vectors, remainder) = S::as_mut_simd_f32s(values);
    for vector in vectors {
        *vector = activate_vector(simd, activation, *vector);
    }
    let last_vector = activate_vector(simd, activation, simd.partial_load_f32s(remainder));
    simd.partial_store_f32s(remainder, last_vector);
}

/// Computes `activation` as `max(x, 0) - |x| * tail(|x|)`, where `tail` is the survival function of
/// a distribution that depends on `activation`.
#[inline(always)]
fn activate_vector<S: Simd>(simd: S, activation: Activation, x: S::f32s) -> S::f32s {
    let (zero, one) = (simd.splat_f32s(0.0), simd.splat_f32s(1.0));
    let (magnitude, square) = (simd.abs_f32s(x), simd.mul_f32s(x, x));
    let tail = match activation {
        Activation::Relu => zero,
        Activation::Silu => compute_logistic_tail(simd, magnitude),
        Activation::GeluTanh => {
            let slope = simd.mul_add_e_f32s(
                square,
                simd.splat_f32s(0.071_354_82),
                simd.splat_f32s(1.595_769_2),
            );
            compute_logistic_tail(simd, simd.mul_f32s(magnitude, slope))
        }
        Activation::Gelu => {
            // Formula 26.2.17 of Abramowitz and Stegun, whose absolute error is below 1e-7.
            let denominator = simd.mul_add_e_f32s(magnitude, simd.splat_f32s(0.231_641_9), one);
            let reciprocal = simd.div_f32s(one, denominator);
            let mut polynomial = zero;
            for coefficient in [1.330_274_5, -1.821_255_9, 1.781_477_9, -0.356_563_78, 0.319_381_53]
            {
                let sum = simd.add_f32s(polynomial, simd.splat_f32s(coefficient));
                polynomial = simd.mul_f32s(reciprocal, sum);
            }
            let density = exp(simd, simd.mul_f32s(square, simd.splat_f32s(-0.5)));
            simd.mul_f32s(polynomial, simd.mul_f32s(density, simd.splat_f32s(0.398_942_3)))
        }
    };
    simd.sub_f32s(simd.max_f32s(x, zero), simd.mul_f32s(magnitude, tail))
}

#[inline(always)]
fn compute_logistic_tail<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    let exponential = exp(simd, simd.neg_f32s(x));
    simd.div_f32s(exponential, simd.add_f32s(exponential, simd.splat_f32s(1.0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn activations_match_reference_formulas() {
        type ScalarFunction = fn(f32) -> f32;
        let references: [(_, ScalarFunction); 3] = [
            (Activation::Silu, |x| x / (1.0 + (-x).exp())),
            (Activation::Gelu, |x| x / 2.0 * (1.0 + libm::erff(x / 2_f32.sqrt()))),
            (Activation::GeluTanh, |x| {
                x / 2.0 * (1.0 + (0.797_884_6 * (x + 0.044_715 * x * x * x)).tanh())
            }),
        ];
        for (activation, compute_expected) in references {
            let inputs = Vec::from_iter((-1000..1001).map(|step| step as f32 / 50.0));
            let mut outputs = inputs.clone();
            apply_activation(activation, &mut outputs);
            for (input, output) in inputs.into_iter().zip(outputs) {
                assert!((output - compute_expected(input)).abs() < 1e-5, "input = {input}");
            }
        }
    }
}
