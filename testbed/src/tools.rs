use std::{
    env,
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{self, Path, PathBuf},
    process::Command,
};

use crate::{Error, Result, error::During};

const KUBERNETES: &str = "1.34.3";
const ETCD: &str = "3.4.16";
const HELM: &str = "4.2.0";

/// Where the control plane's programs are.
#[derive(Clone, Debug)]
pub struct Tools {
    /// The path of `etcd`.
    pub etcd: PathBuf,
    /// The path of `kube-apiserver`.
    pub api_server: PathBuf,
    /// The path of `kube-controller-manager`.
    pub controller_manager: PathBuf,
    /// The path of `kubectl`.
    pub kubectl: PathBuf,
}

impl Tools {
    /// Looks for each program in `KUBEBUILDER_ASSETS`, then on `PATH`.
    ///
    /// If any is missing, all come from conda-forge instead, installed once into `oarlock/` in the
    /// user's cache folder by micromamba, mamba or conda. That blocks, with progress on standard error.
    pub fn locate() -> Result<Self> {
        let packages = [("kubernetes-server", KUBERNETES), ("kubernetes-client", KUBERNETES), ("etcd", ETCD)];
        find_or_install(Self::find, &format!("kubernetes-{KUBERNETES}-etcd-{ETCD}"), &packages)
    }

    /// The path of `helm`, found or installed in the same way.
    pub fn helm() -> Result<PathBuf> {
        find_or_install(
            |folders| which("helm", folders),
            &format!("helm-{HELM}"),
            &[("kubernetes-helm", HELM)],
        )
    }

    /// The path of `kubelet`, `kube-proxy` or `kube-scheduler`, found or installed in the same way.
    pub fn for_real_node(program: &str) -> Result<PathBuf> {
        let packages = [("kubernetes-node", KUBERNETES), ("kubernetes-server", KUBERNETES)];
        find_or_install(|folders| which(program, folders), &format!("node-{KUBERNETES}"), &packages)
    }

    fn find(folders: &[PathBuf]) -> Option<Self> {
        Some(Self {
            etcd: which("etcd", folders)?,
            api_server: which("kube-apiserver", folders)?,
            controller_manager: which("kube-controller-manager", folders)?,
            kubectl: which("kubectl", folders)?,
        })
    }
}

fn find_or_install<T>(
    find: impl Fn(&[PathBuf]) -> Option<T>,
    name: &str,
    packages: &[(&str, &str)],
) -> Result<T> {
    if let Some(found) = find(&[folders("KUBEBUILDER_ASSETS"), folders("PATH")].concat()) {
        return Ok(found);
    }
    let prefix = install(name, packages)?;
    find(&[prefix.join("bin")])
        .ok_or_else(|| Error::Usage(format!("{} is damaged; delete it", prefix.display())))
}

fn folders(variable: &str) -> Vec<PathBuf> {
    let value = env::var_os(variable).unwrap_or_default();
    env::split_paths(&value).filter_map(|folder| path::absolute(folder).ok()).collect()
}

fn which(program: &str, folders: &[PathBuf]) -> Option<PathBuf> {
    let executable = |file: fs::Metadata| file.is_file() && file.permissions().mode() & 0o111 != 0;
    folders.iter().map(|folder| folder.join(program)).find(|path| path.metadata().is_ok_and(executable))
}

fn cache_dir() -> PathBuf {
    let xdg = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    xdg.or_else(|| Some(env::home_dir()?.join(".cache"))).unwrap_or_else(env::temp_dir).join("oarlock")
}

/// Returns the prefix that holds the pinned versions.
fn install(name: &str, packages: &[(&str, &str)]) -> Result<PathBuf> {
    let cache = cache_dir();
    let prefix = cache.join(name);
    let complete = prefix.join(".complete");
    if complete.exists() {
        return Ok(prefix);
    }
    let installer = ["micromamba", "mamba", "conda"].iter().find_map(|name| which(name, &folders("PATH")));
    let installer = installer.ok_or(Error::ToolsMissing)?;

    // Not `eprintln!`, which a test harness would hold back.
    writeln!(io::stderr(), "Installing {name} from conda-forge into {}", prefix.display()).ok();
    let lock = lock(&cache).during(format_args!("lock {}", cache.display()))?;
    if complete.exists() {
        return Ok(prefix);
    }
    // An interrupted install may have left either of these half written.
    let downloads = cache.join("downloads");
    fs::remove_dir_all(&prefix).ok();
    fs::remove_dir_all(&downloads).ok();

    let program = installer.display().to_string();
    let status = Command::new(&installer)
        .args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"])
        .arg(&prefix)
        .args(packages.iter().map(|(package, version)| format!("{package}={version}")))
        .env("CONDA_PKGS_DIRS", &downloads)
        // The installer shares the lock, so it holds even if we are killed and the installer is not.
        .stdin(lock.try_clone().during("share the install lock")?)
        .stdout(io::stderr())
        .status()
        .during(format_args!("run {program}"))?;
    if !status.success() {
        return Err(Error::Exited { program, status, output: "see its output above".into() });
    }
    fs::write(&complete, "").during(format_args!("write {}", complete.display()))?;
    Ok(prefix)
}

fn lock(cache: &Path) -> io::Result<File> {
    fs::create_dir_all(cache)?;
    let file = File::options().create(true).read(true).append(true).open(cache.join("install.lock"))?;
    file.lock()?;
    Ok(file)
}
