//! A hash table that assigns ids to distinct strings.

use std::hash::BuildHasher;
use std::hint::{black_box, select_unpredictable};

use crate::strings::StringList;

/// The maximum byte length of a string that is stored inline in its key. The key's last byte holds
/// the length.
const MAX_INLINE_LENGTH: usize = 15;
/// The number of strings that are looked up together.
const CHUNK_SIZE: usize = u64::BITS as usize;
/// The maximum number of slots that fit in a core's private cache.
const MAX_CACHED_SLOTS: usize = 128 << 10;
/// The key of an empty slot. No string has this key.
const EMPTY_KEY: u128 = u128::MAX;

/// For each string length, the mask of the key's bits that hold the string.
const LENGTH_MASKS: [u128; MAX_INLINE_LENGTH + 1] = {
    let (mut masks, mut length) = ([0; MAX_INLINE_LENGTH + 1], 0);
    while length <= MAX_INLINE_LENGTH {
        masks[length] = (1 << (8 * length)) - 1;
        length += 1;
    }
    masks
};

/// Assigns ids to strings in order of first occurrence.
///
/// Nearly every gloss fits inline in a 128-bit key, so looking up a known gloss costs one load, one
/// multiplication and one comparison, with no branch on its length. A longer string's key is its
/// hash.
///
/// With the same keys in a `hashbrown::HashTable`, `parse_batch` on ASLG-PC12 takes 10 to 19 %
/// longer.
pub(crate) struct Interner {
    /// The distinct strings, indexed by id.
    pub strings: StringList,
    /// `EMPTY_KEY`, followed by each string's key.
    keys: Vec<u128>,
    /// A linear-probing table whose length is a power of two. The bits of a slot below that power
    /// are an index into `keys`. The higher bits are a hash tag, which avoids loading most other
    /// keys.
    slots: Vec<u32>,
    hasher: foldhash::fast::RandomState,
    /// Whether so many strings of the last chunk were new that a batched lookup would not be
    /// faster.
    has_high_miss_rate: bool,
}

impl Interner {
    /// Returns an empty interner that can hold `capacity` strings without rehashing.
    pub fn with_capacity(capacity: usize) -> Self {
        let mut keys = Vec::with_capacity(capacity + 1);
        keys.push(EMPTY_KEY);
        Self {
            strings: StringList::with_capacity(capacity),
            keys,
            slots: vec![0; compute_slot_count(capacity + CHUNK_SIZE)],
            hasher: Default::default(),
            has_high_miss_rate: true,
        }
    }

    /// Returns the id of `text`, which is inserted if it is new.
    pub fn intern_string(&mut self, text: &str) -> i32 {
        self.intern_key(self.compute_key(text.as_bytes()), || text)
    }

    /// Interns each of the byte `ranges` of `text`, and appends its id to `ids`.
    pub fn intern_ranges(&mut self, text: &str, ranges: &[[u32; 2]], ids: &mut Vec<i32>) {
        for chunk in ranges.chunks(CHUNK_SIZE) {
            let (chunk_start, previous_count) = (ids.len(), self.strings.len());
            ids.resize(chunk_start + chunk.len(), 0);
            match self.has_high_miss_rate {
                true => self.intern_mostly_new(text, chunk, &mut ids[chunk_start..]),
                false => self.intern_mostly_known(text, chunk, &mut ids[chunk_start..]),
            }
            self.has_high_miss_rate = 4 * (self.strings.len() - previous_count) > chunk.len();
        }
    }

    /// Interns a chunk of `ranges` with few misses: one batched lookup, then each miss separately.
    fn intern_mostly_known(&mut self, text: &str, ranges: &[[u32; 2]], ids: &mut [i32]) {
        let mut miss_mask = self.probe_initial_slots(text, ranges, ids);
        while let Some(bit) = miss_mask.highest_one() {
            miss_mask ^= 1 << bit;
            let index = ranges.len() - 1 - bit as usize;
            let [start, end] = ranges[index].map(|offset| offset as usize);
            let key = self.compute_range_key(text, start, end);
            ids[index] = self.intern_key(key, || &text[start..end]);
        }
    }

    /// Interns a chunk of `ranges` with many misses. Misses are unpredictable, so every string is
    /// appended, and then truncated without a branch if it was already present.
    #[inline(never)]
    fn intern_mostly_new(&mut self, text: &str, ranges: &[[u32; 2]], ids: &mut [i32]) {
        self.reserve_slots(CHUNK_SIZE);
        let (mut keys, mut probes) = ([0; CHUNK_SIZE], [(0, 0); CHUNK_SIZE]);
        for ((key, probe), &[start, end]) in keys.iter_mut().zip(&mut probes).zip(ranges) {
            *key = self.compute_range_key(text, start as usize, end as usize);
            *probe = self.hash_key(*key);
        }
        self.prefetch_slots(&probes);
        let lookups = ids.iter_mut().zip(&keys).zip(&probes).zip(ranges);
        for (((id, &key), &(slot, tag)), range) in lookups {
            let [start, end] = range.map(|offset| offset as usize);
            let (is_new, key_count) = (self.slots[slot] == 0, self.keys.len());
            let key_index = (self.slots[slot] ^ tag) as usize;
            let key_index = select_unpredictable(key_index < self.slots.len(), key_index, 0);
            if is_hashed_key(key)
                || self.keys[key_index] != select_unpredictable(is_new, EMPTY_KEY, key)
            {
                *id = self.intern_key(key, || &text[start..end]);
                continue;
            }
            let key_index = select_unpredictable(is_new, key_count, key_index);
            self.slots[slot] = tag | key_index as u32;
            self.keys.push(key);
            self.keys.truncate(key_count + usize::from(is_new));
            self.strings.push_if(is_new, text, start, end);
            *id = key_index as i32 - 1;
        }
    }

    /// Writes to `ids` the id of each of `ranges` whose key is inline and in its initial slot,
    /// without branching on a slot's contents.
    ///
    /// Returns a mask with a bit set for each other range. The last range has the lowest bit.
    #[inline(never)]
    fn probe_initial_slots(&self, text: &str, ranges: &[[u32; 2]], ids: &mut [i32]) -> u64 {
        let (mut miss_mask, index_mask) = (0, self.slots.len() - 1);
        for (id, &[start, end]) in ids.iter_mut().zip(ranges) {
            let Some(key) = load_inline_key(text, start as usize, end as usize) else {
                miss_mask = miss_mask << 1 | 1;
                continue;
            };
            let key_index = self.slots[self.hash_key(key).0] as usize & index_mask;
            *id = key_index as i32 - 1;
            miss_mask = miss_mask << 1 | u64::from(self.keys[key_index] != key);
        }
        miss_mask
    }

    /// Loads the slots of `probes` in a tight loop, so that their cache misses overlap.
    fn prefetch_slots(&self, probes: &[(usize, u32)]) {
        black_box(probes.iter().fold(0, |bits, &(slot, _)| bits | self.slots[slot]));
    }

    #[inline(always)]
    fn compute_range_key(&self, text: &str, start: usize, end: usize) -> u128 {
        load_inline_key(text, start, end)
            .unwrap_or_else(|| self.compute_key(&text.as_bytes()[start..end]))
    }

    fn intern_key<'a>(&mut self, key: u128, get_text: impl Fn() -> &'a str) -> i32 {
        let (mut slot, tag) = self.hash_key(key);
        while self.slots[slot] != 0 {
            let key_index = (self.slots[slot] ^ tag) as usize;
            let is_same_key = key_index < self.slots.len() && self.keys[key_index] == key;
            if is_same_key && (!is_hashed_key(key) || self.strings.get(key_index - 1) == get_text())
            {
                return key_index as i32 - 1;
            }
            slot = (slot + 1) & (self.slots.len() - 1);
        }
        self.slots[slot] = tag | self.keys.len() as u32;
        self.keys.push(key);
        self.strings.push(get_text());
        self.reserve_slots(0);
        self.strings.len() as i32 - 1
    }

    fn reserve_slots(&mut self, additional_count: usize) {
        if compute_slot_count(self.strings.len() + additional_count) > self.slots.len() {
            self.grow_table();
        }
    }

    #[inline(never)]
    fn compute_key(&self, bytes: &[u8]) -> u128 {
        if bytes.len() > MAX_INLINE_LENGTH {
            return u128::from(self.hasher.hash_one(bytes)) | 0xff << 120;
        }
        bytes.iter().rev().fold(0, |key, &byte| key << 8 | u128::from(byte))
            | (bytes.len() as u128) << 120
    }

    /// Returns the initial slot index and the tag of `key`.
    #[inline(always)]
    fn hash_key(&self, key: u128) -> (usize, u32) {
        let (hash, index_mask) = (self.hasher.hash_one(key) as u32, self.slots.len() - 1);
        (hash as usize & index_mask, hash & !(index_mask as u32))
    }

    #[cold]
    fn grow_table(&mut self) {
        self.slots = vec![0; 2 * self.slots.len()];
        let mut key_index = 0;
        for keys in self.keys[1..].chunks(CHUNK_SIZE) {
            let mut probes = [(0, 0); CHUNK_SIZE];
            probes.iter_mut().zip(keys).for_each(|(probe, &key)| *probe = self.hash_key(key));
            self.prefetch_slots(&probes);
            for &(mut slot, tag) in &probes[..keys.len()] {
                while self.slots[slot] != 0 {
                    slot = (slot + 1) & (self.slots.len() - 1);
                }
                key_index += 1;
                self.slots[slot] = tag | key_index;
            }
        }
    }
}

/// Returns the table size for `string_count` strings. The maximum load factor is 1/4 while the
/// table fits in the cache, to reduce collisions, and 1/2 for larger tables, to reduce cache
/// misses.
fn compute_slot_count(string_count: usize) -> usize {
    (2 * string_count).max(MAX_CACHED_SLOTS.min(4 * string_count)).next_power_of_two()
}

/// Returns the key of `text[start..end]`, if it is inline and 16 bytes can be loaded at `start`.
#[inline(always)]
fn load_inline_key(text: &str, start: usize, end: usize) -> Option<u128> {
    let window = text.as_bytes().get(start..start + 16)?.try_into().ok()?;
    let length = end - start;
    Some(u128::from_le_bytes(window) & LENGTH_MASKS.get(length)? | (length as u128) << 120)
}

fn is_hashed_key(key: u128) -> bool {
    key >> 120 > MAX_INLINE_LENGTH as u128
}
