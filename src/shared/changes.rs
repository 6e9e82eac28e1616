//! Counting the changes to who may use a tag, and to what a handle keeps of it.

use std::hash::{BuildHasher, Hash};
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::quality::FixedState;

use super::root;
use crate::pg::changes::Topic;
use crate::pg::process;

/// The topic of a tag's name, or of a sequence's OID. All of one topic are looked up again when any of them changes.
pub fn topic_of(subject: impl Hash) -> Topic {
    Topic(FixedState::default().hash_one(subject) as u8)
}

/// Counts such changes to one topic in this database.
///
/// PostgreSQL's own invalidation reaches standbys and follows prepared transactions, but a transaction
/// that is already running may not hear of it. So each commit is counted in shared memory too.
#[derive(Clone, Copy)]
pub struct CatalogChanges {
    heard: &'static AtomicU64,
    committed: &'static AtomicU64,
}

impl CatalogChanges {
    pub fn attach(topic: Topic) -> Self {
        let counts = root().catalog_changes.as_flattened().as_flattened();
        let at = process::database().to_u32() as usize * 257 + usize::from(topic.0);
        Self { heard: topic.changes(), committed: &counts[at % counts.len()] }
    }

    #[inline(always)]
    pub fn count(self) -> u64 {
        self.heard.load(Ordering::Relaxed) + self.committed.load(Ordering::Acquire)
    }

    pub fn announce(self) {
        self.committed.fetch_add(1, Ordering::Release);
        root().removals.fetch_add(1, Ordering::Relaxed);
    }
}
