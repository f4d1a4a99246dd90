//! Non-manual marks: the spellings that a rule with the key `mark` matches.

use regex_syntax::hir::Hir;

use crate::pattern::{Matcher, parse_pattern};

/// The bytes that attach a mark to a gloss, and are no part of the mark's node.
pub const MARK_JOINERS: &[u8] = b"-])>";

/// Matches one rule's mark at the end of a gloss.
#[derive(Debug, Clone)]
pub struct MarkSuffix {
    pub rule: u8,
    matcher: Matcher,
}

impl MarkSuffix {
    /// Returns the suffix of `rule` for the pattern `mark`, and the pattern of a gloss that is only
    /// that mark. `case_sensitive` applies to a mark without brackets.
    pub fn new(rule: u8, mark: &str, case_sensitive: bool) -> Result<(Self, Hir), String> {
        // It is in brackets, or follows the bracket that closes its scope.
        let bracketed = format!(r"[\[(<](?i:{mark})[\])>]|[\])>]-?(?i:{mark})");
        let whole = parse_pattern(&format!("{mark}|{bracketed}"), case_sensitive)?;
        let suffix = parse_pattern(&format!("-(?:{mark})|{bracketed}"), case_sensitive)?;
        Ok((Self { rule, matcher: Matcher::new(&[suffix], true)? }, whole))
    }

    /// If `gloss` ends with the mark, returns the end of its stem and the start of the mark.
    pub fn find_mark(&self, gloss: &[u8]) -> Option<(usize, usize)> {
        let length = self.matcher.find_longest_match(gloss.iter().rev())?;
        let (stem, suffix) = gloss.split_at(gloss.len() - length);
        // The t of c-a-t is a letter.
        let is_fingerspelling = suffix[0] == b'-' && matches!(stem, [_] | [.., b'-', _]);
        let joiner_length = suffix.iter().take_while(|byte| MARK_JOINERS.contains(byte)).count();
        (!is_fingerspelling).then_some((stem.len(), stem.len() + joiner_length))
    }
}
