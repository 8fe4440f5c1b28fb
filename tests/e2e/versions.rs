//! Every advertised version of every API is answered, whether the request succeeds or fails.

use std::collections::BTreeSet;

use kafka_protocol::messages::*;
use kafka_protocol::protocol::Request;

use crate::support::client::{fetch_request, produce_request, text};
use crate::support::transaction::Transactional;
use crate::support::{Client, NewBatch, Wings};

struct Sweep {
    client: Client,
    advertised: Vec<api_versions_response::ApiVersion>,
    done: BTreeSet<i16>,
}

impl Sweep {
    /// The client panics unless each response comes and decodes whole.
    fn all<R: Request>(&mut self, request: impl Fn(i16) -> R) {
        let api = self.advertised.iter().find(|api| api.api_key == R::KEY).unwrap();
        for version in api.min_version.max(R::VERSIONS.min)..=api.max_version {
            self.client.call(&request(version), version);
        }
        self.done.insert(R::KEY);
    }

    /// Asks about the topic, the group and the transactional id called `name`.
    fn topics(&mut self, name: &str) {
        let id = self.client.metadata(name, false).topic_id;
        self.all(|_| produce_request(name, 0, NewBatch::of(["a"]).encode()));
        self.all(|_| fetch_request(name, &[(0, 0)], 100));
        self.all(|_| {
            let partitions = vec![list_offsets_request::ListOffsetsPartition::default()];
            ListOffsetsRequest::default().with_topics(vec![
                list_offsets_request::ListOffsetsTopic::default()
                    .with_name(text(name))
                    .with_partitions(partitions),
            ])
        });
        self.all(|_| {
            MetadataRequest::default().with_topics(Some(vec![
                metadata_request::MetadataRequestTopic::default()
                    .with_name(Some(text(name)))
                    .with_topic_id(id),
            ]))
        });
        self.all(|_| {
            let topic = delete_records_request::DeleteRecordsTopic::default().with_name(text(name));
            DeleteRecordsRequest::default().with_topics(vec![topic.with_partitions(vec![Default::default()])])
        });
        self.all(|_| {
            let topic =
                offset_for_leader_epoch_request::OffsetForLeaderTopic::default().with_topic(text(name));
            OffsetForLeaderEpochRequest::default()
                .with_topics(vec![topic.with_partitions(vec![Default::default()])])
        });
        self.all(|_| {
            DescribeProducersRequest::default().with_topics(vec![
                describe_producers_request::TopicRequest::default()
                    .with_name(text(name))
                    .with_partition_indexes(vec![0]),
            ])
        });
        self.all(|_| {
            DescribeTopicPartitionsRequest::default().with_topics(vec![
                describe_topic_partitions_request::TopicRequest::default().with_name(text(name)),
            ])
        });
        self.all(|_| DescribeLogDirsRequest::default().with_topics(None));
        self.all(|_| {
            CreatePartitionsRequest::default().with_topics(vec![
                create_partitions_request::CreatePartitionsTopic::default()
                    .with_name(text(name))
                    .with_count(2)
                    .with_assignments(None),
            ])
        });
    }

    fn configs(&mut self, name: &str) {
        self.all(|version| {
            let resource = describe_configs_request::DescribeConfigsResource::default()
                .with_resource_type(2)
                .with_resource_name(text(name));
            DescribeConfigsRequest::default()
                .with_resources(vec![resource])
                .with_include_synonyms(true)
                .with_include_documentation(version >= 3)
        });
        self.all(|_| {
            AlterConfigsRequest::default().with_resources(vec![
                alter_configs_request::AlterConfigsResource::default()
                    .with_resource_type(2)
                    .with_resource_name(text(name)),
            ])
        });
        self.all(|_| {
            let resource =
                incremental_alter_configs_request::AlterConfigsResource::default().with_resource_type(2);
            IncrementalAlterConfigsRequest::default()
                .with_resources(vec![resource.with_resource_name(text(name))])
        });
    }

    fn groups(&mut self, name: &str) {
        self.all(|version| match version {
            ..4 => FindCoordinatorRequest::default().with_key(text(name)),
            _ => FindCoordinatorRequest::default().with_coordinator_keys(vec![text(name)]),
        });
        self.all(|_| {
            let topic = offset_commit_request::OffsetCommitRequestTopic::default().with_name(text(name));
            OffsetCommitRequest::default()
                .with_group_id(text(name))
                .with_topics(vec![topic.with_partitions(vec![Default::default()])])
        });
        self.all(|version| match version {
            ..8 => {
                let topic = offset_fetch_request::OffsetFetchRequestTopic::default().with_name(text(name));
                OffsetFetchRequest::default()
                    .with_group_id(text(name))
                    .with_topics(Some(vec![topic.with_partition_indexes(vec![0])]))
            }
            _ => OffsetFetchRequest::default().with_groups(vec![
                offset_fetch_request::OffsetFetchRequestGroup::default()
                    .with_group_id(text(name))
                    .with_topics(None),
            ]),
        });
        self.all(|_| OffsetDeleteRequest::default().with_group_id(text(name)));
        self.all(|_| HeartbeatRequest::default().with_group_id(text(name)));
        self.all(|_| SyncGroupRequest::default().with_group_id(text(name)));
        self.all(|version| {
            LeaveGroupRequest::default()
                .with_group_id(text(name))
                .with_members(vec![Default::default(); usize::from(version >= 3)])
        });
        self.all(|_| DescribeGroupsRequest::default().with_groups(vec![text(name)]));
        self.all(|_| {
            let join =
                ConsumerGroupHeartbeatRequest::default().with_group_id(text(name)).with_member_id(text("m"));
            join.with_rebalance_timeout_ms(1000)
                .with_subscribed_topic_names(Some(vec![text(name)]))
                .with_topic_partitions(Some(vec![]))
        });
        self.all(|_| ConsumerGroupDescribeRequest::default().with_group_ids(vec![text(name)]));
        self.all(|_| ListGroupsRequest::default());
        self.all(|_| DeleteGroupsRequest::default().with_groups_names(vec![text(name)]));
    }

    /// A static member joins a group of its own in each version that can say so, and a dynamic one otherwise.
    fn joins(&mut self, session_timeout_ms: i32) {
        self.all(|version| {
            JoinGroupRequest::default()
                .with_group_id(text(&format!("joined-{version}")))
                .with_session_timeout_ms(session_timeout_ms)
                .with_rebalance_timeout_ms(1)
                .with_group_instance_id((version >= 5).then(|| text("i")))
                .with_protocol_type(text("p"))
                .with_protocols(vec![
                    join_group_request::JoinGroupRequestProtocol::default().with_name(text("n")),
                ])
        });
        self.all(|_| DescribeGroupsRequest::default().with_groups(vec![text("joined-5")]));
    }

    fn transactions(&mut self, name: &str) {
        self.all(|_| DescribeTransactionsRequest::default().with_transactional_ids(vec![text(name)]));
        self.all(|_| ListTransactionsRequest::default());
        self.all(|_| {
            let topic = add_partitions_to_txn_request::AddPartitionsToTxnTopic::default()
                .with_name(text(name))
                .with_partitions(vec![0]);
            AddPartitionsToTxnRequest::default()
                .with_v3_and_below_transactional_id(text(name))
                .with_v3_and_below_topics(vec![topic])
        });
        self.all(|_| AddOffsetsToTxnRequest::default().with_transactional_id(text(name)));
        self.all(|_| {
            let topic =
                txn_offset_commit_request::TxnOffsetCommitRequestTopic::default().with_name(text(name));
            let request =
                TxnOffsetCommitRequest::default().with_transactional_id(text(name)).with_group_id(text("x"));
            request.with_topics(vec![topic.with_partitions(vec![Default::default()])])
        });
        self.all(|_| EndTxnRequest::default().with_transactional_id(text(name)));
        self.all(|_| {
            InitProducerIdRequest::default()
                .with_transactional_id(Some(text(name)))
                .with_transaction_timeout_ms(1000)
        });
    }
}

#[test]
fn every_advertised_version_is_answered() {
    let wings = Wings::start_with(&["--auto-create-topics", "false"]);
    wings.create_topic("known", 1, &[]);
    let mut client = wings.client();
    Transactional::init(&mut client, "known", false, 60_000)
        .write(&mut client, "known", 0, NewBatch::of(["a"]))
        .unwrap();
    let advertised = client.call(&ApiVersionsRequest::default(), 0).api_keys;
    let mut sweep = Sweep { client, advertised, done: BTreeSet::new() };
    for name in ["known", "unknown", ""] {
        sweep.topics(name);
        sweep.configs(name);
        sweep.groups(name);
        sweep.transactions(name);
    }
    [60_000, 0].into_iter().for_each(|session_timeout_ms| sweep.joins(session_timeout_ms));
    sweep.all(|_| {
        ApiVersionsRequest::default()
            .with_client_software_name(text("a"))
            .with_client_software_version(text("1"))
    });
    sweep.all(|_| DescribeClusterRequest::default());
    for _ in ["new", "again"] {
        let topic = create_topics_request::CreatableTopic::default()
            .with_num_partitions(1)
            .with_replication_factor(1);
        sweep.all(|version| {
            CreateTopicsRequest::default()
                .with_topics(vec![topic.clone().with_name(text(&format!("t{}", version - 1)))])
        });
    }
    for _ in ["there", "gone"] {
        sweep.all(|version| match (text(&format!("t{version}")), version) {
            (name, ..6) => DeleteTopicsRequest::default().with_topic_names(vec![name]),
            (name, _) => DeleteTopicsRequest::default()
                .with_topics(vec![delete_topics_request::DeleteTopicState::default().with_name(Some(name))]),
        });
    }
    assert_eq!(sweep.done, sweep.advertised.iter().map(|api| api.api_key).collect());
}
