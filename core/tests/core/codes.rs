//! Codes.

use leaf_core::kinds::{Code, Kind, Layout, Lookahead, Spec};
use proptest::prelude::*;

use crate::{keyed, layout, refusal, seeded};

const ALPHABET: &str = "23456789ABCDEFGHJKLMNPQRSTUVWXYZ";
const ALL: &str = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

fn codes(length: i32, check_char: bool) -> Code {
    codes_of(&Spec { check_char, ..spec(length, None) })
}

fn spec(length: i32, alphabet: Option<&str>) -> Spec {
    Spec { code_length: Some(length), alphabet: alphabet.map(str::to_owned), ..keyed(Kind::Code) }
}

fn codes_of(spec: &Spec) -> Code {
    let Layout::Code(code) = layout(spec) else { panic!() };
    code
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn a_check_character_catches_any_wrong_character_or_swap(
        (alphabet, length) in prop_oneof![1 => (Just(ALPHABET), 4..=24), 4 => ((10..=36usize).prop_map(|size| &ALL[..size]), 6..=24)],
        position in 1..=1_000_000u64,
    ) {
        let codes = codes_of(&Spec { check_char: true, ..spec(length, Some(alphabet)) });
        let Some(code) = codes.code(&mut Lookahead::default(), position) else { return Ok(()) };
        prop_assert_eq!(codes.read(&code), Some((position, code)));
        let reads = |bytes: &[u8]| codes.read(std::str::from_utf8(bytes).unwrap()).is_some();
        for place in 0..code.len() {
            let mut typed = code.as_bytes().to_vec();
            for &wrong in alphabet.as_bytes().iter().filter(|&&wrong| wrong != code.as_bytes()[place]) {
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
fn reading_forgives_case_spaces_and_dashes_but_no_other_character() {
    let codes = codes(6, false);
    let code = codes.code(&mut Lookahead::default(), 42).unwrap();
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
    let given: std::collections::HashSet<_> =
        (1..=1 << 20).filter_map(|position| codes.code(&mut Lookahead::default(), position)).collect();
    for word in ["FUCK", "FVCK", "CUNT", "5EX2", "2A55", "KKK7", "7URD"] {
        assert!(!given.contains(word), "{word}");
    }
    assert!(given.contains("LEAF"));
    assert!(given.len() > (1 << 20) * 99 / 100);
}

#[test]
fn a_word_is_found_at_any_place_in_a_long_code() {
    let codes = codes(12, true);
    let given: Vec<_> = (1..=300_000).filter_map(|position| codes.code(&mut Lookahead::default(), position)).collect();
    let has = |word| given.iter().any(|code| code.contains(word));
    assert!(has("SEA") && has("TURN"));
    assert!(!has("SEX") && !has("53X") && !has("TURD"));
}

#[test]
fn a_code_is_read_as_people_paste_it() {
    let codes = codes(6, false);
    assert_eq!(codes.read("４７ＷＣ７Ｗ").unwrap().1.as_str(), "47WC7W");
    for stray in ['\u{200b}', '\u{200e}', '\u{feff}', '\u{ad}', '\u{ff0d}', '\u{30fc}'] {
        assert_eq!(codes.read(&format!("47W{stray}C7W")), codes.read("47WC7W"), "{stray:?}");
    }
    assert_eq!(codes_of(&spec(6, Some(&ALL[..10]))).read("1O2 Io3").unwrap().1.as_str(), "102103");
    assert_eq!(codes_of(&spec(6, Some(ALL))).read("1O2 Io3").unwrap().1.as_str(), "1O2IO3");
}

#[test]
fn a_gift_code_has_its_prefix_and_groups() {
    let spec = Spec { check_char: true, prefix: Some("GIFT-".into()), group_size: Some(4), ..spec(15, None) };
    let codes = codes_of(&spec);
    for position in [1, i64::MAX as u64] {
        let code = codes.code(&mut Lookahead::default(), position).unwrap();
        assert_eq!(code.split('-').map(str::len).collect::<Vec<_>>(), [4; 5]);
        assert_eq!(layout(&spec).text_length(), Some(code.len()));
        assert_eq!(codes.read(&code.replace('-', " ").to_lowercase()), Some((position, code)));
        assert_eq!(codes.read(&code[5..]), None);
    }
}

#[test]
fn no_new_code_is_in_exponent_form_but_old_ones_decode() {
    let codes = codes(6, false);
    let is_number = |code: &str| code.contains('E') && code.parse::<f64>().is_ok();
    let mut ahead = Default::default();
    assert!(!(1..=1_000_000).filter_map(|position| codes.code(&mut ahead, position)).any(|code| is_number(&code)));
    assert_eq!(codes.code(&mut Lookahead::default(), codes.read("222E96").unwrap().0), None);

    let grouped = codes_of(&Spec { group_size: Some(4), prefix: Some("7".into()), ..spec(6, Some("0123456789E")) });
    assert!(
        !(1..=20_000)
            .filter_map(|position| grouped.code(&mut Lookahead::default(), position))
            .any(|code| is_number(&code))
    );
}

#[test]
fn a_numeric_code_skips_nothing() {
    let codes = codes_of(&spec(6, Some(&ALL[..10])));
    assert!((1..=20_000).all(|position| codes.code(&mut Lookahead::default(), position).is_some()));
}

#[test]
fn a_bad_layout_of_codes_is_refused() {
    for alphabet in ["012345678", "0123456780", "012345678a", "012345678Ä", &ALL.repeat(2)] {
        assert!(refusal(&spec(8, Some(alphabet))).contains("10 to 36 distinct"));
    }
    assert!(refusal(&spec(5, Some(&ALL[..10]))).contains("length => 6"));
    assert!(refusal(&spec(25, None)).contains("between 4 and 24"));
    assert!(refusal(&Spec { group_size: Some(0), ..spec(8, None) }).contains("group_size"));
    for prefix in ["1E", "a b", &"x".repeat(33)] {
        assert!(refusal(&Spec { prefix: Some(prefix.into()), ..spec(8, None) }).contains("prefix"));
    }
}

/// Users store these for years. If this fails, the change is wrong, not the test.
#[test]
fn codes_are_pinned() {
    let pinned = [(4, false), (6, false), (6, true), (12, true)]
        .map(|(length, check)| codes(length, check).code(&mut Lookahead::default(), 1).unwrap().to_string());
    assert_eq!(pinned, ["V48B", "AE2SYR", "AE2SYR3", "D9ZUPE2EK8GQY"]);
    let pinned = [(8, 10), (8, 11), (24, 36)].map(|(length, size)| {
        codes_of(&Spec { check_char: true, ..spec(length, Some(&ALL[..size])) })
            .code(&mut Lookahead::default(), 1)
            .unwrap()
            .to_string()
    });
    assert_eq!(pinned, ["459469069", "93A580376", "60JDYESRP7HTW4XC99IDHSCXO"]);
}
