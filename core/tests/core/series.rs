//! Series, and the property that every template has: a number reads back as the draw that made it.

use leaf_core::Invalid;
use leaf_core::kinds::{Draft, IssuedAt, Kind, Layout, Series, Spec};
use leaf_core::time::{Day, LocalTime};
use proptest::prelude::*;

use crate::{layout, noon, refusal, seeded, templated};

fn spec(template: &str, restart: Option<&str>) -> Spec {
    Spec { restart: restart.map(str::to_owned), ..templated(Kind::Series, template) }
}

pub fn series(spec: &Spec) -> Result<Series, Invalid> {
    let Layout::Series(series) = Layout::new(spec)? else { panic!() };
    Ok(series)
}

pub fn number(series: &Series, key: &str, args: &[&str], at: LocalTime, serial: i64) -> Option<String> {
    let mut draft = Draft::default();
    series.redraft(&mut draft, key, args).ok()?;
    Some(String::from_utf8(series.render(&mut draft, at, serial)?.to_vec()).unwrap())
}

#[test]
fn a_series_restarts_by_its_finest_unit_or_a_coarser_one() {
    for (template, restart, year_starts, period) in [
        ("{seq}", None, 1, None),
        ("{yyyyMMdd}-{seq}", Some("never"), 1, None),
        ("{yyyyMMddHH}-{seq}", None, 1, Some((2027, 1, 2))),
        ("{yyyyMMdd}-{seq}", Some("week"), 1, Some((2026, 12, 28))),
        ("{yyyyMMdd}-{seq}", Some("year"), 1, Some((2027, 1, 1))),
        ("{yyyyMM}-{seq}", Some("year"), 4, Some((2026, 4, 1))),
        ("{yyyyMM}-{seq}", Some("quarter"), 2, Some((2026, 11, 1))),
        ("{IYYY}{IW}-{seq}", Some("year"), 1, Some((2025, 12, 29))),
    ] {
        let series = series(&Spec { year_starts, ..spec(template, restart) }).unwrap();
        let period = period.map(|(year, month, day)| Day::of(noon(year, month, day)));
        assert_eq!(series.period_at(noon(2027, 1, 2)), Ok(period), "{template} {restart:?}");
    }
    for (template, restart) in
        [("{seq}", "year"), ("{yyyy}{seq}", "month"), ("{yyMM}{seq}", "week"), ("{IYYY}{IW}{seq}", "month")]
    {
        assert!(refusal(&spec(template, Some(restart))).contains("would repeat"));
    }
    assert!(refusal(&spec("{seq}", Some("hour"))).contains("'quarter'"));
    assert!(refusal(&spec("{node:1}{seq}", None)).contains("{key}"));
}

#[test]
fn a_series_may_be_back_dated_as_far_as_its_year_shows() {
    let [long, short] = ["{yyyy}-{seq:2}", "{yy}-{seq:2}"].map(|template| series(&spec(template, None)).unwrap());
    assert_eq!(number(&long, "", &[], noon(1987, 6, 5), 4).unwrap(), "1987-04");
    assert_eq!(number(&long, "", &[], noon(1987, 6, 5), 100), None);
    assert!(short.period_at(noon(1999, 12, 31)).is_err() && short.period_at(noon(2100, 1, 1)).is_err());
    assert!(long.period_at(LocalTime(i64::MIN)).is_err() && long.period_at(LocalTime(i64::MAX)).is_err());
}

#[test]
fn a_series_with_no_template_gives_numbers() {
    let spec = Spec { start: 1001, ..Spec::of(Kind::Series) };
    assert!(!spec.is_text() && layout(&spec).decode_id(1001).is_some() && layout(&spec).decode_id(1000).is_none());
    assert!(Series::check_key(&"é".repeat(256)).is_ok() && Series::check_key(&"k".repeat(257)).is_err());
    assert!(refusal(&Spec { restart: Some("day".into()), ..spec }).contains("would repeat"));
}

#[test]
fn a_number_with_a_key_is_read_as_people_paste_it() {
    let series = series(&spec("{key}-{seq}", None)).unwrap();
    for (typed, canonical) in [
        ("PROJ 123", "PROJ-123"),
        ("PROJ \u{2013} I2O\n", "PROJ-120"),
        ("\u{feff}PROJ-123", "PROJ-123"),
        ("ＰＲＯＪ－１２３", "PROJ-123"),
        ("ＰＲＯＪ-123 ", "ＰＲＯＪ-123"),
        ("コーヒー-１", "コーヒー-1"),
        ("-5-1 ", "-5-1"),
        ("0b7e-41d2-9 ", "0b7e-41d2-9"),
    ] {
        assert_eq!(series.read(typed).expect(typed).canonical, canonical);
    }
    assert_eq!(series.read("PROJ123"), None);
}

/// Few characters, so that fields are often mistaken for each other if they can be.
pub fn templates() -> impl Strategy<Value = String> {
    let dates = prop::sample::select(vec![
        vec![],
        vec!["{yy}"],
        vec!["{FY:yy-yy}", "{Q}"],
        vec!["{FY:yyyy}", "{MM}", "{yy}"],
        vec!["{FY:yy}", "{MM}", "{dd}", "{IW}"],
        vec!["{IYYY}", "{IW}"],
        vec!["{yyyy}", "{MMdd}", "{HH}"],
    ]);
    let serials = prop::sample::select(vec!["{seq}", "{seq:2+}", "{seq:2}", "{seq:3}"]);
    let others = vec!["{key}", "{arg}", "{arg}", "{arg:1}", "{luhn}", "{gs1}", "{mod97}", "-", "-", "/", "é", "1", " "];
    (dates, serials, prop::sample::subsequence(others, 0..8))
        .prop_map(|(dates, serial, others)| [dates, vec![serial], others].concat())
        .prop_shuffle()
        .prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(seeded(20_000))]

    /// Reading is a function that undoes drawing, so two different draws never read alike.
    #[test]
    fn a_number_reads_back_as_its_own_draw(
        template in templates(), year_starts in prop_oneof![Just(1), 1..=12], key in "[1é/ -]{0,3}",
        args in prop::collection::vec("[1é/ -]{1,2}", 3), draws in prop::collection::vec((0..3_155_000_000i64, 0..4u32, 1..10i64), 3),
    ) {
        let Ok(series) = series(&Spec { year_starts, ..spec(&template, None) }) else { return Ok(()) };
        let (args, mut draft) = (&args[..template.matches("{arg").count()], Draft::default());
        let Ok(()) = series.redraft(&mut draft, &key, args) else { return Ok(()) };
        for (at, zeros, digit) in draws {
            let (at, serial) = (LocalTime(at), digit * 10i64.pow(zeros));
            let Some(number) = series.render(&mut draft, at, serial).map(<[u8]>::to_vec) else { continue };
            let read = series.read(std::str::from_utf8(&number).unwrap()).unwrap();
            prop_assert_eq!(read.canonical.as_bytes(), &number);
            prop_assert_eq!((read.serial, &*read.args, Ok(read.period)), (serial, args, series.period_at(at)));
            prop_assert_eq!(read.key.as_ref(), template.contains("{key}").then_some(&key));
            if let Some(IssuedAt::Local(earliest)) = read.issued_at {
                prop_assert!(earliest <= at);
                prop_assert_eq!(series.render(&mut draft, earliest, serial), Some(&*number));
            }
        }
    }

    #[test]
    fn whatever_is_read_can_be_drawn(template in templates(), typed in "[12Oé/ ２\u{200b}ー-]{0,10}") {
        let Ok(series) = series(&spec(&template, None)) else { return Ok(()) };
        let Some(read) = series.read(&typed) else { return Ok(()) };
        let at = if let Some(IssuedAt::Local(at)) = read.issued_at { at } else { LocalTime(0) };
        let args: Vec<_> = read.args.iter().map(String::as_str).collect();
        prop_assert_eq!(number(&series, &read.key.unwrap_or_default(), &args, at, read.serial).unwrap(), read.canonical);
    }
}
