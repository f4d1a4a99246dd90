//! CPU inference for encoder-decoder models, from a source batch to next-token probabilities.
//!
//! A decoding step of a small model consists of many small operations, whose overhead dominates the
//! time in PyTorch. The PyTorch modules remain the reference: the Python tests compare with them.
//!
//! No reduction spans several sentences, so results are bit-identical in any batch.

mod activation;
mod architecture;
mod attention;
mod ensemble;
mod layers;
mod linear;
pub(crate) mod simd;
mod source;
mod stack;
mod transformer;
mod workers;

pub use architecture::{Architecture, WeightLoader};
pub use ensemble::EnsembleMember;
pub use linear::Int8Kernel;
pub use source::{NodeBatch, SourceBatch, SourceEncoder};
pub use transformer::Transformer;
pub use workers::search_in_parallel;
