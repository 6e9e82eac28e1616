//! The `leaf_id.*` settings.

use std::time::Duration;

use leaf_core::Invalid;
use leaf_core::engine::Node;
use pgrx::{GucContext, GucFlags, GucSetting};

use crate::pg::guc::{self, TextSetting};
use crate::pg::value;
use crate::pg::zone::Zone;

static NODE_ID: GucSetting<i32> = GucSetting::<i32>::new(-1);
static DATACENTER: TextSetting = TextSetting::new(Some(c""));
static TIME_ZONE: TextSetting = TextSetting::new(Some(c"UTC"));
static PREFETCH_AT: GucSetting<i32> = GucSetting::<i32>::new(10);
static WAIT_TIMEOUT: GucSetting<i32> = GucSetting::<i32>::new(30_000);

pub fn define() {
    use GucContext::{Suset, Userset};
    let about = c"This server's node number, or -1 for none.";
    guc::define_number(c"leaf_id.node_id", about, &NODE_ID, -1..=i32::MAX, Suset, GucFlags::empty(), true);
    guc::define_text(c"leaf_id.datacenter", c"This server's text for {dc:N}.", &DATACENTER);
    guc::define_zone(c"leaf_id.time_zone", c"Default zone for the times in numbers.", &TIME_ZONE);
    let about = c"Percent of a segment that is used before the next is reserved.";
    guc::define_number(c"leaf_id.prefetch_at", about, &PREFETCH_AT, 0..=100, Userset, GucFlags::empty(), false);
    let about = c"Longest wait for a segment.";
    guc::define_number(c"leaf_id.wait_timeout", about, &WAIT_TIMEOUT, 1..=i32::MAX, Userset, GucFlags::UNIT_MS, false);
    guc::reserve_prefix(c"leaf_id");
}

fn text(setting: &TextSetting) -> String {
    value::decode(setting.get().unwrap_or_default().as_bytes()).into_owned()
}

pub fn node_id() -> Option<Node> {
    NODE_ID.get().try_into().ok()
}

pub fn datacenter() -> String {
    text(&DATACENTER)
}

/// The zone that is `named`, or else the default one.
pub fn zone_or_default(named: Option<&str>) -> Result<Zone, Invalid> {
    named.map_or_else(|| Zone::named(&text(&TIME_ZONE)), Zone::named)
}

pub fn prefetch_at() -> u64 {
    PREFETCH_AT.get().unsigned_abs().into()
}

pub fn wait_timeout() -> Duration {
    Duration::from_millis(WAIT_TIMEOUT.get().unsigned_abs().into())
}
