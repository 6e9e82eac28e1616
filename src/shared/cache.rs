//! What one backend has read from the tables, kept briefly for the backends that come after it.
//!
//! Each key has one place, which the latest value takes. A value is dropped at the next of the
//! [`CatalogChanges`](super::CatalogChanges).

use std::hash::{BuildHasher, Hash};
use std::time::{Duration, Instant};

use foldhash::fast::FixedState;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::memory;
use crate::pg::shmem::{Lock, Shared};
use crate::pg::{Oid, process};

const PLACES: usize = 256;
/// A larger value is not kept.
const CAPACITY: usize = 900;
/// How long a value is passed on, and how long its taker then trusts it. This is what brings to
/// light a change that was made with the tables' triggers disabled.
pub const LIFE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub(super) struct Item {
    database: Oid,
    changes: u64,
    since: Instant,
    value: [u8; CAPACITY],
}

type Place = Lock<Option<Item>>;

/// A place is made when it is first wanted.
pub(super) struct Places([Option<Shared<Place>>; PLACES]);

impl Default for Places {
    fn default() -> Self {
        Self([None; PLACES])
    }
}

fn place(key: impl Hash) -> &'static Place {
    let index = FixedState::default().hash_one((process::database(), key)) as usize % PLACES;
    memory().root.cache.lock().0[index].get_or_insert_with(|| Shared::new(Lock::default())).get()
}

/// Keeps a `value` that was read after the count of catalog changes stood at `changes`.
pub fn store(key: impl Hash, changes: u64, value: &impl Serialize) {
    let mut item = Item { database: process::database(), changes, since: Instant::now(), value: [0; CAPACITY] };
    if postcard::to_slice(value, &mut item.value).is_ok() {
        *place(key).lock() = Some(item);
    }
}

/// A value of this database that was stored at that count. It may be another key's.
pub fn fetch<T: DeserializeOwned>(key: impl Hash, changes: u64) -> Option<T> {
    let item = (*place(key).lock())?;
    let is_valid = item.database == process::database() && item.changes == changes && item.since.elapsed() < LIFE;
    is_valid.then(|| postcard::from_bytes(&item.value).ok())?
}
