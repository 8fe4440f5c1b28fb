//! The last offset of each key, in 16 bytes a key.

use xxhash_rust::xxh3::xxh3_128_with_seed;

/// Linear probing slows down past this many hundredths full.
const MAX_LOAD: usize = 85;
const OFFSET_BITS: u32 = 32;

/// A slot holds 96 bits of a key's hash, then its offset's distance from the base plus one; 0 if free.
/// Two of a billion keys share those bits with a chance of one in 10^11.
pub(crate) struct KeyTable {
    slots: Vec<u128>,
    used: usize,
    seed: u64,
    base_offset: i64,
}

impl KeyTable {
    /// A table for up to `keys` keys at offsets from `base_offset` on, or as many as `max_bytes` hold.
    pub fn new(keys: usize, max_bytes: usize, base_offset: i64) -> Self {
        let slots = ((keys + 1) * 100).div_ceil(MAX_LOAD).min(max_bytes / size_of::<u128>());
        Self { slots: vec![0; slots + 1], used: 0, seed: rand::random(), base_offset }
    }

    /// Notes a key's offset, which is later than any before. Returns false if the table has no room.
    pub fn insert(&mut self, key: &[u8], offset: i64) -> bool {
        let (at, hash) = self.find(key);
        let is_new = self.slots[at] == 0;
        let Ok(distance) = u32::try_from(offset - self.base_offset + 1) else { return false };
        if is_new && (self.used + 1) * 100 > self.slots.len() * MAX_LOAD {
            return false;
        }
        self.used += usize::from(is_new);
        self.slots[at] = hash << OFFSET_BITS | u128::from(distance);
        true
    }

    /// Whether the key has a record after `offset`.
    pub fn is_superseded(&self, key: &[u8], offset: i64) -> bool {
        let distance = self.slots[self.find(key).0] as u32;
        distance != 0 && self.base_offset + i64::from(distance) - 1 > offset
    }

    /// The slot that holds the key or would, and its hash.
    fn find(&self, key: &[u8]) -> (usize, u128) {
        let hash = xxh3_128_with_seed(key, self.seed) >> OFFSET_BITS;
        let mut at = ((u128::from(hash as u64) * self.slots.len() as u128) >> 64) as usize;
        while self.slots[at] != 0 && self.slots[at] >> OFFSET_BITS != hash {
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
        (at, hash)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_table_still_follows_the_keys_that_it_has() {
        let mut table = KeyTable::new(1_000_000, 16_000, 50);
        let held = (0_i64..).take_while(|key| table.insert(&key.to_be_bytes(), 50 + key)).count() as i64;
        assert_eq!(held, 850);
        assert!(table.insert(&7_i64.to_be_bytes(), 5000));
        assert!(!table.insert(&7_i64.to_be_bytes(), 1 << 33));
        let superseded = (0..2000).filter(|key: &i64| table.is_superseded(&key.to_be_bytes(), 50 + key));
        assert_eq!(superseded.collect::<Vec<_>>(), [7]);
    }
}
