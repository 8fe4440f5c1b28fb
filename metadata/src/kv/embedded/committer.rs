//! The one thread that writes: it checks for conflicts, and syncs many commits at a time.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, mpsc};

use bytes::Bytes;
use fjall::PersistMode;
use snafu::ensure;
use tokio::sync::oneshot;

use super::history::Commit;
use super::writes::{Reads, Writes};
use super::{Shared, engine_error};
use crate::error::RolledBackSnafu;
use crate::{Error, Result};

/// Holds the number of the last group commit. As in FoundationDB, `0xff` keys are the engine's own.
const NUMBER_KEY: &[u8] = b"\xffcommit";
const MAX_GROUP: usize = 1024;

pub(super) enum Message {
    Commit(Request),
    Stop,
}

pub(super) struct Request {
    pub after: Arc<Commit>,
    pub reads: Reads,
    pub writes: Writes,
    pub reply: oneshot::Sender<Result<()>>,
}

pub(super) struct Committer {
    shared: Arc<Shared>,
    last: Arc<Commit>,
    number: u64,
    /// Repeats `number` outside the database, because fjall takes a damaged journal for a short one.
    /// It is written after the commit and not synced, so it can lag but never lead.
    witness: File,
    /// After a failed write the journal's end is unknown, so nothing more may be written.
    failure: Option<Arc<fjall::Error>>,
}

impl Committer {
    pub fn new(shared: Arc<Shared>, path: &Path) -> Result<Self> {
        let failed = |source: std::io::Error| Error::Open { path: path.into(), source: source.into() };
        let number = |bytes: &[u8]| bytes.try_into().map_or(0, u64::from_be_bytes);
        let mut options = File::options();
        let mut witness =
            options.read(true).write(true).create(true).open(path.join("last-commit")).map_err(failed)?;
        let mut witnessed = Vec::new();
        witness.read_to_end(&mut witnessed).map_err(failed)?;

        let expected = number(&witnessed);
        let found = shared.data.get(NUMBER_KEY).map_err(engine_error)?.map_or(0, |bytes| number(&bytes));
        ensure!(found >= expected, RolledBackSnafu { path, found, expected });
        let last = shared.visible.lock().clone();
        Ok(Self { shared, last, number: found, witness, failure: None })
    }

    pub fn run(mut self, inbox: &mpsc::Receiver<Message>) {
        let mut stopping = false;
        while !stopping && let Ok(first) = inbox.recv() {
            let mut group = Vec::new();
            for message in std::iter::once(first).chain(inbox.try_iter().take(MAX_GROUP)) {
                match message {
                    Message::Commit(request) => group.push(request),
                    Message::Stop => stopping = true,
                }
            }
            self.commit(group);
        }
    }

    fn commit(&mut self, group: Vec<Request>) {
        let (mut accepted, mut commits, mut conflicted) = (Vec::new(), Vec::new(), Vec::new());
        for request in group {
            if let Some(failure) = &self.failure {
                let _ = request.reply.send(Err(Error::Engine { source: failure.clone() }));
            } else if request.after.conflicts_since(&request.reads) {
                conflicted.push(request.reply);
            } else {
                self.last = self.last.append(request.writes.stamp(self.number + 1, commits.len() as u16));
                commits.push(self.last.clone());
                accepted.push(request.reply);
            }
        }
        if !commits.is_empty() {
            match self.write(&commits) {
                Ok(()) => self.publish(&commits),
                Err(error) => {
                    tracing::error!(%error, "cannot write metadata; writes are refused until a restart");
                    self.failure = Some(Arc::new(error));
                }
            }
        }
        // Losers hear only now, since a retry would conflict again until the winner is visible. They hear
        // first, so that a busy winner cannot starve them.
        for reply in conflicted {
            let _ = reply.send(Err(Error::Conflict));
        }
        for reply in accepted {
            let _ = reply.send(if self.failure.is_some() { Err(Error::UnknownOutcome) } else { Ok(()) });
        }
    }

    fn write(&mut self, commits: &[Arc<Commit>]) -> fjall::Result<()> {
        let Shared { database, data, .. } = &*self.shared;
        // A fjall batch has one sequence number, so it must not name a key twice.
        let mut merged = BTreeMap::<Bytes, Option<Bytes>>::new();
        for Commit { writes, .. } in commits.iter().map(Arc::as_ref) {
            for range in &writes.ranges {
                let pending = Bytes::from(range.start.clone())..Bytes::from(range.end.clone());
                merged.range_mut(pending).for_each(|(_, value)| *value = None);
                for entry in data.range(range.clone()) {
                    merged.insert(entry.key()?.into(), None);
                }
            }
            for (key, value) in &writes.keys {
                merged.insert(Bytes::copy_from_slice(key), value.clone());
            }
        }

        self.number += 1;
        let number = self.number.to_be_bytes();
        let mut batch = database.batch().durability(Some(PersistMode::SyncData));
        batch.insert(data, NUMBER_KEY, number);
        for (key, value) in merged {
            match value {
                Some(value) => batch.insert(data, key, value),
                None => batch.remove(data, key),
            }
        }
        batch.commit()?;
        Ok(self.witness.write_all_at(&number, 0)?)
    }

    fn publish(&self, commits: &[Arc<Commit>]) {
        let _previous = std::mem::replace(&mut *self.shared.visible.lock(), self.last.clone());
        self.shared.watches.lock().retain(|key, watchers| {
            let written = commits.iter().any(|commit| commit.writes.get(key).is_some());
            !written || watchers.send(()).is_ok()
        });
    }
}
