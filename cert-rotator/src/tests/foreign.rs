//! Secrets in the shapes that other issuers write.

use std::{fs, process::Command, sync::LazyLock};

use k8s_openapi::ByteString;

use crate::secret::Data;

const FUNCTIONS: &str = r#"
    printf '[req]\ndistinguished_name=dn\n[dn]\n' > config
    make() { name=$1; shift; openssl genrsa -traditional -out $name.key 2048
        openssl req -config config -x509 -key $name.key -out $name.crt "$@"; }
    ca() { make "$@" -days 3650 -addext basicConstraints=critical,CA:TRUE \
        -addext keyUsage=critical,digitalSignature,keyEncipherment,keyCertSign; }
    leaf() { make tls "$@" -days 365 -subj /CN=hook.ns.svc -addext subjectAltName=DNS:hook.ns.svc \
        -addext extendedKeyUsage=serverAuth; }
"#;

/// The Go operator's: RSA in PKCS#1, with serial numbers 0 and 1.
pub static GO: LazyLock<Data> = LazyLock::new(|| {
    openssl(
        "ca ca -subj /O=org/CN=ca -set_serial 0 -addext subjectAltName=DNS:ca
         leaf -CA ca.crt -CAkey ca.key -set_serial 1",
    )
});

/// cert-manager's, from an intermediate CA.
pub fn chained() -> Data {
    openssl(
        "ca ca -subj /CN=root; ca middle -subj /CN=middle -CA ca.crt -CAkey ca.key
         leaf -CA middle.crt -CAkey middle.key; cat middle.crt >> tls.crt; rm ca.key",
    )
}

/// cert-manager's, from a self-signed issuer.
pub fn self_signed() -> Data {
    openssl("leaf; cp tls.crt ca.crt")
}

fn openssl(script: &str) -> Data {
    let dir = tempfile::tempdir().unwrap();
    let ran =
        Command::new("sh").args(["-ec", &[FUNCTIONS, script].concat()]).current_dir(&dir).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    let read = |name: &str| Some((name.to_owned(), ByteString(fs::read(dir.path().join(name)).ok()?)));
    ["ca.crt", "ca.key", "tls.crt", "tls.key"].into_iter().filter_map(read).collect()
}
