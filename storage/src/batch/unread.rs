//! Reading a batch's records in several goes, while inflating it only once.

use std::borrow::Cow;

use bytes::{Buf, Bytes};

use super::{Batch, BatchError, Body, Record};

/// A batch's records from some record on.
pub(crate) struct Unread {
    bytes: Bytes,
    base_timestamp: i64,
    append_time: Option<i64>,
}

impl Unread {
    pub fn new(batch: &Batch) -> Result<Self, BatchError> {
        let Body { bytes, base_timestamp, append_time } = batch.body()?;
        let bytes = match bytes {
            Cow::Borrowed(plain) => batch.0.slice_ref(plain),
            Cow::Owned(inflated) => inflated.into(),
        };
        Ok(Self { bytes, base_timestamp, append_time })
    }

    /// Passes `count` records, but not one that is malformed.
    pub fn skip(&mut self, count: i64) {
        for _ in 0..count {
            let mut rest = &self.bytes[..];
            if Record::read(&mut rest, self.base_timestamp).is_none() {
                return;
            }
            self.bytes.advance(self.bytes.len() - rest.len());
        }
    }

    pub fn body(&self) -> Body<'_> {
        Body {
            bytes: Cow::Borrowed(&self.bytes),
            base_timestamp: self.base_timestamp,
            append_time: self.append_time,
        }
    }
}
