//! Pairwise n-gram matches between candidates, for minimum Bayes risk decoding.

use std::hash::Hash;

use foldhash::{HashMap, HashMapExt};
use pulp::{Arch, Simd};

/// Returns the clipped matches between all pairs of `texts`, for n-grams of 1 to `max_order`
/// tokens, as a flat `[order, text, text]` array.
///
/// ```
/// let texts = [b"abab".to_vec(), b"bab".to_vec()];
/// assert_eq!(engine::count_shared_ngrams(&texts, 2), [4, 3, 3, 3, 3, 2, 2, 2]);
/// ```
pub fn count_shared_ngrams<T: Eq + Hash>(texts: &[Vec<T>], max_order: usize) -> Vec<u32> {
    // The id of the n-gram at each position is looked up by its prefix's id and its last token.
    let mut ids_per_text = Vec::from_iter(texts.iter().map(|text| vec![0; text.len()]));
    let (mut id_by_ngram, mut matches) = (HashMap::new(), Vec::new());
    for prefix_length in 0..max_order {
        id_by_ngram.clear();
        for (ngram_ids, text) in ids_per_text.iter_mut().zip(texts) {
            ngram_ids.truncate(text.len().saturating_sub(prefix_length));
            for (id, last_token) in ngram_ids.iter_mut().zip(text.iter().skip(prefix_length)) {
                let next_id = id_by_ngram.len();
                *id = *id_by_ngram.entry((*id, last_token)).or_insert(next_id);
            }
        }
        let counts_per_text = ids_per_text.iter().map(|ngram_ids| {
            let mut counts = vec![0; id_by_ngram.len()];
            ngram_ids.iter().for_each(|&id| counts[id] += 1);
            counts
        });
        matches.extend(count_clipped_matches(&Vec::from_iter(counts_per_text)));
    }
    matches
}

#[pulp::with_simd(count_clipped_matches = Arch::new())]
#[inline(always)]
fn count_clipped_matches_simd<S: Simd>(_simd: S, counts_per_text: &[Vec<u32>]) -> Vec<u32> {
    let text_count = counts_per_text.len();
    let mut matches = vec![0; text_count * text_count];
    for row in 0..text_count {
        for column in 0..=row {
            let count_pairs = counts_per_text[row].iter().zip(&counts_per_text[column]);
            let match_count = count_pairs.map(|(&left, &right)| left.min(right)).sum();
            matches[row * text_count + column] = match_count;
            matches[column * text_count + row] = match_count;
        }
    }
    matches
}
