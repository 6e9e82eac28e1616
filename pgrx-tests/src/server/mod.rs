//! One throwaway server, and its starts and stops. It is stopped and removed when it is dropped.

mod clients;
mod clock;
mod config;
mod copy;
mod create;
mod faketime;
mod process;

use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use nix::sys::signal::Signal;
use tempfile::TempDir;

pub use self::config::Config;
use self::process::{children_of, signal};
use crate::{Db, Installation, until};

#[derive(Debug, Clone, Copy)]
pub enum Stop {
    Smart,
    Fast,
    /// As in a crash: nothing more is written.
    Immediate,
}

pub struct Server {
    pub port: u16,
    config: Config,
    home: TempDir,
    postmaster: Option<Child>,
}

impl Server {
    fn empty(config: Config, port: u16) -> Self {
        let server = Self { port, config, home: Installation::scratch(), postmaster: None };
        fs::write(server.home().join("clock"), "+0").expect("the clock can be set");
        server
    }

    /// A directory for the server's user, which goes when the server does.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn data(&self) -> PathBuf {
        self.home().join("data")
    }

    /// Adds `lines` to a file in the data directory.
    pub fn append(&self, file: &str, lines: &str) {
        let file = OpenOptions::new().create(true).append(true).open(self.data().join(file));
        writeln!(file.expect("the file can be opened"), "{lines}").expect("the file can be written");
    }

    pub fn start(&mut self) {
        let log = File::options().create(true).append(true).open(self.home().join("log")).expect("a log file");
        let mut command = self.config.installation.command("postgres");
        command
            .arg("-D")
            .arg(self.data())
            .args(["-p", &self.port.to_string()])
            .env("LOCPATH", self.home())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(log);
        if self.config.has_fake_clock {
            faketime::apply(&mut command, &self.config.installation, &self.home().join("clock"));
        }
        if self.config.is_shielded {
            command.process_group(0);
        }
        self.postmaster = Some(command.spawn().expect("the server starts"));
        self.await_ready();
    }

    pub fn await_ready(&mut self) {
        until("the server accepts connections", || {
            let status = self.postmaster.as_mut().and_then(|postmaster| postmaster.try_wait().ok()?);
            assert!(status.is_none(), "the server has exited");
            Db::connect(self.port, "postgres", "postgres").is_ok()
        });
    }

    pub fn stop(&mut self, how: Stop) {
        let Some(pid) = self.postmaster_pid() else { return };
        signal(pid, [Signal::SIGTERM, Signal::SIGINT, Signal::SIGQUIT][how as usize]);
        until("the server has stopped", || {
            self.postmaster.as_mut().is_none_or(|postmaster| !matches!(postmaster.try_wait(), Ok(None)))
        });
        self.postmaster = None;
    }

    /// Restarts, and returns a new connection.
    pub fn restart(&mut self, how: Stop) -> Db {
        self.stop(how);
        self.start();
        self.connect()
    }

    fn postmaster_pid(&self) -> Option<i32> {
        self.postmaster.as_ref().map(|postmaster| postmaster.id() as i32)
    }

    fn children(&self) -> Vec<i32> {
        self.postmaster_pid().map_or_else(Vec::new, children_of)
    }

    /// Sends a signal to one of this server's processes. Returns false if it has no such process.
    pub fn signal(&self, pid: i32, what: Signal) -> bool {
        self.children().contains(&pid) && signal(pid, what)
    }

    /// Kills one of this server's processes outright, and waits until the server has recovered.
    pub fn kill(&mut self, pid: i32) {
        let recoveries =
            |server: &Self| server.log().matches("all server processes terminated; reinitializing").count();
        let before = recoveries(self);
        if self.signal(pid, Signal::SIGKILL) {
            // The process may have been exiting by itself, and then nothing follows.
            until("the process is gone", || !self.children().contains(&pid));
            until("the server is usable or recovering", || {
                recoveries(self) > before || Db::connect(self.port, "postgres", "postgres").is_ok()
            });
            self.await_ready();
        }
    }

    /// Makes the server hang, or go on. While it hangs, connections to it open but get no answer.
    pub fn freeze(&self, frozen: bool) {
        let what = if frozen { Signal::SIGSTOP } else { Signal::SIGCONT };
        self.postmaster_pid().map(|pid| signal(pid, what));
        self.children().into_iter().for_each(|pid| _ = signal(pid, what));
    }

    #[track_caller]
    pub fn connect(&self) -> Db {
        self.connect_as("postgres", "postgres")
    }

    #[track_caller]
    pub fn connect_as(&self, database: &str, user: &str) -> Db {
        Db::connect(self.port, database, user).expect("the server accepts a connection")
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.home().join("log")).unwrap_or_default()).into_owned()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let tail: Vec<&str> = log.lines().rev().take(25).collect();
            eprintln!("--- the end of the log on port {}", self.port);
            tail.into_iter().rev().for_each(|line| eprintln!("{line:.300}"));
        }
        self.freeze(false);
        self.stop(Stop::Immediate);
    }
}
