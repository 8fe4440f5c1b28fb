use std::collections::BTreeMap;
use std::ops::Bound;

use bytes::Bytes;
use snafu::ensure;

use crate::Result;
use crate::error::TooLargeSnafu;
use crate::kv::{Key, KeyRange, Limit};

/// What a transaction has read, and so what no one else may have written when it commits.
#[derive(Default)]
pub(super) struct Reads {
    pub keys: Vec<Key>,
    pub ranges: Vec<KeyRange>,
}

/// Buffered writes. The ranges are cleared first, then the keys are set or (`None`) cleared.
#[derive(Default)]
pub(super) struct Writes {
    pub ranges: Vec<KeyRange>,
    pub keys: BTreeMap<Key, Option<Bytes>>,
    /// A value whose key is completed at commit.
    pub appended: Option<(Key, Bytes)>,
}

impl Writes {
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty() && self.ranges.is_empty() && self.appended.is_none()
    }

    /// Completes the appended key, for the commit with this place in this group.
    pub fn stamp(mut self, group: u64, place: u16) -> Self {
        if let Some((prefix, value)) = self.appended.take() {
            self.keys.insert([&prefix[..], &group.to_be_bytes(), &place.to_be_bytes()].concat(), Some(value));
        }
        self
    }

    pub fn clear_range(&mut self, range: KeyRange) {
        if !range.is_empty() {
            self.keys.extract_if(range.clone(), |_, _| true).for_each(drop);
            self.ranges.push(range);
        }
    }

    /// The value that these writes give `key`, if they touch it.
    pub fn get(&self, key: &[u8]) -> Option<Option<Bytes>> {
        let cleared = || self.ranges.iter().any(|range| &range.start[..] <= key && key < &range.end[..]);
        self.keys.get(key).cloned().or_else(|| cleared().then_some(None))
    }

    pub fn within(&self, range: &KeyRange) -> impl DoubleEndedIterator<Item = (&Key, &Option<Bytes>)> {
        self.keys.range::<Key, _>((Bound::Included(&range.start), Bound::Excluded(&range.end)))
    }

    pub fn invalidate(&self, reads: &Reads) -> bool {
        let overlaps = |read: &KeyRange| {
            self.within(read).next().is_some()
                || self.ranges.iter().any(|cleared| cleared.start < read.end && read.start < cleared.end)
        };
        reads.keys.iter().any(|key| self.get(key).is_some()) || reads.ranges.iter().any(overlaps)
    }

    /// Refuses what FoundationDB would. It counts the keys that were read, too.
    pub fn check_limits(&self, reads: &Reads) -> Result<()> {
        let check = |limit: Limit, bytes: usize| {
            ensure!(bytes <= limit.bytes(), TooLargeSnafu { limit });
            Ok(bytes)
        };
        let ranges = self.ranges.iter().chain(&reads.ranges);
        let mut total = ranges.map(|range| range.start.len() + range.end.len()).sum::<usize>()
            + reads.keys.iter().map(|key| 2 * key.len()).sum::<usize>();
        let appended = self.appended.iter().map(|(prefix, value)| (prefix, Some(value)));
        for (key, value) in self.keys.iter().map(|(key, value)| (key, value.as_ref())).chain(appended) {
            total += 3 * check(Limit::Key, key.len())?;
            total += check(Limit::Value, value.map_or(0, Bytes::len))?;
        }
        check(Limit::Transaction, total).map(drop)
    }
}
