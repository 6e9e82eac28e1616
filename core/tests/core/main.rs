//! Tests of the logic that needs no PostgreSQL.

mod changes;
mod codes;
mod engine;
mod fields;
mod interleavings;
mod numbers;
mod permutation;
mod public_ids;
mod series;
mod specs;
mod tally;
mod templates;

use leaf_core::kinds::{Kind, Layout, Spec};
use leaf_core::time::{LocalTime, Moment};
use proptest::test_runner::{Config, RngSeed};

/// The key of NIST's samples.
const KEY: [u8; 16] = 0x2B7E_1516_28AE_D2A6_ABF7_1588_09CF_4F3C_u128.to_be_bytes();

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(0x1eaf), failure_persistence: None, ..Config::default() }
}

fn keyed(kind: Kind) -> Spec {
    Spec { key: Some(KEY.to_vec()), ..Spec::of(kind) }
}

fn templated(kind: Kind, template: &str) -> Spec {
    Spec { template: Some(template.to_owned()), time_zone: Some("UTC".to_owned()), ..Spec::of(kind) }
}

fn noon(year: i32, month: u32, day: u32) -> LocalTime {
    LocalTime::from_civil(chrono::NaiveDate::from_ymd_opt(year, month, day).unwrap().and_hms_opt(12, 0, 0).unwrap())
}

fn moment(local: LocalTime) -> Moment {
    Moment { utc: local.instant(0), local }
}

/// The number that a tag whose row has `max_id` gives next.
fn next_no(spec: &Spec, max_id: i64, at: LocalTime, args: &[&str]) -> String {
    let (layout, mut draft) = (layout(spec), Default::default());
    let position = layout.bounds(moment(at)).unwrap().next_after(layout.position_of(max_id));
    layout.redraft(&mut draft, "", args).unwrap().unwrap();
    String::from_utf8(layout.text(&mut draft, position, 0).unwrap().to_vec()).unwrap()
}

/// The reason and hint with which `spec` is refused.
fn refusal(spec: &Spec) -> String {
    format!("{:?}", Layout::new(spec).err().expect("the layout is refused"))
}

fn layout(spec: &Spec) -> Layout {
    Layout::new(spec).expect("the layout is valid")
}
