//! Templates.

use leaf_core::Invalid;
use leaf_core::kinds::{Draft, Kind, Layout, OffClock, Spec, Template};
use leaf_core::time::LocalTime;
use proptest::prelude::*;

use crate::{KEY, seeded};

/// 2027-01-01 09:30:00.
const NOW: LocalTime = LocalTime(9862 * 86_400 + 9 * 3600 + 30 * 60);

fn parse(text: &str, scramble: bool) -> Result<Template, Invalid> {
    let (template, time_zone, key) = (Some(text.to_owned()), Some("UTC".to_owned()), scramble.then(|| KEY.to_vec()));
    match Layout::new(&Spec { template, time_zone, scramble, key, ..Spec::of(Kind::Format) })? {
        Layout::Format(template) => Ok(template),
        _ => unreachable!(),
    }
}

fn draft_of(template: &Template, args: &[&str]) -> Draft {
    let mut draft = Draft::default();
    template.redraft(&mut draft, &"B".repeat(template.dc_width().unwrap_or(0)), args).unwrap();
    draft
}

fn render(template: &Template, args: &[&str], position: u64) -> String {
    String::from_utf8(template.render(&mut draft_of(template, args), position, 7).to_vec()).unwrap()
}

/// The number that is `serial` into the period of `NOW`.
fn nth(text: &str, scramble: bool, args: &[&str], serial: u64) -> String {
    let template = parse(text, scramble).unwrap();
    render(&template, args, template.bounds(NOW).unwrap().floor + serial - 1)
}

/// Users store these for years. If this fails, the change is wrong, not the test.
#[test]
fn numbers_and_their_positions_are_pinned() {
    assert_eq!(nth("ORD{dc:2}{yyMMddHHmmss}{seq:6}", false, &[], 123), "ORDBB270101093000000123");
    assert_eq!(nth("ORD{yyMMddHHmmss}{seq:6}", false, &[], 1_000_000), "ORD270101093001000001");
    assert_eq!(nth("{yyyy-MM}/{node:2}/{seq:3}", false, &[], 1), "2027-01/07/001");
    assert_eq!(nth("订单{yyyy年MM月dd日}{arg:1}{seq:2}{arg:2}", false, &["京", "wx"], 5), "订单2027年01月01日京05wx");
    assert_eq!(nth("C{yyMMdd}{seq:6}", true, &[], 1), "C270101748320");
    assert_eq!(nth("C{seq:9}", true, &[], 1), "C155581473");
    let floors = ["{yy}", "{yyMM}", "{yyMMdd}", "{yyMMddHH}"]
        .map(|date| parse(&format!("{date}{{seq:1}}"), false).unwrap().bounds(NOW).unwrap().floor);
    assert_eq!(floors, [27, 27 * 12, 9862, 9862 * 24 + 9].map(|period| period * 9 + 1));
}

#[test]
fn a_bad_template_is_refused_with_the_place_the_reason_and_the_fix() {
    let cases = [
        ("A{YYYYMMDD}{seq:4}", "position 3 of the template, \"YYYY\"", "{yyyyMMdd}"),
        ("{yyMMddHH24MISS}{seq:4}", "position 8 of the template, \"HH24\"", "{yyMMddHHmmss}"),
        ("{yyMMddHHMI}{seq:4}", "position 10 of the template, \"MI\"", "Write mm for MI"),
        ("{yyMMddhh}{seq:4}", "every 12 hours", "Write HH for hh"),
        (
            "单号{dd}{seq:4}",
            "position 3 of the template, the date would repeat, because it has no yyyy or MM",
            "{yyyyMMdd}",
        ),
        ("{yyyymmdd}{seq:4}", "no MM or HH", "MM is the month"),
        ("{yyMMddHHMM}{seq:4}", "repeats a unit", "mm is the minute"),
        ("{yyyy}/{seq:4}/{dd}", "it has no MM", "{yyyyMMdd}"),
        ("{yyyy}{IW}{seq:4}", "ISO weeks", "{IYYY}{IW}"),
        ("{IYYY}{MM}{seq:4}", "ISO weeks", "{IYYY}{IW}"),
        ("{Q}{seq:4}", "it has no yyyy", "{yyyy}"),
        ("{FY:yyy}{seq:4}", "no form of the fiscal year", "{FY:yy-yy}"),
        ("{arg}{seq}", "run together", "between them"),
        ("{arg}0{yyyy}{seq:3+}", "run together", "between them"),
        ("{luhn}{seq:4}", "leaves out the serial", "{seq:6}{luhn}"),
        ("{key}-{seq}", "only a series", "leaf_create_series"),
        ("{seq:4}{seq:4}", "position 8 of the template, {seq:N} appears a second time", ""),
        ("{seq:}", "needs a width", "{seq:6}"),
        ("{seq:19}", "between 1 and 18", ""),
        ("{tenant}{seq:4}", "\"tenant\" is not a field", "{arg:N}"),
        ("{}{seq:4}", "hold no field", ""),
        ("A{seq:4", "position 2 of the template, this brace has no partner", ""),
        ("{seq:4}}", "position 8", ""),
        ("ORD{yyMMdd}", "no {seq:N}", "{seq:6}"),
        ("{yyMMddHHmmss}{seq:10}", "overflow", "{seq:9}"),
        (&format!("{}{{seq:4}}", "x".repeat(250)), "longer than 256", ""),
    ];
    for (text, reason, hint) in cases {
        let Err(invalid) = parse(text, false) else { panic!("{text} was accepted") };
        assert!(
            invalid.reason.contains(reason) && invalid.hint.as_deref().unwrap_or_default().contains(hint),
            "{text}: {invalid:?}"
        );
    }
    assert!(parse("{seq:5}", true).is_err());
}

#[test]
fn a_two_digit_year_ends_with_its_century() {
    let template = parse("{yyMMdd}{seq:3}", false).unwrap();
    let end = 36_525 * 86_400;
    assert_eq!(render(&template, &[], template.bounds(LocalTime(end - 1)).unwrap().ceiling), "991231999");
    assert_eq!(
        [-1, end].map(|time| template.bounds(LocalTime(time)).err()),
        [Some(OffClock::Early), Some(OffClock::Late)]
    );
}

#[test]
fn an_argument_may_hold_spacing_of_its_own() {
    let template = parse("T-{arg:3}-{seq:5}", false).unwrap();
    for (typed, arg) in
        [("T-A-B-00001", "A-B"), ("t A-B 000 01", "A-B"), ("t-A-BC-00001", "ABC"), ("T- AB-00001", " AB")]
    {
        assert_eq!(template.read(typed).unwrap().args, [arg]);
    }
}

#[test]
fn reading_forgives_case_and_spacing_but_not_a_number_that_cannot_be() {
    let template = parse("T{yyyyMMdd}-{seq:5}", false).unwrap();
    for typed in [
        "T20270101-00042",
        " t 2027-01-01 00042 ",
        "T20270101-0004２",
        "T2O27OIOI-ooo42",
        "\u{feff}Ｔ20270101ー000\u{ad}42",
        "T2027010100042",
    ] {
        assert_eq!(template.read(typed).unwrap().canonical, "T20270101-00042");
    }
    for typed in [
        "",
        "T20270230-00042",
        "T19990101-00042",
        "T20270101-00000",
        "T20270101-00042-S01",
        "T20270101-0004二",
        "X20270101-00042",
    ] {
        assert_eq!(template.read(typed), None, "{typed}");
    }
}

fn templates() -> impl Strategy<Value = String> {
    let date = prop::sample::subsequence(vec!["yy", "yyyy", "MM", "-", "dd", "HH", "mm", "ss"], 1..=8);
    let whole_date = (1..=6usize).prop_map(|units| ["yyyy", "MM", "dd", "HH", "mm", "ss"][..units].to_vec());
    let date = prop_oneof![date, whole_date].prop_shuffle().prop_map(|fields| format!("{{{}}}", fields.concat()));
    let others = prop::sample::subsequence(vec!["A", "1", " ", "-", "é单", "{dc:2}", "{node:2}"], 0..5);
    (prop::option::of(date), 1..=18, others)
        .prop_map(|(date, digits, others)| {
            others.into_iter().map(str::to_owned).chain(date).chain([format!("{{seq:{digits}}}")]).collect::<Vec<_>>()
        })
        .prop_shuffle()
        .prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(seeded(10_000))]

    /// Reading undoes rendering, so no two positions can render alike.
    #[test]
    fn any_accepted_template_renders_each_position_its_own_way(text in templates(), scramble: bool, pick: u64) {
        let Ok(template) = parse(&text, scramble) else { return Ok(()) };
        let ceiling = template.bounds(NOW).unwrap().ceiling;
        let mut draft = draft_of(&template, &[]);
        let length = render(&template, &[], 1).len();
        for position in [1, ceiling, pick % ceiling + 1, (pick % ceiling + 1) % ceiling + 1] {
            let number = std::str::from_utf8(template.render(&mut draft, position, 7)).unwrap();
            prop_assert_eq!(number.len(), length);
            let reading = template.read(number).unwrap();
            prop_assert_eq!((reading.position, &*reading.canonical), (position, number));
        }
    }

    #[test]
    fn no_text_panics_the_parser_or_the_reader(text in "[{}:0-9a-zA-Z 单-]{0,24}", typed in "\\PC{0,30}") {
        let read = parse(&format!("{text}{{seq:2}}"), false).ok().and_then(|template| template.read(&typed));
        prop_assert!(read.is_none_or(|reading| reading.position > 0));
    }
}
