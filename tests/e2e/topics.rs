//! Metadata and administration over the Kafka protocol.

use std::io::Write;

use kafka_protocol::messages::alter_configs_request::AlterConfigsResource;
use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::*;

use crate::support::client::{fetch_request, frame, text};
use crate::support::{Client, Code, NewBatch, ORDER_SCHEMA, Wings, outcome};

fn create(
    client: &mut Client,
    name: &str,
    partitions: i32,
    configs: &[(&str, &str)],
) -> Result<i32, (Code, String)> {
    let config =
        |&(name, value)| CreatableTopicConfig::default().with_name(text(name)).with_value(Some(text(value)));
    let topic = CreatableTopic::default()
        .with_name(text(name))
        .with_num_partitions(partitions)
        .with_replication_factor(3);
    let topic = topic.with_configs(configs.iter().map(config).collect());
    let created = client.call(&CreateTopicsRequest::default().with_topics(vec![topic]), 7).topics.remove(0);
    let message = created.error_message.as_deref().unwrap_or_default();
    outcome(created.error_code).map(|()| created.num_partitions).map_err(|code| (code, message.into()))
}

fn delete(client: &mut Client, names: &[&str]) -> Vec<Result<(), Code>> {
    let request =
        DeleteTopicsRequest::default().with_topic_names(names.iter().map(|name| text(name)).collect());
    client.call(&request, 5).responses.iter().map(|result| outcome(result.error_code)).collect()
}

#[test]
fn an_api_versions_from_the_future_is_answered_in_version_0() {
    let wings = Wings::start();
    let mut client = wings.client();
    let mut bytes = frame(&ApiVersionsRequest::default(), 3, 1);
    bytes[7] = 99;
    client.socket.write_all(&bytes).unwrap();
    let response = client.receive::<ApiVersionsRequest>(0);
    assert_eq!(
        (outcome(response.error_code), response.api_keys[0].api_key),
        (Err(Code::UnsupportedVersion), 18)
    );

    client.socket.write_all(&frame(&ApiVersionsRequest::default(), 0, 2)).unwrap();
    let produce = client.receive::<ApiVersionsRequest>(0).api_keys.remove(0);
    assert_eq!((produce.api_key, produce.min_version), (0, 0));
}

#[test]
fn topics_are_created_on_first_use_only_if_both_sides_allow_it() {
    let wings = Wings::start_with(&["--default-partitions", "3"]);
    let mut client = wings.client();
    assert_eq!(outcome(client.metadata("t", false).error_code), Err(Code::UnknownTopicOrPartition));
    assert_eq!(outcome(client.metadata("../t", true).error_code), Err(Code::InvalidTopicException));
    assert_eq!(client.metadata("t", true).partitions.len(), 3);
    for version in 0..=13 {
        let all =
            client.call(&MetadataRequest::default().with_topics((version == 0).then(Vec::new)), version);
        assert_eq!((all.topics.len(), all.brokers.len()), (1, 1));
    }
    let strict = Wings::start_with(&["--auto-create-topics", "false"]);
    assert_eq!(outcome(strict.client().metadata("t", true).error_code), Err(Code::UnknownTopicOrPartition));
}

#[test]
fn a_recreated_topic_is_a_new_one() {
    let wings = Wings::start();
    let mut client = wings.client();
    let old = client.metadata("t", true).topic_id;
    client.produce("t", 0, &NewBatch::of(["old"])).unwrap();
    assert_eq!(client.values("t"), ["old"]);
    assert_eq!(delete(&mut client, &["t"]), [Ok(())]);
    assert_ne!(client.metadata("t", true).topic_id, old);
    assert_eq!(client.produce("t", 0, &NewBatch::of(["new"])), Ok(0));
    assert_eq!(client.values("t"), ["new"]);

    let mut request = fetch_request("t", &[(0, 0)], 1000);
    request.topics[0].topic_id = old;
    assert_eq!(
        outcome(client.call(&request, 16).responses[0].partitions[0].error_code),
        Err(Code::UnknownTopicId)
    );
}

#[test]
fn a_bad_topic_is_refused_with_the_cause() {
    let wings = Wings::start();
    let mut client = wings.client();
    assert_eq!(create(&mut client, "t", 2, &[]), Ok(2));
    let view = |predicate| [("wings.view.from", "t"), ("wings.view.where", predicate)];
    let cases: [(_, _, &[_], _, _); _] = [
        ("t", 1, &[], Code::TopicAlreadyExists, "already exists"),
        ("a b", 1, &[], Code::InvalidTopicException, "not a valid topic name"),
        ("u", 0, &[], Code::InvalidPartitions, "not 0"),
        ("u", 100_001, &[], Code::InvalidPartitions, "1 to 100000"),
        ("u", 1, &[("colour", "red")], Code::InvalidConfig, "colour"),
        ("u", 1, &[("retention.ms", "7d")], Code::InvalidConfig, "7d"),
        ("u", 1, &[("wings.schema.subject", "nothing")], Code::InvalidConfig, "no such subject"),
        ("u", 1, &[("wings.schema.mode", "enforce")], Code::InvalidConfig, "has no schema"),
        ("u", -1, &[("wings.view.from", "t")], Code::InvalidConfig, "wings.view.where"),
        ("u", -1, &view("amount > 1"), Code::InvalidConfig, "amount"),
        ("u", 3, &view("true"), Code::InvalidConfig, "2 partitions"),
    ];
    for (name, partitions, configs, code, cause) in cases {
        let (refused, message) = create(&mut client, name, partitions, configs).unwrap_err();
        assert!(refused == code && message.contains(cause), "{refused:?}: {message}");
    }
}

#[test]
fn an_admin_client_makes_typed_topics_and_views_through_configs() {
    let wings = Wings::start();
    wings.create_typed_topic("orders", ORDER_SCHEMA, &[]);
    let mut client = wings.client();
    assert_eq!(create(&mut client, "t", 2, &[("wings.schema.subject", "orders-value")]), Ok(2));
    assert_eq!(
        create(&mut client, "v", -1, &[("wings.view.from", "t"), ("wings.view.where", "id > 1")]),
        Ok(2)
    );
    assert_eq!(client.produce("t", 0, &NewBatch::of(["{}"])), Err(Code::InvalidRecord));
    client.produce("t", 0, &NewBatch::of([r#"{"id":1}"#, r#"{"id":2}"#])).unwrap();
    assert_eq!(client.values("v"), [r#"{"id":2}"#]);

    let keys = ["retention.ms", "wings.schema.mode"].map(text).into();
    let resource = DescribeConfigsResource::default().with_resource_type(2).with_resource_name(text("t"));
    let request =
        DescribeConfigsRequest::default().with_resources(vec![resource.with_configuration_keys(Some(keys))]);
    for version in 1..=4 {
        let configs = client.call(&request, version).results.remove(0).configs;
        let found: Vec<_> =
            configs.iter().map(|config| (config.value.as_deref(), config.config_source)).collect();
        assert_eq!(found, [(Some("-1"), 5), (Some("enforce"), 1)]);
    }

    assert_eq!(delete(&mut client, &["t"]), [Err(Code::PolicyViolation)]);
    assert_eq!(delete(&mut client, &["t", "v"]), [Ok(()), Ok(())]);
}

#[test]
fn a_view_follows_its_sources_partitions_and_keeps_its_definition() {
    let wings = Wings::start();
    wings.create_typed_topic("t", ORDER_SCHEMA, &[]);
    wings.create_view("v", "t", "id > 1");
    let mut client = wings.client();
    let mut grow = |name| {
        let topics =
            vec![CreatePartitionsTopic::default().with_name(text(name)).with_count(3).with_assignments(None)];
        outcome(client.call(&CreatePartitionsRequest::default().with_topics(topics), 3).results[0].error_code)
    };
    assert_eq!([grow("v"), grow("t")], [Err(Code::InvalidTopicException), Ok(())]);
    client.produce("t", 2, &NewBatch::of([r#"{"id":2}"#])).unwrap();
    assert_eq!(client.read("v", 2, 0).len(), 1);

    for (topic, name, value) in [
        ("v", "wings.view.where", "true"),
        ("v", "retention.ms", "1"),
        ("t", "wings.view.from", "v"),
        ("t", "wings.schema.subject", "s"),
    ] {
        assert_eq!(client.set_config(topic, name, value), Err(Code::InvalidConfig), "{name}");
    }
    // A tool that replaces all configs has never heard of Wings's own.
    let resources = ["t", "v"]
        .map(|name| AlterConfigsResource::default().with_resource_type(2).with_resource_name(text(name)));
    let replaced = client.call(&AlterConfigsRequest::default().with_resources(resources.into()), 2);
    assert!(replaced.responses.iter().all(|response| response.error_code == 0));
    assert_eq!(client.produce("t", 0, &NewBatch::of(["{}"])), Err(Code::InvalidRecord));
    client.set_config("t", "wings.schema.mode", "observe").unwrap();
    assert_eq!(client.produce("t", 0, &NewBatch::of(["{}"])), Ok(0));
    assert_eq!(client.values("v"), [""; 0]);
}
