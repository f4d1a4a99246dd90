//! Merges the output of several threads into the batch that a single thread would produce.
//!
//! Each thread assigns thread-local type ids. It processes its chunks in input order, so the first
//! occurrence of a type in the input is also new to the thread that reads it. Interning each
//! chunk's new types in chunk order therefore assigns global ids in order of first occurrence.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread::{self, ThreadId};

use crate::interner::Interner;
use crate::sentences::Sentences;
use crate::splitter::{Splitter, estimate_gloss_count};
use crate::strings::StringList;
use crate::tables::Tables;
use crate::types::TypeParser;
use crate::{Batch, Error};

/// The initial number of types. It is small because these tables share a cache with a splitter's.
const INITIAL_TYPE_CAPACITY: usize = 8 << 10;

/// The sentences and the new types that one chunk of lines added to a thread's splitter.
pub struct Shard {
    thread_id: ThreadId,
    sentences: Sentences,
    new_types: StringList,
}

impl Shard {
    /// Moves the sentences out of the current thread's `splitter`, and copies its types from
    /// `first_new_id` on.
    pub fn from_splitter(splitter: &mut Splitter, first_new_id: usize) -> Self {
        let types = &splitter.types.strings;
        let mut new_types = StringList::with_capacity(types.len() - first_new_id);
        (first_new_id..types.len()).for_each(|type_id| new_types.push(types.get(type_id)));
        let sentences = &mut splitter.sentences;
        let replacement =
            Sentences::with_capacity(2 * sentences.len(), 2 * sentences.gloss_type.len());
        let sentences = std::mem::replace(sentences, replacement);
        Self { thread_id: thread::current().id(), sentences, new_types }
    }
}

/// Accumulates shards, in input order, into one batch.
pub struct Merger<'a> {
    /// The number of shards added so far.
    pub shard_count: usize,
    sentences: Sentences,
    types: Interner,
    parser: TypeParser<'a>,
    /// For each thread, the global id of each thread-local type id.
    global_ids: HashMap<ThreadId, Vec<i32>>,
}

impl<'a> Merger<'a> {
    /// Returns a merger that parses with `tables`, sized for `line_count` lines of `byte_count`
    /// bytes in total.
    pub fn new(tables: &'a Tables, line_count: usize, byte_count: usize) -> Self {
        Self {
            shard_count: 0,
            sentences: Sentences::with_capacity(line_count, estimate_gloss_count(byte_count)),
            types: Interner::with_capacity(INITIAL_TYPE_CAPACITY),
            parser: TypeParser::new(tables, INITIAL_TYPE_CAPACITY),
            global_ids: HashMap::new(),
        }
    }

    /// Appends the sentences of `shard`, and parses its new types.
    pub fn add_shard(&mut self, shard: Shard) -> Result<(), Error> {
        let Shard { thread_id, sentences, new_types } = shard;
        let global_ids = self.global_ids.entry(thread_id).or_default();
        let ranges: Vec<_> =
            (0..new_types.len()).map(|index| new_types.byte_range(index)).collect();
        self.types.intern_ranges(new_types.text(), &ranges, global_ids);
        let global_ids = &global_ids[..];
        self.sentences.extend_from(&sentences, 0..sentences.len(), |id| global_ids[id as usize]);
        self.shard_count += 1;
        self.parser.parse_new_glosses(&self.types.strings)
    }

    /// Returns the batch of all shards added so far.
    pub fn into_batch(self) -> Batch {
        let types = Arc::new(self.parser.into_types(self.types.strings));
        Batch { sentences: self.sentences, types }
    }
}
