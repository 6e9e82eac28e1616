//! Keeping a clock-driven tag reserved ahead while it is in use, so that a draw after a pause need not wait.
//!
//! Callers ask for more only as they draw, and the clock runs on without them.

use foldhash::HashMap;
use leaf_core::engine::{PACED_RENEWAL_SECONDS, RefillRequest};
use leaf_core::time::Timestamp;

use crate::pg::zone;
use crate::shared::{self, SlotKey, SlotRef};

/// Such tags' slots, with the time of their latest reservation.
#[derive(Default)]
pub struct Renewals(HashMap<SlotKey, (SlotRef, Timestamp)>);

impl Renewals {
    pub fn note(&mut self, slot: SlotRef) {
        self.0.insert(slot.key, (slot, zone::now()));
    }

    /// Leaves a request in each slot whose reservation is running out and has been drawn from, and returns them.
    pub fn ask(&mut self) -> Vec<SlotRef> {
        let at = zone::now();
        let ask = |slot: &SlotRef| {
            let mut state = slot.lock().filter(|state| state.slot.drawn_since_refill(slot.cursor()) > 0)?;
            let need = RefillRequest { count: 0, node: None };
            state.refills.asked().is_none().then(|| state.refills.ask(need, &mut None, shared::uptime()))
        };
        let due =
            self.0.extract_if(|_, (_, then)| at.millis_since(*then) / 1000 >= PACED_RENEWAL_SECONDS.cast_signed());
        due.map(|(_, (slot, _))| slot).filter(|slot| ask(slot).is_some()).collect()
    }
}
