//! Membership. Brokers register and heartbeat in the metadata store, and each judges the others.
//!
//! Silence is counted in reads of the store that showed no new heartbeat, and not in time. So neither a
//! wrong clock, nor an outage of the store, nor the reader's own pause makes another broker look dead.

mod members;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use members::{BrokerInfo, Member, Members, Role};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, watch};
use tokio::time::Instant;

use crate::txn::Txn;
use crate::{Metadata, Result, Session, SessionId, keys, session};

const HEARTBEAT: Duration = Duration::from_millis(500);
const SUSPECT_AFTER: u32 = 6;
const DEAD_AFTER: u32 = 30;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct BrokerRecord {
    node: i32,
    session: SessionId,
    /// Which process it is.
    origin: u64,
    info: BrokerInfo,
    beats: u64,
    leaving: bool,
}

impl BrokerRecord {
    /// Fences it: nothing that it has uploaded or begun can be committed after this.
    fn remove(&self, txn: &Txn) {
        txn.clear(keys::brokers().key(self.node));
        session::close(txn, self.session);
    }
}

/// This broker's place among the others.
pub struct Cluster {
    metadata: Metadata,
    session: Arc<Session>,
    info: BrokerInfo,
    leaving: AtomicBool,
    members: watch::Sender<Arc<Members>>,
    /// By session, the last count of heartbeats and how many reads have shown it again.
    silence: Mutex<HashMap<SessionId, (u64, u32)>>,
    /// When it last heartbeat or noted an absence, and how many it has noted.
    presence: parking_lot::Mutex<(Instant, u64)>,
}

impl Cluster {
    /// Registers a broker under the lowest free node id, and opens its session.
    pub async fn join(metadata: Metadata, info: BrokerInfo) -> Result<Arc<Self>> {
        let own = register(&metadata, &info).await?;
        let members = Members { own: own.node, all: Vec::new(), since: Instant::now() };
        let cluster = Self {
            session: Arc::new(Session::new(metadata.clone(), own.session)),
            metadata,
            info,
            leaving: AtomicBool::new(false),
            members: watch::Sender::new(Arc::new(members)),
            silence: Mutex::default(),
            presence: (Instant::now(), 0).into(),
        };
        cluster.beat().await?;
        Ok(Arc::new(cluster))
    }

    pub fn session(&self) -> &Arc<Session> {
        &self.session
    }

    pub fn members(&self) -> Arc<Members> {
        self.members.borrow().clone()
    }

    /// Fires when the members change, and when this broker has had to register again.
    pub fn subscribe(&self) -> watch::Receiver<Arc<Members>> {
        self.members.subscribe()
    }

    /// A number that changes when this broker has been silent for so long, paused or cut off, that
    /// others may have done its work.
    pub fn absences(&self) -> u64 {
        let (since, count) = &mut *self.presence.lock();
        if self.metadata.is_shared() && since.elapsed() >= HEARTBEAT * (SUSPECT_AFTER - 1) {
            (*since, *count) = (Instant::now(), *count + 1);
        }
        *count
    }

    /// Heartbeats, if there can be anyone to hear it. Never returns.
    pub async fn run(&self) {
        while self.metadata.is_shared() {
            tokio::time::sleep(HEARTBEAT).await;
            if let Err(error) = self.beat().await {
                tracing::warn!(%error, "cannot heartbeat");
            }
        }
        std::future::pending().await
    }

    /// Has the other brokers take over this one's work, and waits until they have heard. A broker with
    /// no one to hand over to goes on serving.
    pub async fn begin_leaving(&self) -> Result<()> {
        let members = self.members();
        if members.all.iter().any(|member| member.node != members.own && member.is_alive()) {
            self.leaving.store(true, Ordering::Relaxed);
            self.beat().await?;
            tokio::time::sleep(2 * HEARTBEAT).await;
        }
        Ok(())
    }

    /// Gives up the node id and closes the session.
    pub async fn leave(&self) -> Result<()> {
        self.metadata
            .transact(|txn| async move {
                self.own_record(&txn).await?.inspect(|record| record.remove(&txn));
                Ok(())
            })
            .await
    }

    async fn own_record(&self, txn: &Txn) -> Result<Option<BrokerRecord>> {
        let record = txn.get::<BrokerRecord>(keys::brokers().key(self.members().own)).await?;
        Ok(record.filter(|record| record.session == self.session.id()))
    }

    /// One heartbeat, and one look at the others.
    async fn beat(&self) -> Result<()> {
        let silence = &mut *self.silence.lock().await;
        let leaving = self.leaving.load(Ordering::Relaxed);
        let beat = |txn: Txn| async move {
            let Some(record) = self.own_record(&txn).await? else { return Ok(false) };
            txn.put(
                keys::brokers().key(record.node),
                &BrokerRecord { beats: record.beats + 1, leaving, ..record },
            );
            Ok(true)
        };
        if !self.metadata.transact(beat).await? {
            tracing::warn!("this broker was taken for dead, or another has its address; it registers again");
            let own = register(&self.metadata, &self.info).await?;
            self.session.renew(own.session);
            self.publish(own.node, self.members().all.clone());
        }

        self.absences();
        self.presence.lock().0 = Instant::now();

        let records: Vec<BrokerRecord> = self.metadata.scan_values(keys::brokers().all()).await?;
        let missed = |record: &BrokerRecord| {
            silence
                .get(&record.session)
                .filter(|(beats, _)| *beats == record.beats)
                .map_or(0, |(_, missed)| missed + 1)
        };
        *silence = records.iter().map(|record| (record.session, (record.beats, missed(record)))).collect();
        let mut all = Vec::new();
        for record in records {
            let (_, missed) = silence[&record.session];
            if missed < DEAD_AFTER || !self.remove_if_unchanged(&record).await? {
                all.push(Member {
                    node: record.node,
                    info: record.info,
                    suspect: missed >= SUSPECT_AFTER,
                    leaving: record.leaving,
                });
            }
        }
        let members = self.members();
        if members.all != all {
            self.publish(members.own, all);
        }
        Ok(())
    }

    fn publish(&self, own: i32, all: Vec<Member>) {
        if self.metadata.is_shared() {
            let alive: Vec<i32> =
                all.iter().filter(|member| member.is_alive()).map(|member| member.node).collect();
            tracing::info!(node = own, ?alive, "the cluster's members have changed");
        }
        self.members.send_replace(Arc::new(Members { own, all, since: Instant::now() }));
    }

    async fn remove_if_unchanged(&self, record: &BrokerRecord) -> Result<bool> {
        self.metadata
            .transact(|txn| async move {
                let stored = txn.get::<BrokerRecord>(keys::brokers().key(record.node)).await?;
                Ok(stored.filter(|stored| stored == record).inspect(|stored| stored.remove(&txn)).is_some())
            })
            .await
    }
}

/// A broker that had the same addresses, or the same store of its own, is this one's crashed past.
async fn register(metadata: &Metadata, info: &BrokerInfo) -> Result<BrokerRecord> {
    let is_past = |record: &BrokerRecord| {
        let same_addresses = !info.addresses.is_empty() && record.info.addresses == info.addresses;
        same_addresses || record.origin == metadata.origin || !metadata.is_shared()
    };
    metadata
        .transact(|txn| async move {
            let records = txn.values::<BrokerRecord>(keys::brokers().all(), usize::MAX);
            let (records, session) = tokio::try_join!(records, session::open(&txn))?;
            let (past, others): (Vec<_>, Vec<_>) = records.into_iter().partition(is_past);
            past.iter().for_each(|record| record.remove(&txn));
            let is_free = |node: &i32| others.iter().all(|other| other.node != *node);
            let node =
                past.iter().map(|record| record.node).chain(1..).find(is_free).expect("ids do not run out");
            let record = BrokerRecord {
                node,
                session,
                origin: metadata.origin,
                info: info.clone(),
                beats: 0,
                leaving: false,
            };
            txn.put(keys::brokers().key(node), &record);
            Ok(record)
        })
        .await
}
