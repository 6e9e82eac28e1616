//! A tag: its row, checked and ready to use.

use leaf_core::Invalid;
use leaf_core::engine::{Bounds, Detours, Leap, Node, Position, Rhythm, RowSnapshot, RowVersion, Skip, Steps, Stock};
use leaf_core::kinds::{Decoded, Kind, Layout, Spec};
use leaf_core::time::{Moment, Timestamp};

use super::row::Row;
use crate::error::{Error, OfTag, Problem, Result, Room};
use crate::pg::names;
use crate::pg::zone::{self, Zone};
use crate::settings;

pub const MAX_NAME_CHARACTERS: usize = 128;
pub const MAX_CACHE: i32 = 100_000_000;
/// In a grant, this name stands for every tag.
pub const ALL_TAGS: &str = "*";

/// The row is last, since a draw reads none of it.
#[repr(C)]
pub struct Tag {
    pub layout: Layout,
    pub zone: Option<Zone>,
    pub row: Row,
}

impl Tag {
    pub fn new(row: Row) -> Result<Self> {
        let (layout, zone) = Self::check(&row).of(&row.biz_tag)?;
        Ok(Self { layout, zone, row })
    }

    fn check(row: &Row) -> std::result::Result<(Layout, Option<Zone>), Invalid> {
        Self::check_name(&row.biz_tag)?;
        Invalid::unless_within("max_id", row.max_id, row.spec.start.saturating_sub(1).min(0)..=i64::MAX)?;
        Invalid::unless_within("step", row.step, 1..=i32::MAX)?;
        Invalid::unless_within("max_step", row.max_step, 1..=i32::MAX)?;
        Invalid::unless_within("failover_gap", row.failover_gap.unwrap_or(0), 0..=i64::MAX)?;
        Invalid::unless_within("cache", row.cache, 1..=MAX_CACHE)?;
        if (row.sequence.is_some() || row.cache > 1) && row.spec.kind != Kind::Plain
            || row.sequence.is_some() && row.upstream.is_some()
        {
            return Err(Invalid::new(
                "only a plain tag can have a cache, or, unless it is attached, follow a sequence",
            ));
        }
        if row.upstream.is_some() {
            Invalid::unless_within("stock", Invalid::unless_given("stock", row.stock)?, 1..=i64::MAX)?;
        }
        Ok((Layout::new(&row.spec)?, row.spec.time_zone.as_deref().map(Zone::named).transpose()?))
    }

    pub fn check_name(name: &str) -> std::result::Result<(), Invalid> {
        if name.is_empty() || name.chars().nth(MAX_NAME_CHARACTERS).is_some() {
            return Err(Invalid::new(format!("a tag's name must have 1 to {MAX_NAME_CHARACTERS} characters")));
        }
        if name == ALL_TAGS {
            return Err(Invalid::new("this name is reserved for grants on all tags"));
        }
        Ok(())
    }

    pub fn name(&self) -> &str {
        &self.row.biz_tag
    }

    pub fn kind(&self) -> Kind {
        self.row.spec.kind
    }

    pub fn error(&self, problem: impl Into<Problem>) -> Error {
        problem.into().of(self.name())
    }

    pub fn wrong_kind(&self, function: &'static str) -> Error {
        self.error(Problem::WrongKind { function, kind: self.kind() })
    }

    pub fn exhausted(&self, bounds: &Bounds) -> Error {
        self.error(Problem::Exhausted(match bounds.rhythm {
            Rhythm::Periodic { .. } => Room::Period,
            _ if let Some(name) = self.row.sequence_oid().and_then(names::of_relation) => Room::Sequence(name),
            _ if self.row.spec.max_value.is_some() && !self.is_attached() => Room::Range,
            _ => Room::Width,
        }))
    }

    /// The name that users know it by.
    pub fn shown_name(&self) -> String {
        self.row
            .sequence
            .as_ref()
            .filter(|_| self.row.is_nameless())
            .map_or_else(|| self.name().to_owned(), |sequence| sequence.name())
    }

    pub fn moment(&self, utc: Timestamp) -> Moment {
        Moment { utc, local: self.zone.map_or(utc.local(0), |zone| zone.local(utc)) }
    }

    pub fn bounds(&self) -> Result<Bounds> {
        self.bounds_at(zone::now())
    }

    pub fn bounds_at(&self, utc: Timestamp) -> Result<Bounds> {
        self.layout.bounds(self.moment(utc)).of(self.name())
    }

    /// The last position that `max_id` covers.
    pub fn reserved(&self) -> Position {
        self.layout.position_of(self.row.max_id)
    }

    /// What `max_id` must be to cover `position` too.
    pub fn max_id_covering(&self, position: Position) -> i64 {
        self.row.max_id.max(self.layout.max_id_through(position))
    }

    pub fn version(&self) -> RowVersion {
        RowVersion { version: self.row.version, max_id: self.row.max_id }
    }

    /// The row as the planner sees it.
    pub fn snapshot(&self) -> RowSnapshot<'_> {
        RowSnapshot {
            version: self.version(),
            reserved: self.reserved(),
            steps: Steps { min: self.row.step.unsigned_abs().into(), max: self.row.max_step.unsigned_abs().into() },
            stock: self.stock(),
            detours: &self.row.detours,
        }
    }

    pub fn is_text(&self) -> bool {
        self.row.spec.is_text()
    }

    /// Its `max_id`, as it would stand under `spec`, which may have another template.
    pub fn max_id_under(&self, spec: &Spec) -> Result<i64> {
        spec.max_id_from(&self.row.spec, self.row.max_id, self.moment(zone::now()).local).of(self.name())
    }

    /// Whether anything has been reserved since the tag was made or restarted.
    pub fn has_issued(&self) -> bool {
        self.row.version > 0 && self.row.max_id >= self.row.spec.start
    }

    /// Whether this server may have issued `position`.
    pub fn has_reserved(&self, position: Position) -> bool {
        position <= self.reserved() || self.row.detours.is_used_ahead(position)
    }

    /// Whether this server's row covers all that a value's issuer has reserved.
    pub fn is_issuer_of(&self, decoded: &Decoded) -> bool {
        let own_node = if self.is_attached() { self.row.leases.node } else { settings::node_id() };
        self.stock().is_none()
            && decoded.node.is_none_or(|node| own_node == Some(node))
            && decoded.dc.as_ref().is_none_or(|dc| *dc == settings::datacenter())
    }

    /// The skip of a copy that takes over from this row at `now`.
    pub fn skip_at(&self, now: Timestamp) -> Skip {
        let lease = self.row.leases.answers.iter().filter_map(|answer| Some(answer.block?.size())).max().unwrap_or(0);
        Skip {
            gap: self.row.failover_gap.map(i64::unsigned_abs),
            rate: self.row.rate,
            missed: self.row.age_at(now),
            lease,
        }
    }

    /// Whether `position` lies so far beyond the clock that this must have been wrong.
    pub fn is_far_ahead(&self, position: Position, now: Timestamp) -> bool {
        self.layout.lead(position, self.moment(now)).is_some_and(|lead| lead > Detours::FAR_SECONDS * 1000)
    }

    /// The leap to undo, if a wrong clock took the tag far ahead and has come back since.
    pub fn way_back(&self, now: Timestamp) -> Option<Leap> {
        let leap = self.row.detours.leap_at(self.layout.bounds(self.moment(now)).ok()?.floor)?;
        // A clock that shows a time far before the leap has itself gone wrong.
        (!self.is_far_ahead(leap.over.after, now) && self.is_far_ahead(self.reserved(), now)).then_some(leap)
    }

    pub fn is_attached(&self) -> bool {
        self.row.upstream.is_some()
    }

    /// The leased blocks, if the tag counts from those.
    pub fn stock(&self) -> Option<&Stock> {
        (self.is_attached() && !self.layout.follows_clock()).then_some(&self.row.leases.blocks)
    }

    /// Whether a counter at `last` should have another block leased.
    pub fn needs_stock(&self, last: Position) -> bool {
        self.stock().is_some_and(|stock| self.row.leases.are_suspect || stock.is_low(last.max(self.reserved())))
    }

    pub fn needs_node(&self) -> bool {
        self.lacks_leased_node() || self.row.leases.are_suspect && self.row.leases.node.is_some()
    }

    pub fn lacks_leased_node(&self) -> bool {
        self.is_attached() && self.layout.nodes().is_some() && self.row.leases.node.is_none()
    }

    /// The node number that this server's settings give the tag, if it needs one from there.
    pub fn configured_node(&self) -> std::result::Result<Option<Node>, Problem> {
        let Some(nodes) = self.layout.nodes().filter(|_| !self.is_attached()) else { return Ok(None) };
        match settings::node_id().filter(|&node| node < nodes) {
            Some(node) if self.row.leases.leased_nodes.contains(&node) => Err(Problem::NodeLeased(node)),
            None => Err(Problem::NodeUnset { nodes }),
            node => Ok(node),
        }
    }

    /// The text for the template's `{dc:N}`, which is empty if it has none.
    pub fn datacenter(&self) -> std::result::Result<String, Problem> {
        let Some(width) = self.layout.dc_width() else { return Ok(String::new()) };
        Some(settings::datacenter()).filter(|dc| dc.chars().count() == width).ok_or(Problem::DatacenterUnset { width })
    }
}
