//! Property tests on arbitrary text. A debug build also checks all arithmetic for overflow.

mod invariants;

use std::sync::LazyLock;

use gloss_fst::{BUILT_IN_SCHEMES, Batch, Error, Scheme};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

static SCHEMES: LazyLock<[Scheme; BUILT_IN_SCHEMES.len()]> =
    LazyLock::new(|| BUILT_IN_SCHEMES.map(|(name, _)| Scheme::from_built_in(name).unwrap()));

fn generate_lines() -> impl Strategy<Value = Vec<String>> {
    let line_pattern = r#"(IX|1P|CL|PT|\$A|\|\||[-+:"“”()^*_1 \t\u{a0}\u{2003}]|\PC|(?s:.)){0,40}"#;
    prop::collection::vec(line_pattern, 0..6)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn graphs_and_node_spans_satisfy_invariants(lines in generate_lines()) {
        for scheme in SCHEMES.iter() {
            invariants::assert_invariants(scheme, &lines);
        }
    }

    #[test]
    fn concat_matches_one_parse(left_lines in generate_lines(), right_lines in generate_lines()) {
        for scheme in SCHEMES.iter() {
            let parse_lines = |lines: &[String]| Batch::parse_lines(scheme, lines, 1);
            let (left, right) = (parse_lines(&left_lines)?, parse_lines(&right_lines)?);
            let concatenated = Batch::concat(scheme, &[&left, &right])?;
            let all_lines = [&left_lines[..], &right_lines[..]].concat();
            prop_assert_eq!(&concatenated, &parse_lines(&all_lines)?);
            let right_indices: Vec<_> = (left_lines.len()..concatenated.len()).collect();
            prop_assert_eq!(concatenated.take_sentences(scheme, &right_indices)?, right);
        }
    }
}

#[test]
fn result_is_independent_of_thread_count() -> Result<(), Error> {
    let format_line = |index: usize| {
        let (person, last_part, suffix) = (index / 7, index % 9, index % 99);
        format!("IX-{person} A+B+C+D+{last_part}  A-GLOSS-LONGER-THAN-A-KEY-{suffix} GO")
    };
    let lines: Vec<_> = (0..30_000).map(format_line).collect();
    let expected = Batch::parse_lines(&SCHEMES[0], &lines, 1)?;
    for max_threads in [0, 2, 7] {
        let actual = Batch::parse_lines(&SCHEMES[0], &lines, max_threads)?;
        assert!(actual == expected);
        assert!(actual.build_graphs(max_threads)? == expected.build_graphs(1)?);
    }
    Ok(())
}

#[test]
fn oversized_input_is_rejected() {
    let line = "A".repeat(1 << 20);
    let result = Batch::parse_lines(&SCHEMES[0], &[&line; 2048], 1);
    assert_eq!(result, Err(Error::TooLarge { size: 1 << 31, unit: "bytes of text" }));
}
