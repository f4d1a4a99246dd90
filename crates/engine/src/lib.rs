//! Beam search over any [`Decoder`], and a Transformer decoder optimized for CPUs ([`cpu`]).
#![deny(unsafe_code)]
#![warn(missing_docs)]

mod beam;
pub mod coverage;
pub mod cpu;
#[cfg(feature = "python")]
mod named_tuple;
mod ngrams;
#[cfg(feature = "python")]
pub mod python;
mod sampling;
mod search;
pub mod training;

pub use beam::{
    ActiveHypothesis, Beam, Hypothesis, SearchJob, SearchOptions, compute_length_penalty,
    compute_score,
};
pub use ngrams::count_shared_ngrams;
pub use search::{Decoder, search_jobs};
