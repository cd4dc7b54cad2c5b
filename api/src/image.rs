//! References to container images.

use crate::problem::Quoted;

const LONGEST_NAME: usize = 255;
const LONGEST_TAG: usize = 128;

/// `[registry/]path[:tag][@digest]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Image<'a> {
    /// With its registry, if it has one.
    pub name: &'a str,
    /// What follows the colon.
    pub tag: Option<&'a str>,
    /// Such as `sha256:...`.
    pub digest: Option<&'a str>,
}

impl<'a> Image<'a> {
    /// Reads a reference, as a container runtime would.
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let (rest, digest) = text.split_once('@').map_or((text, None), |(rest, digest)| (rest, Some(digest)));
        let tagged = rest.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        let (name, tag) = tagged.map_or((rest, None), |(name, tag)| (name, Some(tag)));
        let hosted = name.split_once('/').filter(|(first, _)| first.contains(['.', ':']));
        let (registry, path) = hosted.map_or((None, name), |(registry, path)| (Some(registry), path));
        let is_sound = name.len() <= LONGEST_NAME
            && registry
                .is_none_or(|host| host.chars().all(|c| c.is_ascii_alphanumeric() || ".-:[]".contains(c)))
            && path.split('/').all(is_path_part)
            && tag.is_none_or(is_tag)
            && digest.is_none_or(is_digest);
        if !is_sound {
            return Err(format!(
                "{} is not an image such as registry.example.com/team/app:1.0",
                Quoted(text)
            ));
        }
        Ok(Self { name, tag, digest })
    }

    /// The major and minor version that the tag begins with, and the patch if it has one.
    pub fn version(&self) -> Option<(u64, u64, Option<u64>)> {
        let numbers = self.tag?.trim_start_matches('v').split(['-', '_']).next()?;
        let mut numbers = numbers.split('.').map(|number| number.parse().ok());
        Some((numbers.next()??, numbers.next()??, numbers.next().flatten()))
    }
}

fn is_path_part(part: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    part.starts_with(plain) && part.ends_with(plain) && part.chars().all(|c| plain(c) || "._-".contains(c))
}

fn is_tag(tag: &str) -> bool {
    let word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    tag.len() <= LONGEST_TAG && tag.starts_with(word) && tag.chars().all(|c| word(c) || ".-".contains(c))
}

fn is_digest(digest: &str) -> bool {
    digest.split_once(':').is_some_and(|(algorithm, hex)| {
        is_path_part(algorithm) && hex.len() >= 32 && hex.chars().all(|c| c.is_ascii_hexdigit())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ports_tags_and_digests_are_told_apart() {
        let digest = format!("sha256:{}", "0a".repeat(32));
        let cases = [
            ("kong".to_owned(), "kong", None),
            ("kong:3.9".into(), "kong", Some((3, 9, None))),
            ("example.com:5000/a/kong".into(), "example.com:5000/a/kong", None),
            ("example.com:5000/kong:v3.4.8-rc1".into(), "example.com:5000/kong", Some((3, 4, Some(8)))),
            (format!("kong:3.10.0.1@{digest}"), "kong", Some((3, 10, Some(0)))),
            (format!("kong@{digest}"), "kong", None),
            ("kong:latest".into(), "kong", None),
        ];
        for (text, name, version) in cases {
            assert_eq!(Image::parse(&text).map(|image| (image.name, image.version())), Ok((name, version)));
        }
        for text in [
            "",
            "<your image>",
            "quay.io/<team>/app",
            "App",
            "a:",
            "a//b",
            "a@sha256:0",
            "a b",
            "a:é",
            "https://a/b",
        ] {
            assert!(Image::parse(text).is_err(), "{text}");
        }
    }
}
