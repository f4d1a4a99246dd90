//! The lookup tables that a scheme compiles to, and that drive the transducer.

use crate::marks::MarkSuffix;
use crate::pattern::{Matcher, RuleSet, WordMatcher};

/// The id of the rule `word`, which assigns the role `lexical` if no other rule matches.
pub const DEFAULT_RULE: u8 = 0;

/// The flag in [`Tables::byte_flags`] of a byte that can start a delimiter.
pub const DELIMITER_START: u8 = 1;
/// The flag in [`Tables::byte_flags`] of a byte that can start a prefix.
pub const PREFIX_START: u8 = 2;
/// The flag in [`Tables::byte_flags`] of a byte that can end a suffix.
pub const SUFFIX_END: u8 = 4;

/// The transducer's state. A rule is enabled if it is in neither set.
#[derive(Debug, Clone, Copy, Default)]
pub struct State {
    /// The rules that require another rule to match first.
    pub pending_rules: RuleSet,
    /// The rules that are disabled for the rest of the part.
    pub blocked_rules: RuleSet,
}

/// The output and the state transition of a rule that matches.
#[derive(Debug, Clone, Default)]
pub struct Action {
    pub role: u8,
    /// The relation of the node's edge to the root, or `None` if that relation is disabled.
    pub relation: Option<u8>,
    /// The rules to remove from [`State::pending_rules`].
    pub released_rules: RuleSet,
    /// The rules to add to [`State::blocked_rules`].
    pub blocked_rules: RuleSet,
    /// The first node with the lowest rank becomes the root.
    pub root_rank: Option<usize>,
    pub never_root: bool,
}

/// Text that ends a component. Delimiter 0 is empty, and represents the boundary of a gloss.
#[derive(Debug, Clone, Default)]
pub struct Delimiter {
    pub text: String,
    pub is_separator: bool,
    /// The rules that may match immediately after the delimiter.
    pub rules_after: RuleSet,
    /// The rules that may match immediately before the delimiter.
    pub rules_before: RuleSet,
}

/// Bracketed or quoted text.
#[derive(Debug, Clone)]
pub struct Span {
    pub open_delimiter: usize,
    pub close_delimiter: usize,
    pub allows_spaces: bool,
    /// The rules that may match inside the span.
    pub rules: RuleSet,
}

/// A prefix or suffix rule.
#[derive(Debug, Clone)]
pub struct Affix {
    pub rule: u8,
    pub is_suffix: bool,
    /// Matches the affix together with its joiner.
    pub matcher: Matcher,
    /// The length of the joiner in bytes.
    pub joiner_length: usize,
}

/// An additional edge, from the first node of `source_rules` to the first node of `target_rules`.
#[derive(Debug, Clone)]
pub struct Link {
    pub source_rules: RuleSet,
    pub target_rules: RuleSet,
    pub relation: u8,
}

/// All tables of one scheme.
#[derive(Debug, Clone)]
pub struct Tables {
    pub initial_state: State,
    /// Indexed by rule id.
    pub actions: Vec<Action>,
    pub word_matcher: WordMatcher,
    /// The rules that match any component.
    pub wildcard_rules: RuleSet,
    /// The rules that apply outside spans.
    pub top_level_rules: RuleSet,
    /// The rules that also match a gloss with a single node.
    pub single_node_rules: RuleSet,
    /// The rules of non-manual marks, which match a whole gloss or its end.
    pub mark_rules: RuleSet,
    pub mark_suffixes: Vec<MarkSuffix>,
    pub affixes: Vec<Affix>,
    pub gloss_affixes: Vec<Affix>,
    pub delimiters: Vec<Delimiter>,
    /// For each byte value, a combination of `DELIMITER_START`, `PREFIX_START` and `SUFFIX_END`.
    pub byte_flags: [u8; 256],
    pub spans: Vec<Span>,
    /// The separator between parts, and the relation between their roots unless it is disabled.
    pub parts: Option<(String, Option<u8>)>,
    pub links: Vec<Link>,
    pub split_unmarked: bool,
}
