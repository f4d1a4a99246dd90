//! A batch of parsed sentences.

use std::sync::Arc;

use crate::error::check_size;
use crate::gather::gather_graphs;
use crate::interner::Interner;
use crate::sentences::Sentences;
use crate::shards::{InputSize, parse_chunks};
use crate::strings::StringList;
use crate::types::GlossTypes;
use crate::{Error, Graphs, Scheme};

/// Parsed sentences: the graph of each distinct gloss (a *type*), and each sentence's type ids.
///
/// Types and forms get ids in order of first occurrence, for any thread count. A batch does not
/// store its scheme: a `scheme` parameter must be the scheme that the batch was parsed with.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Batch {
    pub(crate) sentences: Sentences,
    pub(crate) types: Arc<GlossTypes>,
}

impl Batch {
    /// Returns the batch of `lines`, one sentence each, parsed with `scheme`.
    ///
    /// Uses at most `max_threads` threads, where 0 means one per core.
    pub fn parse_lines<S: AsRef<str> + Sync>(
        scheme: &Scheme,
        lines: &[S],
        max_threads: usize,
    ) -> Result<Self, Error> {
        let size = InputSize::from_lines(lines, |line| line.as_ref().len())?;
        let chunks = lines.chunks(size.lines_per_chunk());
        parse_chunks(scheme, chunks, size, max_threads, |chunk, splitter| {
            splitter.add_lines(&scheme.tables, chunk);
            Ok(())
        })
    }

    /// Returns the batch of `sentences`, whose type ids index `glosses`, parsed with `scheme`.
    pub(crate) fn new(
        scheme: &Scheme,
        sentences: Sentences,
        glosses: StringList,
    ) -> Result<Self, Error> {
        let types = GlossTypes::from_glosses(&scheme.tables, glosses)?;
        Ok(Self { sentences, types: Arc::new(types) })
    }

    /// Returns the number of sentences.
    pub fn len(&self) -> usize {
        self.sentences.len()
    }

    /// Returns whether there are no sentences.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Returns the offsets of each sentence's range in [`gloss_type`](Self::gloss_type).
    pub fn sentence_ptr(&self) -> &[i32] {
        &self.sentences.sentence_ptr
    }

    /// Returns each gloss's type id, which is an index into [`glosses`](Self::glosses).
    pub fn gloss_type(&self) -> &[i32] {
        &self.sentences.gloss_type
    }

    /// Returns the distinct glosses as written, indexed by type id.
    pub fn glosses(&self) -> &StringList {
        &self.types.glosses
    }

    /// Returns the distinct components as written, indexed by form id.
    pub fn forms(&self) -> &StringList {
        &self.types.forms
    }

    /// Returns the glosses of the sentence at `index`. Panics if `index` is out of range.
    pub fn sentence_glosses(&self, index: usize) -> impl ExactSizeIterator<Item = &str> {
        self.sentence_type_ids(index).iter().map(|&type_id| self.glosses().get(type_id as usize))
    }

    /// Returns the type ids of the sentence at `index`.
    pub(crate) fn sentence_type_ids(&self, index: usize) -> &[i32] {
        &self.gloss_type()[self.sentences.gloss_range(index..index + 1)]
    }

    /// Returns the graph of every gloss occurrence, in order.
    ///
    /// Uses at most `max_threads` threads, where 0 means one per core.
    pub fn build_graphs(&self, max_threads: usize) -> Result<Graphs, Error> {
        gather_graphs(&self.types.graphs, self.gloss_type(), max_threads)
    }

    /// Returns a batch with one sentence per type, and the same type ids and form ids.
    pub fn build_type_batch(&self) -> Self {
        let type_count = self.glosses().len() as i32;
        let sentences = Sentences {
            sentence_ptr: (0..=type_count).collect(),
            gloss_type: (0..type_count).collect(),
            gaps: Vec::new(),
        };
        Self { sentences, types: self.types.clone() }
    }

    /// Returns the batch that results from parsing only the sentences at `indices` with `scheme`.
    /// Panics if an index is out of range.
    pub fn take_sentences(&self, scheme: &Scheme, indices: &[usize]) -> Result<Self, Error> {
        let gloss_count = indices.iter().map(|&index| self.sentence_type_ids(index).len()).sum();
        check_size(gloss_count, "glosses")?;
        let mut sentences = Sentences::with_capacity(indices.len(), gloss_count);
        let mut types = Interner::with_capacity(gloss_count.min(self.glosses().len()));
        for &index in indices {
            sentences.extend_from(&self.sentences, index..index + 1, |type_id| {
                types.intern_string(self.glosses().get(type_id as usize))
            });
        }
        Self::new(scheme, sentences, types.strings)
    }

    /// Returns the batch that results from parsing the sentences of all `batches` with `scheme`.
    ///
    /// ```
    /// # use gloss_fst::{Batch, Scheme};
    /// let scheme = Scheme::from_built_in("dgs")?;
    /// let parse_lines = |lines: &[&str]| Batch::parse_lines(&scheme, lines, 1);
    /// let batches = [&parse_lines(&["HAUS1A*"])?, &parse_lines(&["GUT1^"])?];
    /// assert_eq!(Batch::concat(&scheme, &batches)?, parse_lines(&["HAUS1A*", "GUT1^"])?);
    /// # Ok::<(), gloss_fst::Error>(())
    /// ```
    pub fn concat(scheme: &Scheme, batches: &[&Self]) -> Result<Self, Error> {
        let sum_sizes =
            |get_size: fn(&Self) -> usize| batches.iter().map(|batch| get_size(batch)).sum();
        let sentence_count = sum_sizes(Self::len);
        let gloss_count = sum_sizes(|batch| batch.gloss_type().len());
        check_size(sentence_count, "sentences")?;
        check_size(gloss_count, "glosses")?;
        check_size(sum_sizes(|batch| batch.glosses().text().len()), "bytes of text")?;
        let mut sentences = Sentences::with_capacity(sentence_count, gloss_count);
        let mut types = Interner::with_capacity(0);
        for batch in batches {
            let new_ids: Vec<_> =
                batch.glosses().iter().map(|gloss| types.intern_string(gloss)).collect();
            sentences.extend_from(&batch.sentences, 0..batch.len(), |id| new_ids[id as usize]);
        }
        Self::new(scheme, sentences, types.strings)
    }
}
