//! Parses sign-language glosses into graphs.
//!
//! A gloss such as `IX-2P-WAKE-UP` encodes several components in one label. A [`Scheme`], written
//! in TOML, specifies how to split it and which role each component has. [`Batch::parse_lines`]
//! applies a scheme to many sentences, and parses each distinct gloss once.
//!
//! ```
//! use gloss_fst::{Batch, Scheme};
//!
//! let scheme = Scheme::from_built_in("generic")?;
//! let batch = Batch::parse_lines(&scheme, &["IX-2P-WAKE-UP NOW", "NOW"], 1)?;
//! assert_eq!(batch.sentence_ptr(), [0, 2, 3]);
//! assert_eq!(batch.gloss_type(), [0, 1, 1]);
//!
//! let graphs = batch.build_graphs(1)?;
//! let root = graphs.root[0] as usize;
//! assert_eq!(batch.forms().get(graphs.node_form[root] as usize), "WAKE");
//! assert_eq!(scheme.roles()[graphs.node_role[root] as usize], "lexical");
//! # Ok::<(), gloss_fst::Error>(())
//! ```
#![warn(missing_docs)]

mod batch;
mod compiler;
mod error;
mod gather;
mod graphs;
mod interner;
mod marks;
mod merger;
mod node_details;
mod pattern;
#[cfg(feature = "python")]
pub mod python;
mod scheme;
mod sentences;
mod shards;
mod spec;
mod splitter;
mod strings;
mod tables;
mod transducer;
mod types;

pub use batch::Batch;
pub use error::{Error, MAX_SIZE};
pub use graphs::Graphs;
pub use scheme::Scheme;
pub use spec::BUILT_IN_SCHEMES;
pub use strings::StringList;
