//! Splits lines into glosses and interns them. This is the only pass over the entire input.
//!
//! Lines are copied into a buffer, one cache-sized block at a time. SIMD comparisons compute a
//! whitespace bitmap of the buffer, and each gloss lies between two transitions in that bitmap.

use crate::interner::Interner;
use crate::sentences::{Gap, Sentences};
use crate::strings::StringList;
use crate::tables::Tables;

/// The number of buffered bytes at which a block is processed.
const BLOCK_SIZE: usize = 16 << 10;

/// The number of gloss boundaries that are written unconditionally for every 64 bytes. Typical
/// input has slightly fewer.
const UNROLLED_BOUNDARY_COUNT: usize = 24;

/// Returns the number of glosses to preallocate for `byte_count` bytes of text.
pub fn estimate_gloss_count(byte_count: usize) -> usize {
    byte_count / 4
}

/// The sentences and types of the lines added so far.
pub struct Splitter {
    pub sentences: Sentences,
    pub types: Interner,
    block: Block,
}

impl Splitter {
    /// Returns a splitter sized for `line_count` lines of `byte_count` bytes in total.
    pub fn new(line_count: usize, byte_count: usize) -> Self {
        let capacity = (byte_count + line_count).min(2 * BLOCK_SIZE) + 128;
        let block = Block {
            text: String::with_capacity(capacity),
            line_ends: Vec::with_capacity(line_count.min(capacity)),
            whitespace_bitmap: Vec::with_capacity(capacity / 64),
            boundaries: vec![0; capacity / 2],
            boundary_counts: Vec::with_capacity(capacity / 64 + 1),
        };
        Self {
            sentences: Sentences::with_capacity(line_count, estimate_gloss_count(byte_count)),
            types: Interner::with_capacity((byte_count / 8).min(16 << 10)),
            block,
        }
    }

    /// Appends one sentence for each of `lines`. `tables` defines the spans that allow spaces.
    pub fn add_lines(&mut self, tables: &Tables, lines: &[impl AsRef<str>]) {
        let block = &mut self.block;
        for (index, line) in lines.iter().enumerate() {
            block.text.push_str(line.as_ref());
            block.line_ends.push(block.text.len());
            block.text.push(' ');
            if block.text.len() >= BLOCK_SIZE || index + 1 == lines.len() {
                block.build_whitespace_bitmap();
                block.clear_whitespace_in_spans(tables);
                block.find_boundaries();
                block.append_offsets_and_gaps(&mut self.sentences);
                let type_ids = &mut self.sentences.gloss_type;
                self.types.intern_ranges(&block.text, block.gloss_ranges(), type_ids);
                block.text.clear();
                block.line_ends.clear();
            }
        }
    }

    /// Returns the sentences and the distinct glosses, and frees the scratch buffers.
    pub fn into_parts(self) -> (Sentences, StringList) {
        (self.sentences, self.types.strings)
    }
}

struct Block {
    /// Complete lines, each followed by a space.
    text: String,
    line_ends: Vec<usize>,
    /// One bit per byte of `text`, set if the byte is outside every gloss.
    whitespace_bitmap: Vec<u64>,
    /// The start offset and the end offset of each gloss, followed by unused entries.
    boundaries: Vec<u32>,
    /// The number of boundaries before each word of `whitespace_bitmap`, and then the total.
    boundary_counts: Vec<u32>,
}

impl Block {
    fn build_whitespace_bitmap(&mut self) {
        // The padding completes the bitmap's last word, and allows a 16-byte load at every gloss.
        let padding = (self.text.len() + 16).next_multiple_of(64) - self.text.len();
        self.text.extend(std::iter::repeat_n(' ', padding));
        self.whitespace_bitmap.clear();
        let mut multibyte_ranges = Vec::new();
        for (word_index, chunk) in self.text.as_bytes().as_chunks::<64>().0.iter().enumerate() {
            let bitmask = compute_bitmask(chunk, |byte| matches!(byte, b' ' | b'\t'..=b'\r'));
            self.whitespace_bitmap.push(bitmask);
            if !chunk.is_ascii() {
                // Every non-ASCII whitespace character starts with one of these bytes.
                let lead_indices =
                    (0..64).filter(|&index| matches!(chunk[index], 0xc2 | 0xe1..=0xe3));
                multibyte_ranges.extend(lead_indices.filter_map(|index| {
                    let offset = 64 * word_index + index;
                    let character = self.text[offset..].chars().next()?;
                    character.is_whitespace().then(|| offset..offset + character.len_utf8())
                }));
            }
        }
        for offset in multibyte_ranges.into_iter().flatten() {
            self.whitespace_bitmap[offset / 64] |= 1 << (offset % 64);
        }
    }

    /// Clears the bits inside each span of `tables` that allows spaces and closes on the same line.
    fn clear_whitespace_in_spans(&mut self, tables: &Tables) {
        for span in tables.spans.iter().filter(|span| span.allows_spaces) {
            let [open_bytes, close_bytes] = [span.open_delimiter, span.close_delimiter]
                .map(|delimiter_id| tables.delimiters[delimiter_id].text.as_bytes());
            let (text, open_finder) =
                (self.text.as_bytes(), memchr::memmem::Finder::new(open_bytes));
            let mut cursor = 0;
            while let Some(open_offset) = open_finder.find(&text[cursor..]) {
                let start = cursor + open_offset + open_bytes.len();
                cursor = self.line_ends[self.line_ends.partition_point(|&end| end < start)];
                if let Some(length) = memchr::memmem::find(&text[start..cursor], close_bytes) {
                    for offset in start..start + length {
                        self.whitespace_bitmap[offset / 64] &= !(1 << (offset % 64));
                    }
                    cursor = start + length + close_bytes.len();
                }
            }
        }
    }

    fn find_boundaries(&mut self) {
        self.boundary_counts.clear();
        let (mut total_count, mut carry) = (0, 1);
        for (word_index, &word) in self.whitespace_bitmap.iter().enumerate() {
            self.boundary_counts.push(total_count as u32);
            if self.boundaries.len() < total_count + 64 {
                self.boundaries.resize(total_count + 1024, 0);
            }
            let mut transitions = word ^ (word << 1 | carry);
            carry = word >> 63;
            let transition_count = transitions.count_ones() as usize;
            let mut write_boundary = |boundary: &mut u32| {
                *boundary = 64 * word_index as u32 + transitions.trailing_zeros();
                transitions &= transitions.wrapping_sub(1);
            };
            let (unrolled_slots, overflow_slots) =
                self.boundaries[total_count..][..64].split_at_mut(UNROLLED_BOUNDARY_COUNT);
            unrolled_slots.iter_mut().for_each(&mut write_boundary);
            let overflow_count = transition_count.saturating_sub(UNROLLED_BOUNDARY_COUNT);
            overflow_slots[..overflow_count].iter_mut().for_each(write_boundary);
            total_count += transition_count;
        }
        self.boundary_counts.push(total_count as u32);
    }

    fn gloss_ranges(&self) -> &[[u32; 2]] {
        self.boundaries[..self.boundary_counts[self.whitespace_bitmap.len()] as usize].as_chunks().0
    }

    /// Returns the number of glosses that start before byte `offset`.
    fn count_glosses_before(&self, offset: usize) -> usize {
        let (word_index, word) = (offset / 64, self.whitespace_bitmap[offset / 64]);
        let carry =
            word_index.checked_sub(1).map_or(1, |index| self.whitespace_bitmap[index] >> 63);
        let transitions = (word ^ (word << 1 | carry)) & ((1 << (offset % 64)) - 1);
        (self.boundary_counts[word_index] + transitions.count_ones()).div_ceil(2) as usize
    }

    /// Appends this block's sentence offsets and gaps, but not its type ids, to `sentences`.
    fn append_offsets_and_gaps(&self, sentences: &mut Sentences) {
        let first_gloss = sentences.gloss_type.len();
        let sentence_ends =
            self.line_ends.iter().map(|&end| (first_gloss + self.count_glosses_before(end)) as i32);
        sentences.sentence_ptr.extend(sentence_ends);

        let (mut expected_start, mut line_index) = (0, 0);
        for (chunk_index, ranges) in self.gloss_ranges().chunks(64).enumerate() {
            // Nearly every gloss starts one byte after the previous one, and this check vectorizes.
            let deviations =
                ranges.iter().zip(&ranges[1..]).map(|(previous, next)| (next[0] - previous[1]) ^ 1);
            if ranges[0][0] as usize != expected_start
                || deviations.fold(0, |bits, deviation| bits | deviation) != 0
            {
                for (gloss_index, &[start, end]) in (first_gloss + 64 * chunk_index..).zip(ranges) {
                    if start as usize != expected_start
                        && let Some(character_count) =
                            self.measure_gap(&mut line_index, expected_start, start as usize)
                    {
                        sentences
                            .gaps
                            .push(Gap { gloss_index: gloss_index as u32, character_count });
                    }
                    expected_start = end as usize + 1;
                }
            }
            expected_start = ranges[ranges.len() - 1][1] as usize + 1;
        }
    }

    /// Returns the number of whitespace characters before the gloss at byte `start`, or `None` if
    /// it is the default. The previous gloss ends one byte before `expected_start`. Advances
    /// `line_index` to the gloss's line.
    fn measure_gap(
        &self,
        line_index: &mut usize,
        expected_start: usize,
        start: usize,
    ) -> Option<u32> {
        while self.line_ends[*line_index] < start {
            *line_index += 1;
        }
        let line_start = line_index.checked_sub(1).map_or(0, |index| self.line_ends[index] + 1);
        let (gap_start, default_count) =
            if expected_start <= line_start { (line_start, 0) } else { (expected_start - 1, 1) };
        Some(self.text[gap_start..start].chars().count() as u32)
            .filter(|&character_count| character_count != default_count)
    }
}

/// Returns a mask with bit `i` set if `bytes[i]` satisfies `predicate`. The compiler vectorizes the
/// calls to `predicate`.
#[inline(always)]
fn compute_bitmask(bytes: &[u8; 64], predicate: impl Fn(u8) -> bool) -> u64 {
    let mut flags = [0; 64];
    flags.iter_mut().zip(bytes).for_each(|(flag, &byte)| *flag = u8::from(predicate(byte)));
    // The multiplication gathers the lowest bit of each of the eight bytes into the top byte.
    let pack_flags = |flags| u64::from_le_bytes(flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |mask, &chunk| mask << 8 | pack_flags(chunk))
}
