//! What the engine needs to know of a tag, whatever its kind.

use super::{Code, Kind, OffClock, Opaque, Plain, PublicId, Series, Snowflake, Spec, Template};
use crate::Invalid;
use crate::engine::{Bounds, Position};
use crate::time::Moment;

/// A checked [`Spec`], ready to render.
pub enum Layout {
    Plain(Plain),
    Snowflake(Snowflake),
    Opaque(Opaque),
    Format(Template),
    Code(Code),
    PublicId(PublicId),
    Series(Series),
}

impl Layout {
    pub fn new(spec: &Spec) -> Result<Self, Invalid> {
        spec.refuse_strays()?;
        Ok(match spec.kind {
            Kind::Plain => Self::Plain(Plain::new(spec)?),
            Kind::Snowflake => Self::Snowflake(Snowflake::new(spec)?),
            Kind::Opaque => Self::Opaque(Opaque::new(spec)?),
            Kind::Format => Self::Format(Template::new(spec)?),
            Kind::Code => Self::Code(Code::new(spec)?),
            Kind::PublicId => Self::PublicId(PublicId::new(spec)?),
            Kind::Series => Self::Series(Series::new(spec)?),
        })
    }

    /// Whether the clock sets the floor.
    pub fn follows_clock(&self) -> bool {
        match self {
            Self::Snowflake(_) => true,
            Self::Format(template) => template.is_dated(),
            _ => false,
        }
    }

    /// How many node numbers the values have room for, if they show one.
    pub fn nodes(&self) -> Option<u32> {
        match self {
            Self::Snowflake(snowflake) => snowflake.nodes(),
            Self::Format(template) => template.nodes(),
            _ => None,
        }
    }

    /// A tag with no counter has no positions.
    pub fn bounds(&self, now: Moment) -> Result<Bounds, OffClock> {
        match self {
            Self::Plain(plain) => Ok(Bounds::up_to(plain.ceiling())),
            Self::Snowflake(snowflake) => snowflake.bounds(now.utc),
            Self::Opaque(opaque) => Ok(Bounds::up_to(opaque.ceiling())),
            Self::Format(template) => template.bounds(now.local),
            Self::Code(code) => Ok(Bounds::up_to(code.ceiling())),
            Self::PublicId(_) | Self::Series(_) => Ok(Bounds::up_to(0)),
        }
    }

    /// The greatest ID that the tag can give, if it gives numbers.
    pub fn greatest_id(&self) -> Option<i64> {
        match self {
            Self::Plain(plain) => Some(plain.value(plain.ceiling())),
            Self::Snowflake(snowflake) => Some(snowflake.greatest_id()),
            Self::Opaque(opaque) => Some(opaque.ceiling().cast_signed()),
            Self::Series(series) => series.length().is_none().then_some(series.greatest_serial()),
            Self::Format(_) | Self::Code(_) | Self::PublicId(_) => None,
        }
    }

    /// How many characters each value has, if the tag gives text. Where widths vary, this is the least.
    pub fn text_length(&self) -> Option<usize> {
        match self {
            Self::Format(template) => Some(template.length()),
            Self::Code(code) => Some(code.length()),
            Self::PublicId(public) => Some(public.length()),
            Self::Series(series) => series.length(),
            Self::Plain(_) | Self::Snowflake(_) | Self::Opaque(_) => None,
        }
    }

    /// How many milliseconds `position` is ahead of the clock, if the tag follows one.
    pub fn lead(&self, position: Position, now: Moment) -> Option<i64> {
        let lead = match self {
            Self::Snowflake(snowflake) => snowflake.time_of(position).millis_since(now.utc),
            Self::Format(template) => (template.time_of(position)?.0 - now.local.0).saturating_mul(1000),
            _ => return None,
        };
        Some(lead.max(0))
    }

    /// Whether `max_id` is one of the tag's values, as opposed to a position.
    pub const fn counts_in_values(&self) -> bool {
        matches!(self, Self::Plain(_))
    }

    /// The last position that `max_id` covers. A plain tag keeps `max_id` in values, so that
    /// outside allocators can share the row. The others keep it in positions.
    pub fn position_of(&self, max_id: i64) -> Position {
        match self {
            Self::Plain(plain) => plain.position_of(max_id),
            _ => max_id.try_into().unwrap_or(0),
        }
    }

    /// The lowest `max_id` that covers `position`.
    pub fn max_id_through(&self, position: Position) -> i64 {
        match self {
            Self::Plain(plain) => plain.through(position),
            _ => position.cast_signed(),
        }
    }

    /// The highest `max_id` that covers nothing above `position`.
    pub fn max_id_short_of_next(&self, position: Position) -> i64 {
        match self {
            Self::Plain(plain) => plain.just_below_next(position),
            _ => position.cast_signed(),
        }
    }

    /// The `max_id` of a new tag. A dated template's `start` applies to the period of `now` alone.
    pub fn first_max_id(&self, spec: &Spec, now: Moment) -> Result<i64, Invalid> {
        match self {
            Self::Format(template) if spec.start > 1 => {
                template.position_at(now.local, spec.start.cast_unsigned() - 1).map(Position::cast_signed)
            }
            _ => Ok(self.restart_max_id(spec)),
        }
    }

    /// The `max_id` of a tag that begins a new lifetime.
    pub fn restart_max_id(&self, spec: &Spec) -> i64 {
        if spec.kind.has_counter() && !self.follows_clock() { spec.start.saturating_sub(1) } else { 0 }
    }

    /// The `max_id` above which every value, or every serial of the period of `now`, exceeds `past`.
    /// `None` if this kind has no such thing.
    pub fn max_id_past(&self, past: i64, now: Moment) -> Option<Result<i64, Invalid>> {
        match self {
            Self::Plain(_) => Some(Ok(past)),
            Self::Snowflake(snowflake) => Some(Ok(snowflake.position_past(past).cast_signed())),
            Self::Format(template) => Some(template.position_past(now.local, past).map(Position::cast_signed)),
            _ => None,
        }
    }

    /// How many characters of the data centre's name its values show.
    pub fn dc_width(&self) -> Option<usize> {
        if let Self::Format(template) = self { template.dc_width() } else { None }
    }
}
