//! Reads files as kubectl does.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::Path,
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::IgnoredAny;

use super::located::Manifest;

const LARGEST_FILE: usize = 64 << 20;
/// Past the 127 levels that a template may have.
const DEEPEST: usize = 140;
const MOST_VALUES: usize = 4_000_000;

/// The objects in a file, in a folder's files, or for `-` on standard input.
pub fn path(path: &Path) -> Result<Vec<Manifest>> {
    let cannot_read = || format!("cannot read {}", path.display());
    if path == "-" {
        return stream("<stdin>", io::stdin());
    }
    if !path.is_dir() {
        return stream(&path.to_string_lossy(), File::open(path).with_context(cannot_read)?);
    }
    let entries = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<_> = entries.with_context(cannot_read)?;
    files.retain(|file| {
        file.is_file() && file.extension().is_some_and(|end| end == "yaml" || end == "yml" || end == "json")
    });
    files.sort();
    Ok(files.iter().map(|file| self::path(file)).collect::<Result<Vec<_>>>()?.concat())
}

fn stream(file: &str, source: impl Read) -> Result<Vec<Manifest>> {
    let mut bytes = Vec::new();
    source
        .take(LARGEST_FILE as u64 + 1)
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {file}"))?;
    ensure!(bytes.len() <= LARGEST_FILE, "{file}: is over the limit of {} MiB", LARGEST_FILE >> 20);
    // Files that were joined have a byte-order mark each. UTF-16 is left to the parser.
    let unmarked =
        |text: String| text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n").into_bytes();
    let bytes = String::from_utf8(bytes).map_or_else(|other| other.into_bytes(), unmarked);
    // kubectl reads YAML 1.1, in which `no` is false and `0644` is 420.
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        emit_comments: false,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_depth: DEEPEST,
            max_documents: MOST_VALUES,
            max_nodes: MOST_VALUES,
            max_events: 2 * MOST_VALUES,
            enforce_alias_anchor_ratio: false,
        },
    };
    let (name, yaml, mut manifests) = (Arc::<str>::from(file), separate_json_objects(bytes), Vec::new());
    for document in serde_saphyr::read_with_options(&mut yaml.as_slice(), options) {
        let document = document.map_err(|error| {
            let line = error.location().map(|location| format!(":{}", location.line())).unwrap_or_default();
            anyhow!("{file}{line}: {}", error.render_with_formatter(&serde_saphyr::UserMessageFormatter))
        })?;
        manifests.extend(Manifest::new(name.clone(), document).items());
    }
    manifests.retain(|manifest| !manifest.value.is_null());
    for manifest in &manifests {
        for field in ["apiVersion", "kind"] {
            let is_set = manifest.value[field].as_str().is_some_and(|text| !text.is_empty());
            ensure!(is_set, "{}: is not a Kubernetes object: {field} is not set", manifest.locate(field));
        }
    }
    Ok(manifests)
}

/// JSON is YAML, except for objects that follow one another, as `jq` prints them. Those become one
/// list, with every line in its place.
fn separate_json_objects(bytes: Vec<u8>) -> Vec<u8> {
    let mut objects = serde_json::Deserializer::from_slice(&bytes).into_iter::<IgnoredAny>();
    let ends = std::iter::from_fn(|| Some(objects.next()?.map(|_| objects.byte_offset())));
    let Some(ends) = ends.collect::<Result<Vec<_>, _>>().ok().filter(|ends| ends.len() > 1) else {
        return bytes;
    };
    let pieces: Vec<_> =
        [0].iter().chain(&ends).zip(&ends).filter_map(|(start, end)| bytes.get(*start..*end)).collect();
    [br#"{"kind": "List", "items": ["#, &pieces.join(&b',')[..], b"]}"].concat()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const POD: &str = "apiVersion: v1\nkind: Pod\n";
    const JSON: &str = "{\n\t\"apiVersion\": \"v1\",\n\t\"kind\": \"Pod\"\n}\n";

    fn values(bytes: &[u8]) -> Vec<Value> {
        stream("f", bytes).unwrap().into_iter().map(|manifest| manifest.value).collect()
    }

    #[test]
    fn each_way_to_save_two_objects_gives_the_same() {
        let two = format!("---\n# First\n{POD}---\n\n--- # Second\n{POD}---\n");
        let utf16 = "\u{feff}".encode_utf16().chain(two.encode_utf16()).flat_map(u16::to_le_bytes).collect();
        let cases = [
            two.replace('\n', "\r\n"),
            format!("\u{feff}{two}"),
            format!("\u{feff}{POD}---\n\u{feff}{POD}"),
            format!("\u{feff}{JSON}{JSON}"),
            format!("{JSON}---\n{JSON}"),
            format!("apiVersion: v1\nkind: List\nitems: [{JSON}, {{kind: List, items: [{JSON}]}}]")
                .replace('\t', " "),
            "apiVersion: v1\nkind: PodList\nitems: [{}, {}]\n---\nkind: List\nitems:\n".into(),
            two,
        ];
        for bytes in cases.map(String::into_bytes).into_iter().chain([utf16]) {
            assert_eq!(
                values(&bytes),
                vec![json!({"apiVersion": "v1", "kind": "Pod"}); 2],
                "{}",
                bytes.escape_ascii()
            );
        }
    }

    #[test]
    fn scalars_and_merges_mean_what_they_do_to_kubectl() {
        let yaml = r#"a: &a {x: 0644, 80: no}
b: {<<: *a, x: "no", z: [~, 1e3, 0.5, 2027-01-02, "\ud83d\ude00\/"]}"#;
        let object = &values(format!("{POD}{yaml}").as_bytes())[0];
        assert_eq!(object["a"], json!({"x": 420, "80": false}));
        assert_eq!(object["b"], json!({"x": "no", "80": false, "z": [null, 1000, 0.5, "2027-01-02", "😀/"]}));
    }

    #[test]
    fn errors_and_fields_have_their_line() {
        for (text, place) in [
            (format!("{POD}---\n{POD}a: [\n"), "f:6: "),
            (format!("{POD}kind: Job\n"), "f:3: "),
            (format!("{POD}a:\n\tb: 1\n"), "f:4: "),
            (format!("{POD}---\n\nkind: Pod\n"), "f:5: is not a Kubernetes object"),
            (format!("{JSON}{{}}"), "f:5: is not a Kubernetes object"),
            (format!("{POD}a: {}", "[".repeat(200)), "f:3: "),
        ] {
            let error = stream("f", text.as_bytes()).unwrap_err().to_string();
            assert!(error.starts_with(place), "{text}: {error}");
        }
        let text = format!("{POD}---\n{POD}a:\n- 1\n- b:\n    c: 1\n    c.d/e: 1\n");
        let manifest = stream("f", text.as_bytes()).unwrap().pop().unwrap();
        for (field, line) in
            [("", 4), ("a[1].b.c", 9), ("a[1].b[c.d/e]", 10), ("a[1].b.c.d/e", 10), ("a[2].b", 6)]
        {
            assert_eq!(manifest.locate(field), format!("f:{line}"), "{field}");
        }
    }
}
