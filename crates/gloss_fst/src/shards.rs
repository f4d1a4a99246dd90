//! Parses chunks of lines in parallel. The result does not depend on the thread count.

use std::collections::HashMap;
use std::sync::Mutex;
use std::thread;

use crate::error::check_size;
use crate::merger::{Merger, Shard};
use crate::splitter::Splitter;
use crate::{Batch, Error, Scheme};

const POISON_MESSAGE: &str = "the mutex should not be poisoned by a panic in another thread";

/// The minimum input size that amortizes a thread's start-up.
const MIN_BYTES_PER_THREAD: usize = 128 << 10;

/// The approximate size of one job of a thread.
const BYTES_PER_CHUNK: usize = 64 << 10;

/// The exact or estimated size of the input.
#[derive(Clone, Copy)]
pub struct InputSize {
    pub line_count: usize,
    pub byte_count: usize,
}

impl InputSize {
    /// Returns the size of `lines`, measured by `count_bytes`, or an error if it exceeds the limit.
    pub fn from_lines<L>(lines: &[L], count_bytes: impl Fn(&L) -> usize) -> Result<Self, Error> {
        let (line_count, byte_count) = (lines.len(), lines.iter().map(count_bytes).sum());
        check_size(line_count, "sentences")?;
        check_size(byte_count, "bytes of text")?;
        Ok(Self { line_count, byte_count })
    }

    /// Returns the number of lines in one job of a thread.
    pub fn lines_per_chunk(self) -> usize {
        (self.line_count / (1 + self.byte_count / BYTES_PER_CHUNK)).max(1)
    }
}

/// Returns the batch of `chunks`, of total `size`, parsed with `scheme` on up to `max_threads`
/// threads.
///
/// `read_chunk` adds the lines of one chunk to a splitter. If several chunks fail, the earliest
/// chunk's error is returned.
pub fn parse_chunks<C, E: From<Error> + Send>(
    scheme: &Scheme,
    mut chunks: impl Iterator<Item = C> + Send,
    size: InputSize,
    max_threads: usize,
    read_chunk: impl Fn(C, &mut Splitter) -> Result<(), E> + Sync,
) -> Result<Batch, E> {
    let InputSize { line_count, byte_count } = size;
    let thread_count = threads::choose_thread_count(
        max_threads,
        line_count.min(byte_count / MIN_BYTES_PER_THREAD),
    );
    if thread_count == 1 {
        let mut splitter = Splitter::new(line_count, byte_count);
        chunks.try_for_each(|chunk| read_chunk(chunk, &mut splitter))?;
        let (sentences, glosses) = splitter.into_parts();
        return Ok(Batch::new(scheme, sentences, glosses)?);
    }
    let merger = Mutex::new(Merger::new(&scheme.tables, line_count, byte_count));
    let pending_shards = Mutex::new(HashMap::new());
    let merge_ready_shards = |merger: &mut Merger| -> Result<(), Error> {
        let take_shard = |index| pending_shards.lock().expect(POISON_MESSAGE).remove(&index);
        while let Some(shard) = take_shard(merger.shard_count) {
            merger.add_shard(shard)?;
        }
        Ok(())
    };
    let caller_id = thread::current().id();
    let results = threads::run_with_queue(thread_count, chunks.enumerate(), |queue| {
        let mut splitter = Splitter::new(size.lines_per_chunk(), MIN_BYTES_PER_THREAD);
        for (index, chunk) in queue {
            let first_new_id = splitter.types.strings.len();
            read_chunk(chunk, &mut splitter).map_err(|error| (index, error))?;
            let shard = Shard::from_splitter(&mut splitter, first_new_id);
            pending_shards.lock().expect(POISON_MESSAGE).insert(index, shard);
            // Only the calling thread merges, so that the merger's tables stay in one core's cache.
            if thread::current().id() == caller_id {
                let mut merger = merger.lock().expect(POISON_MESSAGE);
                merge_ready_shards(&mut merger).map_err(|error| (index, error.into()))?;
            }
        }
        Ok(())
    });
    let errors = results.into_iter().filter_map(Result::err);
    if let Some((_, error)) = errors.min_by_key(|&(index, _)| index) {
        return Err(error);
    }
    let mut merger = merger.into_inner().expect(POISON_MESSAGE);
    merge_ready_shards(&mut merger)?;
    Ok(merger.into_batch())
}
