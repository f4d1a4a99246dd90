//! Incremental word segmentation, so that the search can process a hypothesis token by token.

/// The case-insensitive FNV-1a hash of a word or of a word prefix.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct WordHash(u64);

impl WordHash {
    /// The hash of the empty string.
    pub const EMPTY: Self = Self(0xcbf2_9ce4_8422_2325);

    /// Returns the hash of `text`.
    pub fn from_text(text: &str) -> Self {
        text.chars().fold(Self::EMPTY, Self::append_character)
    }

    /// Returns the hash of this prefix followed by `character`.
    pub fn append_character(self, character: char) -> Self {
        let update_hash = |hash: u64, character: char| {
            (hash ^ u64::from(character)).wrapping_mul(0x100_0000_01b3)
        };
        Self(match character {
            '\u{2019}' => update_hash(self.0, '\''),
            _ if character.is_ascii() => update_hash(self.0, character.to_ascii_lowercase()),
            _ => character.to_lowercase().fold(self.0, update_hash),
        })
    }
}

/// The role of a character in word segmentation.
#[derive(Clone, Copy, PartialEq)]
pub enum CharacterClass {
    Whitespace,
    Letter,
    /// Starts a word, such as the `'t` of `don't`.
    Apostrophe,
    /// A one-character word: punctuation, a placeholder, or a character of a script without spaces.
    Symbol,
}

impl CharacterClass {
    /// Returns the class of `character`. Non-ASCII letters are symbols unless `has_word_spaces`.
    pub fn from_character(character: char, has_word_spaces: bool) -> Self {
        match character {
            '\'' | '\u{2019}' => Self::Apostrophe,
            _ if character.is_whitespace() => Self::Whitespace,
            _ if character.is_ascii_alphanumeric() => Self::Letter,
            _ if has_word_spaces && !character.is_ascii() && character.is_alphanumeric() => {
                Self::Letter
            }
            _ => Self::Symbol,
        }
    }

    /// Returns whether a character of this class continues a word that ends in `previous_class`.
    pub fn continues_word(self, previous_class: Self) -> bool {
        self == Self::Letter && matches!(previous_class, Self::Letter | Self::Apostrophe)
    }
}

/// Returns the character offset and the slice of each word of `text`.
///
/// If `has_word_spaces` is false, each non-ASCII letter is a separate word.
///
/// ```
/// let words = engine::coverage::split_words("I don't, é?", true);
/// assert_eq!(words, [(0, "I"), (2, "don"), (5, "'t"), (7, ","), (9, "é"), (10, "?")]);
/// ```
#[cfg_attr(feature = "python", pyo3::pyfunction)]
pub fn split_words(text: &str, has_word_spaces: bool) -> Vec<(usize, &str)> {
    let (mut words, mut previous_class, mut word_start) =
        (Vec::new(), CharacterClass::Whitespace, 0);
    for (character_offset, (byte_offset, character)) in text.char_indices().enumerate() {
        let class = CharacterClass::from_character(character, has_word_spaces);
        if class != CharacterClass::Whitespace {
            if !class.continues_word(previous_class) {
                words.push((character_offset, ""));
                word_start = byte_offset;
            }
            let (_, word) = words.last_mut().expect("words should not be empty inside a word");
            *word = &text[word_start..byte_offset + character.len_utf8()];
        }
        previous_class = class;
    }
    words
}
