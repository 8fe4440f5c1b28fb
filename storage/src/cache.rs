//! A cache bounded in bytes. It evicts in order of arrival, which suits a log: what was added longest
//! ago is what readers have passed.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::Result;

const ENTRY_BYTES: usize = 256;

pub(crate) trait Weigh {
    /// About how many bytes of memory the value holds.
    fn weight(&self) -> usize;
}

impl Weigh for bytes::Bytes {
    fn weight(&self) -> usize {
        self.len()
    }
}

pub(crate) struct Cache<K, V> {
    capacity: usize,
    state: Mutex<State<K, V>>,
}

struct State<K, V> {
    entries: HashMap<K, Entry<V>>,
    order: VecDeque<K>,
    used: usize,
}

struct Entry<V> {
    cell: Arc<OnceCell<Arc<V>>>,
    weight: usize,
}

impl<K: Hash + Eq + Copy, V: Weigh> Cache<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity,
            state: Mutex::new(State { entries: HashMap::new(), order: VecDeque::new(), used: 0 }),
        }
    }

    pub fn get(&self, key: &K) -> Option<Arc<V>> {
        self.state.lock().entries.get(key)?.cell.get().cloned()
    }

    pub fn insert(&self, key: K, value: V) {
        let weight = value.weight();
        let _ = self.cell(key).set(Arc::new(value));
        self.charge(key, weight);
    }

    /// Of the callers that miss at the same time, one loads and the others wait for it.
    pub async fn get_or_load(&self, key: K, load: impl Future<Output = Result<V>>) -> Result<Arc<V>> {
        let load = || async {
            let value = load.await?;
            self.charge(key, value.weight());
            Ok(Arc::new(value))
        };
        self.cell(key).get_or_try_init(load).await.cloned()
    }

    fn cell(&self, key: K) -> Arc<OnceCell<Arc<V>>> {
        let State { entries, order, used } = &mut *self.state.lock();
        let entry = entries.entry(key).or_insert_with(|| {
            order.push_back(key);
            *used += ENTRY_BYTES;
            Entry { cell: Arc::default(), weight: ENTRY_BYTES }
        });
        entry.cell.clone()
    }

    fn charge(&self, key: K, weight: usize) {
        // Declared before the lock, so that the memory is freed after it is released.
        let mut evicted = Vec::new();
        let State { entries, order, used } = &mut *self.state.lock();
        if let Some(entry) = entries.get_mut(&key) {
            entry.weight += weight;
            *used += weight;
        }
        while *used > self.capacity
            && let Some(oldest) = order.pop_front().and_then(|key| entries.remove(&key))
        {
            *used -= oldest.weight;
            evicted.push(oldest);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    impl Weigh for usize {
        fn weight(&self) -> usize {
            *self
        }
    }

    #[test]
    fn the_oldest_entries_make_room() {
        let cache = Cache::new(3 * (1000 + ENTRY_BYTES));
        (0..5).for_each(|key| cache.insert(key, 1000));
        assert_eq!((0..5).filter(|key| cache.get(key).is_some()).collect::<Vec<_>>(), [2, 3, 4]);
    }

    #[tokio::test]
    async fn readers_of_the_same_bytes_load_them_once() {
        let (cache, loads) = (Cache::new(10_000), AtomicUsize::new(0));
        let load = || async {
            tokio::task::yield_now().await;
            Ok(loads.fetch_add(1, Ordering::Relaxed) + 7)
        };
        let values =
            futures::future::try_join_all((0..10).map(|_| cache.get_or_load(1, load()))).await.unwrap();
        assert_eq!(values, vec![Arc::new(7); 10]);
    }
}
