//! What both protocols read and write beside their own state.

use super::messages::{Reply, Ticket};
use super::settings::Settings;

#[derive(Debug)]
pub(super) struct Context {
    pub settings: Settings,
    /// The time of the call in progress.
    pub now_ms: i64,
    /// Whether something that must survive a restart has changed.
    pub dirty: bool,
    pub replies: Vec<(Ticket, Reply)>,
}

impl Context {
    pub fn new(now_ms: i64, settings: Settings) -> Self {
        Self { settings, now_ms, dirty: false, replies: Vec::new() }
    }

    /// The time that is `delay_ms` from now.
    pub fn after(&self, delay_ms: i32) -> i64 {
        self.now_ms.saturating_add(delay_ms.into())
    }

    pub fn is_due(&self, deadline_ms: Option<i64>) -> bool {
        deadline_ms.is_some_and(|at_ms| at_ms <= self.now_ms)
    }

    /// Answers the request that waits in `slot`, if one does.
    pub fn answer(&mut self, slot: &mut Option<Ticket>, reply: Reply) {
        self.replies.extend(slot.take().map(|ticket| (ticket, reply)));
    }

    /// Sets a stored field, and tells whether that changed it.
    pub fn store<T: PartialEq>(&mut self, field: &mut T, value: T) -> bool {
        let changed = *field != value;
        *field = value;
        self.dirty |= changed;
        changed
    }
}
