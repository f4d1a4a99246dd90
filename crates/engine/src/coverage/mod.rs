//! Coverage: whether a text expresses every source gloss and adds no unsupported word.
//!
//! A [`CoverageScorer`] holds a sentence's forms, which are the components of its glosses. It
//! scores hypotheses incrementally during the search, and builds a [`CoverageReport`] for a
//! complete text.

#[cfg(feature = "python")]
pub(crate) mod python;
mod report;
mod scorer;
mod table;
mod words;

pub use report::{Addition, CoverageReport, Omission, WordLink};
pub use scorer::{CoverageScorer, CoverageState, NEGATION_FORM, compute_violation_cost};
pub use table::CoverageTable;
pub use words::split_words;
