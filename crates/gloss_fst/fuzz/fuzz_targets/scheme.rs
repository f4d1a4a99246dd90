//! Checks that arbitrary TOML is either rejected, or compiles to a scheme that round-trips through
//! serialization and satisfies the parser's invariants.
#![no_main]

use gloss_fst::Scheme;

libfuzzer_sys::fuzz_target!(|toml: &str| {
    if let Ok(scheme) = Scheme::from_toml(toml) {
        let serialized = scheme.to_toml();
        assert_eq!(Scheme::from_toml(&serialized).unwrap().to_toml(), serialized);
        // The scheme's source contains its words and patterns, so it is likely to match its rules.
        let lines = [toml.into(), toml.replace(['"', '\''], " ")];
        gloss_fst_fuzz::assert_invariants(&scheme, &lines);
    }
});
