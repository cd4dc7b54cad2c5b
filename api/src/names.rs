//! Kubernetes's rules for names and label values.

/// The limit of a label's value, and of a DNS label.
pub const LONGEST_LABEL: usize = 63;
/// The limit of most objects' names.
pub const LONGEST_NAME: usize = 253;

/// Lower-case letters, digits and inner hyphens, up to 63 of them.
pub fn is_dns_label(text: &str) -> bool {
    text.len() <= LONGEST_LABEL && is_dns_word(text)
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
