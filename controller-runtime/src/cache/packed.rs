//! A projection that is kept compressed.

use std::marker::PhantomData;

use serde::{Serialize, de::DeserializeOwned, de::Error as _};

/// A `T` as compressed JSON, in one allocation. For a projection that has many strings and lists, or
/// users' templates, and that is read about as often as it changes.
#[derive(Debug, PartialEq)]
pub struct Packed<T>(Box<[u8]>, PhantomData<T>);

impl<T: Serialize + DeserializeOwned> Packed<T> {
    /// Packs a value.
    pub fn new(value: &T) -> serde_json::Result<Self> {
        // Copied out, since the buffer was sized for the worst case.
        let packed = lz4_flex::block::compress_prepend_size(&serde_json::to_vec(value)?).as_slice().into();
        Ok(Self(packed, PhantomData))
    }

    /// A copy of the value. Fails only if `T` cannot read what it writes.
    pub fn unpack(&self) -> serde_json::Result<T> {
        serde_json::from_slice(
            &lz4_flex::block::decompress_size_prepended(&self.0).map_err(serde_json::Error::custom)?,
        )
    }
}
