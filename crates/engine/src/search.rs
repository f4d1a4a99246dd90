//! Beam search with continuous batching: when a sentence finishes, the next job takes its slot.

use crate::beam::{Beam, Hypothesis, SearchJob, SearchOptions};

/// A next-token predictor: the only interface between the search and a model.
pub trait Decoder {
    /// The decoder's state for one sentence.
    type State;
    /// The error that aborts a search.
    type Error;

    /// Returns the initial state for the job at `job_index`.
    fn start_sentence(&mut self, job_index: usize) -> Result<Self::State, Self::Error>;

    /// Calls [`Beam::add_candidate`] for every active hypothesis of every beam in `sentences`.
    ///
    /// The candidates must include the end token, any forced token, and the most probable other
    /// tokens. They may also include [`Beam::iter_covering_tokens`].
    fn decode_step(&mut self, sentences: &mut [(Beam, Self::State)]) -> Result<(), Self::Error>;
}

/// Searches the indexed `jobs` with `decoder` under `options`, at most `batch_size` at a time.
///
/// Returns each job's index and n-best list, in order of completion.
pub fn search_jobs<'a, D: Decoder>(
    decoder: &mut D,
    mut jobs: impl Iterator<Item = (usize, &'a SearchJob)>,
    options: &'a SearchOptions,
    batch_size: usize,
) -> Result<Vec<(usize, Vec<Hypothesis>)>, D::Error> {
    let (mut sentences, mut results) = (Vec::new(), Vec::new());
    loop {
        for (job_index, job) in jobs.by_ref().take(batch_size - sentences.len()) {
            let beam = Beam::new(job_index, job, options);
            sentences.push((beam, decoder.start_sentence(job_index)?));
        }
        if sentences.is_empty() {
            return Ok(results);
        }
        decoder.decode_step(&mut sentences)?;
        sentences.iter_mut().for_each(|(beam, _)| beam.advance_step());
        let finished = sentences.extract_if(.., |(beam, _)| beam.active.is_empty());
        results.extend(finished.map(|(beam, _)| (beam.job_index, beam.into_hypotheses())));
    }
}
