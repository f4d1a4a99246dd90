//! Incremental scoring of how a text covers one sentence's forms.

use std::sync::Arc;

use super::report::{Addition, CoverageReport, Omission, WordLink};
use super::table::{CoverageTable, FormLink, Relation};
use super::words::{CharacterClass, WordHash, split_words};

/// A set of a sentence's forms, one bit per index. Forms beyond the last bit are not tracked.
type FormMask = u128;

/// The form that represents every negation.
pub const NEGATION_FORM: &str = "¬";

/// Violating a rule that the corpus follows with at most this probability has no cost.
const MIN_PROBABILITY: f32 = 0.4;
/// The probability at which the linear term of the violation cost reaches its maximum.
const RAMP_END_PROBABILITY: f32 = 0.7;
/// The upper clamp of a rule's probability, and the probability of copied names and numbers.
const MAX_PROBABILITY: f32 = 0.995;
/// Scales the reordering cost below the omission cost, so that the search prefers covering a form
/// out of order to omitting it.
const REORDERING_WEIGHT: f32 = 0.6;
/// The minimum number of letters in a stem, which is a form without its last letter.
const MIN_STEM_LENGTH: usize = 3;

/// Returns the cost of violating a rule that the corpus follows with `probability`.
///
/// The cost rises steeply up to a probability of 0.7, because a content word is equally important
/// whether an interpreter signs it in 70 % or in 90 % of sentences.
#[cfg_attr(feature = "python", pyo3::pyfunction)]
pub fn compute_violation_cost(probability: f32) -> f32 {
    let ramp = (probability - MIN_PROBABILITY) / (RAMP_END_PROBABILITY - MIN_PROBABILITY);
    let clamped_probability = probability.clamp(MIN_PROBABILITY, MAX_PROBABILITY);
    2.0 * ramp.clamp(0.0, 1.0) + 0.5 * ((1.0 - MIN_PROBABILITY) / (1.0 - clamped_probability)).ln()
}

/// One occurrence of a form in the sentence.
struct SourceForm {
    expression_probability: f32,
    omission_cost: f32,
    reordering_cost: f32,
    is_negation: bool,
}

/// The key by which a word matches a form literally.
#[derive(Clone, Copy, PartialEq)]
struct Spelling {
    hash: WordHash,
    /// Whether `hash` matches a word prefix rather than a complete word.
    is_stem: bool,
}

impl Spelling {
    /// Returns the stem of an alphabetic `form`, and the complete spelling of any other.
    fn from_form(form: &str) -> Self {
        let length = form.chars().count();
        let is_stem = length >= MIN_STEM_LENGTH && form.chars().all(char::is_alphabetic);
        let key_length = if is_stem { MIN_STEM_LENGTH.max(length - 1) } else { length };
        let hash = form.chars().take(key_length).fold(WordHash::EMPTY, WordHash::append_character);
        Self { hash, is_stem }
    }
}

/// Scores the coverage of one sentence's forms.
pub struct CoverageScorer {
    table: Arc<CoverageTable>,
    forms: Vec<SourceForm>,
    /// The table's id of each distinct form that it lists, with that form's occurrences.
    listed_forms: Vec<(usize, FormMask)>,
    unlisted_mask: FormMask,
    /// Each distinct spelling, with the forms that have it.
    spellings: Vec<(Spelling, FormMask)>,
    /// Every proper prefix of every form.
    form_prefixes: Vec<WordHash>,
    /// Each token that can express a form, with that form's occurrences.
    covering_tokens: Vec<(usize, FormMask)>,
}

/// The covered forms and the costs after a sequence of complete words.
#[derive(Clone, Copy, Default)]
struct CoverageCosts {
    covered_mask: FormMask,
    /// The cost of added, repeated and reordered words.
    accumulated_cost: f32,
    /// The cost of the forms that are not yet covered.
    omission_cost: f32,
}

/// The coverage of a hypothesis, whose last word may be incomplete.
#[derive(Clone, Copy)]
pub struct CoverageState {
    /// The costs without the last word.
    previous_costs: CoverageCosts,
    /// The costs with the last word treated as complete.
    costs: CoverageCosts,
    last_word: WordHash,
    last_class: CharacterClass,
    /// The forms whose stem is a prefix of the last word.
    stem_mask: FormMask,
    /// Whether the last word has a cost but is a prefix of a form, as "He" is of "Hello".
    is_cost_deferred: bool,
    /// The number of tokens since the last token that covered a form.
    pub tokens_since_last_cover: usize,
}

impl CoverageState {
    /// Returns the cost of additions, repetitions and reordering, excluding any deferred cost.
    pub fn accumulated_cost(&self) -> f32 {
        if self.is_cost_deferred {
            self.previous_costs.accumulated_cost
        } else {
            self.costs.accumulated_cost
        }
    }

    /// Returns the cost of the forms that are not yet covered.
    pub fn omission_cost(&self) -> f32 {
        self.costs.omission_cost
    }

    /// Returns the cost of the hypothesis if it ends in this state.
    pub fn total_cost(&self) -> f32 {
        self.costs.accumulated_cost + self.costs.omission_cost
    }

    /// Adds `cost` to the accumulated cost.
    pub fn add_cost(&mut self, cost: f32) {
        self.previous_costs.accumulated_cost += cost;
        self.costs.accumulated_cost += cost;
    }
}

/// The result of matching one word against the forms.
struct WordMatch {
    /// The previously uncovered forms that the word covers.
    newly_covered_mask: FormMask,
    /// All forms that the word expresses, covered or not.
    expressed_mask: FormMask,
    /// If the word is an addition, the probability that it covers a form in the corpus; else 0.
    addition_probability: f32,
}

impl CoverageScorer {
    /// Returns the scorer for a sentence's `forms`, with the statistics in `table`.
    ///
    /// `copied_indices` marks the names and numbers, which must all appear in source order.
    /// `optional_indices` marks the forms that may be omitted at no cost.
    pub fn new(
        table: Arc<CoverageTable>,
        forms: &[impl AsRef<str>],
        copied_indices: &[usize],
        optional_indices: &[usize],
    ) -> Self {
        let (mut source_forms, mut listed_forms, mut spellings) =
            (Vec::new(), Vec::new(), Vec::new());
        let is_negation =
            |index: usize| forms.get(index).is_some_and(|form| form.as_ref() == NEGATION_FORM);
        let tracked_forms = forms.iter().map(AsRef::as_ref).take(FormMask::BITS as usize);
        for (index, form) in tracked_forms.clone().enumerate() {
            let is_copied = copied_indices.contains(&index);
            let (mut expression_probability, mut in_order_probability) =
                (table.unlisted_probability, 0.0);
            if !is_copied && let Some(&form_id) = table.form_ids.get(form) {
                // An occurrence adjacent to a negation does not count as a repetition.
                let is_repeated = record_occurrence(&mut listed_forms, form_id, index)
                    && !is_negation(index.wrapping_sub(1))
                    && !is_negation(index + 1);
                let entry = &table.forms[form_id];
                expression_probability = entry.expression_probabilities[usize::from(is_repeated)];
                in_order_probability = entry.in_order_probability;
            } else if is_copied && table.unlisted_probability > 0.0 {
                (expression_probability, in_order_probability) = (MAX_PROBABILITY, MAX_PROBABILITY);
            }
            if optional_indices.contains(&index) {
                (expression_probability, in_order_probability) = (0.0, 0.0);
            }
            record_occurrence(&mut spellings, Spelling::from_form(form), index);
            let reordering_cost = if in_order_probability >= MAX_PROBABILITY {
                compute_violation_cost(MAX_PROBABILITY)
            } else {
                REORDERING_WEIGHT * compute_violation_cost(in_order_probability)
            };
            source_forms.push(SourceForm {
                expression_probability,
                omission_cost: compute_violation_cost(expression_probability),
                reordering_cost,
                is_negation: is_negation(index),
            });
        }
        let covering_tokens = listed_forms.iter().flat_map(|&(form_id, mask)| {
            table.forms[form_id].token_ids.iter().map(move |&token| (token, mask))
        });
        let form_prefixes = tracked_forms.flat_map(|form| {
            form.chars().scan(WordHash::EMPTY, |prefix, character| {
                Some(std::mem::replace(prefix, prefix.append_character(character)))
            })
        });
        Self {
            covering_tokens: covering_tokens.collect(),
            form_prefixes: form_prefixes.collect(),
            unlisted_mask: !listed_forms.iter().fold(0, |union, (_, mask)| union | mask),
            table,
            forms: source_forms,
            listed_forms,
            spellings,
        }
    }

    /// Returns the state of the empty hypothesis.
    pub fn create_state(&self) -> CoverageState {
        let omission_cost = self.sum_omission_costs(FormMask::MAX);
        let costs = CoverageCosts { omission_cost, ..CoverageCosts::default() };
        CoverageState {
            previous_costs: costs,
            costs,
            last_word: WordHash::EMPTY,
            last_class: CharacterClass::Whitespace,
            stem_mask: 0,
            is_cost_deferred: false,
            tokens_since_last_cover: 0,
        }
    }

    /// Returns the state that follows `state` when `token` is appended to the hypothesis.
    pub fn append_token(&self, mut state: CoverageState, token: usize) -> CoverageState {
        let (mut are_costs_current, initial_mask) = (true, state.costs.covered_mask);
        for character in self.table.token_strings.get(token).map_or("", String::as_str).chars() {
            let class = CharacterClass::from_character(character, self.table.has_word_spaces);
            if !class.continues_word(state.last_class) {
                state.previous_costs =
                    if are_costs_current { state.costs } else { self.score_last_word(&state) };
                (state.last_word, state.stem_mask) = (WordHash::EMPTY, 0);
            }
            if class != CharacterClass::Whitespace {
                state.last_word = state.last_word.append_character(character);
                state.stem_mask |= self.match_spelling(state.last_word, true);
            }
            (state.last_class, are_costs_current) = (class, false);
        }
        state.costs = self.score_last_word(&state);
        let is_mask_unchanged = state.costs.covered_mask == initial_mask;
        state.tokens_since_last_cover =
            if is_mask_unchanged { state.tokens_since_last_cover + 1 } else { 0 };
        state.is_cost_deferred = state.costs.accumulated_cost
            > state.previous_costs.accumulated_cost
            && state.costs.covered_mask == state.previous_costs.covered_mask
            && self.form_prefixes.contains(&state.last_word);
        state
    }

    /// Returns each token that would cover a form that is uncovered in `state`, with the maximum
    /// resulting reduction of the omission cost.
    pub fn iter_covering_tokens(
        &self,
        state: &CoverageState,
    ) -> impl Iterator<Item = (usize, f32)> {
        let uncovered_mask = !state.costs.covered_mask;
        self.covering_tokens.iter().filter_map(move |&(token, mask)| {
            let form_index = (mask & uncovered_mask).lowest_one()?;
            Some((token, self.forms[form_index as usize].omission_cost))
        })
    }

    /// Aligns the words of the complete `text` with the forms, and returns the links and
    /// violations.
    pub fn build_report(&self, text: &str) -> CoverageReport {
        let (mut report, mut covered_mask) = (CoverageReport::default(), 0);
        for (offset, word) in split_words(text, self.table.has_word_spaces) {
            let (mut hash, mut stem_mask) = (WordHash::EMPTY, 0);
            for character in word.chars() {
                hash = hash.append_character(character);
                stem_mask |= self.match_spelling(hash, true);
            }
            let WordMatch { newly_covered_mask, expressed_mask, addition_probability } =
                self.match_word(covered_mask, hash, stem_mask);
            let build_link = |form_index, is_covering| WordLink {
                offset,
                word: word.into(),
                form_index,
                is_covering,
            };
            if newly_covered_mask != 0 {
                let form_indices = iter_set_bits(newly_covered_mask);
                report.links.extend(form_indices.map(|index| build_link(index, true)));
                report.reordering_cost +=
                    self.compute_reordering_cost(covered_mask, newly_covered_mask);
            } else if let Some(form_index) = expressed_mask.lowest_one() {
                report.links.push(build_link(form_index as usize, false));
            }
            if addition_probability > 0.0 {
                report.additions.push(Addition {
                    offset,
                    word: word.into(),
                    probability: addition_probability,
                    is_repeated: expressed_mask != 0,
                });
            }
            covered_mask |= newly_covered_mask;
        }
        let omissions = iter_set_bits(!covered_mask).map_while(|form_index| {
            let probability = self.forms.get(form_index)?.expression_probability;
            Some(Omission { form_index, probability })
        });
        report.omissions = omissions.collect();
        report
    }

    /// Returns the costs of `state` with its last word treated as complete.
    fn score_last_word(&self, state: &CoverageState) -> CoverageCosts {
        let CoverageCosts { covered_mask, accumulated_cost, omission_cost } = state.previous_costs;
        if state.last_word == WordHash::EMPTY {
            return state.previous_costs;
        }
        let WordMatch { newly_covered_mask, addition_probability, .. } =
            self.match_word(covered_mask, state.last_word, state.stem_mask);
        CoverageCosts {
            covered_mask: covered_mask | newly_covered_mask,
            accumulated_cost: accumulated_cost
                + compute_violation_cost(addition_probability)
                + self.compute_reordering_cost(covered_mask, newly_covered_mask),
            omission_cost: omission_cost - self.sum_omission_costs(newly_covered_mask),
        }
    }

    /// Matches `word`, which covers the first occurrence outside `covered_mask` of each form that
    /// it expresses. `stem_mask` holds the forms whose stem is a prefix of `word`.
    fn match_word(&self, covered_mask: FormMask, word: WordHash, stem_mask: FormMask) -> WordMatch {
        let entry = self.table.words.get(&word);
        // If the table lists both the form and the word, its links override a spelling match.
        let literal_mask = if entry.is_some() { self.unlisted_mask } else { FormMask::MAX };
        let mut expressed_mask = (stem_mask | self.match_spelling(word, false)) & literal_mask;
        let mut newly_covered_mask = (expressed_mask & !covered_mask).isolate_lowest_one();
        let Some(entry) = entry else {
            return WordMatch { newly_covered_mask, expressed_mask, addition_probability: 0.0 };
        };
        let (mut compound_mask, mut is_implied) = (0, false);
        for &FormLink(form_id, relation) in &entry.links {
            let Some(&(_, mask)) = self.listed_forms.iter().find(|(id, _)| *id == form_id) else {
                continue;
            };
            match relation {
                Relation::Direct => {
                    newly_covered_mask |= (mask & !covered_mask).isolate_lowest_one();
                    expressed_mask |= mask;
                }
                Relation::Compound => compound_mask |= mask,
                Relation::Implied => is_implied = true,
            }
        }
        // A pair of adjacent forms is represented by the bit of its first form.
        let pair_mask = compound_mask & compound_mask >> 1;
        let uncovered_pair = (pair_mask & !(covered_mask & covered_mask >> 1)).isolate_lowest_one();
        newly_covered_mask |= (uncovered_pair | uncovered_pair << 1) & !covered_mask;
        expressed_mask |= pair_mask | pair_mask << 1;
        let addition_probability = if newly_covered_mask != 0 || is_implied {
            0.0
        } else {
            entry.covering_probabilities[usize::from(expressed_mask != 0)]
        };
        WordMatch { newly_covered_mask, expressed_mask, addition_probability }
    }

    fn match_spelling(&self, hash: WordHash, is_stem: bool) -> FormMask {
        let spelling = Spelling { hash, is_stem };
        let matches = self.spellings.iter().filter(|(other, _)| *other == spelling);
        matches.fold(0, |union, (_, mask)| union | mask)
    }

    fn sum_omission_costs(&self, mask: FormMask) -> f32 {
        let forms = iter_set_bits(mask).map_while(|index| self.forms.get(index));
        forms.map(|form| form.omission_cost).sum()
    }

    /// Returns the cost of covering `newly_covered_mask` while earlier forms are not in
    /// `covered_mask`. An inverted pair has the lower of its two forms' reordering costs.
    ///
    /// The cost applies as soon as a form is skipped, while the beam still contains hypotheses that
    /// keep the source order.
    fn compute_reordering_cost(&self, covered_mask: FormMask, newly_covered_mask: FormMask) -> f32 {
        let first_index = newly_covered_mask.trailing_zeros() as usize;
        let Some(form) = self.forms.get(first_index) else { return 0.0 };
        // A negation may follow the form that it negates, so it can skip one form at no cost.
        let preceding_mask = (newly_covered_mask.isolate_lowest_one()
            >> u32::from(form.is_negation))
        .saturating_sub(1);
        let skipped_indices = iter_set_bits(preceding_mask & !covered_mask);
        let skipped_costs = skipped_indices.map(|index| self.forms[index].reordering_cost);
        skipped_costs.fold(0.0, f32::max).min(form.reordering_cost)
    }
}

/// Sets bit `index` in the mask of `key` in `masks`. Returns whether `key` already had a mask.
fn record_occurrence<K: PartialEq>(masks: &mut Vec<(K, FormMask)>, key: K, index: usize) -> bool {
    if let Some((_, mask)) = masks.iter_mut().find(|(other_key, _)| *other_key == key) {
        *mask |= 1 << index;
        return true;
    }
    masks.push((key, 1 << index));
    false
}

fn iter_set_bits(mut mask: FormMask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = mask.lowest_one()?;
        mask &= mask - 1;
        Some(index as usize)
    })
}
