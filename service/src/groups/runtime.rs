//! Runs each group's state machine in a task of its own: apply what has come, store, and only then answer.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use wings_metadata::{Cluster, GroupFence, GroupSummary, Metadata, NamespaceId};

use crate::group::{Group, Reply, Settings, Summary, Ticket, Topics};
use crate::{Error, Result};

/// How long a group with no timer stays in memory.
const IDLE_MS: i64 = 10_000;
const RETRY: Duration = Duration::from_millis(100);
const MAX_STEPS_A_TURN: usize = 1024;

/// Changes the group, and returns what to do once that is stored. Dropping either means failure.
type Step = Box<dyn FnOnce(&mut Turn) -> Release + Send>;
type Release = Box<dyn FnOnce(Option<GroupFence>) + Send>;
type Key = (NamespaceId, String);

/// A group as a request finds it.
pub(super) struct Turn {
    pub group: Group,
    pub now_ms: i64,
    /// Set to delete the group; to true, only if it has no offsets.
    pub delete: Option<bool>,
    /// Set to have the group loaded again if another broker has stored it.
    pub in_doubt: bool,
    topics: Arc<Topics>,
    tickets: HashMap<Ticket, oneshot::Sender<Reply>>,
    last_ticket: u64,
    fence: Option<GroupFence>,
}

impl Turn {
    /// The newer of `topics` and those seen before, since requests can overtake one another.
    pub fn newest(&mut self, topics: Arc<Topics>) -> Arc<Topics> {
        if topics.version >= self.topics.version {
            self.topics = topics;
        }
        self.topics.clone()
    }

    pub fn ticket(&mut self) -> (Ticket, oneshot::Receiver<Reply>) {
        let (sender, receiver) = oneshot::channel();
        self.last_ticket += 1;
        self.tickets.insert(Ticket(self.last_ticket), sender);
        (Ticket(self.last_ticket), receiver)
    }
}

pub(crate) struct Groups {
    metadata: Metadata,
    cluster: Arc<Cluster>,
    tasks: Mutex<HashMap<Key, mpsc::UnboundedSender<Step>>>,
    /// The last snapshot of each namespace's topics.
    pub(super) topics: Mutex<HashMap<NamespaceId, Arc<Topics>>>,
    stop: CancellationToken,
}

impl Groups {
    pub fn new(metadata: Metadata, cluster: Arc<Cluster>, stop: CancellationToken) -> Arc<Self> {
        Arc::new(Self { metadata, cluster, tasks: Mutex::default(), topics: Mutex::default(), stop })
    }

    /// Runs `apply` on the group. Returns its result, and the state that was then stored, if any.
    pub(super) async fn turn<T: Send + 'static>(
        self: &Arc<Self>,
        namespace: NamespaceId,
        name: &str,
        apply: impl FnOnce(&mut Turn) -> T + Send + 'static,
    ) -> Result<(T, Option<GroupFence>)> {
        let (reply, outcome) = oneshot::channel();
        let step: Step = Box::new(|turn| {
            let value = apply(turn);
            Box::new(|fence| drop(reply.send((value, fence))))
        });
        let start = |key: &Key| {
            let (steps, inbox) = mpsc::unbounded_channel();
            tokio::spawn(
                self.stop
                    .clone()
                    .run_until_cancelled_owned(Task { groups: self.clone(), key: key.clone(), inbox }.run()),
            );
            steps
        };
        // Sent under the lock, so that a task cannot retire with a step in its inbox.
        let _ = self.tasks.lock().entry((namespace, name.into())).or_insert_with_key(start).send(step);
        outcome.await.map_err(|_| Error::CoordinatorUnavailable)
    }
}

struct Task {
    groups: Arc<Groups>,
    key: Key,
    inbox: mpsc::UnboundedReceiver<Step>,
}

impl Task {
    async fn run(mut self) {
        loop {
            match self.serve().await {
                Ok(true) => return,
                Ok(false) => {}
                // Dropping the turn has failed its requests. The group goes on from what is stored.
                Err(error) => {
                    tracing::warn!(%error, group = self.key.1, "cannot load or store a group");
                    while self.inbox.try_recv().is_ok() {}
                    tokio::time::sleep(RETRY).await;
                    if !error.kind().is_retryable() && self.retire() {
                        return;
                    }
                }
            }
        }
    }

    /// Serves the group from its stored state. Returns true once it has retired, false to load again.
    async fn serve(&mut self) -> Result<bool> {
        let metadata = self.groups.metadata.clone();
        let mut members = self.groups.cluster.subscribe();
        if !members.borrow().coordinates(&self.key.1) {
            while self.inbox.try_recv().is_ok() {}
            return Ok(self.retire());
        }
        let (absences, mut turn) = (self.groups.cluster.absences(), self.load().await?);
        loop {
            let deadline_ms = turn.group.next_deadline();
            let idle_ms = if turn.group.exists() { IDLE_MS } else { 0 };
            let wait_ms = deadline_ms.map_or(idle_ms, |at_ms| (at_ms - metadata.now_ms()).max(0));
            let first = tokio::select! {
                biased;
                Ok(()) = members.changed() => {
                    let is_ours = members.borrow().coordinates(&self.key.1);
                    if is_ours && self.is_current(&turn).await? { continue } else { return Ok(false) }
                }
                step = self.inbox.recv() => step,
                () = tokio::time::sleep(Duration::from_millis(wait_ms as u64)) => None,
            };
            // Its members may have been heartbeating elsewhere, so the timers start again.
            if self.groups.cluster.absences() != absences {
                return Ok(false);
            }
            if first.is_none() && deadline_ms.is_none() && self.retire() {
                return Ok(true);
            }
            turn.now_ms = metadata.now_ms();
            let mut releases = Vec::new();
            for step in first
                .into_iter()
                .chain(std::iter::from_fn(|| self.inbox.try_recv().ok()))
                .take(MAX_STEPS_A_TURN)
            {
                releases.push(step(&mut turn));
                if turn.delete.is_some() {
                    break;
                }
            }
            // After the steps, so that heartbeats that waited behind a slow store still count.
            if turn.group.next_deadline().is_some_and(|at_ms| at_ms <= turn.now_ms) {
                turn.group.expire(turn.now_ms);
            }
            self.store(&mut turn).await?;
            releases.into_iter().for_each(|release| release(turn.fence));
            for (ticket, reply) in turn.group.take_replies() {
                if let Some(waiter) = turn.tickets.remove(&ticket) {
                    let _ = waiter.send(reply);
                }
            }
            if turn.delete.is_some()
                || (std::mem::take(&mut turn.in_doubt) && !self.is_current(&turn).await?)
            {
                return Ok(false);
            }
        }
    }

    fn is_current(&self, turn: &Turn) -> impl Future<Output = Result<bool>> + use<'_> {
        let fence = turn.fence;
        async move { Ok(self.groups.metadata.group_fence(self.key.0, &self.key.1).await? == fence) }
    }

    async fn load(&self) -> Result<Turn> {
        let (metadata, settings) = (&self.groups.metadata, Settings::default());
        let (stored, now_ms) = (metadata.load_group(self.key.0, &self.key.1).await?, metadata.now_ms());
        let fence = stored.as_ref().map(|(fence, _)| *fence);
        let group = stored
            .map_or_else(|| Group::new(settings), |(_, record)| Group::restore(record, now_ms, settings));
        Ok(Turn {
            group,
            now_ms,
            delete: None,
            in_doubt: false,
            topics: Arc::default(),
            tickets: HashMap::new(),
            last_ticket: 0,
            fence,
        })
    }

    async fn store(&self, turn: &mut Turn) -> Result<()> {
        let (metadata, (namespace, name)) = (&self.groups.metadata, &self.key);
        if turn.group.take_dirty() {
            let Summary { state, group_type, protocol_type } = turn.group.summary();
            let summary = GroupSummary { state: state.into(), group_type: group_type.into(), protocol_type };
            turn.fence =
                Some(metadata.save_group(*namespace, name, turn.fence, summary, &turn.group.record()).await?);
        }
        match turn.delete.zip(turn.fence) {
            Some((only_if_unused, fence)) => {
                Ok(metadata.delete_group(*namespace, name, fence, only_if_unused).await?)
            }
            None => Ok(()),
        }
    }

    /// Leaves the list of tasks, unless a step has come.
    fn retire(&self) -> bool {
        let mut tasks = self.groups.tasks.lock();
        self.inbox.is_empty() && tasks.remove(&self.key).is_some()
    }
}
