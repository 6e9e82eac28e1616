//! One throwaway server. It is stopped and removed when it is dropped.

use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{SystemTime, UNIX_EPOCH};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::installation::copy_directory;
use crate::{Db, Installation, output_of, until};

/// A port that no one listens on. It is below those that the kernel gives to outgoing connections,
/// so it stays free while a server restarts.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let candidates =
        std::iter::repeat_with(|| (10_000 + (std::process::id() * 997 + TAKEN.fetch_add(1, Relaxed)) % 20_000) as u16);
    candidates.take(20_000).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).expect("a free port")
}

/// SQL that makes the foreign server `coordinator`, whose primary is at one of `ports`.
pub fn link(ports: &[u16]) -> String {
    let hosts = vec!["127.0.0.1"; ports.len()].join(",");
    let ports = ports.iter().map(u16::to_string).collect::<Vec<_>>().join(",");
    format!(
        "CREATE EXTENSION dblink;
         CREATE SERVER coordinator FOREIGN DATA WRAPPER dblink_fdw OPTIONS (host '{hosts}', port '{ports}', dbname 'postgres');
         CREATE USER MAPPING FOR postgres SERVER coordinator OPTIONS (user 'postgres');"
    )
}

#[derive(Clone)]
pub struct Config {
    installation: Installation,
    settings: String,
    hba: String,
    has_fake_clock: bool,
    is_unrelated: bool,
    is_shielded: bool,
}

impl Config {
    /// PostgreSQL's own defaults.
    pub fn stock() -> Self {
        let (settings, hba) = Default::default();
        Self {
            installation: Installation::from_environment(),
            settings,
            hba,
            has_fake_clock: false,
            is_unrelated: false,
            is_shielded: false,
        }
    }

    /// For tests. Without fsync a server still keeps what it wrote, since only processes crash here.
    pub fn test() -> Self {
        Self::stock()
            .set("fsync = off")
            .set("shared_buffers = 32MB")
            .set("leaf_id.node_id = 7")
            .set("wal_retrieve_retry_interval = 100ms")
    }

    #[must_use]
    pub fn set(mut self, setting: &str) -> Self {
        self.settings += &format!("{setting}\n");
        self
    }

    /// Makes `role` log in with a password.
    #[must_use]
    pub fn password_for(mut self, role: &str) -> Self {
        self.hba += &format!("host all {role} 127.0.0.1/32 scram-sha-256\n");
        self
    }

    /// Runs the server under libfaketime. See [`Server::shift_clock`].
    #[must_use]
    pub fn fake_clock(self) -> Self {
        Self { has_fake_clock: true, ..self }
    }

    /// Runs `initdb`. Otherwise all servers are copies of one cluster, with one system identifier.
    #[must_use]
    pub fn unrelated(self) -> Self {
        Self { is_unrelated: true, ..self }
    }

    /// Keeps the terminal's signals from the server. Otherwise a Ctrl-C stops it along with us.
    #[must_use]
    pub fn shielded(self) -> Self {
        Self { is_shielded: true, ..self }
    }

    #[must_use]
    pub fn installation(self, installation: Installation) -> Self {
        Self { installation, ..self }
    }

    /// A server that is not yet started.
    pub fn create(self) -> Server {
        let server = Server::empty(self, free_port());
        let Config { installation, settings, hba, is_unrelated, .. } = &server.config;
        if *is_unrelated {
            installation.initdb(&server.data())
        } else {
            installation.copy_cluster(&server.data())
        }
        server.append(
            "postgresql.conf",
            &format!("listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\n{settings}"),
        );
        let rules = format!(
            "{hba}host all all 127.0.0.1/32 trust\nhost replication all 127.0.0.1/32 trust\nlocal all all trust\n"
        );
        fs::write(server.data().join("pg_hba.conf"), rules).expect("the rules can be written");
        server
    }

    /// A running server, with the extension in its `postgres` database.
    pub fn start(self) -> Server {
        let mut server = self.create();
        server.start();
        server.connect().run("SET synchronous_commit = local; CREATE EXTENSION leaf_id");
        server
    }
}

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
    /// A running test server, and a connection to it that has run `setup`.
    pub fn with(setup: &str) -> (Self, Db) {
        Config::test().start().and(setup)
    }

    /// This server, and a connection to it that has run `setup`.
    pub fn and(self, setup: &str) -> (Self, Db) {
        let mut db = self.connect();
        db.run(setup);
        (self, db)
    }

    fn empty(config: Config, port: u16) -> Self {
        let server = Self { port, config, home: Installation::scratch(), postmaster: None };
        server.shift_clock(0.0);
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
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(log);
        if self.config.has_fake_clock {
            command.env("LD_PRELOAD", libfaketime()).env("FAKETIME_TIMESTAMP_FILE", self.home().join("clock"));
            command.env("FAKETIME_NO_CACHE", "1").env("FAKETIME_DONT_FAKE_MONOTONIC", "1").env("TZ", "UTC");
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

    /// The postmaster's children.
    fn children(&self) -> Vec<i32> {
        let parent = self.postmaster_pid().map(|pid| pid.to_string());
        let child = |entry: fs::DirEntry| {
            let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
            let is_ours = stat.rsplit_once(") ")?.1.split(' ').nth(1) == parent.as_deref();
            is_ours.then(|| entry.file_name().to_str()?.parse().ok())?
        };
        fs::read_dir("/proc").expect("there is a /proc").flatten().filter_map(child).collect()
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

    pub fn connections(&self, count: usize) -> Vec<Db> {
        (0..count).map(|_| self.connect()).collect()
    }

    /// Makes a database with the extension in it, and connects.
    #[track_caller]
    pub fn database(&self, name: &str) -> Db {
        self.connect().run(&format!("CREATE DATABASE {name}"));
        let mut db = self.connect_as(name, "postgres");
        db.run("CREATE EXTENSION leaf_id");
        db
    }

    /// One of PostgreSQL's client programs, aimed at this server.
    pub fn program(&self, name: &str) -> Command {
        let mut command = self.config.installation.command(name);
        self.aim(&mut command);
        command
    }

    /// Sets libpq's variables for this server.
    pub fn aim<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        command
            .envs([("PGHOST", "127.0.0.1"), ("PGUSER", "postgres"), ("PGDATABASE", "postgres")])
            .env("PGPORT", self.port.to_string())
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.home().join("log")).unwrap_or_default()).into_owned()
    }

    /// A base backup that is set up as a standby, and not yet started.
    pub fn backup(&self, port: u16) -> Self {
        let standby = Self::empty(self.config.clone(), port);
        output_of(
            self.program("pg_basebackup")
                .args(["--checkpoint=fast", "--no-sync", "--no-manifest", "-R", "-D"])
                .arg(standby.data()),
        );
        standby
    }

    /// A running standby.
    pub fn standby(&self) -> Self {
        let mut standby = self.backup(free_port());
        standby.start();
        standby
    }

    /// Waits until `standby` has replayed all that this server has written.
    pub fn await_replay(&self, standby: &Self) {
        let lsn = self.connect().text("SELECT pg_current_wal_flush_lsn()");
        standby.connect().until(&format!("SELECT pg_last_wal_replay_lsn() >= '{lsn}'"));
    }

    /// Promotes a standby, and returns a new connection. It has no standby of its own to wait for.
    pub fn promote(&self) -> Db {
        let mut db = self.connect();
        db.run("SELECT pg_promote(wait => false)");
        db.until("SELECT NOT pg_is_in_recovery()");
        db
    }

    /// Changes a setting for the whole server, and waits until new connections have it.
    pub fn alter(&self, name: &str, value: &str) {
        let mut db = self.connect();
        db.run(&format!("ALTER SYSTEM SET {name} = '{value}'"));
        db.run("SELECT pg_reload_conf()");
        until("the setting has taken effect", || self.connect().text(&format!("SHOW {name}")) == value);
    }

    /// A copy of this stopped server's disk, started as it is.
    pub fn snapshot(&self) -> Self {
        let mut copy = Self::empty(self.config.clone(), free_port());
        copy_directory(&self.data(), &copy.data());
        copy.start();
        copy
    }

    /// Puts a fake clock this many `seconds` ahead of the real one.
    pub fn shift_clock(&self, seconds: f64) {
        self.write_clock(&format!("{seconds:+.6}"));
    }

    /// Makes a fake clock show a Unix time now, and run on from there.
    pub fn set_clock(&self, unix_time: f64) {
        self.shift_clock(
            unix_time - SystemTime::now().duration_since(UNIX_EPOCH).expect("it is after 1970").as_secs_f64(),
        );
    }

    /// Stops a fake clock at a UTC time such as `2030-01-01 12:00:00`.
    pub fn stop_clock(&self, at: &str) {
        self.write_clock(at);
    }

    fn write_clock(&self, clock: &str) {
        let next = self.home().join("clock.next");
        fs::write(&next, clock)
            .and_then(|()| fs::rename(next, self.home().join("clock")))
            .expect("the clock can be set");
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

fn signal(pid: i32, what: Signal) -> bool {
    kill(Pid::from_raw(pid), what).is_ok()
}

fn libfaketime() -> PathBuf {
    let library = PathBuf::from(format!("/usr/lib/{}-linux-gnu/faketime/libfaketime.so.1", std::env::consts::ARCH));
    assert!(library.exists(), "{} is missing: install libfaketime", library.display());
    library
}
