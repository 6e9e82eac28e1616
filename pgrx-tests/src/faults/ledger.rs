//! Every value that any client has received, and where the servers are.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use roaring::RoaringTreemap;

use super::cluster::Site;

/// A server through all its crashes and failovers. Each clone is a new one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Address {
    pub site: Site,
    pub incarnation: u32,
}

#[derive(Default)]
struct Books {
    ports: HashMap<Site, (u32, u16)>,
    calls: HashMap<Site, u64>,
    counts: BTreeMap<&'static str, u64>,
    /// The plain tag's values, which come in long runs.
    plain: RoaringTreemap,
    others: HashMap<&'static str, HashSet<i128>>,
    /// The greatest value that each server has returned of each ordered tag.
    greatest: HashMap<(Address, &'static str), i64>,
}

#[derive(Default)]
pub struct Ledger(Mutex<Books>);

impl Ledger {
    fn books(&self) -> MutexGuard<'_, Books> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Says where a site now is. A `new` server there owes no order to the one before.
    pub fn announce(&self, site: Site, port: u16, is_new: bool) {
        let mut books = self.books();
        let (incarnation, at) = books.ports.entry(site).or_default();
        (*incarnation, *at) = (*incarnation + u32::from(is_new), port);
    }

    pub fn locate(&self, site: Site) -> (Address, u16) {
        let (incarnation, port) = self.books().ports[&site];
        (Address { site, incarnation }, port)
    }

    pub fn calls(&self, site: Site) -> u64 {
        self.books().calls.get(&site).copied().unwrap_or(0)
    }

    pub fn counts(&self) -> BTreeMap<&'static str, u64> {
        self.books().counts.clone()
    }

    /// What a call that starts now must exceed.
    pub fn greatest(&self, server: Address, tag: &'static str) -> i64 {
        self.books().greatest.get(&(server, tag)).copied().unwrap_or(0)
    }

    /// Checks the order of a call's `ids`, which began when [`Ledger::greatest`] was `before`.
    pub fn check_order(&self, server: Address, tag: &'static str, before: i64, ids: &[i64]) {
        assert!(ids[0] > before, "{server:?} gave {} of {tag} after {before}", ids[0]);
        assert!(ids.is_sorted(), "{server:?} gave {tag} out of order within one call");
        let mut books = self.books();
        let greatest = books.greatest.entry((server, tag)).or_default();
        *greatest = ids[ids.len() - 1].max(*greatest);
    }

    /// Records runs of the plain tag's values, which were got `how`.
    pub fn record_runs(&self, site: Site, how: &'static str, runs: impl IntoIterator<Item = Range<i64>>) {
        let mut books = self.books();
        let mut count = 0;
        for run in runs {
            let size = run.end.abs_diff(run.start);
            let new = match size {
                1 => u64::from(books.plain.insert(run.start as u64)),
                _ => books.plain.insert_range(run.start as u64..run.end as u64),
            };
            assert_eq!(new, size, "{site:?} repeated a plain value in {run:?}");
            count += size;
        }
        books.count(site, how, count);
    }

    /// Records another tag's values. Text is read as a number in base 36.
    pub fn record(&self, site: Site, tag: &'static str, values: &[String]) {
        let mut books = self.books();
        let seen = books.others.entry(tag).or_default();
        for value in values {
            let number = i128::from_str_radix(value, 36).expect("a value of up to 24 letters and digits");
            assert!(seen.insert(number), "{site:?} repeated {value} of {tag}");
        }
        books.count(site, tag, values.len() as u64);
    }
}

impl Books {
    fn count(&mut self, site: Site, name: &'static str, values: u64) {
        *self.calls.entry(site).or_default() += 1;
        *self.counts.entry(name).or_default() += values;
    }
}
