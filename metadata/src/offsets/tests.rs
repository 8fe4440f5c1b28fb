use std::collections::HashMap;

use crate::testing::Fixture;
use crate::*;

/// A group with one partition, and the transactional producers "a" and "b".
struct Group {
    f: Fixture,
    fence: GroupFence,
    producers: HashMap<&'static str, ProducerEpoch>,
}

impl Group {
    async fn new() -> Self {
        let f = Fixture::new(1).await;
        let summary = GroupSummary { state: "s".into(), group_type: "t".into(), protocol_type: "p".into() };
        let fence = f.metadata.save_group(f.namespace, "g", None, summary, &()).await.unwrap();
        let mut group = Self { f, fence, producers: HashMap::new() };
        for id in ["a", "b"] {
            group.run(id, Operation::Init { timeout_ms: 1000, recovering: None }).await;
        }
        group
    }

    async fn run(&mut self, id: &'static str, operation: Operation) {
        let progress = self.f.lane.transaction_step(self.f.namespace, id, operation).await.unwrap();
        assert!(!progress.unfinished);
        self.producers.insert(id, progress.producer.unwrap());
    }

    fn offset(&self, offset: i64) -> CommittedOffset {
        CommittedOffset {
            partition: self.f.partition(0),
            offset,
            metadata: "".into(),
            committed_ms: 0,
            expires_ms: None,
        }
    }

    /// Commits an offset, alone or in the transaction of `id`.
    async fn send(&self, id: Option<&str>, offset: i64) {
        let write = id.map(|id| (TransactionalWrite { id: id.into(), number: None }, self.producers[id]));
        let transaction = write.as_ref().map(|(write, producer)| (write, *producer));
        self.f
            .metadata
            .commit_offsets(self.f.namespace, self.fence, &[self.offset(offset)], transaction)
            .await
            .unwrap();
    }

    async fn end(&mut self, id: &'static str, commit: bool) {
        self.run(id, Operation::End { producer: self.producers[id], commit, number: None }).await;
    }

    /// The offset, and whether it is unstable.
    async fn read(&self) -> (Option<i64>, bool) {
        let GroupOffsets { committed, unstable } =
            self.f.metadata.offsets(self.fence.id, None).await.unwrap();
        (committed.values().next().map(|stored| stored.offset), !unstable.is_empty())
    }
}

#[tokio::test]
async fn the_later_write_wins_whichever_transaction_commits_last() {
    for (ends, expected) in
        [([("b", true), ("a", true)], 9), ([("a", true), ("b", true)], 9), ([("b", false), ("a", true)], 5)]
    {
        let mut g = Group::new().await;
        g.send(Some("a"), 5).await;
        g.send(Some("b"), 9).await;
        for (id, commit) in ends {
            g.end(id, commit).await;
        }
        assert_eq!(g.read().await, (Some(expected), false));
    }
}

#[tokio::test]
async fn a_plain_commit_wins_only_over_what_was_sent_before_it() {
    let mut g = Group::new().await;
    g.send(Some("a"), 5).await;
    g.send(None, 3).await;
    assert_eq!(g.read().await, (Some(3), true));
    g.send(Some("b"), 1).await;
    g.end("a", true).await;
    assert_eq!(g.read().await, (Some(3), true));
    g.end("b", true).await;
    assert_eq!(g.read().await, (Some(1), false));
}

#[tokio::test]
async fn deleting_an_offset_takes_the_pending_ones_along() {
    for stored in [false, true] {
        let mut g = Group::new().await;
        if stored {
            g.send(None, 10).await;
        }
        g.send(Some("a"), 20).await;
        g.send(Some("b"), 21).await;
        g.f.metadata.delete_offsets(g.fence, &[g.f.partition(0)]).await.unwrap();
        assert_eq!(g.read().await, (None, false));
        g.send(Some("b"), 30).await;
        g.end("a", true).await;
        assert_eq!(g.read().await, (None, true));
        g.end("b", true).await;
        assert_eq!(g.read().await, (Some(30), false));
    }
}

#[tokio::test]
async fn an_offset_that_has_changed_or_is_about_to_does_not_expire() {
    let mut g = Group::new().await;
    let expire = async |g: &Group, offset| {
        g.f.metadata.expire_offsets(g.fence, &[g.offset(offset)]).await.unwrap();
        g.read().await
    };
    g.send(None, 1).await;
    g.send(Some("a"), 2).await;
    assert_eq!(expire(&g, 1).await, (Some(1), true));
    g.end("a", true).await;
    assert_eq!(expire(&g, 1).await, (Some(2), false));
    assert_eq!(expire(&g, 2).await, (None, false));
}
