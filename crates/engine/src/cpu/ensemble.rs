//! A decoder that averages the next-token probabilities of one or more CPU models.

use aligned_vec::avec;

use super::layers::Workspace;
use super::simd::{AlignedFloats, add_scaled, exponentiate_logits, find_first_above};
use super::transformer::{LayerCache, Transformer};
use crate::{Beam, Decoder};

/// One model of an ensemble, with its inputs.
pub struct EnsembleMember<'a> {
    /// The model's backbone.
    pub model: &'a Transformer,
    /// The `[length, width]` source embeddings of each job.
    pub sources: Vec<&'a [f32]>,
}

/// The error that aborts an interrupted search.
pub struct Interrupted;

/// The decoder of one worker thread.
pub struct Ensemble<'a> {
    members: &'a [EnsembleMember<'a>],
    is_interrupted: &'a dyn Fn() -> bool,
    workspace: Workspace,
    /// The `[hypothesis, vocabulary]` logits of each member.
    logits: Vec<AlignedFloats>,
}

impl<'a> Ensemble<'a> {
    /// Returns a decoder over `members` that fails once `is_interrupted` returns true.
    pub fn new(members: &'a [EnsembleMember], is_interrupted: &'a dyn Fn() -> bool) -> Self {
        let logits = vec![avec![]; members.len()];
        Self { members, is_interrupted, workspace: Workspace::default(), logits }
    }

    fn check_interrupt(&self) -> Result<(), Interrupted> {
        if (self.is_interrupted)() { Err(Interrupted) } else { Ok(()) }
    }

    /// Returns the unnormalized next-token probabilities of logits row `row_index`, and their sum.
    fn compute_probability_masses(&mut self, row_index: usize) -> (&[f32], f32) {
        let (row_size, member_count) = (self.members[0].model.vocabulary_size, self.members.len());
        let mut rows =
            self.logits.iter_mut().map(|logits| &mut logits[row_index * row_size..][..row_size]);
        let masses = rows.next().expect("members should not be empty");
        let total_mass = exponentiate_logits(masses);
        for row in rows {
            add_scaled(masses, total_mass / exponentiate_logits(row), row);
        }
        (masses, total_mass * member_count as f32)
    }
}

impl Decoder for Ensemble<'_> {
    /// Indexed by member, then by decoder layer.
    type State = Vec<Vec<LayerCache>>;
    type Error = Interrupted;

    fn start_sentence(&mut self, job_index: usize) -> Result<Self::State, Interrupted> {
        self.check_interrupt()?;
        let encode_source = |member: &EnsembleMember| {
            member.model.encode_source(member.sources[job_index], &mut self.workspace)
        };
        Ok(self.members.iter().map(encode_source).collect())
    }

    fn decode_step(&mut self, sentences: &mut [(Beam, Self::State)]) -> Result<(), Interrupted> {
        self.check_interrupt()?;
        for (index, (member, logits)) in self.members.iter().zip(&mut self.logits).enumerate() {
            let inputs = sentences.iter_mut().map(|(beam, caches)| (&*beam, &mut caches[index]));
            member.model.compute_logits(&mut Vec::from_iter(inputs), &mut self.workspace, logits);
        }
        let mut row_indices = 0..;
        for (beam, _) in sentences {
            for (rank, row_index) in (0..beam.active.len()).zip(&mut row_indices) {
                let (masses, total_mass) = self.compute_probability_masses(row_index);
                let compute_log_probability = |token: usize| (masses[token] / total_mass).ln();
                let (end_id, mut scan_start) = (beam.options.end_id, 0);
                let required_token = beam.forced_token().unwrap_or(end_id);
                beam.add_candidate(rank, required_token, compute_log_probability(required_token));
                while let Some(offset) = find_first_above(
                    &masses[scan_start..],
                    total_mass * beam.pruning_threshold(rank).exp(),
                ) {
                    let token = scan_start + offset;
                    if token != end_id {
                        beam.add_candidate(rank, token, compute_log_probability(token));
                    }
                    scan_start = token + 1;
                }
                // A token below the threshold can still enter the beam if it covers a form.
                let threshold = beam.pruning_threshold(rank);
                let covering_tokens =
                    beam.iter_covering_tokens(rank).filter_map(|(token, bonus)| {
                        let log_probability = compute_log_probability(token);
                        (log_probability <= threshold && log_probability + bonus > threshold)
                            .then_some((token, log_probability))
                    });
                for (token, log_probability) in Vec::from_iter(covering_tokens) {
                    beam.add_candidate(rank, token, log_probability);
                }
            }
        }
        Ok(())
    }
}
