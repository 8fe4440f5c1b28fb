//! Starting, stopping, and being reached.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use kafka_protocol::messages::{FetchRequest, MetadataRequest};
use rustix::process::Signal;

use crate::support::client::{FETCH_VERSION, PRODUCE_VERSION, fetch_request, produce_request};
use crate::support::process::{command, free_address};
use crate::support::{Client, NewBatch, Wings, eventually, noise, rd};

/// The exit code and the message of a `wings serve` that must not start.
fn refusal(data: &std::path::Path, args: &[&str]) -> (i32, String) {
    let output = command()
        .args(["serve", "--http-listen", "127.0.0.1:0", "--data-dir"])
        .arg(data)
        .args(args)
        .output()
        .unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}

fn advertised(address: &str) -> String {
    let broker = Client::connect(address).call(&MetadataRequest::default(), 12).brokers.remove(0);
    format!("{}:{}", broker.host, broker.port)
}

/// Forwards connections to `target`, and counts the bytes that clients send.
fn forward(listener: TcpListener, target: String) -> Arc<AtomicUsize> {
    let sent = Arc::new(AtomicUsize::new(0));
    let pump = |from: &TcpStream, to: &TcpStream, count: Arc<AtomicUsize>| {
        let (mut from, mut to) = (BufReader::new(from.try_clone().unwrap()), to.try_clone().unwrap());
        std::thread::spawn(move || {
            while let Ok(bytes @ [_, ..]) = from.fill_buf() {
                let len = bytes.len();
                count.fetch_add(len, Ordering::Relaxed);
                let _ = to.write_all(bytes);
                from.consume(len);
            }
            let _ = to.shutdown(std::net::Shutdown::Write);
        });
    };
    let counted = sent.clone();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let Ok(broker) = TcpStream::connect(&target) else { return };
            pump(&client, &broker, counted.clone());
            pump(&broker, &client, Arc::default());
        }
    });
    sent
}

#[test]
fn each_listener_advertises_its_own_address() {
    let forwarder = TcpListener::bind("127.0.0.1:0").unwrap();
    let (outside, second) = (forwarder.local_addr().unwrap().to_string(), free_address());
    let wings = Wings::start_with(&[
        "--listen",
        &second,
        "--advertise",
        "inside.invalid:9092",
        "--advertise",
        &outside,
    ]);
    let forwarded = forward(forwarder, second);
    assert_eq!(advertised(&wings.address), "inside.invalid:9092");
    assert_eq!(advertised(&outside), outside);

    let (producer, value) = (rd::producer(&outside, &[]), noise(100_000));
    rd::send(&producer, "t", "key", &value);
    let delivered = rd::flush(&producer).remove(0).unwrap();
    assert!(forwarded.load(Ordering::Relaxed) > value.len());
    assert!(rd::consume(&outside, "t") == [delivered]);
}

#[test]
fn a_wildcard_address_is_never_advertised() {
    let reached = free_address();
    let wildcard = reached.replace("127.0.0.1", "0.0.0.0");
    let wings = Wings::start_embedded(&["--listen", &wildcard]);
    assert_eq!(advertised(&reached), reached);

    let data = wings.folder.path().join("other");
    let (code, message) = refusal(&data, &["--listen", "127.0.0.1:0", "--advertise", &wildcard]);
    assert!(code == 78 && message.contains("cannot advertise 0.0.0.0"), "{message}");
    let (code, message) =
        refusal(&data, &["--listen", "127.0.0.1:0,127.0.0.1:0", "--advertise", "a.invalid:1"]);
    assert!(code == 78 && message.contains("in pairs"), "{message}");
    let (code, message) = refusal(&data, &["--listen", &wings.address]);
    assert!(code == 78 && message.contains(&format!("cannot listen on {}", wings.address)), "{message}");
}

#[test]
fn settings_that_cannot_make_a_cluster_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let store = folder.path().join("store").display().to_string();
    let database = format!("fdb://{}/missing.cluster", folder.path().display());
    let cause = if cfg!(feature = "foundationdb") { "missing.cluster" } else { "--features foundationdb" };
    let cases: [(&[&str], &str); 5] = [
        (&["--metadata", &database], "needs a --store"),
        (&["--metadata", &database, "--store", &store], cause),
        (&["--roles", "query"], "--roles needs --metadata"),
        (&["--store", "ftp://127.0.0.1/x"], "is not a store"),
        (&["--store", "file://key:hush@localhost/x"], "credentials in the environment"),
    ];
    for (args, cause) in cases {
        let (code, message) = refusal(folder.path(), &[args, &["--listen", "127.0.0.1:0"]].concat());
        assert!(
            code == 78 && message.contains(cause) && !message.contains("hush"),
            "{args:?}: {code}, {message}"
        );
    }
}

#[test]
fn sigterm_answers_what_was_read_and_exits_0() {
    let mut wings = Wings::start();
    wings.create_topic("t", 2, &[]);
    let (mut producer, mut consumer) = (wings.client(), wings.client());
    consumer.send(
        &fetch_request("t", &[(1, 0)], 1000).with_min_bytes(1).with_max_wait_ms(3_600_000),
        FETCH_VERSION,
    );
    for _ in 0..100 {
        producer.send(&produce_request("t", 0, NewBatch::of([noise(50_000)]).encode()), PRODUCE_VERSION);
    }
    eventually("some are committed", || wings.describe("t")["offsets"][0]["end"] != 0);
    assert_eq!(wings.stop(Signal::TERM).code(), Some(0));
    assert_eq!(consumer.receive::<FetchRequest>(FETCH_VERSION).responses[0].partitions[0].error_code, 0);

    wings.resume();
    let stored = wings.client().read("t", 0, 0).len() as i64;
    assert!((0..stored).all(|offset| producer.receive_produced(PRODUCE_VERSION).base_offset == offset));
    assert!(producer.is_closed());
}

#[test]
fn a_folder_in_use_or_without_its_metadata_is_refused() {
    let mut wings = Wings::start_embedded(&[]);
    wings.create_topic("t", 1, &[]);
    let (code, message) = refusal(&wings.data(), &["--listen", &wings.address]);
    assert!(code == 78 && message.contains("another Wings process is using"), "{message}");
    assert_eq!(wings.client().produce("t", 0, &NewBatch::of([noise(100_000)])), Ok(0));

    wings.stop(Signal::TERM);
    std::fs::remove_dir_all(wings.data().join("metadata")).unwrap();
    let (code, message) = refusal(&wings.data(), &["--listen", "127.0.0.1:0"]);
    assert!(code == 78 && message.contains("belongs to other metadata"), "{message}");
    assert_eq!(wings.files("folios").len(), 1);
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let (file, [in_file, in_variable, in_flag]) =
        (folder.path().join("wings.toml"), [(); 3].map(|()| free_address()));
    // As Windows editors save it.
    let settings = format!(
        "\u{feff}listen = [\"{in_file}\"]\r\nhttp_listen = \"127.0.0.1:0\"\r\ndefault-partitions = 5\r\n"
    );
    std::fs::write(&file, settings).unwrap();
    for (variable, flag, expected) in [
        (None, None, &in_file),
        (Some(&in_variable), None, &in_variable),
        (Some(&in_variable), Some(&in_flag), &in_flag),
    ] {
        let mut serve = command();
        serve
            .arg("serve")
            .current_dir(&folder)
            .env("WINGS_CONFIG", &file)
            .envs(variable.map(|address| ("WINGS_LISTEN", address)));
        let mut child = serve
            .args(flag.map(|address| format!("--listen={address}")))
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let first = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let partitions = first
            .strip_prefix("Kafka: ")
            .map(|address| Client::connect(address).metadata("t", true).partitions.len());
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!((first, partitions), (format!("Kafka: {expected}"), Some(5)));
    }
    for (settings, cause) in
        [("lisen = 1", "unknown key \"lisen\""), ("listen = 9092", "not an address"), ("memory = ", "line 1")]
    {
        std::fs::write(&file, settings).unwrap();
        let (code, message) = refusal(folder.path(), &["--config", file.to_str().unwrap()]);
        assert!(code == 78 && message.contains("wings.toml") && message.contains(cause), "{message}");
    }
}
