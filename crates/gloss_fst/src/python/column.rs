//! Parses an Arrow string column without copying it.

use arrow_array::{Array, ArrayRef, cast::AsArray};
use arrow_schema::DataType;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use super::build_unicode_error;
use crate::error::check_size;
use crate::shards::{InputSize, parse_chunks};
use crate::{Batch, Scheme};

/// Returns the batch of all rows of `arrays`, parsed with `scheme` on up to `max_threads` threads.
pub fn parse_column(scheme: &Scheme, arrays: &[ArrayRef], max_threads: usize) -> PyResult<Batch> {
    let row_count = arrays.iter().map(|array| array.len()).sum();
    check_size(row_count, "sentences")?;
    let mut lines = Vec::with_capacity(row_count);
    for array in arrays {
        append_rows(array, &mut lines)?;
    }
    let size = InputSize::from_lines(&lines, |line| line.len())?;
    let chunks = (0..).step_by(size.lines_per_chunk()).zip(lines.chunks(size.lines_per_chunk()));
    parse_chunks(scheme, chunks, size, max_threads, |(first_row, chunk), splitter| {
        // Arrow's C data interface does not validate UTF-8.
        let decode_line =
            |(row, line)| std::str::from_utf8(line).map_err(|_| build_unicode_error(row));
        let lines: Vec<_> =
            (first_row..).zip(chunk.iter().copied()).map(decode_line).collect::<PyResult<_>>()?;
        splitter.add_lines(&scheme.tables, &lines);
        Ok(())
    })
}

/// Appends the bytes of each row of `array` to `lines`. A null row is empty.
fn append_rows<'a>(array: &'a dyn Array, lines: &mut Vec<&'a [u8]>) -> PyResult<()> {
    let get_bytes = |line: Option<&'a str>| line.unwrap_or_default().as_bytes();
    match array.data_type() {
        DataType::Utf8 => lines.extend(array.as_string::<i32>().iter().map(get_bytes)),
        DataType::LargeUtf8 => lines.extend(array.as_string::<i64>().iter().map(get_bytes)),
        DataType::Utf8View => lines.extend(array.as_string_view().iter().map(get_bytes)),
        // An all-null column can have any data type.
        _ if array.logical_null_count() == array.len() => {
            lines.resize(lines.len() + array.len(), &[])
        }
        DataType::Dictionary(..) => {
            let (dictionary, mut values) = (array.as_any_dictionary(), Vec::new());
            append_rows(dictionary.values(), &mut values)?;
            let keys = dictionary.normalized_keys().into_iter().enumerate();
            lines.extend(keys.map(|(row, key)| if array.is_null(row) { &[] } else { values[key] }));
        }
        data_type => {
            return Err(PyTypeError::new_err(format!(
                "parse_batch: lines must be one column of strings, got Arrow type {data_type}"
            )));
        }
    }
    Ok(())
}
