//! The result types of a coverage check.

/// The coverage of a complete text.
#[derive(Default)]
pub struct CoverageReport {
    /// The words that express a form, in text order.
    pub links: Vec<WordLink>,
    /// The forms that no word covers.
    pub omissions: Vec<Omission>,
    /// The words that cover no form, although they do in the corpus.
    pub additions: Vec<Addition>,
    /// The cost of the forms that are covered out of order.
    pub reordering_cost: f32,
}

/// A word that expresses a form.
pub struct WordLink {
    /// The word's character offset in the text.
    pub offset: usize,
    /// The word as written in the text.
    pub word: String,
    /// The index of the form in the sentence.
    pub form_index: usize,
    /// True if this word covers the form, and false if an earlier word already covered it.
    pub is_covering: bool,
}

/// A form that no word covers.
pub struct Omission {
    /// The index of the form in the sentence.
    pub form_index: usize,
    /// The probability that a corpus text expresses the form.
    pub probability: f32,
}

/// A word that covers no form.
pub struct Addition {
    /// The word's character offset in the text.
    pub offset: usize,
    /// The word as written in the text.
    pub word: String,
    /// The probability that the word covers a form in the corpus.
    pub probability: f32,
    /// Whether the word expresses a form that is already covered.
    pub is_repeated: bool,
}
