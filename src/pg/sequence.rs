//! A sequence's options and its one page, read and written as `sequence.c` does.

use std::ffi::c_char;
use std::ptr;

use pgrx::pg_sys::ffi::pg_guard_ffi_boundary as guarded;
use pgrx::pg_sys::{self, LOCKMODE, Oid};

use super::role;
use super::table::{Busy, Patience};

/// The lock that `nextval` takes. It keeps out `ALTER SEQUENCE`, which replaces the file.
const LOCK: LOCKMODE = pg_sys::RowExclusiveLock as LOCKMODE;
const XLOG_SEQ_LOG: u8 = 0;

// From `commands/sequence.h`, which pgrx does not bind.
unsafe extern "C-unwind" {
    fn nextval_internal(sequence: Oid, check_permissions: bool) -> i64;
    fn ResetSequence(sequence: Oid);
}

/// `FormData_pg_sequence_data`.
#[repr(C)]
struct Counter {
    last_value: i64,
    log_cnt: i64,
    is_called: bool,
}

/// `FormData_pg_sequence`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Options {
    sequence: Oid,
    data_type: Oid,
    pub start: i64,
    pub increment: i64,
    pub max: i64,
    pub min: i64,
    pub cache: i64,
    pub cycles: bool,
}

/// PostgreSQL's own `nextval`, for a caller whose right has been checked.
pub fn nextval(sequence: Oid) -> i64 {
    // SAFETY: an OID that is no sequence's is an ERROR.
    unsafe { guarded(|| nextval_internal(sequence, false)) }
}

/// `ALTER SEQUENCE … RESTART`.
pub fn restart(sequence: Oid) {
    // SAFETY: it needs this lock, and an OID that is no sequence's is an ERROR.
    unsafe {
        pg_sys::LockRelationOid(sequence, pg_sys::AccessExclusiveLock as LOCKMODE);
        guarded(|| ResetSequence(sequence));
    }
}

/// An open sequence. Its lock goes when this does.
pub struct Sequence {
    relation: pg_sys::Relation,
    pub options: Options,
}

impl Sequence {
    /// Opens a sequence, unless `oid` is none's.
    pub fn open(oid: Oid, patience: Patience) -> Result<Option<Self>, Busy> {
        // SAFETY: any OID can be locked and looked up. A sequence has its row in `pg_sequence`, and the
        // lock keeps both as they are.
        unsafe {
            if pg_sys::get_rel_relkind(oid) != pg_sys::RELKIND_SEQUENCE as c_char {
                return Ok(None);
            }
            match patience {
                Patience::Wait => pg_sys::LockRelationOid(oid, LOCK),
                Patience::NoWait if pg_sys::ConditionalLockRelationOid(oid, LOCK) => {}
                Patience::NoWait => return Err(Busy),
            }
            let row = pg_sys::SearchSysCache1(pg_sys::SysCacheIdentifier::SEQRELID as i32, oid.into());
            if row.is_null() {
                pg_sys::UnlockRelationOid(oid, LOCK);
                return Ok(None);
            }
            // The row has no padding after its last field, so the fields are copied one by one.
            let Options { sequence, data_type, start, increment, max, min, cache, cycles } =
                *pg_sys::GETSTRUCT(row).cast();
            let options = Options { sequence, data_type, start, increment, max, min, cache, cycles };
            pg_sys::ReleaseSysCache(row);
            Ok(Some(Self { relation: pg_sys::relation_open(oid, pg_sys::NoLock as LOCKMODE), options }))
        }
    }

    pub fn wait(oid: Oid) -> Option<Self> {
        Self::open(oid, Patience::Wait).ok().flatten()
    }

    pub const fn oid(&self) -> Oid {
        self.options.sequence
    }

    fn relation(&self) -> &pg_sys::RelationData {
        // SAFETY: the relation is open.
        unsafe { &*self.relation }
    }

    /// Whether it is neither temporary nor unlogged.
    pub fn is_permanent(&self) -> bool {
        // SAFETY: an open relation has its row of `pg_class`.
        unsafe { (*self.relation().rd_rel).relpersistence == pg_sys::RELPERSISTENCE_PERMANENT as c_char }
    }

    /// Whether this transaction has made or replaced its file, which no one else can see yet.
    pub fn is_rewritten(&self) -> bool {
        #[cfg(feature = "pg15")]
        let replaced_in = self.relation().rd_firstRelfilenodeSubid;
        #[cfg(not(feature = "pg15"))]
        let replaced_in = self.relation().rd_firstRelfilelocatorSubid;
        replaced_in != 0 || self.relation().rd_createSubid != 0
    }

    pub fn file(&self) -> u32 {
        #[cfg(feature = "pg15")]
        return self.relation().rd_node.relNode.to_u32();
        #[cfg(not(feature = "pg15"))]
        return self.relation().rd_locator.relNumber.to_u32();
    }

    pub fn caller_may_draw(&self) -> bool {
        role::caller_has(self.oid(), pg_sys::ACL_USAGE | pg_sys::ACL_UPDATE)
    }

    pub fn caller_may_set(&self) -> bool {
        role::caller_has(self.oid(), pg_sys::ACL_UPDATE)
    }

    /// Locks the page. Interrupts are held meanwhile, so never wait or log there.
    pub fn page(&self) -> Page<'_> {
        // SAFETY: a sequence has one page, with one tuple on it.
        unsafe {
            let buffer = pg_sys::ReadBuffer(self.relation, 0);
            pg_sys::LockBuffer(buffer, pg_sys::BUFFER_LOCK_EXCLUSIVE as i32);
            let page = pg_sys::BufferGetPage(buffer);
            let item = pg_sys::PageGetItemId(page, 1);
            let tuple = pg_sys::PageGetItem(page, item).cast::<pg_sys::HeapTupleHeaderData>();
            let counter = tuple.byte_add((*tuple).t_hoff.into()).cast();
            Page { sequence: self, buffer, header: page.cast(), tuple, length: (*item).lp_len(), counter }
        }
    }
}

impl Drop for Sequence {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            // SAFETY: the relation is open, with this lock. Whoever replaces the file next reads the page
            // as we left it, since a write to it is not transactional.
            unsafe { pg_sys::relation_close(self.relation, LOCK) }
        }
    }
}

/// Identifies one logged state of a page.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PageVersion(u64);

pub struct Page<'s> {
    sequence: &'s Sequence,
    buffer: pg_sys::Buffer,
    header: *mut pg_sys::PageHeaderData,
    tuple: *mut pg_sys::HeapTupleHeaderData,
    length: u32,
    counter: *mut Counter,
}

impl Page<'_> {
    pub fn last_value(&self) -> i64 {
        // SAFETY: the page is pinned and locked.
        unsafe { (*self.counter).last_value }
    }

    pub fn is_called(&self) -> bool {
        // SAFETY: as above.
        unsafe { (*self.counter).is_called }
    }

    /// Whether [`Page::write`] has left it uncalled, and no one has set it since. `nextval` ignores `log_cnt` then.
    pub fn is_uncalled_since_written(&self) -> bool {
        // SAFETY: as above.
        !self.is_called() && unsafe { (*self.counter).log_cnt } == 1
    }

    /// Its LSN. After [`Page::write`], every change to the sequence changes that: `setval` always logs,
    /// `nextval` logs when `log_cnt` is 0 or it is uncalled, and all else makes another file.
    pub fn version(&self) -> PageVersion {
        // SAFETY: as above. A page begins with its LSN.
        PageVersion(unsafe { self.header.cast::<u64>().read() })
    }

    /// Whether it was last changed before this server's recovery ended, and so, on a copy, by the source.
    pub fn is_replayed(&self) -> bool {
        // SAFETY: as above. The timeline pointer may be null, and without a recovery the result is 0.
        unsafe {
            let pg_sys::PageXLogRecPtr { xlogid, xrecoff } = (*self.header).pd_lsn;
            (1..=pg_sys::GetXLogReplayRecPtr(ptr::null_mut())).contains(&(u64::from(xlogid) << 32 | u64::from(xrecoff)))
        }
    }

    /// Does what `setval` does. The transaction must have an XID, so that its commit flushes the record.
    pub fn write(&mut self, last_value: i64, is_called: bool) {
        #[cfg(feature = "pg15")]
        let mut file = self.sequence.relation().rd_node;
        #[cfg(not(feature = "pg15"))]
        let mut file = self.sequence.relation().rd_locator;
        // SAFETY: these are the steps of `do_setval`, whose record is the file's identity and the tuple.
        // An error within the critical section is a PANIC, and so does not unwind.
        unsafe {
            pg_sys::CritSectionCount += 1;
            ((*self.counter).last_value, (*self.counter).log_cnt, (*self.counter).is_called) =
                (last_value, (!is_called).into(), is_called);
            pg_sys::MarkBufferDirty(self.buffer);
            pg_sys::XLogBeginInsert();
            pg_sys::XLogRegisterBuffer(0, self.buffer, pg_sys::REGBUF_WILL_INIT as u8);
            pg_sys::XLogRegisterData((&raw mut file).cast(), size_of_val(&file) as _);
            pg_sys::XLogRegisterData(self.tuple.cast(), self.length as _);
            let lsn = pg_sys::XLogInsert(pg_sys::RmgrIds::RM_SEQ_ID as u8, XLOG_SEQ_LOG);
            (*self.header).pd_lsn = pg_sys::PageXLogRecPtr { xlogid: (lsn >> 32) as u32, xrecoff: lsn as u32 };
            pg_sys::CritSectionCount -= 1;
        }
    }

    /// A way to tell later, with no lock, that the page is still as it is now. It must be a permanent one.
    pub fn watch(&self) -> PageWatch {
        // SAFETY: a permanent relation's buffer is a shared one, and those are numbered from 1.
        let tag = unsafe { &raw const (*pg_sys::BufferDescriptors.add(self.buffer as usize - 1)).bufferdesc.tag };
        // SAFETY: this only takes a field's address.
        let holds = unsafe {
            #[cfg(feature = "pg15")]
            let holds = &raw const (*tag).rnode.relNode;
            #[cfg(not(feature = "pg15"))]
            let holds = &raw const (*tag).relNumber;
            holds.cast()
        };
        PageWatch { holds, file: self.sequence.file(), lsn: self.header.cast(), version: self.version() }
    }
}

impl Drop for Page<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            // SAFETY: we hold the pin and the lock.
            unsafe { pg_sys::UnlockReleaseBuffer(self.buffer) }
        }
    }
}

/// Looks at a buffer that it has no pin on. A pin would keep the sequence from being dropped.
#[derive(Clone, Copy)]
pub struct PageWatch {
    holds: *const u32,
    file: u32,
    lsn: *const u64,
    version: PageVersion,
}

impl PageWatch {
    /// False if the page has changed, or its buffer has been given up or given to another page.
    #[inline(always)]
    pub fn is_unchanged(&self) -> bool {
        // SAFETY: shared buffers and their descriptors stay mapped, and both words are aligned. Others
        // write them meanwhile, hence the volatile reads. No other page ever has this LSN.
        unsafe { ptr::read_volatile(self.lsn) == self.version.0 && ptr::read_volatile(self.holds) == self.file }
    }
}
