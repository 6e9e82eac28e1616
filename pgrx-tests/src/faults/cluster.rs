//! The servers of the fault run: a coordinator with a synchronous standby, a shard, and its clone.

use super::clients::{PLAIN, TAGS};
use super::ledger::Ledger;
use crate::{Config, Server, Stop, free_port, link};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Site {
    Coordinator,
    Shard,
    Clone,
}

impl Site {
    pub const ALL: [Self; 3] = [Self::Coordinator, Self::Shard, Self::Clone];
}

pub struct Cluster<'l> {
    pub ledger: &'l Ledger,
    primaries: [Server; 3],
    standby: Server,
}

impl<'l> Cluster<'l> {
    pub fn start(ledger: &'l Ledger) -> Self {
        let config = || {
            Config::test()
                .set("max_prepared_transactions = 2")
                .set("leaf_id.wait_timeout = 10min")
                .set("wal_keep_size = 64MB")
        };
        // The fake clock is slow to read, so only the shard and its clones have one.
        let (coordinator, mut db) = config().start().and("");
        TAGS.iter().for_each(|(_, making, _)| db.run(&format!("SELECT leaf_create_{making}")));
        let standby = coordinator.standby();
        coordinator.alter("synchronous_standby_names", "*");

        let (shard, mut db) = config().fake_clock().start().and(&link(&[coordinator.port, standby.port]));
        TAGS.iter().for_each(|(tag, ..)| db.run(&format!("SELECT leaf_attach('{tag}', 'coordinator', 5000000)")));
        let clone = Self::clone_of(&shard);

        let primaries = [coordinator, shard, clone];
        Site::ALL.into_iter().zip(&primaries).for_each(|(site, server)| ledger.announce(site, server.port, true));
        Self { ledger, primaries, standby }
    }

    fn clone_of(shard: &Server) -> Server {
        let mut clone = shard.backup(free_port());
        clone.start();
        clone.promote();
        clone
    }

    pub fn server(&mut self, site: Site) -> &mut Server {
        &mut self.primaries[site as usize]
    }

    /// Replaces the clone with a new one, while the shard goes on.
    pub fn clone_shard(&mut self) {
        let clone = Self::clone_of(self.server(Site::Shard));
        self.ledger.announce(Site::Clone, clone.port, true);
        *self.server(Site::Clone) = clone;
    }

    /// Crashes the coordinator, promotes its standby, and builds a new standby in the old place.
    pub fn fail_over(&mut self) {
        let coordinator = &mut self.primaries[Site::Coordinator as usize];
        coordinator.stop(Stop::Immediate);
        self.standby.append("postgresql.auto.conf", "synchronous_standby_names = '*'");
        self.standby.restart(Stop::Fast);
        self.standby.promote();
        std::mem::swap(coordinator, &mut self.standby);
        self.ledger.announce(Site::Coordinator, coordinator.port, false);
        self.standby = coordinator.backup(self.standby.port);
        self.standby.start();
    }

    /// Checks that each server's `max_id` covers all that it has given.
    pub fn check_max_id(&mut self) {
        for site in Site::ALL {
            let greatest = self.ledger.greatest(self.ledger.locate(site).0, PLAIN);
            let max_id = self.server(site).connect().int("SELECT max_id FROM id_segment WHERE biz_tag = 'plain'");
            assert!(max_id >= greatest, "{site:?} has given {greatest}, but its max_id is {max_id}");
        }
    }
}
