//! The kinds of tag. Most are a floor for the counter and a way to show its positions.
//!
//! Users store these values for years: no change here may alter what a layout renders.

mod code;
mod decoded;
mod kind;
mod layout;
mod opaque;
mod permutation;
mod plain;
mod prefix;
mod public_id;
mod snowflake;
mod spec;
mod template;
mod typed;
mod values;

pub use code::Code;
pub use decoded::{Decoded, IssuedAt};
pub use kind::Kind;
pub use layout::Layout;
pub use opaque::Opaque;
pub use permutation::{KEY_LEN, Lookahead, Permutation};
pub use plain::Plain;
pub use public_id::PublicId;
pub use snowflake::Snowflake;
pub use spec::{Spec, Value};
pub use template::{Draft, Series, Template};

use crate::Invalid;
use crate::engine::Position;

const LAST_POSITION: Position = i64::MAX.cast_unsigned();

/// The clock is outside the span that a tag's values can show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OffClock {
    Early,
    Late,
}

impl From<OffClock> for Invalid {
    fn from(off: OffClock) -> Self {
        let side = if off == OffClock::Early { "early" } else { "late" };
        Self::new(format!("the time is too {side} for the template's date"))
            .hint("The field yy shows the years 2000 to 2099, and yyyy those up to 9999.")
    }
}
