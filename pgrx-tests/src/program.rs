//! Another program that listens on loopback for as long as a test needs it.

use std::fs;
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use crate::{Installation, Server, free_port, until};

pub struct Program {
    pub port: u16,
    process: Child,
}

impl Program {
    /// Starts `command`, and waits until it listens on `port`.
    pub fn start(command: &mut Command, port: u16) -> Self {
        let process = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let mut program =
            Self { port, process: process.unwrap_or_else(|error| panic!("could not run {command:?}: {error}")) };
        until("the program listens", || {
            assert!(matches!(program.process.try_wait(), Ok(None)), "{command:?} has exited");
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        program
    }

    /// PgBouncer in transaction mode, with two connections to each of `server`'s databases.
    pub fn pgbouncer(server: &Server) -> Self {
        let (port, file) = (free_port(), server.home().join("pgbouncer.ini"));
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={} user=postgres\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n\
             pool_mode = transaction\ndefault_pool_size = 2\nignore_startup_parameters = extra_float_digits\n",
            server.port
        );
        fs::write(&file, settings).expect("the settings can be written");
        Self::start(Installation::as_server_user("/usr/sbin/pgbouncer").arg(file), port)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}
