//! Codes.

use leaf_core::kinds::{Code, Kind, Layout, Spec};
use proptest::prelude::*;

use crate::{keyed, layout, seeded};

const ALPHABET: &[u8] = b"23456789ABCDEFGHJKLMNPQRSTUVWXYZ";

fn codes(length: i32, check_char: bool) -> Code {
    let Layout::Code(code) = layout(&Spec { code_length: Some(length), check_char, ..keyed(Kind::Code) }) else {
        panic!()
    };
    code
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_check_character_catches_any_wrong_character_or_swap(length in 4..=12, position in 1..=1u64 << 20) {
        let codes = codes(length, true);
        let Some(code) = codes.code(position) else { return Ok(()) };
        prop_assert_eq!(codes.read(&code), Some((position, code)));
        let reads = |bytes: &[u8]| codes.read(std::str::from_utf8(bytes).unwrap()).is_some();
        for place in 0..code.len() {
            let mut typed = code.as_bytes().to_vec();
            for &wrong in ALPHABET.iter().filter(|&&wrong| wrong != code.as_bytes()[place]) {
                typed[place] = wrong;
                prop_assert!(!reads(&typed));
            }
            let mut typed = code.as_bytes().to_vec();
            typed.swap(place, place.saturating_sub(1));
            prop_assert_eq!(reads(&typed), typed == code.as_bytes());
        }
    }
}

#[test]
fn reading_forgives_case_spaces_and_dashes_and_nothing_else() {
    let codes = codes(6, false);
    let code = codes.code(42).unwrap();
    let (left, right) = code.split_at(3);
    for typed in [code.to_lowercase(), format!(" {left}-{right}\n"), format!("{left}\u{a0}\u{2013} {right}")] {
        assert_eq!(codes.read(&typed), Some((42, code)), "{typed:?}");
    }
    for typed in
        ["", left, &format!("{code}2"), &format!("{left}O{}", &right[1..]), "ÄÖÜäöü", "22222ß", &" ".repeat(1 << 20)]
    {
        assert_eq!(codes.read(typed), None);
    }
}

#[test]
fn offensive_codes_are_skipped_and_few() {
    let codes = codes(4, false);
    let given: std::collections::HashSet<_> = (1..=1 << 20).filter_map(|position| codes.code(position)).collect();
    for word in ["FUCK", "FVCK", "CUNT", "5EX2", "2A55", "KKK7", "7URD"] {
        assert!(!given.contains(word), "{word}");
    }
    assert!(given.contains("LEAF"));
    assert!(given.len() > (1 << 20) * 99 / 100);
}

#[test]
fn a_word_is_found_at_any_place_in_a_long_code() {
    let codes = codes(12, true);
    let given: Vec<_> = (1..=300_000).filter_map(|position| codes.code(position)).collect();
    let has = |word| given.iter().any(|code| code.contains(word));
    assert!(has("SEA") && has("TURN"));
    assert!(!has("SEX") && !has("53X") && !has("TURD"));
}

/// Users store these for years. If this fails, the change is wrong, not the test.
#[test]
fn codes_are_pinned() {
    let pinned = [(4, false), (6, false), (6, true), (12, true)]
        .map(|(length, check)| codes(length, check).code(1).unwrap().to_string());
    assert_eq!(pinned, ["V48B", "AE2SYR", "AE2SYR3", "D9ZUPE2EK8GQY"]);
}
