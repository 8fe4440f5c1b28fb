//! A batch that is part of a request keeps the whole request in memory, but a cache counts only the batch.

use bytes::Bytes;

use super::Batch;

/// What a request may have for each batch besides the batch. A cache counts at least as much.
const FRAMING_BYTES: usize = 128;

/// Copies those of `kept` that lie in `frame`, unless they are nearly all of it.
pub(crate) fn unpin<'a>(frame: &Bytes, kept: impl Iterator<Item = &'a mut Batch>) {
    let within: Vec<_> = kept.filter(|batch| frame.as_ptr_range().contains(&batch.0.as_ptr())).collect();
    let counted: usize = within.iter().map(|batch| batch.size() + FRAMING_BYTES).sum();
    if frame.len() > counted + counted / 8 {
        within.into_iter().for_each(|batch| batch.0 = Bytes::copy_from_slice(&batch.0));
    }
}
