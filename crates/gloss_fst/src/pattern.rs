//! The patterns of a scheme's rules, as deterministic automata over byte classes.

use regex_automata::dfa::{Automaton, StartKind, dense};
use regex_automata::nfa::thompson;
use regex_automata::util::{primitives::StateID, start};
use regex_automata::{Anchored, MatchKind};
use regex_syntax::hir::Hir;

/// A set of rules, with one bit per rule id.
pub type RuleSet = u128;

/// The maximum size of an automaton in bytes, which bounds compilation time and memory.
const MAX_AUTOMATON_SIZE: usize = 4 << 20;

/// Returns the syntax tree of `pattern`, which ignores case unless `case_sensitive`.
///
/// Anchors are rejected, because the rule's key already determines where the pattern matches.
pub fn parse_pattern(pattern: &str, case_sensitive: bool) -> Result<Hir, String> {
    let mut parser = regex_syntax::ParserBuilder::new().case_insensitive(!case_sensitive).build();
    let hir = parser.parse(pattern).map_err(|error| error.to_string())?;
    if !hir.properties().look_set().is_empty() {
        return Err(format!(
            "pattern '{pattern}' contains an anchor, but patterns are implicitly anchored; \
             write \\^ or \\$ for the literal characters"
        ));
    }
    if hir.properties().minimum_len() == Some(0) {
        return Err(format!("pattern '{pattern}' matches the empty string"));
    }
    Ok(hir)
}

/// Matches complete components against the patterns of all rules.
#[derive(Debug, Clone)]
pub struct WordMatcher(Vec<Matcher>);

impl WordMatcher {
    /// Compiles `patterns`, indexed by rule id. An error holds the rule's id and a message.
    pub fn new(patterns: &[Hir]) -> Result<Self, (usize, String)> {
        if let Ok(combined_matcher) = Matcher::new(patterns, false) {
            return Ok(Self(vec![combined_matcher]));
        }
        // A combined automaton may need a state for each subset of the patterns, as with `.*A.*`,
        // so fall back to one automaton per pattern.
        let matchers = patterns.chunks(1).enumerate().map(|(rule_id, pattern)| {
            Matcher::new(pattern, false).map_err(|message| (rule_id, message))
        });
        matchers.collect::<Result<_, _>>().map(Self)
    }

    /// Returns the rules whose patterns match all of `text`.
    pub fn find_matching_rules(&self, text: &[u8]) -> RuleSet {
        self.0.iter().rev().fold(0, |rules, matcher| rules << 1 | matcher.find_full_matches(text))
    }
}

/// Matches any number of patterns simultaneously, anchored at the first input byte.
#[derive(Debug, Clone)]
pub struct Matcher {
    dfa: dense::DFA<Vec<u32>>,
    start_state: StateID,
}

impl Matcher {
    /// Compiles `patterns`. If `is_reversed`, the matcher expects its input from last byte to
    /// first.
    pub fn new(patterns: &[Hir], is_reversed: bool) -> Result<Self, String> {
        let format_size_error = || {
            format!("the pattern is too complex: its automaton exceeds {MAX_AUTOMATON_SIZE} bytes")
        };
        let nfa_config = thompson::Config::new()
            .reverse(is_reversed)
            .which_captures(thompson::WhichCaptures::None)
            .nfa_size_limit(Some(MAX_AUTOMATON_SIZE));
        let nfa = thompson::Compiler::new()
            .configure(nfa_config)
            .build_many_from_hir(patterns)
            .map_err(|_| format_size_error())?;
        let dfa_config = dense::Config::new()
            .match_kind(MatchKind::All)
            .start_kind(StartKind::Anchored)
            .accelerate(false)
            .determinize_size_limit(Some(MAX_AUTOMATON_SIZE))
            .dfa_size_limit(Some(MAX_AUTOMATON_SIZE));
        let dfa = dense::Builder::new()
            .configure(dfa_config)
            .build_from_nfa(&nfa)
            .map_err(|_| format_size_error())?;
        let start_state = dfa
            .start_state(&start::Config::new().anchored(Anchored::Yes))
            .expect("dfa should have an anchored start state");
        Ok(Self { dfa, start_state })
    }

    /// Returns whether a match can start with `byte`.
    pub fn can_start_with(&self, byte: u8) -> bool {
        !self.dfa.is_dead_state(self.dfa.next_state(self.start_state, byte))
    }

    /// Returns the patterns that match all of `text`, with one bit per pattern index.
    fn find_full_matches(&self, text: &[u8]) -> RuleSet {
        // Most words fail within three bytes, at an unpredictable offset, so those bytes are
        // consumed without a branch.
        let advance_state = |state, &byte| self.dfa.next_state(state, byte);
        if let Some(prefix) = text.first_chunk::<3>()
            && self.dfa.is_dead_state(prefix.iter().fold(self.start_state, advance_state))
        {
            return 0;
        }
        let mut state = self.start_state;
        for &byte in text {
            state = self.dfa.next_state(state, byte);
            if self.dfa.is_dead_state(state) {
                return 0;
            }
        }
        state = self.dfa.next_eoi_state(state);
        if !self.dfa.is_match_state(state) {
            return 0;
        }
        (0..self.dfa.match_len(state)).fold(0, |matches, index| {
            matches | 1 << self.dfa.match_pattern(state, index).as_usize()
        })
    }

    /// Returns the length of the longest match at the start of `bytes`, if there is one.
    pub fn find_longest_match<'a>(
        &self,
        bytes: impl ExactSizeIterator<Item = &'a u8>,
    ) -> Option<usize> {
        let (mut state, mut match_length, input_length) = (self.start_state, None, bytes.len());
        for (index, &byte) in bytes.enumerate() {
            // The DFA delays every match by one byte.
            state = self.dfa.next_state(state, byte);
            if self.dfa.is_match_state(state) {
                match_length = Some(index);
            } else if self.dfa.is_dead_state(state) {
                return match_length;
            }
        }
        match self.dfa.is_match_state(self.dfa.next_eoi_state(state)) {
            true => Some(input_length),
            false => match_length,
        }
    }
}
