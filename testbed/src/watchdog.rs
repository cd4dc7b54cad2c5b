//! Clean-up that also happens when this process dies without running destructors.

use std::{
    ffi::OsStr,
    fs::Permissions,
    io::Write,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use crate::{Result, error::During};

/// A shell that waits on a pipe from us. It reads a line when dropped, and end-of-file if we die.
pub(crate) struct Watchdog(Child);

impl Watchdog {
    /// Leads a process group, and kills it at the end.
    ///
    /// The group's id cannot be reused while its leader lives, so no stranger is ever hit.
    pub fn for_group() -> Result<Self> {
        Self::spawn("read -r _; kill -s KILL 0", OsStr::new(""))
    }

    pub fn group(&self) -> i32 {
        self.0.id().cast_signed()
    }

    fn spawn(script: &str, argument: &OsStr) -> Result<Self> {
        Command::new("/bin/sh")
            // The kernel sends HUP to an orphaned group that has a stopped member.
            .args(["-c", &format!("trap '' HUP INT TERM; {script}"), "oarlock-watchdog"])
            .arg(argument)
            // Out of reach of the terminal's Ctrl-C, and of a kill aimed at our own group.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map(Self)
            .during("start a watchdog shell")
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        if let Some(pipe) = &mut self.0.stdin {
            pipe.write_all(b"\n").ok();
        }
        self.0.wait().ok();
    }
}

/// A private temporary folder that is removed when dropped, or when this process dies.
pub(crate) struct ScratchDir {
    pub path: PathBuf,
    _watchdog: Watchdog,
}

impl ScratchDir {
    pub fn create() -> Result<Self> {
        let dir = tempfile::Builder::new()
            .prefix("oarlock-testbed-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .during("create a temporary folder")?;
        // If we died, the programs that write here are only now being killed.
        let watchdog = Watchdog::spawn(r#"read -r _ || sleep 1; rm -rf -- "$1""#, dir.path().as_os_str())?;
        Ok(Self { path: dir.keep(), _watchdog: watchdog })
    }
}
