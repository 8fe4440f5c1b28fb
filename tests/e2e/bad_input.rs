//! Bad requests get an error or a closed connection, and other clients do not notice.

use std::io::Write;
use std::net::Shutdown;

use kafka_protocol::messages::{ApiVersionsRequest, MetadataRequest};

use crate::support::batch::{HEADER_BYTES, sealed};
use crate::support::client::{FETCH_VERSION, LATEST, PRODUCE_VERSION, fetch_request, frame, produce_request};
use crate::support::{Client, Code, Codec, NewBatch, Wings, noise, outcome};

/// A client whose connection must go on working throughout.
struct Bystander(Client, i64);

impl Bystander {
    fn new(wings: &Wings) -> Self {
        wings.create_topic("bystander", 1, &[]);
        wings.create_topic("t", 1, &[]);
        Self(wings.client(), 0)
    }

    #[track_caller]
    fn notices_nothing(&mut self) {
        assert_eq!(self.0.produce("bystander", 0, &NewBatch::of(["fine"])), Ok(self.1));
        assert_eq!(self.0.read("bystander", 0, self.1).len(), 1);
        self.1 += 1;
    }
}

#[test]
fn a_bad_batch_is_refused_and_leaves_nothing() {
    let wings = Wings::start();
    let (mut bystander, mut client) = (Bystander::new(&wings), wings.client());
    let good = NewBatch::of(["a", "b"]).encode();
    let edited = |at: usize, byte: u8| [&good[..at], &[byte], &good[at + 1..]].concat();
    let with_count =
        |count: u8| sealed([&edited(26, count - 1)[..60], &[count], &good[HEADER_BYTES..]].concat());
    let inflating = |codec| NewBatch { codec, ..NewBatch::of([vec![0; (64 << 20) + 1]]) }.encode();
    let cases = [
        (edited(good.len() - 2, b'X'), Code::CorruptMessage, "CRC"),
        (good[..good.len() - 1].into(), Code::CorruptMessage, "cut short"),
        (Vec::new(), Code::CorruptMessage, "cut short"),
        (with_count(3), Code::InvalidRecord, "claims 3 records, but holds 2"),
        (with_count(1), Code::InvalidRecord, "claims 1 records, but holds 2"),
        (sealed(edited(HEADER_BYTES, 0x7e)), Code::InvalidRecord, "record 0 is malformed"),
        (sealed(edited(22, Codec::Gzip as u8)), Code::InvalidRecord, "not valid Gzip"),
        (NewBatch::of([noise(1_048_588)]).encode(), Code::MessageTooLarge, "max.message.bytes is 1048588"),
        (inflating(Codec::Zstd), Code::MessageTooLarge, "inflates to more than 67108864"),
        (inflating(Codec::Lz4), Code::MessageTooLarge, "inflates to more than 67108864"),
    ];
    for (batch, code, reason) in cases {
        let response = client.produce_bytes("t", 0, batch);
        assert_eq!((outcome(response.error_code), response.base_offset), (Err(code), -1), "{reason}");
        assert!(response.error_message.as_ref().unwrap().contains(reason), "{response:?}");
        bystander.notices_nothing();
    }
    assert_eq!(client.list_offset("t", LATEST), Ok((0, -1)));
}

#[test]
fn a_bad_frame_closes_only_its_connection() {
    let wings = Wings::start();
    let mut bystander = Bystander::new(&wings);
    let produce = frame(&produce_request("t", 0, NewBatch::of(["a"]).encode()), PRODUCE_VERSION, 1);
    let metadata = frame(&MetadataRequest::default().with_topics(Some(vec![])), 4, 1);
    let with_length = |length: i32, frame: &[u8]| [&length.to_be_bytes(), &frame[4..]].concat();
    let cases: [Vec<u8>; _] = [
        with_length(-1, &produce),
        with_length(2, &produce),
        with_length((100 << 20) + 1, &produce),
        with_length(5 << 20, &metadata),
        with_length(produce.len() as i32 - 10, &produce),
        // A count of topics that the frame cannot hold.
        [&metadata[..14], &[0x7f, 0xff, 0xff, 0xff, 1]].concat(),
        // An unknown API, and a version of Produce that is listed but refused.
        [&produce[..4], &[0x7f, 0x7f], &produce[6..]].concat(),
        [&produce[..6], &[0, 2], &produce[8..]].concat(),
        b"GET / HTTP/1.1\r\n\r\n".into(),
    ];
    for bytes in cases {
        let mut client = wings.client();
        client.socket.write_all(&bytes).unwrap();
        assert!(client.is_closed(), "{bytes:?}");
        bystander.notices_nothing();
    }
    for cut in [1, 7, 20, produce.len() - 1] {
        let mut client = wings.client();
        client.socket.write_all(&produce[..cut]).unwrap();
        bystander.notices_nothing();
        client.socket.shutdown(Shutdown::Write).unwrap();
        assert!(client.is_closed());
    }
    assert_eq!(wings.client().list_offset("t", LATEST), Ok((0, -1)));
}

#[test]
fn requests_that_are_never_finished_hold_up_no_one() {
    let wings = Wings::start_with(&["--memory", "32MiB"]);
    let mut bystander = Bystander::new(&wings);
    let produce = frame(&produce_request("t", 0, NewBatch::of(["a"]).encode()), PRODUCE_VERSION, 1);
    let stalled: Vec<Client> = [100_i32 << 20, 1 << 20, 60_000]
        .into_iter()
        .cycle()
        .take(150)
        .map(|length| {
            let mut client = wings.client();
            client.socket.write_all(&[&length.to_be_bytes(), &produce[4..]].concat()).unwrap();
            client
        })
        .collect();
    // Far sooner than the broker gives up on them.
    bystander.0.socket.set_read_timeout(Some(std::time::Duration::from_secs(15))).unwrap();
    bystander.notices_nothing();
    assert_eq!(bystander.0.produce("t", 0, &NewBatch::of([noise(900_000)])), Ok(0));
    drop(stalled);
}

#[test]
fn random_damage_to_requests_causes_no_panic() {
    let wings = Wings::start_with(&["--auto-create-topics", "false"]);
    let mut bystander = Bystander::new(&wings);
    let frames = [
        frame(&produce_request("t", 0, NewBatch::of(["a"]).encode()), PRODUCE_VERSION, 1),
        frame(&produce_request("t", 0, NewBatch::of(["a"]).encode()), 3, 1),
        frame(&fetch_request("t", &[(0, 0)], 100), FETCH_VERSION, 1),
        frame(&fetch_request("t", &[(0, 0)], 100), 4, 1),
        frame(&ApiVersionsRequest::default().with_client_software_name("a".into()), 3, 1),
    ];
    for mut bytes in frames.into_iter().cycle().take(1500) {
        for _ in 0..rand::random_range(1..4) {
            let at = rand::random_range(4..bytes.len());
            bytes[at] = [rand::random(), rand::random_range(0..70), 0xff, 0x80][rand::random_range(0..4)];
        }
        let mut client = wings.client();
        client.socket.write_all(&bytes).unwrap();
        let _ = client.socket.shutdown(Shutdown::Write);
        client.is_closed();
    }
    bystander.notices_nothing();
}
