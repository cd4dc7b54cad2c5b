//! The `kubectl-appwrapper` binary.

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::process::ExitCode {
    oarlock_kubectl_appwrapper::main().await
}
