//! Tests of the logic that needs no PostgreSQL.

mod codes;
mod engine;
mod interleavings;
mod numbers;
mod permutation;
mod templates;

use leaf_core::kinds::{Kind, Layout, Spec};
use proptest::test_runner::{Config, RngSeed};

/// The key of NIST's samples.
const KEY: [u8; 16] = 0x2B7E_1516_28AE_D2A6_ABF7_1588_09CF_4F3C_u128.to_be_bytes();

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(0x1eaf), failure_persistence: None, ..Config::default() }
}

fn keyed(kind: Kind) -> Spec {
    Spec { key: Some(KEY.to_vec()), ..Spec::of(kind) }
}

fn layout(spec: &Spec) -> Layout {
    Layout::new(spec).expect("the layout is valid")
}
