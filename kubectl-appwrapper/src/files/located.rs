//! A manifest that knows the line of each of its fields.

use std::{collections::BTreeMap, fmt, sync::Arc};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};
use serde_saphyr::Spanned;

#[derive(Clone, Debug)]
pub struct Manifest {
    pub value: Value,
    file: Arc<str>,
    lines: Lines,
}

#[derive(Clone, Debug, Default)]
struct Lines {
    first: u64,
    /// By key, or by index as text.
    within: BTreeMap<String, Lines>,
}

/// A value as it is parsed, with the lines of what is within it.
pub struct Node(Value, BTreeMap<String, Lines>);

impl Manifest {
    pub fn new(file: Arc<str>, node: Spanned<Node>) -> Self {
        let Node(value, within) = node.value;
        Self { value, file, lines: Lines { first: node.referenced.line(), within } }
    }

    /// Itself or, if it is a list, its items.
    pub fn items(mut self) -> Vec<Self> {
        let kind = self.value["kind"].as_str().unwrap_or_default().strip_suffix("List").map(str::to_owned);
        let items = self.value.get_mut("items").filter(|items| items.is_array() || items.is_null());
        let Some((kind, items)) = kind.zip(items).map(|(kind, items)| (kind, items.take())) else {
            return vec![self];
        };
        let mut lines = self.lines.within.remove("items").unwrap_or_default().within;
        let item = |(index, mut value): (usize, Value)| {
            // The API server's own lists say the kind only once.
            if let Some(fields) = value.as_object_mut().filter(|_| !kind.is_empty()) {
                fields.entry("apiVersion").or_insert_with(|| self.value["apiVersion"].clone());
                fields.entry("kind").or_insert_with(|| kind.as_str().into());
            }
            let lines = lines.remove(&index.to_string()).unwrap_or_default();
            Self { value, file: self.file.clone(), lines }.items()
        };
        Vec::deserialize(items).unwrap_or_default().into_iter().enumerate().flat_map(item).collect()
    }

    /// The file and line of a field such as `spec.containers[0].resources.limits[nvidia.com/gpu]`, or of
    /// as much of it as exists.
    pub fn locate(&self, field: &str) -> String {
        let (mut lines, mut rest) = (&self.lines, field);
        loop {
            let (key, after) = match rest.strip_prefix('[') {
                Some(rest) => rest.split_once(']').unwrap_or((rest, "")),
                None => {
                    // A key may have dots of its own.
                    let fits = |key: &&String| {
                        rest.strip_prefix(*key)
                            .is_some_and(|after| after.is_empty() || after.starts_with(['.', '[']))
                    };
                    rest.split_at(lines.within.keys().rfind(fits).map_or(0, String::len))
                }
            };
            match lines.within.get(key).filter(|_| !key.is_empty()) {
                Some(inner) => (lines, rest) = (inner, after.trim_start_matches('.')),
                None => return format!("{}:{}", self.file, lines.first),
            }
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

macro_rules! scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Node, E> {
            Ok(Node(value.into(), BTreeMap::new()))
        }
    )*};
}

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_str: &str);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    /// kubectl sends `2.0` as `2`.
    fn visit_f64<E>(self, number: f64) -> Result<Node, E> {
        let whole = number.to_string().parse::<i64>();
        Ok(Node(whole.map_or(number.into(), Value::from), BTreeMap::new()))
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node(Value::Null, BTreeMap::new()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Node, A::Error> {
        let (mut items, mut lines) = (Vec::new(), BTreeMap::new());
        while let Some(Spanned { value: Node(value, within), referenced, .. }) = sequence.next_element()? {
            lines.insert(items.len().to_string(), Lines { first: referenced.line(), within });
            items.push(value);
        }
        Ok(Node(items.into(), lines))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let (mut fields, mut lines) = (Map::new(), BTreeMap::new());
        while let Some((key, Node(value, within))) = map.next_entry::<Spanned<String>, _>()? {
            lines.insert(key.value.clone(), Lines { first: key.referenced.line(), within });
            fields.insert(key.value, value);
        }
        Ok(Node(fields.into(), lines))
    }
}
