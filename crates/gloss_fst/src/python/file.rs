//! Parses an open text file. One thread at a time reads a block while the others parse.

use pyo3::prelude::*;

use crate::error::{MAX_SIZE, check_size};
use crate::shards::{InputSize, parse_chunks};
use crate::{Batch, Scheme};

/// Used only to preallocate memory.
const ESTIMATED_BYTES_PER_LINE: usize = 32;

/// Returns the batch of the lines in `blocks`, parsed with `scheme` on up to `max_threads` threads.
///
/// `blocks` is a Python iterator over strings of complete lines. Every line except the file's last
/// ends in LF. `byte_count` is an estimate of their total size.
pub fn parse_blocks(
    scheme: &Scheme,
    blocks: &Py<PyAny>,
    byte_count: usize,
    max_threads: usize,
) -> PyResult<Batch> {
    let byte_count = byte_count.min(MAX_SIZE);
    let size = InputSize { line_count: byte_count / ESTIMATED_BYTES_PER_LINE, byte_count };
    let mut bytes_read = 0;
    let chunks = std::iter::from_fn(|| read_block(blocks).transpose());
    let chunks = chunks.map(|block| -> PyResult<String> {
        let block = block?;
        bytes_read += block.len();
        check_size(bytes_read, "bytes of text")?;
        Ok(block)
    });
    parse_chunks(scheme, chunks, size, max_threads, |block, splitter| {
        splitter.add_lines(&scheme.tables, &Vec::from_iter(block?.split_terminator('\n')));
        Ok(())
    })
}

fn read_block(blocks: &Py<PyAny>) -> PyResult<Option<String>> {
    Python::attach(|py| {
        blocks.bind(py).try_iter()?.next().map(|block| block?.extract()).transpose()
    })
}
