//! The TOML schema of a scheme, and the resolution of `extends`. `docs/schemes.md` defines the
//! keys.

use std::sync::LazyLock;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

/// The name and TOML text of each built-in scheme.
pub const BUILT_IN_SCHEMES: [(&str, &str); 6] = [
    ("generic", include_str!("../schemes/generic.toml")),
    ("paper", include_str!("../schemes/paper.toml")),
    ("asllrp", include_str!("../schemes/asllrp.toml")),
    ("dgs", include_str!("../schemes/dgs.toml")),
    ("auslan", include_str!("../schemes/auslan.toml")),
    ("libras", include_str!("../schemes/libras.toml")),
];

const NONMANUAL_RULES: &str = include_str!("../schemes/shared/nonmanual.toml");
const WORD_LISTS: &str = include_str!("../schemes/shared/word_lists.toml");

const FORMAT_VERSION: i64 = 1;

/// The top-level table of a scheme.
#[derive(Debug, Clone, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Spec {
    format: i64,
    pub name: String,
    pub separators: Vec<String>,
    pub split_unmarked: Option<bool>,
    pub root: Option<Vec<String>>,
    pub never_root: Vec<String>,
    pub without_rules: Vec<String>,
    pub without_relations: Vec<String>,
    pub parts: Option<Parts>,
    pub roles: IndexMap<String, String>,
    #[serde(rename = "span", skip_serializing_if = "Vec::is_empty")]
    pub spans: Vec<Span>,
    #[serde(rename = "rule", skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Rule>,
    #[serde(rename = "link", skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<Link>,
    /// Whether to add the rules of `NONMANUAL_RULES`. Loading resolves it.
    #[serde(skip_serializing)]
    nonmanual: bool,
    /// The conventions for reading whole lines, which only the Python preprocessor interprets.
    reading: Option<toml::Table>,
}

/// The `[parts]` table: splits a gloss into parts that are parsed separately.
#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Parts {
    pub separator: String,
    pub relation: String,
}

/// A `[[span]]` table: bracketed or quoted text.
#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Span {
    pub name: String,
    pub open: char,
    pub close: char,
    #[serde(default)]
    pub spaces: bool,
}

/// A `[[link]]` table: an additional edge between two nodes.
#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Link {
    pub from: String,
    pub to: String,
    pub relation: String,
}

/// A `[[rule]]` table: assigns a role to the components that it matches.
#[derive(Debug, Clone, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub name: String,
    pub role: String,
    pub words: Option<Vec<String>>,
    /// The names of lists in `WORD_LISTS`. Loading appends them to `words`.
    #[serde(default, skip_serializing)]
    pub word_lists: Vec<String>,
    pub pattern: Option<String>,
    pub mark: Option<String>,
    pub prefix: Option<String>,
    pub suffix: Option<String>,
    pub gloss_prefix: Option<String>,
    pub gloss_suffix: Option<String>,
    pub joiner: Option<String>,
    pub case_sensitive: Option<bool>,
    pub alone: Option<bool>,
    pub first: Option<bool>,
    pub after: Option<Vec<String>>,
    pub not_after: Option<Vec<String>>,
    pub follows: Option<Vec<String>>,
    pub precedes: Option<Vec<String>>,
    pub inside: Option<String>,
}

impl Rule {
    /// Appends the words of `word_lists` to `words`, or returns an error message.
    fn resolve_word_lists(&mut self) -> Result<(), String> {
        static LISTS: LazyLock<IndexMap<String, Vec<String>>> =
            LazyLock::new(|| toml::from_str(WORD_LISTS).expect("the word lists should be valid"));
        for name in std::mem::take(&mut self.word_lists) {
            let Some(words) = LISTS.get(&name) else {
                let message = format_unknown_name("word list", &name, LISTS.keys());
                return Err(format!("rule {:?}: {message}", self.name));
            };
            self.words.get_or_insert_default().extend_from_slice(words);
        }
        Ok(())
    }
}

impl Spec {
    /// Returns the built-in scheme `name`, or an error message.
    pub fn from_built_in(name: &str) -> Result<Self, String> {
        let Some((_, text)) = BUILT_IN_SCHEMES.iter().find(|(other_name, _)| *other_name == name)
        else {
            let choices = BUILT_IN_SCHEMES.map(|(name, _)| name);
            return Err(format_unknown_name("built-in scheme", name, choices));
        };
        Self::from_toml(text)
    }

    /// Parses `text` and resolves its references. Returns the scheme or an error message.
    pub fn from_toml(text: &str) -> Result<Self, String> {
        let mut table: toml::Table = text.parse().map_err(|error| format!("{error}"))?;
        let format = table.entry("format").or_insert(FORMAT_VERSION.into());
        if format.as_integer() != Some(FORMAT_VERSION) {
            return Err(format!(
                "unsupported format {format}; this version reads format {FORMAT_VERSION}"
            ));
        }
        table.entry("name").or_insert("custom".into());
        let base_name = table.remove("extends");
        // Each rule is first deserialized separately, so that an error message can name the rule.
        let rules = table.get("rule").and_then(toml::Value::as_array);
        for (index, rule) in rules.into_iter().flatten().enumerate() {
            let name = rule.get("name").map_or((index + 1).to_string(), ToString::to_string);
            deserialize_value::<Rule>(rule.clone())
                .map_err(|message| format!("rule {name}: {message}"))?;
        }
        let mut spec: Self = deserialize_value(table.clone().into())?;
        let mut rule_names = IndexSet::new();
        if let Some(rule) = spec.rules.iter().find(|rule| !rule_names.insert(&rule.name)) {
            return Err(format!("rule {:?}: duplicate rule name", rule.name));
        }
        spec.rules.iter_mut().try_for_each(Rule::resolve_word_lists)?;
        if let Some(base_name) = base_name {
            let base_name: String =
                deserialize_value(base_name).map_err(|message| format!("extends: {message}"))?;
            spec = spec.merge_with_base(Self::from_built_in(&base_name)?, &table);
        }
        if spec.nonmanual {
            spec.add_nonmanual_rules();
        }
        Ok(spec)
    }

    /// Appends the roles and rules of `NONMANUAL_RULES` that this scheme does not define.
    fn add_nonmanual_rules(&mut self) {
        let shared: Self = toml::from_str(NONMANUAL_RULES).expect("the rules should be valid");
        for (role, relation) in shared.roles {
            self.roles.entry(role).or_insert(relation);
        }
        for rule in shared.rules {
            if self.rules.iter().all(|other| other.name != rule.name) {
                self.rules.push(rule);
            }
        }
    }

    /// Returns `base` overridden by this scheme. The source `table` distinguishes an empty list
    /// from an absent key.
    fn merge_with_base(mut self, mut base: Self, table: &toml::Table) -> Self {
        if !table.contains_key("separators") {
            self.separators = base.separators;
        }
        if !table.contains_key("never_root") {
            self.never_root = base.never_root;
        }
        let mut new_rules = Vec::new();
        for rule in self.rules {
            match base.rules.iter_mut().find(|base_rule| base_rule.name == rule.name) {
                Some(base_rule) => *base_rule = rule,
                None => new_rules.push(rule),
            }
        }
        Self {
            split_unmarked: self.split_unmarked.or(base.split_unmarked),
            root: self.root.or(base.root),
            parts: self.parts.or(base.parts),
            roles: base.roles.into_iter().chain(self.roles).collect(),
            spans: [base.spans, self.spans].concat(),
            rules: [new_rules, base.rules].concat(),
            links: [base.links, self.links].concat(),
            ..self
        }
    }
}

fn deserialize_value<T: serde::de::DeserializeOwned>(value: toml::Value) -> Result<T, String> {
    value.try_into().map_err(|error| error.to_string().trim().replace('\n', " "))
}

/// Returns the error message for a `name` of some `kind` that is not among `choices`.
pub fn format_unknown_name(
    kind: &str,
    name: &str,
    choices: impl IntoIterator<Item: AsRef<str>>,
) -> String {
    let choices: IndexSet<_> =
        choices.into_iter().map(|choice| format!("{:?}", choice.as_ref())).collect();
    if choices.is_empty() {
        format!("unknown {kind} {name:?}; the scheme defines no {kind}")
    } else {
        format!("unknown {kind} {name:?}; choose from {}", Vec::from_iter(choices).join(", "))
    }
}
