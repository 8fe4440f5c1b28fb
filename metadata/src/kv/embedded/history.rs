use std::sync::{Arc, OnceLock};

use super::writes::{Reads, Writes};

/// A link in the list of commits. A transaction holds the last commit before its snapshot, so the
/// list reaches back exactly as far as the oldest running transaction needs.
#[derive(Default)]
pub(super) struct Commit {
    pub writes: Writes,
    next: OnceLock<Arc<Commit>>,
}

impl Commit {
    /// Adds a commit after this one, which must be the last.
    pub fn append(&self, writes: Writes) -> Arc<Commit> {
        let next = Arc::new(Commit { writes, next: OnceLock::new() });
        assert!(self.next.set(next.clone()).is_ok(), "only the committer appends");
        next
    }

    /// Whether a commit after this one changed any of `reads`.
    pub fn conflicts_since(&self, reads: &Reads) -> bool {
        std::iter::successors(self.next.get(), |commit| commit.next.get())
            .any(|commit| commit.writes.invalidate(reads))
    }
}

impl Drop for Commit {
    fn drop(&mut self) {
        // Dropping a long list link by link would overflow the stack.
        let mut next = self.next.take();
        while let Some(mut commit) = next.and_then(Arc::into_inner) {
            next = commit.next.take();
        }
    }
}
