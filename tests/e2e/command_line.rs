//! The commands that talk to a broker, and its HTTP port.

use std::io::{Read, Write};

use crate::support::process::{command, free_address};
use crate::support::{NewBatch, ORDER_SCHEMA, Wings};

#[test]
fn topics_and_views_are_created_listed_described_and_deleted() {
    let wings = Wings::start();
    wings.create_typed_topic(
        "a.b",
        &format!("\u{feff}{}", ORDER_SCHEMA.replace('\n', "\r\n")),
        &["--partitions", "2"],
    );
    wings.create_view("v", "a.b", "-amount < -1");
    wings.client().produce("a.b", 1, &NewBatch::of([r#"{"id": 1}"#])).unwrap();
    assert_eq!(
        wings.run(&["topic", "list"]),
        "topic a.b: 2 partitions, schema id 1\nview v: a.b where -amount < -1\n"
    );
    let described = wings.run(&["topic", "describe", "a.b"]);
    assert!(described.contains("wings.schema.mode=enforce"), "{described}");
    assert_eq!(
        described.lines().last().unwrap().split_whitespace().collect::<Vec<_>>(),
        ["1", "0", "0", "1"]
    );
    wings.run(&["topic", "delete", "v"]);
    wings.run(&["topic", "delete", "a.b"]);
    assert_eq!(wings.run(&["topic", "list"]), "");
}

#[test]
fn an_error_names_its_cause_and_sets_the_exit_code() {
    let wings = Wings::start();
    wings.create_typed_topic("t", ORDER_SCHEMA, &[]);
    wings.create_view("v", "t", "id > 1");
    std::fs::write(wings.folder.path().join("broken.json"), "{\n\"type\": }").unwrap();
    let deep = vec!["id"; 5000].join("+") + ">1";
    let cases: [(&[&str], _, _); _] = [
        (&["topic", "create", "t"], 73, "already exists"),
        (&["topic", "create", "u", "--schema", "missing.json"], 66, "missing.json"),
        (&["topic", "create", "u", "--schema", "broken.json"], 65, "line 2"),
        (&["topic", "create", "u", "--schema", "order.avsc"], 65, "only JSON Schema"),
        (&["view", "create", "w", "--from", "missing", "--where", "true"], 66, "'missing' does not exist"),
        (&["view", "create", "w", "--from", "t", "--where", "amout > 1"], 65, "amout"),
        (&["view", "create", "w", "--from", "t", "--where", &deep], 65, "nested more than"),
        (&["view", "create", "w", "--from", "v", "--where", "true"], 65, "'v' is a view"),
        (&["topic", "delete", "t"], 73, "has views (v)"),
        (&["topic", "delete", "t/../v"], 65, "not a valid topic name"),
        (&["compact", "missing"], 66, "does not exist"),
    ];
    for (args, code, cause) in cases {
        let output = wings.try_run(args);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(code) && message.contains(cause),
            "{}: {message}",
            output.status
        );
    }
    let output =
        command().args(["topic", "list", "--url", &format!("http://{}", free_address())]).output().unwrap();
    assert!(
        output.status.code() == Some(75) && String::from_utf8_lossy(&output.stderr).contains("wings serve")
    );
}

#[test]
fn a_web_page_cannot_drive_the_broker() {
    let wings = Wings::start();
    let address = wings.url.strip_prefix("http://").unwrap();
    let status = |headers: &str| {
        let mut socket = std::net::TcpStream::connect(address).unwrap();
        socket
            .write_all(
                format!("GET /v1/topics HTTP/1.1\r\n{headers}\r\nConnection: close\r\n\r\n").as_bytes(),
            )
            .unwrap();
        let mut response = String::new();
        socket.read_to_string(&mut response).unwrap();
        response.split(' ').nth(1).unwrap().to_owned()
    };
    assert_eq!(status("Host: localhost:8081"), "200");
    assert_eq!(status("Host: rebound.invalid:8081"), "403");
    assert_eq!(status(&format!("Host: {address}\r\nOrigin: http://page.invalid")), "403");
}
