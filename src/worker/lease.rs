//! The short-lived process that takes one lease for one attached tag.

use std::time::Instant;

use crate::catalog::{Tag, Tags};
use crate::error::{Problem, Result};
use crate::pg::bgworker::{self, worker_function};
use crate::pg::table::Patience;
use crate::pg::xact::{self, Failure};
use crate::pg::{Oid, role};
use crate::session;
use crate::shared::{SlotKey, SlotRef};
use crate::upstream::Lease;

worker_function!(leaf_lease_main = main);

/// `argument` is the OID of `id_segment` and the tag's lifetime.
fn main(argument: &str) {
    session::database();
    let parse = |(table, lifetime): (&str, &str)| {
        Some(SlotKey::here(Oid::from(table.parse::<u32>().ok()?), lifetime.parse().ok()?))
    };
    let Some(slot) = argument.split_once(' ').and_then(parse).and_then(SlotRef::find) else { return };

    let outcome = renew(slot);
    if let Err(failure) = &outcome {
        pgrx::log!("leaf_id could not get a lease, and will try again: {}", failure.text);
    }
    slot.answer(|state| {
        match &outcome {
            Ok(()) => {
                state.leases += 1;
                state.forget_failure();
            }
            Err(failure) => state.fail(failure),
        }
        true
    });
}

fn renew(slot: SlotRef) -> std::result::Result<(), Failure> {
    let began = Instant::now();
    let Some(tag) = transaction(|| read(slot))? else { return Ok(()) };
    // What a transaction drew and then rolled back counts as used too.
    let last = slot.lock().map_or(0, |state| state.slot.last(slot.cursor()));
    let is_low = tag.stock().is_some_and(|stock| stock.is_low(last.max(tag.reserved())));
    if !is_low && !tag.lacks_leased_node() {
        return Ok(());
    }
    bgworker::report_activity(Some(&format!("leasing for tag \"{}\"", tag.name())));
    let lease = transaction(|| request(&tag, if is_low { tag.row.stock.unwrap_or(0) } else { 0 }))?;
    transaction(|| store(slot, lease))?;
    pgrx::debug1!("leaf_id: tag \"{}\" took a lease in {} ms", tag.name(), began.elapsed().as_millis());
    Ok(())
}

fn transaction<T>(work: impl FnOnce() -> Result<T>) -> std::result::Result<T, Failure> {
    xact::run(|| work().unwrap_or_else(|error| error.raise()))
}

fn open(slot: SlotRef) -> Option<Tags> {
    Tags::write_in(slot.key.table, Patience::Wait).ok().flatten()
}

fn read(slot: SlotRef) -> Result<Option<Tag>> {
    open(slot).map_or(Ok(None), |tags| tags.find_lifetime(slot.key.lifetime))
}

/// Calls as the tag's owner, under that role's USAGE, user mapping and password rule.
fn request(tag: &Tag, stock: i64) -> Result<Lease> {
    let owner = tag.row.owner.oid().filter(|_| !tag.row.owner.name().is_empty()).ok_or_else(|| {
        let hint = "Set the tag's owner in id_segment to a role with a user mapping.".to_owned();
        tag.error(Problem::Denied { fact: "The role that owns it does not exist.", hint })
    })?;
    let upstream = tag.row.upstream.as_deref().unwrap_or_default();
    role::act_as(owner, || Lease::request(upstream, tag.name(), stock, tag.lacks_leased_node()))
}

fn store(slot: SlotRef, lease: Lease) -> Result<()> {
    let Some(tags) = open(slot) else { return Ok(()) };
    let Some(mut locked) = tags.await_lock(slot.key.lifetime)? else { return Ok(()) };
    lease.store(&mut locked.tag)?;
    locked.save();
    Ok(())
}
