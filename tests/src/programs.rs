//! The kubectl plugin and Helm, run as a user would.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use oarlock_testbed::{ControlPlane, Process, Tools};
use oarlock_xtask::{PLUGIN, cargo, root};
use tempfile::TempDir;

/// A program that has ended.
#[derive(Debug)]
pub struct Finished {
    /// Its exit code.
    pub code: i32,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Finished {
    /// Runs a command to its end, with these bytes as its input.
    pub async fn of(mut command: Command, input: impl Into<Vec<u8>>) -> Self {
        let input = input.into();
        let run = move || {
            let mut child =
                command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
            let mut stdin = child.stdin.take().unwrap();
            std::thread::spawn(move || stdin.write_all(&input));
            child.wait_with_output()
        };
        let output = tokio::task::spawn_blocking(run).await.unwrap().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap(), stdout, stderr }
    }

    /// The standard output of one that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, 0, "{}{}", self.stdout, self.stderr);
        self.stdout
    }
}

/// A user who has installed the plugin, with a home folder of their own.
pub struct Plugin {
    home: TempDir,
    kubeconfig: PathBuf,
}

/// A command that goes on in the background.
pub struct Running(Process);

impl Plugin {
    /// The kubeconfig need not exist.
    pub fn new(kubeconfig: impl Into<PathBuf>) -> Self {
        let (home, binary) = (tempfile::tempdir().unwrap(), cargo::binaries().unwrap().join(PLUGIN));
        for name in [PLUGIN, "kubectl_complete-appwrapper"] {
            std::os::unix::fs::symlink(&binary, home.path().join(name)).unwrap();
        }
        Self { home, kubeconfig: kubeconfig.into() }
    }

    /// Writes a file where the commands run.
    pub fn save(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.home.path().join(name), content).unwrap();
    }

    /// Any kubectl command.
    pub fn kubectl(&self, args: &[&str]) -> Command {
        let (mut command, home) = (Command::new(Tools::locate().unwrap().kubectl), self.home.path());
        command.env_clear().envs([("PATH", home), ("HOME", home), ("KUBECONFIG", &self.kubeconfig)]);
        command.current_dir(home).args(args);
        command
    }

    fn command(&self, line: &str) -> Command {
        self.kubectl(&["appwrapper"].into_iter().chain(line.split(' ')).collect::<Vec<_>>())
    }

    /// Runs `kubectl appwrapper` with these words.
    pub async fn run(&self, line: &str) -> Finished {
        self.feed(line, "").await
    }

    /// The same, with something on its standard input.
    pub async fn feed(&self, line: &str, input: impl Into<Vec<u8>>) -> Finished {
        Finished::of(self.command(line), input).await
    }

    /// The same, in the background.
    pub fn start(&self, line: &str) -> Running {
        let log = self.home.path().join(format!("{}.log", fastrand::u64(..)));
        Running(Process::spawn(&mut self.command(line), log).unwrap())
    }
}

impl Running {
    /// Waits until it has printed this.
    pub async fn prints(&self, text: &str) {
        let has_printed =
            || async { Some(self.0.logs()).filter(|printed| !printed.contains(text)).map_or(Ok(()), Err) };
        oarlock_testbed::eventually(text, has_printed).await.unwrap();
    }

    /// Waits for its exit code, and all that it printed.
    pub async fn end(self) -> (i32, String) {
        let status = self.0.wait().await.unwrap_or_else(|error| panic!("{error}: {}", self.0.logs()));
        (status.code().unwrap(), self.0.logs())
    }
}

/// Runs Helm in the checkout as the admin, with these words and with `values` on its standard input.
pub async fn helm(plane: &ControlPlane, line: &str, values: &str) -> Finished {
    let mut command = Command::new(Tools::helm().unwrap());
    command.env_clear().envs([("HOME", plane.dir()), ("KUBECONFIG", Path::new(&plane.kubeconfig()))]);
    command.current_dir(root()).args(line.split(' '));
    Finished::of(command, values).await
}

/// Runs kubectl as the admin with these words, and returns what it printed.
pub async fn kubectl(plane: &ControlPlane, line: &str) -> String {
    plane.kubectl(line.split(' ')).await.unwrap().success().unwrap()
}
