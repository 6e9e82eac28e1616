//! A PostgreSQL installation, and running its programs as a user who is not root.

use std::fs::{self, File};
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::unistd::{User, geteuid};
use tempfile::TempDir;

#[derive(Clone)]
pub struct Installation {
    bin: PathBuf,
}

/// Who runs the servers, if that cannot be us: PostgreSQL refuses root.
fn stand_in() -> Option<User> {
    geteuid().is_root().then(|| User::from_name("nobody").ok().flatten().expect("there is a user named nobody"))
}

impl Installation {
    pub fn at(bin: impl Into<PathBuf>) -> Self {
        let bin = bin.into();
        assert!(bin.join("postgres").exists(), "there is no PostgreSQL in {}", bin.display());
        Self { bin }
    }

    pub fn from_environment() -> Self {
        Self::at(std::env::var_os("LEAF_ID_PG_BIN").expect("LEAF_ID_PG_BIN is set, as `make test` does"))
    }

    pub fn bin(&self) -> &Path {
        &self.bin
    }

    /// One of the installation's programs, to be run as the servers' user.
    pub fn command(&self, program: &str) -> Command {
        Self::as_server_user(self.bin.join(program))
    }

    /// Any program, to be run as the servers' user, and with none of the caller's libpq settings.
    pub fn as_server_user(program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        if let Some(user) = stand_in() {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw()).env("HOME", "/nonexistent");
        }
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PG")) {
            command.env_remove(name);
        }
        command.current_dir("/").env("LC_ALL", "C");
        command
    }

    /// A new directory that the servers' user owns.
    pub fn scratch() -> TempDir {
        let directory = tempfile::Builder::new().prefix("leaf_id-").tempdir().expect("a temporary directory");
        if let Some(user) = stand_in() {
            chown(&directory, Some(user.uid.as_raw()), Some(user.gid.as_raw())).expect("root can give it away");
        }
        directory
    }

    /// Makes a new cluster, with a system identifier of its own.
    pub fn initdb(&self, data: &Path) {
        let options =
            ["--no-sync", "--data-checksums", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C"];
        output_of(self.command("initdb").args(options).arg(data));
    }

    /// Makes a cluster quickly, as a copy of one that is kept beside the installation.
    pub fn copy_cluster(&self, data: &Path) {
        let template = self.bin.with_file_name("cluster");
        let lock = File::create(template.with_extension("lock")).expect("the installation is ours to write");
        lock.lock().expect("the file can be locked");
        if !template.exists() {
            let (scratch, partial) = (Self::scratch(), template.with_extension("partial"));
            self.initdb(&scratch.path().join("data"));
            fs::remove_dir_all(&partial).ok();
            copy_directory(&scratch.path().join("data"), &partial);
            fs::rename(partial, &template).expect("the copy can be renamed");
        }
        drop(lock);
        copy_directory(&template, data);
    }
}

pub(crate) fn copy_directory(from: &Path, to: &Path) {
    output_of(Command::new("cp").arg("-a").args([from, to]));
}

/// Runs a command that must succeed, and returns what it printed.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("could not run {command:?}: {error}"));
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    assert!(output.status.success(), "{command:?} failed:\n{stdout}\n{stderr}");
    stdout
}
