//! Converts one gloss to a graph: splits it into components, assigns rules, and adds edges.

use std::ops::Range;

use crate::pattern::RuleSet;
use crate::tables::{
    Affix, DEFAULT_RULE, DELIMITER_START, PREFIX_START, SUFFIX_END, State, Tables,
};

/// A component: its byte range in the gloss, and the id of the rule that assigned its role.
#[derive(Debug, Clone, Copy)]
pub struct Node {
    pub start: u32,
    pub end: u32,
    pub rule: u8,
}

impl Node {
    fn new(range: Range<usize>, rule: u8) -> Self {
        Self { start: range.start as u32, end: range.end as u32, rule }
    }
}

/// A directed edge between two nodes, whose indices are relative to their gloss.
#[derive(Debug, Clone, Copy)]
pub struct Edge {
    pub source: u32,
    pub target: u32,
    pub relation: u8,
}

/// Parses glosses, and holds the graph of the last one. Its buffers are reused for every gloss.
pub struct Transducer<'a> {
    tables: &'a Tables,
    state: State,
    /// The stripped suffixes that are emitted after their stem, outermost first.
    pending_suffixes: Vec<Node>,
    /// For each span, whether its closing delimiter is known to be absent from the remaining text.
    is_span_unclosed: Vec<bool>,
    pub nodes: Vec<Node>,
    /// For each part in order: its edges to the root, sorted by source, and then its links.
    pub edges: Vec<Edge>,
    pub root: u32,
}

impl<'a> Transducer<'a> {
    /// Returns a transducer for `tables`, with an empty graph.
    pub fn new(tables: &'a Tables) -> Self {
        Self {
            tables,
            state: tables.initial_state,
            pending_suffixes: Vec::new(),
            is_span_unclosed: vec![false; tables.spans.len()],
            nodes: Vec::new(),
            edges: Vec::new(),
            root: 0,
        }
    }

    /// Replaces `nodes`, `edges` and `root` with the graph of `gloss`.
    pub fn parse_gloss(&mut self, gloss: &str) {
        self.nodes.clear();
        self.edges.clear();
        let tables = self.tables;
        let whole_gloss_rules = tables.word_matcher.find_matching_rules(gloss.as_bytes());
        let mark_rules = whole_gloss_rules & tables.mark_rules;
        if mark_rules == 0 && self.may_have_components(gloss.as_bytes()) {
            self.parse_parts(gloss);
        }
        let has_marker = || self.nodes.iter().any(|node| node.rule != DEFAULT_RULE);
        if self.nodes.len() < 2 || !(tables.split_unmarked || has_marker()) {
            self.nodes.clear();
            self.edges.clear();
            let rules = match mark_rules {
                0 => whole_gloss_rules & tables.single_node_rules,
                _ => mark_rules,
            };
            self.nodes.push(Node::new(0..gloss.len(), select_first_rule(rules)));
            self.root = 0;
        }
    }

    /// Returns false if the byte flags show that `gloss` is a single word, as most glosses are.
    fn may_have_components(&self, gloss: &[u8]) -> bool {
        let has_flag = |flag| move |&byte: &u8| self.tables.byte_flags[byte as usize] & flag != 0;
        gloss.iter().any(has_flag(DELIMITER_START))
            || gloss.first().is_some_and(has_flag(PREFIX_START))
            || gloss.last().is_some_and(has_flag(SUFFIX_END))
    }

    fn parse_parts(&mut self, gloss: &str) {
        let mut start = 0;
        if let Some((separator, _)) = &self.tables.parts {
            for (end, _) in gloss.match_indices(separator.as_str()) {
                self.parse_part(gloss, start..end);
                start = end + separator.len();
            }
        }
        self.parse_part(gloss, start..gloss.len());
    }

    fn parse_part(&mut self, gloss: &str, range: Range<usize>) {
        let first_node = self.nodes.len();
        self.state = self.tables.initial_state;
        let range = self.strip_marks(gloss, range);
        let stem = self.strip_affixes(gloss, range, &self.tables.gloss_affixes, RuleSet::MAX, 0);
        self.parse_components(gloss, stem);
        self.emit_suffixes(0);
        if self.nodes.len() > first_node {
            self.connect_part(first_node);
        }
    }

    /// Splits `range` of `gloss` at separators and spans, and parses each component.
    fn parse_components(&mut self, gloss: &str, range: Range<usize>) {
        let tables = self.tables;
        self.is_span_unclosed.fill(false);
        let (mut start, mut cursor, mut left_delimiter) = (range.start, range.start, 0);
        while let Some((end, delimiter)) = self.find_delimiter(gloss, cursor..range.end) {
            cursor = end + tables.delimiters[delimiter].text.len();
            let span = self.match_span(gloss, delimiter, cursor..range.end);
            if span.is_none() && !tables.delimiters[delimiter].is_separator {
                continue;
            }
            self.parse_component(
                gloss,
                start..end,
                tables.top_level_rules,
                left_delimiter,
                delimiter,
            );
            left_delimiter = delimiter;
            if let Some((span_id, close_offset)) = span {
                self.parse_span_contents(gloss, cursor..close_offset, span_id);
                left_delimiter = tables.spans[span_id].close_delimiter;
                cursor = close_offset + tables.delimiters[left_delimiter].text.len();
            }
            start = cursor;
        }
        self.parse_component(gloss, start..range.end, tables.top_level_rules, left_delimiter, 0);
    }

    /// Returns the id of the span that `delimiter` opens, and the offset of its closing delimiter
    /// within `range` of `gloss`.
    fn match_span(
        &mut self,
        gloss: &str,
        delimiter: usize,
        range: Range<usize>,
    ) -> Option<(usize, usize)> {
        let span_id = self.tables.spans.iter().position(|span| span.open_delimiter == delimiter)?;
        if self.is_span_unclosed[span_id] {
            return None;
        }
        let close_text = &self.tables.delimiters[self.tables.spans[span_id].close_delimiter].text;
        let close_offset = gloss[range.clone()].find(close_text.as_str());
        self.is_span_unclosed[span_id] = close_offset.is_none();
        Some((span_id, range.start + close_offset?))
    }

    /// Splits `range` of `gloss`, the contents of span `span_id`, at separators and whitespace, and
    /// parses each component.
    fn parse_span_contents(&mut self, gloss: &str, range: Range<usize>, span_id: usize) {
        let (tables, span) = (self.tables, &self.tables.spans[span_id]);
        let (mut start, mut cursor) = (range.start, range.start);
        let mut left_delimiter = span.open_delimiter;
        while let Some(character) = gloss[cursor..range.end].chars().next() {
            let remainder = &gloss[cursor..range.end];
            let separator = (tables.delimiters.iter()).position(|delimiter| {
                delimiter.is_separator && remainder.starts_with(&delimiter.text)
            });
            let length =
                separator.map_or(character.len_utf8(), |id| tables.delimiters[id].text.len());
            if let Some(delimiter) = separator.or(character.is_whitespace().then_some(0)) {
                self.parse_component(gloss, start..cursor, span.rules, left_delimiter, delimiter);
                (start, left_delimiter) = (cursor + length, delimiter);
            }
            cursor += length;
        }
        let right_delimiter = span.close_delimiter;
        self.parse_component(gloss, start..range.end, span.rules, left_delimiter, right_delimiter);
    }

    /// Returns the offset and the id of the first delimiter in `range` of `gloss`.
    fn find_delimiter(&self, gloss: &str, range: Range<usize>) -> Option<(usize, usize)> {
        let (tables, bytes) = (self.tables, &gloss.as_bytes()[..range.end]);
        range
            .filter(|&offset| tables.byte_flags[bytes[offset] as usize] & DELIMITER_START != 0)
            .find_map(|offset| {
                let index = tables.delimiters[1..].iter().position(|delimiter| {
                    let prefix = bytes[offset..].iter().copied().take(delimiter.text.len());
                    delimiter.text.bytes().eq(prefix)
                })?;
                Some((offset, index + 1))
            })
    }

    /// Emits the prefixes, stem and suffixes of `range` of `gloss`, which lies between
    /// `left_delimiter` and `right_delimiter`. Only `rules` are considered.
    fn parse_component(
        &mut self,
        gloss: &str,
        range: Range<usize>,
        rules: RuleSet,
        left_delimiter: usize,
        right_delimiter: usize,
    ) {
        if range.is_empty() {
            return;
        }
        let tables = self.tables;
        let rules = rules
            & tables.delimiters[left_delimiter].rules_after
            & tables.delimiters[right_delimiter].rules_before;
        let outer_suffix_count = self.pending_suffixes.len();
        let stem =
            self.strip_affixes(gloss, range, &tables.affixes, rules & self.enabled_rules(), 1);
        let matching_rules =
            tables.word_matcher.find_matching_rules(&gloss.as_bytes()[stem.clone()])
                | tables.wildcard_rules;
        let rule = select_first_rule(matching_rules & rules & self.enabled_rules());
        self.emit_node(Node::new(stem, rule));
        self.emit_suffixes(outer_suffix_count);
    }

    /// Strips the non-manual marks from the end of `range`, and returns the remaining range. Each
    /// rule applies at most once.
    fn strip_marks(&mut self, gloss: &str, mut range: Range<usize>) -> Range<usize> {
        let mut rules = self.tables.mark_rules;
        while let Some((rule, (stem_end, mark_start))) = (self.tables.mark_suffixes.iter())
            .filter(|suffix| rules >> suffix.rule & 1 == 1)
            .find_map(|suffix| {
                Some((suffix.rule, suffix.find_mark(&gloss.as_bytes()[range.clone()])?))
            })
        {
            rules &= !(1 << rule);
            self.pending_suffixes.push(Node::new(range.start + mark_start..range.end, rule));
            range.end = range.start + stem_end;
        }
        range
    }

    /// Strips the `affixes` of `rules` from `stem` while at least `min_stem_length` bytes remain,
    /// and returns the remaining range. Each rule applies at most once, so the time is linear for
    /// any pattern.
    fn strip_affixes(
        &mut self,
        gloss: &str,
        mut stem: Range<usize>,
        affixes: &[Affix],
        mut rules: RuleSet,
        min_stem_length: usize,
    ) -> Range<usize> {
        while let Some((affix, length)) =
            affixes.iter().filter(|affix| rules >> affix.rule & 1 == 1).find_map(|affix| {
                let bytes = gloss.as_bytes()[stem.clone()].iter();
                let length = match affix.is_suffix {
                    true => affix.matcher.find_longest_match(bytes.rev()),
                    false => affix.matcher.find_longest_match(bytes),
                };
                Some((affix, length.filter(|length| length + min_stem_length <= stem.len())?))
            })
        {
            rules &= !(1 << affix.rule);
            if affix.is_suffix {
                let range = stem.end - length + affix.joiner_length..stem.end;
                self.pending_suffixes.push(Node::new(range, affix.rule));
                stem.end -= length;
            } else {
                let range = stem.start..stem.start + length - affix.joiner_length;
                self.emit_node(Node::new(range, affix.rule));
                stem.start += length;
            }
        }
        stem
    }

    fn enabled_rules(&self) -> RuleSet {
        !(self.state.pending_rules | self.state.blocked_rules)
    }

    /// Appends `node` to the graph, and applies its rule's state transition.
    fn emit_node(&mut self, node: Node) {
        let action = &self.tables.actions[node.rule as usize];
        self.state.pending_rules &= !action.released_rules;
        self.state.blocked_rules |= action.blocked_rules;
        self.nodes.push(node);
    }

    /// Emits pending suffixes, innermost first, until `remaining_count` are left.
    fn emit_suffixes(&mut self, remaining_count: usize) {
        while self.pending_suffixes.len() > remaining_count
            && let Some(suffix) = self.pending_suffixes.pop()
        {
            self.emit_node(suffix);
        }
    }

    /// Chooses the root of the part that starts at `first_node`, and adds the part's edges.
    fn connect_part(&mut self, first_node: usize) {
        let (tables, nodes) = (self.tables, &self.nodes);
        let part_nodes = first_node..nodes.len();
        let get_action = |index: usize| &tables.actions[nodes[index].rule as usize];
        let ranked_nodes =
            part_nodes.clone().filter_map(|index| Some((get_action(index).root_rank?, index)));
        let part_root = (ranked_nodes.min().map(|(_, index)| index))
            .or_else(|| part_nodes.clone().rfind(|&index| !get_action(index).never_root))
            .unwrap_or(first_node);
        if first_node == 0 {
            self.root = part_root as u32;
        }
        let part_relation =
            tables.parts.as_ref().and_then(|(_, relation)| *relation).filter(|_| first_node > 0);
        for source in part_nodes.clone() {
            let (target, relation) = match source == part_root {
                true => (self.root, part_relation),
                false => (part_root as u32, get_action(source).relation),
            };
            if let Some(relation) = relation {
                self.edges.push(Edge { source: source as u32, target, relation });
            }
        }
        for link in &tables.links {
            let find_node = |rules: RuleSet| {
                part_nodes.clone().find(|&index| rules >> nodes[index].rule & 1 == 1)
            };
            if let Some(source) = find_node(link.source_rules)
                && let Some(target) = find_node(link.target_rules)
                && source != target
            {
                let (source, target) = (source as u32, target as u32);
                self.edges.push(Edge { source, target, relation: link.relation });
            }
        }
    }
}

fn select_first_rule(rules: RuleSet) -> u8 {
    rules.lowest_one().map_or(DEFAULT_RULE, |rule_id| rule_id as u8)
}
