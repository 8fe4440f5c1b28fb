//! The latest watermarks of the partitions being read, and the fetches that wait on them.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Notify;
use wings_metadata::{PartitionId, TopicId, Watermarks};

#[derive(Default)]
pub(super) struct Tails(Mutex<HashMap<PartitionId, Tail>>);

#[derive(Default)]
struct Tail {
    /// Every field only grows, so reports may arrive in any order.
    marks: Watermarks,
    /// Whether `marks` has been read from the metadata store. From then on, every change is reported.
    loaded: bool,
    waiters: Vec<Weak<Notify>>,
}

impl Tail {
    fn merge(&mut self, seen: Watermarks) {
        let old = self.marks;
        self.marks = Watermarks {
            start: old.start.max(seen.start),
            compacted_end: old.compacted_end.max(seen.compacted_end),
            stable: old.stable.max(seen.stable),
            end: old.end.max(seen.end),
        };
    }

    fn wake(&mut self) {
        self.waiters.drain(..).filter_map(|waiter| waiter.upgrade()).for_each(|waiter| waiter.notify_one());
    }
}

impl Tails {
    /// The partition's watermarks, if they are known. `waiter` is woken by the next commit to it.
    pub fn watch(&self, partition: PartitionId, waiter: &Arc<Notify>) -> Option<Watermarks> {
        let mut tails = self.0.lock();
        let tail = tails.entry(partition).or_default();
        if tail.waiters.len() == tail.waiters.capacity() {
            tail.waiters.retain(|other| other.strong_count() > 0);
        }
        if !tail.waiters.iter().rev().take(4).any(|other| std::ptr::eq(other.as_ptr(), Arc::as_ptr(waiter))) {
            tail.waiters.push(Arc::downgrade(waiter));
        }
        tail.loaded.then_some(tail.marks)
    }

    pub fn start(&self, partition: PartitionId) -> Option<i64> {
        self.0.lock().get(&partition).filter(|tail| tail.loaded).map(|tail| tail.marks.start)
    }

    /// Notes watermarks that were read from the metadata store.
    pub fn load(&self, partition: PartitionId, marks: Watermarks) {
        let mut tails = self.0.lock();
        let tail = tails.entry(partition).or_default();
        tail.merge(marks);
        tail.loaded = true;
    }

    /// Notes the stable and end offsets that a commit left.
    pub fn advance(&self, heads: &[(PartitionId, i64, i64)]) {
        let mut tails = self.0.lock();
        for &(partition, stable, end) in heads {
            let tail = tails.entry(partition).or_default();
            tail.merge(Watermarks { stable, end, ..Watermarks::default() });
            tail.wake();
        }
    }

    pub fn raise_start(&self, partition: PartitionId, start: i64) {
        self.0.lock().entry(partition).or_default().merge(Watermarks { start, ..Watermarks::default() });
    }

    /// Drops what is known of these topics' partitions, and wakes their readers to look again.
    pub fn forget(&self, which: impl Fn(TopicId) -> bool) {
        self.0.lock().extract_if(|partition, _| which(partition.topic)).for_each(|(_, mut tail)| tail.wake());
    }

    pub fn topics(&self) -> BTreeSet<TopicId> {
        self.0.lock().keys().map(|partition| partition.topic).collect()
    }
}
