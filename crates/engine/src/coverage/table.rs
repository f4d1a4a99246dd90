//! Corpus statistics of forms and words, as learned by `gigr.training.statistics.coverage`.

use foldhash::{HashMap, HashMapExt};
use serde::Deserialize;

use super::words::WordHash;

/// A probability for the first occurrence in a sentence, and one for later occurrences.
pub type OccurrenceProbabilities = [f32; 2];

/// The schema of `coverage.json`.
#[derive(Deserialize)]
struct SerializedTable {
    #[serde(rename = "spaced")]
    has_word_spaces: bool,
    /// The probability that a text contains the spelling of a form that has no entry.
    #[serde(rename = "unlisted")]
    unlisted_probability: f32,
    /// Each form, with the probabilities that it is expressed, and that it is in source order.
    forms: Vec<(String, OccurrenceProbabilities, f32)>,
    /// Each word, with the probabilities that it covers a form, and its links.
    words: Vec<(String, OccurrenceProbabilities, Vec<FormLink>)>,
}

/// A form id, and the relation of a word to that form.
#[derive(Deserialize, Clone, Copy)]
pub struct FormLink(pub usize, pub Relation);

/// The relation of a word to a form.
#[derive(Deserialize, Clone, Copy, PartialEq)]
pub enum Relation {
    /// The word expresses the form.
    #[serde(rename = "=")]
    Direct,
    /// The word is a compound: it expresses the form if an adjacent form has this relation too.
    #[serde(rename = "+")]
    Compound,
    /// The form licenses the word, but the word does not express the form.
    #[serde(rename = "~")]
    Implied,
}

/// The statistics of a source form.
pub struct FormEntry {
    pub expression_probabilities: OccurrenceProbabilities,
    pub in_order_probability: f32,
    /// The tokens whose string is a word that expresses the form.
    pub token_ids: Vec<usize>,
}

/// The statistics of a target word.
pub struct WordEntry {
    pub covering_probabilities: OccurrenceProbabilities,
    pub links: Vec<FormLink>,
}

/// A model's coverage statistics, indexed for lookup.
pub struct CoverageTable {
    pub(super) has_word_spaces: bool,
    pub(super) unlisted_probability: f32,
    pub(super) form_ids: HashMap<String, usize>,
    pub(super) forms: Vec<FormEntry>,
    pub(super) words: HashMap<WordHash, WordEntry>,
    /// The decoded string of each token id.
    pub(super) token_strings: Vec<String>,
}

impl CoverageTable {
    /// Parses `json`, for a vocabulary of `token_strings`. Returns the table or an error message.
    pub fn from_json(json: &str, token_strings: Vec<String>) -> Result<Self, String> {
        let serialized: SerializedTable =
            serde_json::from_str(json).map_err(|error| error.to_string())?;
        let mut form_ids = HashMap::with_capacity(serialized.forms.len());
        let mut forms = Vec::new();
        for (form, expression_probabilities, in_order_probability) in serialized.forms {
            form_ids.insert(form, forms.len());
            let token_ids = Vec::new();
            forms.push(FormEntry { expression_probabilities, in_order_probability, token_ids });
        }
        let form_count = forms.len();
        let mut words = HashMap::with_capacity(serialized.words.len());
        for (word, covering_probabilities, links) in serialized.words {
            if let Some(FormLink(form_id, _)) = links.iter().find(|link| link.0 >= form_count) {
                return Err(format!(
                    "word {word:?} links to form id {form_id}, expected an id below {form_count}"
                ));
            }
            words.insert(WordHash::from_text(&word), WordEntry { covering_probabilities, links });
        }
        for (token_id, token_string) in token_strings.iter().enumerate() {
            let entry = words.get(&WordHash::from_text(token_string.trim_start()));
            let links = entry.map_or(&[][..], |entry| &entry.links);
            for FormLink(form_id, _) in links.iter().filter(|link| link.1 != Relation::Implied) {
                forms[*form_id].token_ids.push(token_id);
            }
        }
        let SerializedTable { has_word_spaces, unlisted_probability, .. } = serialized;
        Ok(Self { has_word_spaces, unlisted_probability, form_ids, forms, words, token_strings })
    }
}
