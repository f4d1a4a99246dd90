//! Sentences as sequences of type ids.

use std::ops::Range;

use crate::graphs::create_offsets;

/// Whitespace before a gloss that differs from the default, which is no character at the start of a
/// line and one character elsewhere.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Gap {
    pub gloss_index: u32,
    pub character_count: u32,
}

/// The type ids of several sentences, concatenated.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sentences {
    /// The offsets of each sentence's range in `gloss_type`.
    pub sentence_ptr: Vec<i32>,
    pub gloss_type: Vec<i32>,
    /// Sorted by gloss index. Together with the types, they determine each node's offset in its
    /// line.
    pub gaps: Vec<Gap>,
}

impl Sentences {
    /// Returns an empty list with capacity for `sentence_count` sentences and `gloss_count`
    /// glosses.
    pub fn with_capacity(sentence_count: usize, gloss_count: usize) -> Self {
        Self {
            sentence_ptr: create_offsets(sentence_count),
            gloss_type: Vec::with_capacity(gloss_count),
            gaps: Vec::new(),
        }
    }

    /// Returns the number of sentences.
    pub fn len(&self) -> usize {
        self.sentence_ptr.len() - 1
    }

    /// Returns the gloss indices of the range `sentences`.
    pub fn gloss_range(&self, sentences: Range<usize>) -> Range<usize> {
        self.sentence_ptr[sentences.start] as usize..self.sentence_ptr[sentences.end] as usize
    }

    /// Appends the range `sentences` of `source`, with its type ids converted by `map_type_id`.
    pub fn extend_from(
        &mut self,
        source: &Self,
        sentences: Range<usize>,
        map_type_id: impl FnMut(i32) -> i32,
    ) {
        let glosses = source.gloss_range(sentences.clone());
        let offset = self.sentence_ptr[self.len()] - glosses.start as i32;
        let count_gaps_before = |gloss_index: usize| {
            source.gaps.partition_point(|gap| (gap.gloss_index as usize) < gloss_index)
        };
        let gaps = &source.gaps[count_gaps_before(glosses.start)..count_gaps_before(glosses.end)];
        let shift_gap =
            |gap: &Gap| Gap { gloss_index: gap.gloss_index.wrapping_add_signed(offset), ..*gap };
        self.gaps.extend(gaps.iter().map(shift_gap));
        let sentence_ends = &source.sentence_ptr[sentences.start + 1..=sentences.end];
        self.sentence_ptr.extend(sentence_ends.iter().map(|end| end + offset));
        self.gloss_type.extend(source.gloss_type[glosses].iter().copied().map(map_type_id));
    }
}
