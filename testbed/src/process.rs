use std::{
    fs::{self, File},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
};

use nix::{sys::signal as os, unistd::Pid};
use parking_lot::Mutex;

use crate::{Error, Outcome, Result, error::During, eventually, watchdog::Watchdog};

/// A signal for a [`Process`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// Ask it to end.
    Term,
    /// End it at once.
    Kill,
    /// Freeze it.
    Stop,
    /// Thaw it.
    Cont,
}

/// A child process with a log file, tied to no async runtime.
///
/// It is killed, with its own children, when this is dropped or the parent dies in any way.
pub struct Process {
    program: String,
    child: Mutex<Child>,
    log: PathBuf,
    _watchdog: Watchdog,
}

impl Process {
    /// Starts `command`, appending its standard output and error to the file `log`.
    pub fn spawn(command: &mut Command, log: impl Into<PathBuf>) -> Result<Self> {
        let log = log.into();
        let program = command.get_program().display().to_string();
        let open = || File::options().create(true).append(true).open(&log);
        let open = || open().during(format_args!("open {}", log.display()));
        let watchdog = Watchdog::for_group()?;
        command.process_group(watchdog.group()).stdin(Stdio::null()).stdout(open()?).stderr(open()?);
        let child = command.spawn().during(format_args!("start {program}"))?;
        Ok(Self { program, child: Mutex::new(child), log, _watchdog: watchdog })
    }

    /// The process id of the program itself.
    pub fn pid(&self) -> u32 {
        self.child.lock().id()
    }

    /// Sends a signal. Does nothing once the process has ended.
    pub fn signal(&self, signal: Signal) -> Result<()> {
        let signal = match signal {
            Signal::Term => os::SIGTERM,
            Signal::Kill => os::SIGKILL,
            Signal::Stop => os::SIGSTOP,
            Signal::Cont => os::SIGCONT,
        };
        // While we hold the lock nobody reaps the child, so its id cannot pass to another process.
        let mut child = self.child.lock();
        if let Ok(None) = child.try_wait() {
            os::kill(Pid::from_raw(child.id().cast_signed()), signal)
                .during(format_args!("signal {}", self.program))?;
        }
        Ok(())
    }

    /// How the process ended, or `None` while it runs.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.child.lock().try_wait().ok()?
    }

    /// Waits up to 60 seconds for the process to end.
    pub async fn wait(&self) -> Result<ExitStatus> {
        eventually(&format!("{} to end", self.program), || async { self.exit_status() }).await
    }

    /// Like [`eventually`], but fails at once if the process ends. Errors show the end of the log.
    pub async fn wait_until<O: Outcome, F: Future<Output = O>>(
        &self,
        what: &str,
        probe: impl FnMut() -> F,
    ) -> Result<O::Value> {
        let ended = async {
            loop {
                if let Ok(status) = self.wait().await {
                    return Error::Exited { program: self.program.clone(), status, output: self.tail() };
                }
            }
        };
        let mut result = tokio::select! {
            result = eventually(what, probe) => result,
            error = ended => Err(error),
        };
        if let Err(Error::Timeout { last_seen, .. }) = &mut result {
            *last_seen += &format!("\nthe log of {} ends:\n{}", self.program, self.tail());
        }
        result
    }

    /// All of the log file, or nothing if it cannot be read.
    pub fn logs(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    fn tail(&self) -> String {
        let logs = self.logs();
        let start = logs.rmatch_indices('\n').nth(20).map_or(0, |(index, _)| index + 1);
        logs[start..].to_owned()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let child = self.child.get_mut();
        child.kill().ok();
        child.wait().ok();
    }
}
