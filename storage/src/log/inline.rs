//! How much may be written into the metadata store instead of the object store.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use wings_metadata::{NamespaceId, TopicId};

/// What an inline folio holds at most, section headers included.
pub(super) const MAX_FOLIO_BYTES: usize = 64 << 10;
/// What all of them hold at most. Compaction starts well before.
const MAX_HELD_BYTES: usize = 64 << 20;
const WINDOW: Duration = Duration::from_millis(100);
const LOCAL_WINDOW_BYTES: usize = 2 << 20;
const REMOTE_WINDOW_BYTES: usize = 256 << 10;

/// A byte rate that the active topics share equally, and a bound on what is held.
pub(super) struct InlineBudget {
    window_bytes: usize,
    state: Mutex<State>,
}

struct State {
    window_start: Instant,
    /// By each topic that asked in this window.
    spent: HashMap<TopicId, usize>,
    topics_in_last_window: usize,
    held: HashMap<NamespaceId, usize>,
    total_held: usize,
}

impl InlineBudget {
    pub fn new(local: bool) -> Self {
        let (spent, held) = Default::default();
        let state =
            State { window_start: Instant::now(), spent, topics_in_last_window: 0, held, total_held: 0 };
        Self {
            window_bytes: if local { LOCAL_WINDOW_BYTES } else { REMOTE_WINDOW_BYTES },
            state: Mutex::new(state),
        }
    }

    /// Takes `bytes` from `topic`'s share, if it has them.
    pub fn take(&self, topic: TopicId, bytes: usize, now: Instant) -> bool {
        let state = &mut *self.state.lock();
        if now >= state.window_start + WINDOW {
            state.window_start = now;
            state.topics_in_last_window = state.spent.drain().count();
        }
        let spent = *state.spent.entry(topic).or_default() + bytes;
        let share = self.window_bytes / state.spent.len().max(state.topics_in_last_window);
        let granted = spent <= share && state.total_held + bytes <= MAX_HELD_BYTES;
        if granted {
            state.spent.insert(topic, spent);
        }
        granted
    }

    /// Returns what the namespace held before and after.
    pub fn set_held(&self, namespace: NamespaceId, update: impl FnOnce(usize) -> usize) -> (usize, usize) {
        let state = &mut *self.state.lock();
        let held = state.held.entry(namespace).or_default();
        let before = std::mem::replace(held, update(*held));
        state.total_held = state.total_held - before + *held;
        (before, *held)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_topic_leaves_others_their_share() {
        let (budget, now) = (InlineBudget::new(false), Instant::now());
        let (busy, light) = (TopicId::from_u128(1), TopicId::from_u128(2));
        let granted = |now| (0..1000).filter(|_| budget.take(busy, 1024, now)).count() * 1024;
        assert_eq!(granted(now), REMOTE_WINDOW_BYTES);
        assert!(budget.take(light, 1024, now));
        assert_eq!(granted(now + WINDOW), REMOTE_WINDOW_BYTES / 2);

        budget.set_held(NamespaceId::nil(), |_| MAX_HELD_BYTES);
        assert!(!budget.take(light, 1024, now + WINDOW));
    }
}
