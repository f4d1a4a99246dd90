//! The beam of one sentence. Its hypotheses do not depend on other sentences in the batch.

use std::mem::take;
use std::sync::Arc;

use crate::coverage::{CoverageScorer, CoverageState};
use crate::sampling::Sampler;

/// The weight of an active hypothesis's omission cost in its priority. A weight of 1 would favor
/// hypotheses that cover every form as early as possible.
const FUTURE_COST_WEIGHT: f32 = 0.15;
/// The length of an n-gram that is penalized if it repeats an earlier one and covers no form.
const REPETITION_LENGTH: usize = 3;
/// The coverage cost of each token that completes such a repeated n-gram.
const REPETITION_PENALTY: f32 = 1.0;

/// The options that all sentences of a search share.
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct SearchOptions {
    /// The id of the decoder's first input token.
    pub start_id: usize,
    /// The id of the end-of-sentence token.
    pub end_id: usize,
    /// The ids of the tokens that are never generated, in ascending order.
    pub banned_ids: Vec<usize>,
    /// The maximum number of active hypotheses per sentence.
    pub beam_size: usize,
    /// The exponent of [`compute_length_penalty`].
    pub length_penalty: f64,
    /// The maximum number of finished hypotheses returned per sentence.
    pub nbest: usize,
    /// A hypothesis is pruned if it could not enter the n-best list by ending, at no further cost,
    /// within this many more steps. With `None`, every length up to the maximum is considered.
    pub lookahead_steps: Option<usize>,
    /// The weight of the coverage cost relative to the log-probability.
    pub coverage_weight: f32,
    /// A hypothesis is pruned if its priority is this far below the best one of its step.
    pub pruning_margin: f32,
}

/// Returns GNMT's length penalty (Wu et al., 2016) with `exponent`, for `length` tokens including
/// the end token.
#[cfg_attr(feature = "python", pyo3::pyfunction)]
pub fn compute_length_penalty(length: usize, exponent: f64) -> f64 {
    ((5 + length) as f64 / 6.0).powf(exponent)
}

/// Returns the score that ranks finished hypotheses, with length penalty `exponent`.
///
/// `log_probability` is normalized for `length` tokens including the end token, and
/// `weighted_coverage_cost` for `expected_length`.
#[cfg_attr(feature = "python", pyo3::pyfunction)]
pub fn compute_score(
    log_probability: f64,
    length: usize,
    weighted_coverage_cost: f64,
    expected_length: usize,
    exponent: f64,
) -> f64 {
    let has_cost = weighted_coverage_cost != 0.0;
    normalize_score(
        log_probability,
        compute_length_penalty(length, exponent),
        weighted_coverage_cost,
        if has_cost { compute_length_penalty(expected_length, exponent) } else { 1.0 },
    )
}

/// Computes [`compute_score`] from precomputed length penalties.
fn normalize_score(
    log_probability: f64,
    length_penalty: f64,
    weighted_coverage_cost: f64,
    expected_length_penalty: f64,
) -> f64 {
    log_probability / length_penalty - weighted_coverage_cost / expected_length_penalty
}

/// The search constraints for one sentence.
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct SearchJob {
    /// The maximum number of tokens, including the end token.
    pub max_length: usize,
    /// The predicted number of tokens. The coverage cost is normalized for this length rather than
    /// the actual one, so that a hypothesis cannot reduce its cost by growing longer.
    pub expected_length: usize,
    /// The forced first tokens. If the last is the end token, the search only scores the prefix.
    pub prefix: Vec<usize>,
    /// One uniform random number in [0, 1) per step. If present, the tokens are sampled.
    pub random_draws: Option<Vec<f32>>,
    /// The scorer for the sentence's forms, or `None` to search without a coverage cost.
    #[cfg_attr(feature = "python", pyo3(from_py_with = crate::coverage::python::extract_scorer))]
    pub coverage_scorer: Option<Arc<CoverageScorer>>,
}

/// A finished hypothesis.
pub struct Hypothesis {
    /// The token ids, without the end token.
    pub tokens: Vec<usize>,
    /// The log-probability of each token, and then of the end token.
    pub token_log_probabilities: Vec<f32>,
    /// The sum of `token_log_probabilities`.
    pub log_probability: f32,
    /// The unweighted cost of omissions, additions, repetitions and reordering.
    pub coverage_cost: f32,
}

/// An unfinished hypothesis in a beam.
pub struct ActiveHypothesis {
    /// The index in the beam's token history of the start token and of each generated token.
    pub path: Vec<usize>,
    /// The rank of its parent at the previous step.
    pub parent_rank: usize,
    score: HypothesisScore,
}

#[derive(Clone, Copy)]
struct HypothesisScore {
    log_probability: f32,
    coverage: Option<CoverageState>,
    /// The key that ranks active hypotheses: the log-probability minus the weighted coverage cost.
    priority: f32,
}

impl HypothesisScore {
    fn new(log_probability: f32, coverage: Option<CoverageState>, options: &SearchOptions) -> Self {
        let cost = coverage.map_or(0.0, |state| {
            state.accumulated_cost() + FUTURE_COST_WEIGHT * state.omission_cost()
        });
        let priority = log_probability - options.coverage_weight * cost;
        Self { log_probability, coverage, priority }
    }
}

/// An active hypothesis extended by one token.
struct Extension {
    score: HypothesisScore,
    parent_rank: usize,
    token: usize,
    log_probability: f32,
}

/// The search state of one sentence.
pub struct Beam<'a> {
    /// The index of the sentence's job.
    pub job_index: usize,
    /// The number of tokens generated so far.
    pub step: usize,
    /// The unfinished hypotheses, best first.
    pub active: Vec<ActiveHypothesis>,
    /// The candidates for the next step, best first.
    extensions: Vec<Extension>,
    /// The finished hypotheses with their scores, best first.
    finished: Vec<(f64, Hypothesis)>,
    /// The last token of every hypothesis that has been active, with its log-probability.
    token_history: Vec<(usize, f32)>,
    sampler: Option<Sampler<'a>>,
    expected_length_penalty: f64,
    job: &'a SearchJob,
    /// The options of the search.
    pub options: &'a SearchOptions,
}

impl<'a> Beam<'a> {
    /// Returns a beam with one empty hypothesis, for `job` at `job_index` under `options`.
    pub(crate) fn new(job_index: usize, job: &'a SearchJob, options: &'a SearchOptions) -> Self {
        let coverage = job.coverage_scorer.as_ref().map(|scorer| scorer.create_state());
        let score = HypothesisScore::new(0.0, coverage, options);
        let expected_length_penalty =
            compute_length_penalty(job.expected_length, options.length_penalty);
        Self {
            job_index,
            step: 0,
            active: vec![ActiveHypothesis { path: vec![0], parent_rank: 0, score }],
            extensions: Vec::new(),
            finished: Vec::new(),
            token_history: vec![(options.start_id, 0.0)],
            sampler: job.random_draws.as_deref().map(Sampler::new),
            expected_length_penalty,
            job,
            options,
        }
    }

    /// Returns the last token of the active `hypothesis`.
    pub fn last_token(&self, hypothesis: &ActiveHypothesis) -> usize {
        self.token_history[hypothesis.path[self.step]].0
    }

    /// Returns the prefix's token for the current step, or `None` after the prefix.
    pub fn forced_token(&self) -> Option<usize> {
        self.job.prefix.get(self.step).copied()
    }

    /// Returns the log-probability that a token must exceed to extend the hypothesis at `rank`.
    ///
    /// The end token and a forced token are exempt.
    pub fn pruning_threshold(&self, rank: usize) -> f32 {
        if self.forced_token().is_some() {
            f32::INFINITY
        } else if let Some(sampler) = &self.sampler {
            sampler.pruning_threshold()
        } else {
            self.min_priority() - self.active[rank].score.priority
        }
    }

    /// Returns the tokens that would cover an uncovered form of the hypothesis at `rank`, each with
    /// the maximum amount by which it may fall below [`Self::pruning_threshold`].
    pub fn iter_covering_tokens(&self, rank: usize) -> impl Iterator<Item = (usize, f32)> {
        let scorer = self.job.coverage_scorer.as_ref();
        let coverage = scorer.zip(self.active[rank].score.coverage.as_ref());
        let tokens =
            coverage.into_iter().flat_map(|(scorer, state)| scorer.iter_covering_tokens(state));
        let weight = self.options.coverage_weight * FUTURE_COST_WEIGHT;
        tokens.map(move |(token, cost_reduction)| (token, weight * cost_reduction))
    }

    /// Adds `token`, with `log_probability`, as a candidate to extend the hypothesis at `rank`.
    ///
    /// An unforced end token is ignored at the first step, so that no hypothesis is empty.
    pub fn add_candidate(&mut self, rank: usize, token: usize, log_probability: f32) {
        let SearchOptions { end_id, banned_ids, .. } = self.options;
        if let Some(forced_token) = self.forced_token() {
            if token == forced_token {
                self.extend_hypothesis(rank, token, log_probability);
            }
        } else if (token != *end_id || self.step > 0) && banned_ids.binary_search(&token).is_err() {
            match &mut self.sampler {
                Some(sampler) => sampler.add_candidate(token, log_probability),
                None => self.extend_hypothesis(rank, token, log_probability),
            }
        }
    }

    fn extend_hypothesis(&mut self, parent_rank: usize, token: usize, log_probability: f32) {
        let parent_score = &self.active[parent_rank].score;
        if token == self.options.end_id {
            return self.finish_hypothesis(parent_rank, log_probability);
        }
        let coverage = (self.job.coverage_scorer.as_ref())
            .zip(parent_score.coverage)
            .map(|(scorer, state)| scorer.append_token(state, token));
        let total_log_probability = parent_score.log_probability + log_probability;
        let score = HypothesisScore::new(total_log_probability, coverage, self.options);
        let is_duplicate =
            |other: &Extension| (other.parent_rank, other.token) == (parent_rank, token);
        if score.priority > self.min_priority() && !self.extensions.iter().any(is_duplicate) {
            let index =
                self.extensions.partition_point(|other| other.score.priority >= score.priority);
            self.extensions.insert(index, Extension { score, parent_rank, token, log_probability });
            self.extensions.truncate(self.options.beam_size);
        }
    }

    fn finish_hypothesis(&mut self, rank: usize, end_log_probability: f32) {
        let ActiveHypothesis { path, score, .. } = &self.active[rank];
        let length_penalty = compute_length_penalty(self.step + 1, self.options.length_penalty);
        let log_probability = score.log_probability + end_log_probability;
        let coverage_cost = score.coverage.map_or(0.0, |state| state.total_cost());
        let final_score = self.compute_final_score(log_probability, length_penalty, coverage_cost);
        if final_score > self.min_final_score() {
            let history = path[1..].iter().map(|&index| self.token_history[index]);
            let (tokens, mut token_log_probabilities): (_, Vec<_>) = history.unzip();
            token_log_probabilities.push(end_log_probability);
            let index = self.finished.partition_point(|other| other.0 >= final_score);
            let hypothesis =
                Hypothesis { tokens, token_log_probabilities, log_probability, coverage_cost };
            self.finished.insert(index, (final_score, hypothesis));
            self.finished.truncate(self.options.nbest);
        }
    }

    /// Returns the finished hypotheses, best first.
    pub(crate) fn into_hypotheses(self) -> Vec<Hypothesis> {
        self.finished.into_iter().map(|(_, hypothesis)| hypothesis).collect()
    }

    /// Replaces the active hypotheses with the extensions that can still enter the n-best list.
    pub(crate) fn advance_step(&mut self) {
        if let Some(sampler) = &mut self.sampler
            && let Some((token, log_probability)) = sampler.sample_token(self.step)
        {
            self.extend_hypothesis(0, token, log_probability);
        }
        self.step += 1;
        let max_length = self.job.max_length;
        let lookahead_length = (self.options.lookahead_steps)
            .map_or(max_length, |step_count| max_length.min(self.step + 1 + step_count));
        let length_penalty = compute_length_penalty(lookahead_length, self.options.length_penalty);
        let (min_final_score, min_priority) = (self.min_final_score(), self.min_priority());
        let (parents, mut extensions) = (take(&mut self.active), take(&mut self.extensions));
        for Extension { mut score, parent_rank, token, log_probability } in extensions.drain(..) {
            let is_within_margin = score.priority >= min_priority;
            if let Some(state) = &mut score.coverage
                && state.tokens_since_last_cover >= REPETITION_LENGTH
                && self.repeats_ngram(&parents[parent_rank].path, token)
            {
                state.add_cost(REPETITION_PENALTY);
                score = HypothesisScore::new(score.log_probability, score.coverage, self.options);
            }
            let cost = score.coverage.map_or(0.0, |state| state.accumulated_cost());
            let upper_bound = self.compute_final_score(score.log_probability, length_penalty, cost);
            if self.step < max_length && upper_bound > min_final_score && is_within_margin {
                let path = [&parents[parent_rank].path[..], &[self.token_history.len()]].concat();
                self.active.push(ActiveHypothesis { path, parent_rank, score });
                self.token_history.push((token, log_probability));
            }
        }
        self.extensions = extensions;
    }

    /// Returns whether `path` followed by `token` ends in an n-gram of `REPETITION_LENGTH` tokens
    /// that already occurs in `path`.
    fn repeats_ngram(&self, path: &[usize], token: usize) -> bool {
        let get_token = |&index: &usize| self.token_history[index].0;
        path.array_windows::<REPETITION_LENGTH>().any(|[context @ .., last_index]| {
            let suffix = &path[path.len() - context.len()..];
            get_token(last_index) == token
                && context.iter().map(get_token).eq(suffix.iter().map(get_token))
        })
    }

    fn compute_final_score(&self, log_probability: f32, length_penalty: f64, cost: f32) -> f64 {
        normalize_score(
            f64::from(log_probability),
            length_penalty,
            f64::from(self.options.coverage_weight * cost),
            self.expected_length_penalty,
        )
    }

    /// Returns the priority that an extension must exceed to enter the beam.
    fn min_priority(&self) -> f32 {
        let get_priority = |rank: usize| {
            let extension = self.extensions.get(rank);
            extension.map_or(f32::NEG_INFINITY, |extension| extension.score.priority)
        };
        get_priority(self.options.beam_size - 1).max(get_priority(0) - self.options.pruning_margin)
    }

    /// Returns the score that a finished hypothesis must exceed to enter the n-best list.
    fn min_final_score(&self) -> f64 {
        self.finished.get(self.options.nbest - 1).map_or(f64::NEG_INFINITY, |&(score, _)| score)
    }
}
