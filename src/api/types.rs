//! The input and output of the types `leaf_role` and `leaf_sequence`.

use std::ffi::{CStr, CString};

use pgrx::{Internal, pg_extern};

use crate::pg::Oid;
use crate::pg::role::Role;
use crate::pg::sequence_name::SequenceName;
use crate::pg::value::{self, Text};

#[pg_extern]
fn leaf_role_in(name: &CStr) -> Role {
    Role::named(&value::decode(name.to_bytes()))
}

#[pg_extern]
fn leaf_role_out(role: Role) -> CString {
    value::c_string(&role.name())
}

#[pg_extern]
fn leaf_role_recv(message: Internal) -> Role {
    Role::named(&value::received(message))
}

#[pg_extern]
fn leaf_role_send(role: Role) -> Text {
    Text(role.name())
}

#[pg_extern]
fn leaf_role_oid(role: Role) -> Option<Oid> {
    if role == Role::Public { Some(Oid::INVALID) } else { role.oid() }
}

#[pg_extern]
fn sequence_in(name: &CStr) -> SequenceName {
    SequenceName::named(&value::decode(name.to_bytes()))
}

#[pg_extern]
fn sequence_out(sequence: SequenceName) -> CString {
    value::c_string(&sequence.name())
}

#[pg_extern]
fn sequence_recv(message: Internal) -> SequenceName {
    SequenceName::named(&value::received(message))
}

#[pg_extern]
fn sequence_send(sequence: SequenceName) -> Text {
    Text(sequence.name())
}

#[pg_extern]
fn sequence_oid(sequence: SequenceName) -> Option<Oid> {
    sequence.oid()
}
