//! Every error's SQLSTATE, message, detail and hint.

use leaf_core::Invalid;
use leaf_core::engine::Node;
use leaf_core::kinds::{Kind, OffClock};
use pgrx::PgSqlErrorCode as Code;
use pgrx::pg_sys::panic::ErrorReport;
use pgrx::spi::{quote_identifier, quote_literal};

use crate::pg::role::{self, Role};
use crate::pg::xact::Failure;
use crate::pg::{Oid, names, system, value};

pub type Result<T> = std::result::Result<T, Error>;

/// Boxed, so that a `Result` on the hot path fits in registers.
#[derive(Debug)]
pub struct Error(Box<ErrorReport>);

impl From<Error> for ErrorReport {
    fn from(error: Error) -> Self {
        *error.0
    }
}

/// What is wrong, apart from the tag that it is wrong with.
#[derive(Debug)]
pub enum Problem {
    Unknown {
        near: Option<String>,
    },
    Exists {
        conflict: Option<&'static str>,
    },
    /// The function does not serve this kind, or this particular tag for the reason given.
    WrongKind {
        function: &'static str,
        kind: Kind,
    },
    Unsuited {
        fact: &'static str,
        hint: &'static str,
    },
    MayNotDraw,
    MayNotLease,
    MayNotManage,
    Denied {
        fact: &'static str,
        hint: String,
    },
    Invalid(Invalid),
    Exhausted(Room),
    OffClock(OffClock),
    ReadOnly {
        standby: bool,
    },
    NodeUnset {
        nodes: u32,
    },
    NodeLeased(Node),
    NodesUsedUp,
    DatacenterUnset {
        width: usize,
    },
    NothingDrawn,
    Sealed,
    NullFor(&'static str),
    Unnumbered(String),
    NoSegment(TimeoutCause),
    Deadlock,
    NoLease {
        upstream: String,
        failure: Failure,
    },
}

/// What a tag has run out of.
#[derive(Debug)]
pub enum Room {
    Sequence(String),
    Range,
    Period,
    Serials,
    Width,
}

/// Why no segment came.
#[derive(Debug)]
pub enum TimeoutCause {
    RowLocked,
    TableLocked,
    OwnShareLock,
    Standby,
    Sealed,
    NoWorker,
    Slow,
    Failed(String),
    Coordinator { upstream: String, cause: Option<String> },
}

/// One of the extension's public objects, named so that the caller can paste it from a hint.
pub fn public(name: &str) -> String {
    let schema = system::extension_schema(c"leaf_id").filter(|&schema| !names::is_searched(schema));
    schema.and_then(|schema| names::qualify(schema, name)).unwrap_or_else(|| name.to_owned())
}

impl Error {
    fn new(code: Code, message: impl Into<String>) -> Self {
        Self(Box::new(ErrorReport::new(code, value::printable(message.into()), "leaf_id")))
    }

    fn detail(self, detail: impl Into<String>) -> Self {
        Self(Box::new(self.0.set_detail(value::printable(detail.into()))))
    }

    fn hint(self, hint: impl Into<Option<String>>) -> Self {
        match hint.into() {
            Some(hint) => Self(Box::new(self.0.set_hint(value::printable(hint)))),
            None => self,
        }
    }

    pub fn raise(self) -> ! {
        self.0.report(pgrx::PgLogLevel::ERROR);
        unreachable!("an ERROR does not return")
    }

    pub fn not_installed() -> Self {
        Self::new(Code::ERRCODE_UNDEFINED_OBJECT, "extension \"leaf_id\" is not installed in this database")
    }

    pub fn other_library() -> Self {
        let message = "another version of the leaf_id library has set up shared memory";
        Self::new(Code::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, message).hint("Restart the server.".to_owned())
    }

    pub fn not_updated() -> Self {
        let message = "the leaf_id library is newer than the extension in this database";
        Self::new(Code::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, message).hint(
            "Restart the server if it has run the old library, and then run ALTER EXTENSION leaf_id UPDATE;".to_owned(),
        )
    }

    pub fn no_shared_memory() -> Self {
        Self::new(Code::ERRCODE_OUT_OF_MEMORY, "leaf_id found no shared memory to start in")
            .detail("The lock table has overflowed into all that was spare.")
            .hint(
                "Add leaf_id to shared_preload_libraries, or raise max_locks_per_transaction, and restart the server."
                    .to_owned(),
            )
    }

    pub fn out_of_memory() -> Self {
        Self::new(Code::ERRCODE_OUT_OF_MEMORY, "out of memory")
            .detail("This transaction holds too many counters of series.")
    }

    pub fn unbound_before_commit() -> Self {
        Self::new(Code::ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION, "could not number rows at commit")
            .detail("This transaction has detached their partition, or dropped the trigger that numbers them.")
            .hint("Before that, run SET CONSTRAINTS ALL IMMEDIATE;".to_owned())
    }

    pub fn file(name: &str, error: &std::io::Error) -> Self {
        Self::new(Code::ERRCODE_IO_ERROR, format!("could not update file \"{name}\": {error}"))
    }

    pub fn internal_only() -> Self {
        Self::new(Code::ERRCODE_INSUFFICIENT_PRIVILEGE, "permission denied for an internal function of leaf_id")
    }

    pub fn no_sequence(oid: Oid) -> Self {
        match names::of_relation(oid) {
            Some(name) => Self::new(Code::ERRCODE_WRONG_OBJECT_TYPE, format!("{name} is not a sequence")),
            None => {
                Self::new(Code::ERRCODE_UNDEFINED_TABLE, format!("relation with OID {} does not exist", oid.to_u32()))
            }
        }
    }

    pub fn sequence_denied(oid: Oid, privilege: &str) -> Self {
        let (name, role) =
            (names::of_relation(oid).unwrap_or_default(), quote_identifier(Role::Known(role::caller()).name()));
        Self::new(Code::ERRCODE_INSUFFICIENT_PRIVILEGE, format!("permission denied for sequence {name}"))
            .hint(format!("Its owner can run GRANT {privilege} ON SEQUENCE {name} TO {role};"))
    }

    pub fn unknown_role(name: &str) -> Self {
        Self::new(Code::ERRCODE_UNDEFINED_OBJECT, format!("role \"{}\" does not exist", shortened(name)))
    }
}

/// An argument that concerns no tag.
impl From<Invalid> for Error {
    fn from(invalid: Invalid) -> Self {
        Self::new(Code::ERRCODE_INVALID_PARAMETER_VALUE, invalid.reason).hint(invalid.hint)
    }
}

fn shortened(name: &str) -> String {
    match name.char_indices().nth(128) {
        Some((end, _)) => format!("{}...", &name[..end]),
        None => name.to_owned(),
    }
}

/// Names the tag in an error.
pub trait OfTag<T> {
    fn of(self, tag: &str) -> Result<T>;
}

impl<T, P: Into<Problem>> OfTag<T> for std::result::Result<T, P> {
    fn of(self, tag: &str) -> Result<T> {
        self.map_err(|problem| problem.into().of(tag))
    }
}

impl From<Invalid> for Problem {
    fn from(invalid: Invalid) -> Self {
        Self::Invalid(invalid)
    }
}

impl From<OffClock> for Problem {
    fn from(off: OffClock) -> Self {
        Self::OffClock(off)
    }
}

impl Problem {
    #[cold]
    pub fn of(self, tag: &str) -> Error {
        let tag = shortened(tag);
        let quoted = quote_literal(&tag);
        let run = |function, arguments: &str| format!("SELECT {}({arguments});", public(function));
        let error = |code, fact: &str| Error::new(code, format!("tag \"{tag}\" {fact}"));
        let denied =
            || Error::new(Code::ERRCODE_INSUFFICIENT_PRIVILEGE, format!("permission denied for tag \"{tag}\""));
        let exhausted = |fact| error(Code::ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED, fact);
        let unready = |fact: &str| error(Code::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, fact);
        // Before PostgreSQL 17, ALTER SYSTEM knows only the settings of libraries that are loaded.
        let set = |name, value: &str| {
            format!("Run LOAD 'leaf_id'; ALTER SYSTEM SET leaf_id.{name} = {value}; SELECT pg_reload_conf();")
        };

        match self {
            Self::Unknown { near } => error(Code::ERRCODE_UNDEFINED_OBJECT, "does not exist").hint(match near {
                Some(near) => format!("Perhaps you meant the tag \"{near}\"."),
                None => format!("To make it a plain tag, run {}", run("leaf_create_tag", &quoted)),
            }),
            Self::Exists { conflict: None } => error(Code::ERRCODE_DUPLICATE_OBJECT, "already exists")
                .hint("Pass if_not_exists => true to keep the existing tag.".to_owned()),
            Self::Exists { conflict: Some(column) } => {
                error(Code::ERRCODE_DUPLICATE_OBJECT, "already exists with another layout")
                    .detail(format!("Its {column} differs."))
                    .hint(format!("Choose another name, or run {} first.", run("leaf_drop_tag", &quoted)))
            }
            Self::WrongKind { function, kind } => {
                error(Code::ERRCODE_WRONG_OBJECT_TYPE, &format!("is of kind {}, which {function} does not take", kind.name()))
                    .hint(format!("Its values come from {}.", kind.value_functions()))
            }
            Self::Unsuited { fact, hint } => error(Code::ERRCODE_WRONG_OBJECT_TYPE, fact).hint(hint.to_owned()),
            Self::MayNotDraw | Self::MayNotLease => {
                let role = quote_literal(Role::Known(role::caller()).name());
                let right = if matches!(self, Self::MayNotLease) { ", lease => true" } else { "" };
                denied().hint(format!("Its owner can run {}", run("leaf_grant", &format!("{quoted}, {role}{right}"))))
            }
            Self::MayNotManage => denied().detail("Only its owner and the database's owner can manage it."),
            Self::Denied { fact, hint } => denied().detail(fact).hint(hint),
            Self::Invalid(Invalid { reason, hint }) => {
                Error::new(Code::ERRCODE_INVALID_PARAMETER_VALUE, format!("tag \"{tag}\": {reason}")).hint(hint)
            }
            Self::Exhausted(Room::Range) => exhausted("has too few values left in its range").hint(format!(
                "If there is room above, run UPDATE leaf_catalog.id_segment SET max_value = NULL WHERE biz_tag = {quoted};"
            )),
            Self::Exhausted(Room::Sequence(name)) => exhausted("has reached the maximum value of its sequence")
                .hint(format!("If its columns have room above, run ALTER SEQUENCE {name} AS bigint NO MAXVALUE;")),
            Self::Exhausted(Room::Period) => exhausted("has used every number of the current period")
                .hint("Wait for the next period, or make a tag with a wider {seq:N}.".to_owned()),
            Self::Exhausted(Room::Serials) => exhausted("has used every serial of this key and period")
                .hint(format!("Write {{seq:N+}} in its template, with {}.", public("leaf_set_template"))),
            Self::Exhausted(Room::Width) => {
                exhausted("has too few values left").hint("Make a new tag with a wider layout.".to_owned())
            }
            Self::OffClock(OffClock::Early) => exhausted("cannot show a time before its epoch")
                .hint("Check the server's clock with SELECT clock_timestamp();".to_owned()),
            Self::OffClock(OffClock::Late) => exhausted("cannot show a time past its last timestamp")
                .hint("Check the server's clock. If it is right, make a new tag with more room for time.".to_owned()),
            Self::ReadOnly { standby } => {
                let place = if standby { "on a standby" } else { "in a read-only transaction" };
                error(Code::ERRCODE_READ_ONLY_SQL_TRANSACTION, &format!("cannot be drawn from or changed {place}"))
            }
            Self::NodeUnset { nodes } => unready(&format!("needs leaf_id.node_id to be between 0 and {}", nodes - 1))
                .detail("Each server that draws from this tag must have a number of its own.")
                .hint(set("node_id", "1")),
            Self::NodeLeased(node) => unready(&format!("has leased node number {node} to a shard"))
                .hint(format!("Set leaf_id.node_id to a number that is not in SELECT leased_nodes FROM leaf_catalog.id_segment WHERE biz_tag = {quoted};")),
            Self::NodesUsedUp => exhausted("has no node number left to lease")
                .hint("Make a new tag with more node_bits, or a wider {node:N}.".to_owned()),
            Self::DatacenterUnset { width } => unready(&format!("needs leaf_id.datacenter to have {width} characters"))
                .hint(set("datacenter", &quote_literal(format!("{:0>width$}", 1)))),
            Self::NothingDrawn => unready("has not been drawn from in this session")
                .hint(format!("Run {} first, or use INSERT ... RETURNING.", run("leaf_next_id", &quoted))),
            Self::NullFor(what) => error(Code::ERRCODE_NULL_VALUE_NOT_ALLOWED, &format!("cannot give a number for a null {what}")),
            Self::Unnumbered(table) => error(Code::ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION, &format!("could not number a row of {table}"))
                .detail("A trigger has changed the row's number or key, taken that number, or kept the row from being stored with it."),
            Self::Sealed => unready("is sealed").hint(unseal_hint()),
            Self::NoSegment(cause) => {
                let (detail, hint) = cause.explain();
                error(Code::ERRCODE_LOCK_NOT_AVAILABLE, "could not get a segment").detail(detail).hint(hint)
            }
            Self::Deadlock => Error::new(Code::ERRCODE_T_R_DEADLOCK_DETECTED, "deadlock detected")
                .detail(format!(
                    "This transaction waits for a segment of tag \"{tag}\". The worker that reserves it waits behind a \
                     request to lock id_segment, and that request waits for this transaction."
                ))
                .hint("Retry the transaction.".to_owned()),
            Self::NoLease { upstream, failure } => {
                error(failure.code, &format!("could not get a lease from server \"{upstream}\"")).detail(failure.text)
            }
        }
    }
}

fn unseal_hint() -> String {
    format!("On the one server that goes on, run SELECT {}();", public("leaf_unseal"))
}

impl TimeoutCause {
    fn explain(self) -> (String, Option<String>) {
        let (detail, hint) = match self {
            Self::RowLocked => (
                "Another transaction holds its row in id_segment.",
                "Find it in pg_stat_activity or pg_prepared_xacts, and let it end.",
            ),
            Self::TableLocked => (
                "Another transaction holds or awaits a lock on id_segment.",
                "Find it with SELECT * FROM pg_locks WHERE relation = 'leaf_catalog.id_segment'::regclass;",
            ),
            Self::OwnShareLock => (
                "This transaction's share lock on its row in id_segment keeps the worker from reserving one.",
                "Lock the row FOR UPDATE or FOR KEY SHARE instead.",
            ),
            Self::Standby => (
                "No synchronous standby has confirmed the reservation.",
                "Check pg_stat_replication and synchronous_standby_names.",
            ),
            Self::Sealed => return ("The database is sealed for a move.".to_owned(), Some(unseal_hint())),
            Self::NoWorker => ("No background worker could be started.", "Raise max_worker_processes."),
            Self::Slow => {
                ("The worker has not answered within leaf_id.wait_timeout.", "Look for its wait in pg_stat_activity.")
            }
            Self::Failed(cause) => return (format!("The worker's reservation failed: {cause}"), None),
            Self::Coordinator { upstream, cause } => {
                let cause = cause.unwrap_or_else(|| "it has not answered yet".to_owned());
                let detail = format!(
                    "Its stock or node number must be leased from the coordinator \"{upstream}\", but: {cause}"
                );
                return (detail, Some("Drawing resumes by itself once the coordinator answers.".to_owned()));
            }
        };
        (detail.to_owned(), Some(hint.to_owned()))
    }
}
