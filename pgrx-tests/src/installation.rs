//! A PostgreSQL installation, and running its programs as a user who is not root.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use nix::unistd::{User, geteuid};
use tempfile::TempDir;

#[derive(Clone)]
pub struct Installation {
    bin: PathBuf,
    /// Where the cluster that new servers are copies of is kept.
    template: PathBuf,
    /// What a private copy is in. It goes with the last server that runs from it.
    private: Option<Arc<TempDir>>,
}

/// Who runs the servers, if that cannot be us: PostgreSQL refuses root.
fn stand_in() -> Option<User> {
    geteuid().is_root().then(|| User::from_name("nobody").ok().flatten().expect("there is a user named nobody"))
}

impl Installation {
    pub fn at(bin: impl Into<PathBuf>) -> Self {
        let bin = bin.into();
        assert!(bin.join("postgres").exists(), "there is no PostgreSQL in {}", bin.display());
        Self { template: bin.with_file_name("cluster"), bin, private: None }
    }

    pub fn from_environment() -> Self {
        Self::at(std::env::var_os("LEAF_ID_PG_BIN").expect("LEAF_ID_PG_BIN is set, as `make test` does"))
    }

    pub fn bin(&self) -> &Path {
        &self.bin
    }

    /// The PostgreSQL version, such as 15.
    pub fn major(&self) -> u32 {
        let version = self.config("--version");
        version.split(|c: char| !c.is_ascii_digit()).find_map(|part| part.parse().ok()).expect("a version number")
    }

    fn config(&self, option: &str) -> String {
        output_of(Command::new(self.bin.join("pg_config")).arg(option)).trim().to_owned()
    }

    /// Builds a shared library from a file of C. It goes beside the programs, where the servers' user can read it.
    pub fn build_library(&self, source: &Path) -> PathBuf {
        let library = self.bin.with_file_name(source.file_name().expect("a file has a name")).with_extension("so");
        let draft = library.with_extension(std::process::id().to_string());
        let headers = ["--includedir-server", "--includedir"].map(|option| format!("-I{}", self.config(option)));
        output_of(Command::new("cc").args(["-shared", "-fPIC"]).args(headers).arg(source).arg("-o").arg(&draft));
        fs::rename(draft, &library).expect("the library can be renamed");
        library
    }

    /// A copy, made of hard links, in which a test may put another build of leaf_id.
    pub fn private_copy(&self) -> Self {
        let root = &self.bin.parent().and_then(|root| root.canonicalize().ok()).expect("the installation exists");
        let copy = tempfile::Builder::new()
            .prefix("copy-")
            .permissions(Permissions::from_mode(0o755))
            .tempdir_in(root.parent().expect("the installation has a parent"))
            .expect("the installation's parent is ours to write");
        let parts = files_in(root).filter(|part| part.file_stem() != self.template.file_stem());
        output_of(Command::new("cp").arg("-al").args(parts).arg(copy.path()));
        let bin = copy.path().join("bin");
        // Debian's programs find their directories by the path from their own. conda-forge's do not.
        if !Path::new(&Self::at(&bin).config("--pkglibdir")).starts_with(copy.path()) {
            ["postgres", "pg_config"].iter().for_each(|program| relocate(&bin.join(program), root, copy.path()));
        }
        Self { bin, template: self.template.clone(), private: Some(Arc::new(copy)) }
    }

    /// The directories of the libraries, and of the extensions' scripts.
    pub fn extension_directories(&self) -> [PathBuf; 2] {
        [self.config("--pkglibdir").into(), Path::new(&self.config("--sharedir")).join("extension")]
    }

    /// Replaces leaf_id's files with those in two such directories, as a package manager does: a process
    /// that has loaded the old library keeps it.
    pub fn replace_extension(&self, sources: &[PathBuf; 2]) {
        let root = self.private.as_ref().expect("only a private copy is changed").path();
        let ours = |directory| {
            files_in(directory)
                .filter(|file| file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"leaf_id")))
        };
        let directories = self.extension_directories();
        for (source, directory) in sources.iter().zip(&directories) {
            assert!(directory.starts_with(root), "{} is outside the copy", directory.display());
            let old: Vec<PathBuf> = ours(directory).collect();
            let new: Vec<PathBuf> = ours(source).collect();
            assert!(!new.is_empty(), "there is no leaf_id in {}", source.display());
            for file in &new {
                let (next, name) = (directory.join("next"), file.file_name().expect("a file has a name"));
                fs::copy(file, &next)
                    .and_then(|_| fs::set_permissions(&next, Permissions::from_mode(0o755)))
                    .and_then(|()| fs::rename(&next, directory.join(name)))
                    .expect("the file can be replaced");
            }
            for file in old.iter().filter(|file| new.iter().all(|kept| kept.file_name() != file.file_name())) {
                fs::remove_file(file).expect("the file can be removed");
            }
        }
    }

    /// A private copy that has 0.1.0, as it was released, in place of today's leaf_id.
    pub fn with_old_release(&self) -> Self {
        let (copy, release) = (self.private_copy(), self.old_release());
        copy.replace_extension(&[release.join("lib"), release.join("extension")]);
        copy
    }

    /// Where `make old-release` has put the files of 0.1.0 for this version of PostgreSQL.
    pub fn old_release(&self) -> PathBuf {
        let releases = std::env::var_os("LEAF_ID_RELEASES").expect("LEAF_ID_RELEASES is set, as `make test` does");
        Path::new(&releases).join(format!("pg{}", self.major()))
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
        // pgrx would add a backtrace to errors, as it does on no real server.
        command.current_dir("/").env("LC_ALL", "C").env_remove("RUST_BACKTRACE");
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
        let template = &self.template;
        let lock = File::create(template.with_extension("lock")).expect("the installation is ours to write");
        lock.lock().expect("the file can be locked");
        if !template.exists() {
            let (scratch, partial) = (Self::scratch(), template.with_extension("partial"));
            self.initdb(&scratch.path().join("data"));
            fs::remove_dir_all(&partial).ok();
            copy_directory(&scratch.path().join("data"), &partial);
            fs::rename(partial, template).expect("the copy can be renamed");
        }
        drop(lock);
        copy_directory(template, data);
    }
}

/// Changes the directories that are compiled into a program, as conda does. It leaves room after each.
fn relocate(program: &Path, from: &Path, to: &Path) {
    let mut bytes = fs::read(program).expect("the program can be read");
    for directory in ["lib", "share"] {
        let [old, new] = [from, to].map(|root| format!("{}\0", root.join(directory).display()).into_bytes());
        let is_padded = |at: &usize| bytes[at + old.len()..].iter().take(new.len()).all(|&byte| byte == 0);
        let places: Vec<usize> =
            (0..bytes.len()).filter(|&at| bytes[at..].starts_with(&old)).filter(is_padded).collect();
        places.into_iter().for_each(|at| bytes[at..][..new.len()].copy_from_slice(&new));
    }
    // Another thread's child could inherit a file that we have open for writing, and then it cannot be run.
    let changed = program.with_extension("changed");
    fs::write(&changed, bytes).expect("the copy is ours to write");
    output_of(Command::new("install").args([&changed, program]));
}

fn files_in(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(directory).unwrap_or_else(|error| panic!("{}: {error}", directory.display()));
    entries.map(|entry| entry.expect("the directory can be read").path())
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
