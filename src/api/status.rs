//! What `leaf_status` and `leaf_check()` need to know beyond the table.

use std::time::Duration;

use leaf_core::engine::{Bounds, Position, Refills, Rhythm, Segment, Skip, Slot};
use leaf_core::kinds::OffClock;
use leaf_core::time::Timestamp;
use pgrx::iter::TableIterator;
use pgrx::spi::quote_identifier;
use pgrx::{name, pg_extern};

use super::Sql;
use crate::catalog::{self, Row, Stamp, Tag, Tags};
use crate::change::Followed;
use crate::error::{Error, Problem, Result};
use crate::pg::table::{Patience, Table};
use crate::pg::tuple::RowArgument;
use crate::pg::value::{At, Text, Texts};
use crate::pg::xact::Failure;
use crate::pg::{Oid, names, role, xact, zone};
use crate::shared::{Database, SlotKey, SlotRef};

/// How long `leaf_check()` speaks of a clock that stepped back.
const CLOCK_STEP_MEMORY: Duration = Duration::from_secs(15 * 60);

/// How many of a column's greatest values are decoded, to find one that its tag has yet to give.
const SAMPLE: usize = 1000;

/// A copy of a tag's slot, which is empty if the tag is not in use.
#[derive(Default)]
struct Observed {
    slot: Slot,
    refills: Refills,
    /// Where the counter goes on from.
    position: Position,
    last_drawn: Option<Position>,
    issued: u64,
    drawn_since_refill: u64,
    since: Option<Timestamp>,
    failure: Option<Failure>,
}

impl Observed {
    /// Also brings a tag that follows a sequence up to date with that.
    fn of(tag: &mut Tag) -> Result<Self> {
        let shared = SlotRef::find(SlotKey::here(catalog::table_oid()?, tag.row.slot_id()));
        // Anyone can make up a row with a sequence's OID, but not with its lifetime.
        if tag.row.sequence.is_some()
            && Tags::read()?
                .find_by_slot(tag.row.slot_id())?
                .is_none_or(|stored| stored.row.lifetime != tag.row.lifetime)
        {
            return Ok(Self::default());
        }
        if let Ok(Some(followed)) = Followed::open(tag.row.sequence_oid(), Patience::NoWait) {
            // This transaction's own file says nothing about the slot.
            followed.observe(tag, shared.filter(|_| !followed.0.is_rewritten()), |_, _| ())?;
        }
        let Some((state, cursor)) = shared.and_then(|shared| Some((shared.lock()?, shared.cursor()))) else {
            return Ok(Self { position: tag.reserved(), ..Self::default() });
        };
        let (slot, last) = (state.slot, state.slot.last(cursor));
        Ok(Self {
            slot,
            refills: state.refills,
            position: if slot.segments()[0].is_some() || slot.owns(tag.version()) {
                last
            } else {
                last.max(tag.reserved())
            },
            last_drawn: slot.last_drawn(cursor),
            issued: slot.issued(cursor),
            drawn_since_refill: slot.drawn_since_refill(cursor),
            since: Some(state.since),
            failure: state.failure(),
        })
    }
}

/// The `_leaf_tag_state` of a row of `id_segment`, for a column that ends at `column_max`. A row's
/// lifetime is a secret of those who may read
/// the table, so anyone may call this.
#[pg_extern]
#[allow(clippy::type_complexity)]
fn state(
    row: RowArgument,
    column_max: i64,
) -> Sql<
    TableIterator<
        'static,
        (
            name!(last_id, Option<i64>),
            name!(current_remaining, i64),
            name!(standby_remaining, i64),
            name!(stock_remaining, Option<i64>),
            name!(effective_step, i64),
            name!(issued, i64),
            name!(refills, i64),
            name!(stalls, i64),
            name!(refill_failures, i64),
            name!(refill_p99_ms, Option<f64>),
            name!(used_fraction, f64),
            name!(clock_lead_ms, Option<i64>),
            name!(stats_since, Option<At>),
            name!(last_failure, Option<Text>),
            name!(is_overdue, bool),
            name!(is_stalling, bool),
            name!(is_failing, bool),
            name!(is_exposed, bool),
            name!(is_cramped, bool),
            name!(lease_size, Option<i64>),
            name!(unready, Option<&'static str>),
            name!(greatest_id, Option<i64>),
            name!(text_length, Option<i32>),
        ),
    >,
> {
    let mut tag = Tag::new(row.read(Row::read)?)?;
    let observed = Observed::of(&mut tag)?;
    let (now, moment) = (crate::shared::uptime(), tag.moment(zone::now()));
    let bounds = tag.layout.bounds(moment);
    let Observed { slot, refills, position, last_drawn, issued, drawn_since_refill, since, failure } = observed;

    let remaining = |segment: Option<Segment>| {
        let within = |(segment, bounds): (Segment, &Bounds)| {
            Segment { through: segment.through.min(bounds.limit(position)), ..segment }.above(bounds.lift(position))
        };
        segment.zip(bounds.as_ref().ok()).map_or(0, within).cast_signed()
    };
    let [current, next] = slot.segments().map(remaining);
    let node = tag.row.leases.node.or(tag.configured_node().ok().flatten()).unwrap_or(0);
    let last_id = last_drawn.map(|position| tag.layout.status_value(position, node));
    let used_fraction = match &bounds {
        _ if !tag.kind().has_counter() => 0.0,
        Ok(bounds) => bounds.used_fraction(position),
        Err(off) => f64::from(*off == OffClock::Late),
    };
    let mut skip = tag.skip_at(moment.utc);
    skip.rate = skip.rate.after(drawn_since_refill, skip.missed);
    // What a copy would have to skip in. A paced tag skips by the clock, and an attached one leases anew.
    let skips_by_count = |bounds: &Bounds| {
        !matches!(bounds.rhythm, Rhythm::Paced { .. }) && !tag.is_attached() && tag.kind().has_counter()
    };
    let ceiling = if tag.layout.counts_in_values() { tag.layout.position_of(column_max) } else { Position::MAX };
    let room = bounds
        .ok()
        .filter(skips_by_count)
        .map(|bounds| Bounds { ceiling: bounds.ceiling.min(ceiling), ..bounds }.room(position));
    let unready = match (tag.configured_node(), tag.datacenter()) {
        _ if tag.kind().has_counter() && tag.row.stamp.as_deref() == Some(Stamp::SEALED) => Some("sealed"),
        (Err(Problem::NodeLeased(_)), _) => Some("node_leased"),
        (Err(_), _) => Some("node_unset"),
        (_, Err(_)) => Some("datacenter_unset"),
        _ => (bounds == Err(OffClock::Early)).then_some("clock_before_epoch"),
    };

    Ok(TableIterator::once((
        last_id,
        current,
        next,
        tag.stock().map(|stock| stock.remaining(tag.reserved()).cast_signed()),
        slot.step().map_or(tag.row.step.into(), u64::cast_signed),
        issued.cast_signed(),
        refills.served.into(),
        refills.stalls.into(),
        refills.failures.into(),
        refills.slowest().map(|slowest| slowest.as_micros() as f64 / 1000.0),
        used_fraction,
        tag.layout.lead(position, moment),
        since.map(At),
        failure.map(|failure| Text(failure.text)),
        refills.block().is_some(),
        refills.is_stalling(now),
        refills.is_failing(now),
        room.is_some_and(|room| skip.falls_short(room)),
        room.is_some_and(Skip::is_cramped),
        tag.stock().map(|stock| stock.latest_size().cast_signed()),
        unready,
        tag.layout.greatest_id(),
        tag.layout.text_length().map(|length| length as i32),
    )))
}

#[pg_extern]
fn clock_stepped_back() -> bool {
    Database::current().with_clock(|clock| clock.stepped_at()).is_some_and(|at| at.elapsed() < CLOCK_STEP_MEMORY)
}

#[pg_extern]
fn worker_was_refused() -> bool {
    Database::current().was_refused_worker()
}

/// What the tag must be advanced past, if a column holds a value that it has yet to give. A table that
/// is locked is passed over.
///
/// The query runs as the table's owner, because planning it can run that owner's functions.
#[pg_extern]
fn column_ahead(row: RowArgument, table: Oid, column: Text) -> Sql<Option<i64>> {
    if !role::caller_is_superuser() {
        return Err(Error::internal_only().into());
    }
    let mut tag = Tag::new(row.read(Row::read)?)?;
    let (Some(open), Some(table)) = (Table::peek(table), names::of_relation(table)) else { return Ok(None) };
    let column = quote_identifier(&column.0);
    let select = |sql: String, parameters: &[_]| role::act_as(open.owner(), || xact::select::<Texts>(&sql, parameters));
    let values = if tag.layout.counts_in_values() {
        let parameters = [tag.row.spec.start.into(), tag.row.spec.increment.into(), tag.layout.greatest_id().into()];
        let givable = format!("{column} BETWEEN $1 AND $3 AND ({column} - $1::numeric) % $2 = 0");
        select(format!("SELECT ARRAY[max({column})::bigint::text] FROM ONLY {table} WHERE {givable}"), &parameters)
    } else {
        let greatest = format!("FROM ONLY {table} WHERE {column} IS NOT NULL ORDER BY {column} DESC LIMIT {SAMPLE}");
        select(format!("SELECT ARRAY(SELECT left({column}::text, 1000) {greatest})"), &[])
    };
    // The counter is read last, so that it has passed whatever was drawn and inserted meanwhile.
    let position = Observed::of(&mut tag)?.position;
    let reach = tag.bounds().map_or(position, |bounds| bounds.lift(position));
    let ahead = |value: String| {
        let id = value.parse().ok().filter(|_| !tag.is_text());
        let decoded = id.map_or_else(|| tag.layout.decode_text(&value), |id| tag.layout.decode_id(id))?;
        let is_ahead = decoded.position > reach && !tag.row.detours.is_used_ahead(decoded.position);
        (is_ahead && tag.is_issuer_of(&decoded)).then_some(id.unwrap_or(decoded.serial))
    };
    Ok(values.into_iter().flat_map(|Texts(values)| values).filter_map(ahead).max())
}
