//! Child processes, and what is left of them afterwards.
#![allow(clippy::unwrap_used)]

use std::{
    env,
    io::{BufRead, BufReader, Read},
    path::Path,
    process::{Command, Stdio},
};

use oarlock_testbed::{ControlPlane, Process, Signal, eventually};

#[tokio::test]
async fn a_process_is_signalled_and_its_end_is_explained() {
    let dir = tempfile::tempdir().unwrap();
    let script = "trap 'echo goodbye; exit 7' TERM; echo $$; while :; do sleep 0.05; done";
    let process = Process::spawn(Command::new("sh").args(["-c", script]), dir.path().join("log")).unwrap();
    let greeted = || async { process.logs().trim() == process.pid().to_string() };
    process.wait_until("its pid", greeted).await.unwrap();

    for signal in [Signal::Stop, Signal::Term, Signal::Cont] {
        process.signal(signal).unwrap();
    }
    assert_eq!(process.wait().await.unwrap().code(), Some(7));
    process.signal(Signal::Kill).unwrap();
    let error = process.wait_until("what never comes", || async { false }).await.unwrap_err();
    assert!(error.to_string().contains("goodbye"), "{error}");
}

#[tokio::test]
#[ignore = "the parent in `nothing_outlives_a_killed_parent`"]
async fn parent() {
    if env::var_os("TESTBED_PARENT").is_none() {
        return;
    }
    let plane = ControlPlane::builder().start().await.unwrap();
    let frozen = Process::spawn(Command::new("sleep").arg("600"), plane.dir().join("sleep.log")).unwrap();
    frozen.signal(Signal::Stop).unwrap();
    println!("\nready in {}", plane.dir().display());
    std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
}

/// The id and parent's id of each process that is not a zombie.
fn processes() -> Vec<(u32, u32)> {
    let table =
        Command::new("ps").args(["-A", "-o", "pid=", "-o", "ppid=", "-o", "state="]).output().unwrap();
    let parse = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [pid, parent, state] if !state.starts_with('Z') => Some((pid.parse().ok()?, parent.parse().ok()?)),
        _ => None,
    };
    String::from_utf8_lossy(&table.stdout).lines().filter_map(parse).collect()
}

#[tokio::test]
async fn nothing_outlives_a_killed_parent() {
    // Not a `Process`, whose own watchdog would do the work.
    let mut parent = Command::new(env::current_exe().unwrap())
        .args(["--ignored", "--exact", "parent", "--nocapture"])
        .env("TESTBED_PARENT", "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(parent.stdout.take().unwrap()).lines();
    let dir = lines.find_map(|line| Some(line.ok()?.strip_prefix("ready in ")?.to_owned())).unwrap();
    let children: Vec<_> =
        processes().into_iter().filter(|(_, of)| *of == parent.id()).map(|(pid, _)| pid).collect();
    assert!(children.len() >= 4 && Path::new(&dir).exists());

    parent.kill().unwrap();
    parent.wait().unwrap();
    let all_gone = || async { processes().iter().all(|(pid, _)| !children.contains(pid)) };
    eventually("the children to end", all_gone).await.unwrap();
    eventually("the folder to go", || async { !Path::new(&dir).exists() }).await.unwrap();
}
