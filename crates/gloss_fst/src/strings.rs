//! A compact list of strings.

use std::hint::select_unpredictable;

/// A list of strings stored in one contiguous buffer.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StringList {
    text: String,
    end_offsets: Vec<u32>,
}

impl StringList {
    /// Returns an empty list with capacity for `string_count` short strings.
    pub(crate) fn with_capacity(string_count: usize) -> Self {
        let text = String::with_capacity(8 * string_count);
        Self { text, end_offsets: Vec::with_capacity(string_count) }
    }

    /// Returns the number of strings.
    pub fn len(&self) -> usize {
        self.end_offsets.len()
    }

    /// Returns whether there are no strings.
    pub fn is_empty(&self) -> bool {
        self.end_offsets.is_empty()
    }

    /// Returns the string at `index`. Panics if `index` is out of range.
    pub fn get(&self, index: usize) -> &str {
        let [start, end] = self.byte_range(index);
        &self.text[start as usize..end as usize]
    }

    /// Returns the start and end offsets in `text` of the string at `index`.
    pub(crate) fn byte_range(&self, index: usize) -> [u32; 2] {
        let start = index.checked_sub(1).map_or(0, |previous| self.end_offsets[previous]);
        [start, self.end_offsets[index]]
    }

    /// Returns an iterator over the strings.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// Returns the concatenation of all strings.
    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Appends `text` to the list.
    pub(crate) fn push(&mut self, text: &str) {
        self.text.push_str(text);
        self.end_offsets.push(self.text.len() as u32);
    }

    /// Appends `text[start..end]` if `condition`, without branching on `condition` or on the length
    /// of a short string.
    #[inline(always)]
    pub(crate) fn push_if(&mut self, condition: bool, text: &str, start: usize, end: usize) {
        let (string, string_count) = (&text[start..end], self.len());
        let new_length = self.text.len() + select_unpredictable(condition, string.len(), 0);
        // SAFETY: after the truncation, the buffer holds its previous text, followed by either all
        // of `string` or nothing, so it is valid UTF-8.
        let bytes = unsafe { self.text.as_mut_vec() };
        match text.as_bytes()[start..].first_chunk::<16>() {
            Some(window) if string.len() <= 16 => bytes.extend_from_slice(window),
            _ => bytes.extend_from_slice(string.as_bytes()),
        }
        bytes.truncate(new_length);
        self.end_offsets.push(new_length as u32);
        self.end_offsets.truncate(string_count + usize::from(condition));
    }
}
