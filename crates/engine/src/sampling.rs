//! Epsilon sampling (Hewitt et al., 2022) over a decoder's candidate tokens.

/// A token with a lower probability is never sampled, unless it is the most probable one.
const EPSILON: f32 = 0.01;

/// Samples one token per step for one sentence.
pub struct Sampler<'a> {
    random_draws: &'a [f32],
    /// The current step's tokens, with their log-probabilities.
    candidates: Vec<(usize, f32)>,
    max_log_probability: f32,
}

impl<'a> Sampler<'a> {
    /// Returns a sampler that uses one of the uniform `random_draws` per step.
    pub fn new(random_draws: &'a [f32]) -> Self {
        Self { random_draws, candidates: Vec::new(), max_log_probability: f32::NEG_INFINITY }
    }

    /// Returns the minimum log-probability of a token that can be sampled.
    pub fn pruning_threshold(&self) -> f32 {
        self.max_log_probability.min(EPSILON.ln())
    }

    /// Adds `token`, with `log_probability`, to the current step's candidates.
    pub fn add_candidate(&mut self, token: usize, log_probability: f32) {
        self.max_log_probability = self.max_log_probability.max(log_probability);
        self.candidates.push((token, log_probability));
    }

    /// Returns the token sampled for `step` with its log-probability, and clears the candidates.
    ///
    /// Uses inverse transform sampling over the candidates in order of token id.
    pub fn sample_token(&mut self, step: usize) -> Option<(usize, f32)> {
        let threshold = self.pruning_threshold();
        let is_eligible = |&(_, log_probability): &(usize, f32)| log_probability >= threshold;
        let mut candidates = Vec::from_iter(self.candidates.drain(..).filter(is_eligible));
        self.max_log_probability = f32::NEG_INFINITY;
        candidates.sort_by_key(|&(token, _)| token);
        let probabilities = candidates.iter().map(|(_, log_probability)| log_probability.exp());
        let mut remaining_mass = self.random_draws[step] * probabilities.sum::<f32>();
        let sampled = candidates.iter().find(|(_, log_probability)| {
            remaining_mass -= log_probability.exp();
            remaining_mass < 0.0
        });
        sampled.or(candidates.last()).copied()
    }
}
