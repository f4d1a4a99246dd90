//! Validates a scheme's specification and compiles it to tables.

use indexmap::IndexSet;
use regex_syntax::hir::Hir;

use crate::marks::{MARK_JOINERS, MarkSuffix};
use crate::pattern::{Matcher, RuleSet, WordMatcher, parse_pattern};
use crate::spec::{self, Spec, format_unknown_name};
use crate::tables::{
    Action, Affix, DELIMITER_START, Delimiter, Link, PREFIX_START, SUFFIX_END, Span, State, Tables,
};

/// A specification whose rules, relations and delimiters have been assigned ids.
pub struct Compiler<'a> {
    spec: &'a Spec,
    /// The default rule, followed by the specification's rules.
    pub rules: Vec<spec::Rule>,
    pub relations: IndexSet<&'a String>,
    delimiters: IndexSet<String>,
}

impl<'a> Compiler<'a> {
    /// Validates the top-level keys of `spec` and assigns ids. Returns an error message if invalid.
    pub fn new(spec: &'a Spec) -> Result<Self, String> {
        let default_rule =
            spec::Rule { name: "word".into(), role: "lexical".into(), ..Default::default() };
        let rules = [&[default_rule], &spec.rules[..]].concat();
        let relations: IndexSet<_> = (spec.roles.values())
            .chain(spec.parts.iter().map(|parts| &parts.relation))
            .chain(spec.links.iter().map(|link| &link.relation))
            .collect();
        if rules.len() > RuleSet::BITS as usize || spec.roles.len().max(relations.len()) > 255 {
            return Err(format!(
                "a scheme has at most 127 rules, 255 roles and 255 relations, got {}, {} and {}",
                spec.rules.len(),
                spec.roles.len(),
                relations.len()
            ));
        }
        let span_delimiters =
            spec.spans.iter().flat_map(|span| [span.open, span.close]).map(String::from);
        let mut delimiters: Vec<_> =
            spec.separators.iter().cloned().chain(span_delimiters).collect();
        let part_separator = spec.parts.iter().map(|parts| &parts.separator);
        let is_invalid = |text: &&String| text.is_empty() || text.contains(char::is_whitespace);
        if let Some(text) = delimiters.iter().chain(part_separator).find(is_invalid) {
            return Err(format!(
                "a separator or span delimiter cannot be empty or contain whitespace, got {text:?}"
            ));
        }
        // If two delimiters share a prefix, the longer one must be tried first.
        delimiters.sort_by_key(|text| std::cmp::Reverse(text.len()));
        let delimiters = std::iter::once(String::new()).chain(delimiters).collect();
        let rule_names = Vec::from_iter(spec.rules.iter().map(|rule| &rule.name));
        if let Some(name) = spec.without_rules.iter().find(|name| !rule_names.contains(name)) {
            return Err(format_unknown_name("rule", name, rule_names));
        }
        if let Some(name) = spec.without_relations.iter().find(|name| !relations.contains(name)) {
            return Err(format_unknown_name("relation", name, &relations));
        }
        Ok(Self { spec, rules, relations, delimiters })
    }

    /// Returns the rules that satisfy `predicate`.
    fn select_rules(&self, predicate: impl Fn(&spec::Rule) -> bool) -> RuleSet {
        self.rules.iter().rev().fold(0, |rules, rule| rules << 1 | RuleSet::from(predicate(rule)))
    }

    /// Returns the rules whose role or name is in `names`.
    fn resolve_names(&self, names: &[String]) -> Result<RuleSet, String> {
        let choices = self.spec.roles.keys().chain(self.rules.iter().map(|rule| &rule.name));
        if let Some(name) = names.iter().find(|&name| !choices.clone().any(|choice| choice == name))
        {
            return Err(format_unknown_name("role or rule", name, choices));
        }
        Ok(self.select_rules(|rule| names.contains(&rule.role) || names.contains(&rule.name)))
    }

    /// Returns the id of the relation `name`, or `None` if it is disabled.
    fn get_relation_id(&self, name: &String) -> Option<u8> {
        let is_enabled = !self.spec.without_relations.contains(name);
        self.relations.get_index_of(name).filter(|_| is_enabled).map(|index| index as u8)
    }

    /// Validates the rules and returns the transducer's tables, or an error message.
    pub fn build_tables(&self) -> Result<Tables, String> {
        let spec = self.spec;
        let mut word_patterns = vec![Hir::fail()];
        let (mut affixes, mut gloss_affixes, mut mark_suffixes) = (vec![], vec![], vec![]);
        for (rule_id, rule) in self.rules.iter().enumerate().skip(1) {
            let add_context = |message| format_rule_error(rule, message);
            self.validate_rule(rule).map_err(add_context)?;
            if let Some(mark) = &rule.mark {
                let case_sensitive = rule.case_sensitive.unwrap_or(false);
                let (suffix, whole_pattern) =
                    MarkSuffix::new(rule_id as u8, mark, case_sensitive).map_err(add_context)?;
                mark_suffixes.push(suffix);
                word_patterns.push(whole_pattern);
                continue;
            }
            word_patterns.push(build_word_pattern(rule).map_err(add_context)?);
            let affix = build_affix(rule, rule_id as u8).map_err(add_context)?;
            let affix = affix.filter(|_| !spec.without_rules.contains(&rule.name));
            if is_gloss_affix(rule) { &mut gloss_affixes } else { &mut affixes }.extend(affix);
        }
        let disabled_rules = self.select_rules(|rule| spec.without_rules.contains(&rule.name));
        let pending_rules =
            self.select_rules(|rule| rule.after.is_some() || rule.first == Some(false));
        Ok(Tables {
            initial_state: State { pending_rules, blocked_rules: disabled_rules },
            actions: self.build_actions()?,
            word_matcher: WordMatcher::new(&word_patterns)
                .map_err(|(rule_id, message)| format_rule_error(&self.rules[rule_id], message))?,
            wildcard_rules: self.select_rules(|rule| count_match_keys(rule) == 0) & !1,
            top_level_rules: self.select_rules(|rule| rule.inside.is_none() && rule.mark.is_none()),
            single_node_rules: self.select_rules(|rule| rule.alone == Some(true)) & !disabled_rules,
            mark_rules: self.select_rules(|rule| rule.mark.is_some()) & !disabled_rules,
            mark_suffixes,
            byte_flags: self.build_byte_flags(affixes.iter().chain(&gloss_affixes)),
            affixes,
            gloss_affixes,
            delimiters: self.delimiters.iter().map(|text| self.build_delimiter(text)).collect(),
            spans: spec.spans.iter().map(|span| self.build_span(span)).collect(),
            parts: (spec.parts.as_ref())
                .map(|parts| (parts.separator.clone(), self.get_relation_id(&parts.relation))),
            links: self.build_links()?,
            split_unmarked: spec.split_unmarked.unwrap_or(true),
        })
    }

    fn build_byte_flags<'b>(&self, affixes: impl Iterator<Item = &'b Affix>) -> [u8; 256] {
        let mut flags = [0; 256];
        let part_separator = self.spec.parts.iter().map(|parts| &parts.separator);
        let delimiters = self.delimiters.iter().chain(part_separator);
        let has_marks = self.rules.iter().any(|rule| rule.mark.is_some());
        let mark_joiners = MARK_JOINERS.iter().copied().filter(|_| has_marks);
        for byte in delimiters.filter_map(|text| text.bytes().next()).chain(mark_joiners) {
            flags[byte as usize] |= DELIMITER_START;
        }
        for affix in affixes {
            for byte in (0..=u8::MAX).filter(|&byte| affix.matcher.can_start_with(byte)) {
                flags[byte as usize] |= if affix.is_suffix { SUFFIX_END } else { PREFIX_START };
            }
        }
        flags
    }

    fn validate_rule(&self, rule: &spec::Rule) -> Result<(), String> {
        let span_names = Vec::from_iter(self.spec.spans.iter().map(|span| &span.name));
        let lists = [
            ("words", &rule.words),
            ("after", &rule.after),
            ("not_after", &rule.not_after),
            ("follows", &rule.follows),
            ("precedes", &rule.precedes),
        ];
        let empty_list = lists.iter().find(|(_, list)| list.as_ref().is_some_and(Vec::is_empty));
        let has_conditions = lists[1..].iter().any(|(_, list)| list.is_some())
            || rule.first.is_some()
            || rule.inside.is_some();
        let mut separators = [&rule.follows, &rule.precedes].into_iter().flatten().flatten();
        let contains_separator = |word: &&String| {
            word.contains(char::is_whitespace)
                || self.spec.separators.iter().any(|separator| word.contains(separator))
        };
        let match_key_count = count_match_keys(rule);
        Err(if rule.name == "word" {
            "the name \"word\" is reserved for the default rule of lexical nodes".into()
        } else if !self.spec.roles.contains_key(&rule.role) {
            format_unknown_name("role", &rule.role, self.spec.roles.keys())
                + ", or add it to [roles]"
        } else if match_key_count > 1 || match_key_count == 0 && !has_conditions {
            format!(
                "expected exactly one of words, pattern, mark, prefix, suffix, gloss_prefix and \
                 gloss_suffix, got {match_key_count}"
            )
        } else if let Some((key, _)) = empty_list {
            format!("{key} is an empty list, expected at least one item")
        } else if let Some(word) = rule.words.iter().flatten().find(contains_separator) {
            format!(
                "words: {word:?} contains a separator or whitespace, so it matches no component"
            )
        } else if let Some(joiner) = &rule.joiner
            && get_affix_pattern(rule).is_none()
        {
            format!(
                "joiner {joiner:?} requires one of prefix, suffix, gloss_prefix and gloss_suffix"
            )
        } else if rule.alone == Some(true) && rule.words.is_none() && rule.pattern.is_none() {
            "alone = true requires words or pattern".into()
        } else if (is_gloss_affix(rule) || rule.mark.is_some()) && has_conditions {
            "a rule with gloss_prefix, gloss_suffix or mark takes no conditions (first, after, \
             not_after, follows, precedes, inside)"
                .into()
        } else if rule.first.is_some() && rule.after.is_some() {
            "first and after are mutually exclusive".into()
        } else if let Some(name) = rule.inside.iter().find(|name| !span_names.contains(name)) {
            format_unknown_name("span", name, span_names)
        } else if let Some(text) = separators.find(|&text| !self.delimiters.contains(text)) {
            format_unknown_name("separator", text, &self.delimiters)
        } else {
            return Ok(());
        })
    }

    fn build_actions(&self) -> Result<Vec<Action>, String> {
        let spec = self.spec;
        let root_names = spec.root.clone().unwrap_or(vec!["lexical".into()]);
        let rules_by_rank: Vec<_> = (root_names.chunks(1))
            .map(|name| self.resolve_names(name))
            .collect::<Result<_, _>>()
            .map_err(|message| format!("root: {message}"))?;
        let never_root_rules = (self.resolve_names(&spec.never_root))
            .map_err(|message| format!("never_root: {message}"))?;
        for rule in &self.rules {
            for names in [&rule.after, &rule.not_after].into_iter().flatten() {
                self.resolve_names(names).map_err(|message| format_rule_error(rule, message))?;
            }
        }
        let build_action = |(rule_id, rule): (usize, &spec::Rule)| {
            let is_listed_in = |names: &Option<Vec<String>>| {
                names.iter().flatten().any(|name| *name == rule.role || *name == rule.name)
            };
            let (role_id, _, relation) =
                spec.roles.get_full(&rule.role).expect("rule.role should have been validated");
            Action {
                role: role_id as u8,
                relation: self.get_relation_id(relation),
                released_rules: self
                    .select_rules(|other| is_listed_in(&other.after) || other.first == Some(false)),
                blocked_rules: self.select_rules(|other| {
                    is_listed_in(&other.not_after) || other.first == Some(true)
                }),
                root_rank: rules_by_rank.iter().position(|rules| rules >> rule_id & 1 == 1),
                never_root: never_root_rules >> rule_id & 1 == 1,
            }
        };
        Ok(self.rules.iter().enumerate().map(build_action).collect())
    }

    fn build_delimiter(&self, text: &String) -> Delimiter {
        let is_allowed_by =
            |list: &Option<Vec<String>>| list.as_ref().is_none_or(|list| list.contains(text));
        Delimiter {
            text: text.clone(),
            is_separator: self.spec.separators.contains(text),
            rules_after: self.select_rules(|rule| is_allowed_by(&rule.follows)),
            rules_before: self.select_rules(|rule| is_allowed_by(&rule.precedes)),
        }
    }

    fn build_span(&self, span: &spec::Span) -> Span {
        let get_delimiter_id = |delimiter: char| {
            let id = self.delimiters.get_index_of(&delimiter.to_string());
            id.expect("delimiters should contain every span delimiter")
        };
        Span {
            open_delimiter: get_delimiter_id(span.open),
            close_delimiter: get_delimiter_id(span.close),
            allows_spaces: span.spaces,
            rules: self.select_rules(|rule| rule.inside.as_ref() == Some(&span.name)),
        }
    }

    fn build_links(&self) -> Result<Vec<Link>, String> {
        let mut links = Vec::new();
        for link in &self.spec.links {
            let resolve_name = |name| {
                let rules = self.resolve_names(std::slice::from_ref(name));
                rules.map_err(|message| format!("link {:?}: {message}", link.relation))
            };
            let (source_rules, target_rules) = (resolve_name(&link.from)?, resolve_name(&link.to)?);
            if let Some(relation) = self.get_relation_id(&link.relation) {
                links.push(Link { source_rules, target_rules, relation });
            }
        }
        Ok(links)
    }
}

fn format_rule_error(rule: &spec::Rule, message: String) -> String {
    format!("rule {:?}: {message}", rule.name)
}

fn is_gloss_affix(rule: &spec::Rule) -> bool {
    rule.gloss_prefix.is_some() || rule.gloss_suffix.is_some()
}

fn get_affix_pattern(rule: &spec::Rule) -> Option<&String> {
    [&rule.prefix, &rule.suffix, &rule.gloss_prefix, &rule.gloss_suffix]
        .into_iter()
        .flatten()
        .next()
}

/// Returns how many of `words`, `pattern`, `mark` and the four affix keys `rule` sets.
fn count_match_keys(rule: &spec::Rule) -> usize {
    let patterns =
        [&rule.pattern, &rule.prefix, &rule.suffix, &rule.gloss_prefix, &rule.gloss_suffix];
    patterns.into_iter().flatten().count() + rule.words.iter().count() + rule.mark.iter().count()
}

fn build_word_pattern(rule: &spec::Rule) -> Result<Hir, String> {
    let alternation = rule.words.as_ref().map(|words| {
        words.iter().map(|word| regex_syntax::escape(word)).collect::<Vec<_>>().join("|")
    });
    match alternation.as_ref().or(rule.pattern.as_ref()) {
        Some(pattern) => parse_pattern(pattern, rule.case_sensitive.unwrap_or(false)),
        None => Ok(Hir::fail()),
    }
}

fn build_affix(rule: &spec::Rule, rule_id: u8) -> Result<Option<Affix>, String> {
    let Some(pattern) = get_affix_pattern(rule) else { return Ok(None) };
    let joiner = rule.joiner.as_deref().unwrap_or_default();
    let is_suffix = rule.suffix.is_some() || rule.gloss_suffix.is_some();
    let mut subpatterns = vec![
        parse_pattern(pattern, rule.case_sensitive.unwrap_or(false))?,
        Hir::literal(joiner.as_bytes()),
    ];
    if is_suffix {
        subpatterns.reverse();
    }
    let matcher = Matcher::new(&[Hir::concat(subpatterns)], is_suffix)?;
    Ok(Some(Affix { rule: rule_id, is_suffix, matcher, joiner_length: joiner.len() }))
}
