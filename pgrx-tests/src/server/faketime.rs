//! Running a program under libfaketime.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use crate::Installation;

/// Makes `command` take its time from the file `clock`.
pub fn apply(command: &mut Command, installation: &Installation, clock: &Path) {
    static SELECT: OnceLock<PathBuf> = OnceLock::new();
    let source = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src/server/select.c"));
    let select = SELECT.get_or_init(|| installation.build_library(source));
    let library = format!("/usr/lib/{}-linux-gnu/faketime/libfaketime.so.1", std::env::consts::ARCH);
    assert!(Path::new(&library).exists(), "{library} is missing: install libfaketime");
    command.env("LD_PRELOAD", format!("{}:{library}", select.display())).env("FAKETIME_TIMESTAMP_FILE", clock);
    command.env("FAKETIME_NO_CACHE", "1").env("FAKETIME_DONT_FAKE_MONOTONIC", "1").env("TZ", "UTC");
}
