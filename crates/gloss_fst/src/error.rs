//! The crate's error type and size limit.

use std::fmt;

/// The maximum number of sentences, bytes of text, nodes or edges in a batch, whose indices are
/// `i32`.
pub const MAX_SIZE: usize = i32::MAX as usize;

/// An invalid scheme or an oversized batch. There are no syntax errors: every line parses.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Error {
    /// The scheme is invalid. The message names the rule or the key.
    InvalidScheme(String),
    /// A size exceeds [`MAX_SIZE`].
    TooLarge {
        /// The size when the limit was exceeded.
        size: usize,
        /// What `size` counts, such as "sentences".
        unit: &'static str,
    },
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::InvalidScheme(message) => formatter.write_str(message),
            Self::TooLarge { size, unit } => write!(
                formatter,
                "a batch has 32-bit indices and holds at most {MAX_SIZE} {unit}, got {size}; \
                 parse the input in smaller batches"
            ),
        }
    }
}

impl std::error::Error for Error {}

/// Returns an error that names `unit` if `size` exceeds [`MAX_SIZE`].
pub fn check_size(size: usize, unit: &'static str) -> Result<(), Error> {
    if size > MAX_SIZE { Err(Error::TooLarge { size, unit }) } else { Ok(()) }
}
