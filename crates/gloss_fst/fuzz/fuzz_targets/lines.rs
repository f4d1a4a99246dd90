//! Checks the parser's invariants on arbitrary text, under each built-in scheme.
#![no_main]

use std::sync::LazyLock;

use gloss_fst::{BUILT_IN_SCHEMES, Scheme};

static SCHEMES: LazyLock<[Scheme; BUILT_IN_SCHEMES.len()]> =
    LazyLock::new(|| BUILT_IN_SCHEMES.map(|(name, _)| Scheme::from_built_in(name).unwrap()));

libfuzzer_sys::fuzz_target!(|text: &str| {
    let lines: Vec<_> = text.split('\n').map(String::from).collect();
    SCHEMES.iter().for_each(|scheme| gloss_fst_fuzz::assert_invariants(scheme, &lines));
});
