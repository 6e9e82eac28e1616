//! The programs under examples/, directly and through PgBouncer in transaction mode.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use leaf_id_tests::*;

use crate::project;

/// Runs `command` on a new server each way, and returns what it printed.
fn both_ways(command: &mut Command) -> [String; 2] {
    [false, true].map(|is_pooled| {
        let (server, _) = Server::with("DROP EXTENSION leaf_id");
        let pooler = is_pooled.then(|| Program::pgbouncer(&server));
        output_of(
            server.aim(command).env("PGPORT", pooler.as_ref().map_or(server.port, |pooler| pooler.port).to_string()),
        )
    })
}

fn assert_three_orders(command: &mut Command) {
    for printed in both_ways(command) {
        let (ids, numbers): (Vec<&str>, Vec<&str>) = printed.lines().filter_map(|line| line.split_once(' ')).unzip();
        assert_eq!(ids, ["1", "2", "3"], "{printed}");
        assert!(numbers.iter().all(|number| number.len() == 21 && number.starts_with("ORD")), "{printed}");
        assert_rising(&numbers);
    }
}

fn workshop(example: &str) -> PathBuf {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(example);
    fs::create_dir_all(&directory).unwrap();
    directory
}

/// Python in an example's directory, with its requirements installed.
fn python(example: &str) -> Command {
    let (environment, source) = (workshop(example), project("examples").join(example));
    output_of(Command::new("python3").args(["-m", "venv"]).arg(&environment));
    output_of(Command::new(environment.join("bin/pip")).args(["install", "-qr"]).arg(source.join("requirements.txt")));
    let mut python = Command::new(environment.join("bin/python"));
    python.current_dir(source).arg("-B");
    python
}

#[test]
fn sqlalchemy_with_psycopg() {
    assert_three_orders(python("sqlalchemy").arg("orders.py"));
}

#[test]
fn django_and_its_test_runner() {
    let django = |arguments: &str| {
        let mut command = python("django");
        command.args(["-m", "django"]).args(arguments.split(' ')).args(["--settings", "settings"]);
        command
    };
    let (server, mut db) = Server::with("DROP EXTENSION leaf_id");
    // The runner makes a database, migrates it, and drops it.
    assert!(output_of(server.aim(&mut django("test"))).contains("Found 2 test(s)"));
    assert_eq!(db.int("SELECT count(*) FROM pg_database WHERE datname LIKE 'test%'"), 0);
    for arguments in ["makemigrations --check", "migrate", "migrate shop zero"] {
        output_of(server.aim(&mut django(arguments)));
    }
    // A pooler keeps connections open, so nothing can drop the database behind it.
    both_ways(&mut django("test --keepdb"));
}

#[test]
fn node_postgres() {
    let directory = workshop("node");
    for file in ["package.json", "orders.mjs"] {
        fs::copy(project("examples/node").join(file), directory.join(file)).unwrap();
    }
    output_of(Command::new("npm").args(["install", "--no-audit", "--no-fund"]).current_dir(&directory));
    assert_three_orders(Command::new("node").arg(directory.join("orders.mjs")));
}

#[test]
fn jdbc_with_generated_keys() {
    assert_three_orders(
        Command::new("java").args(["-cp", "/usr/share/java/postgresql.jar"]).arg(project("examples/jdbc/Orders.java")),
    );
}

#[test]
fn rust_postgres() {
    assert_three_orders(&mut Command::new(env!("CARGO_BIN_EXE_example-orders")));
}
