//! What a transaction that has changed the tables owes to handles and slots when it ends.

use foldhash::{HashMap, HashSet};
use once_cell::sync::Lazy;

use crate::catalog::ALL_TAGS;
use crate::pg::changes::{self, Topic};
use crate::pg::hooks::{self, End};
use crate::pg::table::Table;
use crate::pg::{Local, Oid};
use crate::shared::{CatalogChanges, Database, SlotKey, SlotRef, topic_of};

#[derive(Default)]
struct Owed {
    /// Slots whose row may be gone.
    retired: HashMap<SlotKey, SlotRef>,
    outdated: HashSet<Topic>,
    has_granted: bool,
}

static OWED: Lazy<Local<Owed>> = Lazy::new(|| {
    hooks::at_transaction_end(ended);
    Local::new(Owed::default())
});

/// Closes the slot of a row that is being removed. The worker frees it if that commits.
pub fn retire(slot: SlotRef) {
    // Joining can fail, so it is not left to the end.
    Database::current();
    slot.close();
    OWED.borrow_mut().retired.insert(slot.key, slot);
}

/// Makes every backend look a tag up again, or all for [`ALL_TAGS`]: this one at once, the others on commit.
pub fn outdate_handles(table: Oid, tag: &str) {
    if tag == ALL_TAGS {
        Table::invalidate(table);
        owe_announcement((0..=u8::MAX).map(Topic));
    } else {
        outdate(topic_of(tag));
    }
}

/// The same for one topic.
pub fn outdate(topic: Topic) {
    topic.invalidate();
    owe_announcement([topic]);
}

fn owe_announcement(topics: impl IntoIterator<Item = Topic>) {
    for topic in topics {
        // Attaching can fail, so it is not left to the end.
        CatalogChanges::attach(topic);
        OWED.borrow_mut().outdated.insert(topic);
    }
}

/// Notes a new grant. No handle remembers a refusal, so only its rollback outdates any.
pub fn note_grant() {
    OWED.borrow_mut().has_granted = true;
}

fn ended(end: End) {
    let owed = &mut *OWED.borrow_mut();
    if owed.has_granted && matches!(end, End::NoCommit | End::Rollback(_)) {
        changes::note();
    }
    if let End::Commit | End::NoCommit = end {
        let Owed { retired, outdated, .. } = std::mem::take(owed);
        if end == End::Commit {
            outdated.into_iter().for_each(|topic| CatalogChanges::attach(topic).announce());
        }
        Database::submit(retired.into_values());
    }
}
