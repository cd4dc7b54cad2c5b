//! Kubernetes's rules for names and label values.

/// The limit of a label's value, and of a DNS label.
pub const LONGEST_LABEL: usize = 63;
/// The limit of most objects' names.
pub const LONGEST_NAME: usize = 253;

/// How much of a `generateName` is kept, which leaves a label room for five more characters.
pub const LONGEST_PREFIX: usize = LONGEST_LABEL - 5;

/// A rule on names, and how a message puts it.
#[derive(Clone, Copy)]
pub(crate) struct NameRule {
    pub(crate) holds: fn(&str) -> bool,
    pub(crate) what: &'static str,
}

pub(crate) const DNS_LABEL: NameRule =
    NameRule { holds: is_dns_label, what: "a name of up to 63 lower-case letters, digits and inner hyphens" };
pub(crate) const SERVICE_NAME: NameRule = NameRule {
    holds: is_service_name,
    what: "a name of up to 63 lower-case letters, digits and inner hyphens that begins with a letter",
};
pub(crate) const OBJECT_NAME: NameRule =
    NameRule { holds: is_dns_subdomain, what: "a name of lower-case letters, digits, hyphens and dots" };
pub(crate) const DATA_KEY: NameRule =
    NameRule { holds: is_data_key, what: "a key of letters, digits, hyphens, dots and underscores" };
pub(crate) const LABEL_KEY: NameRule = NameRule { holds: is_key, what: "a valid key" };
pub(crate) const LABEL_VALUE: NameRule = NameRule { holds: is_label_value, what: "a valid label value" };
pub(crate) const VARIABLE_NAME: NameRule = NameRule {
    holds: |text| !text.is_empty() && text.chars().all(|c| c.is_ascii_graphic() && c != '='),
    what: "the name of an environment variable",
};

/// Lower-case letters, digits and inner hyphens, up to 63 of them.
pub fn is_dns_label(text: &str) -> bool {
    text.len() <= LONGEST_LABEL && is_dns_word(text)
}

/// The group of an API version; empty for the core group.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// A DNS label that begins with a letter, as a Service's name must.
fn is_service_name(text: &str) -> bool {
    is_dns_label(text) && text.starts_with(|c: char| c.is_ascii_lowercase())
}

/// Whether `text` can be a key of a ConfigMap or Secret.
pub fn is_data_key(text: &str) -> bool {
    let legal = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    !matches!(text, "" | ".")
        && !text.starts_with("..")
        && text.len() <= LONGEST_NAME
        && text.chars().all(legal)
}

/// `text` if it is a DNS label. Otherwise the nearest one, made unique by a hash of `text`.
pub fn to_dns_label(text: &str) -> String {
    if is_dns_label(text) {
        return text.to_owned();
    }
    let hash = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    let hash: String = hash.as_ref().iter().take(8).map(|byte| format!("{byte:02x}")).collect();
    let legal = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    let start: String = text.chars().map(legal).take(LONGEST_LABEL - hash.len() - 1).collect();
    format!("{}-{hash}", start.trim_matches('-')).trim_start_matches('-').to_owned()
}

/// Words as in a DNS label, of any length, joined by dots; up to 253 characters in all.
pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= LONGEST_NAME && text.split('.').all(is_dns_word)
}

/// Whether a URL's path can hold `text` as one segment, as it is. Each kind has stricter rules of its own.
pub fn is_addressable(text: &str) -> bool {
    let legal = |c: char| c.is_ascii_alphanumeric() || "-._~!$&'()*+,;=:@".contains(c);
    !matches!(text, "" | "." | "..") && text.len() <= LONGEST_NAME && text.chars().all(legal)
}

fn is_dns_word(text: &str) -> bool {
    let legal = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    !text.is_empty() && text.chars().all(legal) && !text.starts_with('-') && !text.ends_with('-')
}

/// Whether `text` can be a label's value as it is.
pub fn is_label_value(text: &str) -> bool {
    to_label_value(text) == text
}

/// Whether `text` can be a label's key.
pub fn is_key(text: &str) -> bool {
    let (domain, name) = text.split_once('/').map_or((None, text), |(domain, name)| (Some(domain), name));
    domain.is_none_or(is_dns_subdomain) && !name.is_empty() && is_label_value(name)
}

/// The closest legal label value: cut to length, other characters as `_`, no punctuation at the ends.
pub fn to_label_value(text: &str) -> String {
    let legal = |c: char| if c.is_ascii_alphanumeric() || matches!(c, '-' | '.') { c } else { '_' };
    let value: String = crate::problem::cut(text, LONGEST_LABEL).chars().map(legal).collect();
    value.trim_matches(['-', '_', '.']).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_user_name_becomes_a_label_value() {
        let long = format!("{}:{}", "a".repeat(62), "b".repeat(9));
        let cases = [
            ("system:serviceaccount:team:bot", "system_serviceaccount_team_bot"),
            ("IAM#zoë@example.com", "IAM_zo__example.com"),
            ("-:x.:", "x"),
            (":::", ""),
            (&long, &long[..62]),
        ];
        for (text, expected) in cases {
            assert_eq!(to_label_value(text), expected);
        }
    }

    #[test]
    fn a_name_that_would_change_a_url_is_not_addressable() {
        assert!(is_addressable("system:Odd_name.1"));
        for name in ["", ".", "..", "a/b", "a%2F", "a?b", "a#b", "a b", "a\n", "é"] {
            assert!(!is_addressable(name), "{name}");
        }
    }

    #[test]
    fn any_text_becomes_a_dns_label_of_its_own() {
        let long = "a".repeat(64);
        let texts = ["a-b", "a.b", "a/b", "A-b", "", "..", "é", &long, &long[1..], &format!("{long}b")];
        let labels: std::collections::BTreeSet<_> = texts.into_iter().map(to_dns_label).collect();
        assert!(labels.len() == texts.len() && labels.contains("a-b"));
        assert!(labels.iter().all(|label| is_dns_label(label)), "{labels:?}");
    }

    #[test]
    fn dns_names() {
        let cases = [
            ("a-1", true, true),
            ("a.b", false, true),
            ("A", false, false),
            ("a-.b", false, false),
            ("", false, false),
        ];
        for (text, label, subdomain) in cases {
            assert_eq!((is_dns_label(text), is_dns_subdomain(text)), (label, subdomain), "{text}");
        }
    }
}
