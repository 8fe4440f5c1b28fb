//! What a request names more than once is answered once, so that repeats cannot multiply an answer.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

/// The first of each of `items`, in order.
pub(super) fn distinct<T: Ord + Clone>(mut items: Vec<T>) -> Vec<T> {
    let mut seen = BTreeSet::new();
    items.retain(|item| seen.insert(item.clone()));
    items
}

/// The first item with each key, in order, after `merge` has given it the later ones.
pub(super) fn merged<T, K: Ord>(items: Vec<T>, key: impl Fn(&T) -> K, merge: impl Fn(&mut T, T)) -> Vec<T> {
    let (mut firsts, mut positions) = (Vec::new(), BTreeMap::new());
    for item in items {
        match positions.entry(key(&item)) {
            Entry::Occupied(at) => merge(&mut firsts[*at.get()], item),
            Entry::Vacant(slot) => {
                slot.insert(firsts.len());
                firsts.push(item);
            }
        }
    }
    firsts
}
