use std::io::Write;

use proptest::prelude::*;
use wings_metadata::{Marker, TopicConfig};

use super::*;

const NOW_MS: i64 = 1_000_000;

fn check_with(bytes: Bytes, configs: &[(&str, &str)]) -> Result<Checked, BatchError> {
    let config = TopicConfig::new(configs.iter().map(|&(name, value)| (name.into(), value.into())).collect());
    check(bytes, &Rules { config: &config.unwrap(), schema: None, now_ms: NOW_MS })
}

fn refusal(bytes: Bytes) -> String {
    check_with(bytes, &[]).unwrap_err().to_string()
}

/// Records with these timestamps.
fn batch(timestamps: &[i64]) -> Bytes {
    let mut builder = BatchBuilder::new(0, timestamps[0], false);
    for (offset, timestamp) in (0..).zip(timestamps) {
        builder.push(offset, *timestamp, None, Some(b"value"), [(&b"h"[..], None)].into_iter());
    }
    builder.finish().batch.0
}

/// Changes a batch, and gives it a right length and CRC again.
fn edited(batch: &[u8], edit: impl FnOnce(&mut BytesMut)) -> Bytes {
    let mut bytes = BytesMut::from(batch);
    edit(&mut bytes);
    Batch::seal(bytes).0
}

fn with_body(batch: &[u8], codec: u8, body: &[u8]) -> Bytes {
    edited(batch, |bytes| {
        bytes[ATTRIBUTES + 1] = codec;
        bytes.truncate(HEADER_BYTES);
        bytes.put_slice(body);
    })
}

/// `body` under each codec id, snappy in both its forms.
fn compressed(body: &[u8]) -> Vec<(u8, Vec<u8>)> {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(body).unwrap();
    let mut lz4 = lz4_flex::frame::FrameEncoder::new(Vec::new());
    lz4.write_all(body).unwrap();
    let snappy = snap::raw::Encoder::new().compress_vec(body).unwrap();
    let framed =
        [&b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01"[..], &(snappy.len() as u32).to_be_bytes(), &snappy].concat();
    let zstd = zstd::encode_all(body, 1).unwrap();
    vec![(1, gzip.finish().unwrap()), (2, snappy), (2, framed), (3, lz4.finish().unwrap()), (4, zstd)]
}

#[test]
fn every_codec_is_read_whole_or_refused() {
    let plain = batch(&[5, 9, 7]);
    for (codec, body) in compressed(&plain[HEADER_BYTES..]) {
        assert_eq!(check_with(with_body(&plain, codec, &body), &[]).unwrap().max_timestamp, 9);
        for cut in [1, 4] {
            assert!(
                refusal(with_body(&plain, codec, &body[..body.len() - cut])).contains("is not valid"),
                "{codec}"
            );
        }
        assert!(
            refusal(with_body(&plain, codec, &[&body[..], b"x"].concat())).contains("is not valid"),
            "{codec}"
        );
    }
}

#[test]
fn no_codec_inflates_past_the_limit() {
    for (codec, body) in compressed(&vec![0; MAX_INFLATED_BYTES + 1]) {
        let outcome = check_with(with_body(&batch(&[1]), codec, &body), &[("max.message.bytes", "9999999")]);
        assert!(matches!(outcome, Err(BatchError::InflatesTooFar)), "{codec}");
    }
}

#[test]
fn a_header_that_lies_is_refused() {
    let good = batch(&[1, 2]);
    let set =
        |at: usize, value: &[u8]| edited(&good, |bytes| bytes[at..][..value.len()].copy_from_slice(value));
    let three = edited(&set(RECORD_COUNT + 3, &[3]), |bytes| bytes[LAST_OFFSET_DELTA + 3] = 2);
    assert_eq!(refusal(three), "the batch claims 3 records, but holds 2");
    assert!(refusal(set(RECORD_COUNT + 3, &[3])).contains("disagree"));
    assert!(refusal(set(ATTRIBUTES + 1, &[CONTROL as u8])).contains("control"));
    assert_eq!(check_with(set(ATTRIBUTES + 1, &[LOG_APPEND_TIME as u8]), &[]).unwrap().batch.0, good);
    assert!(refusal(set(ATTRIBUTES + 1, &[7])).contains("unknown compression"));
    assert!(refusal(set(PRODUCER_ID, &[0])).contains("negative"));
    assert!(refusal(set(MAGIC, &[1])).contains("format 1"));
    assert!(refusal([&good[..], &good[..]].concat().into()).contains("one batch"));
    assert!(refusal(good.slice(..good.len() - 1)).contains("cut short"));
    assert!(refusal([&good[..good.len() - 1], b"?"].concat().into()).contains("CRC"));
    assert!(
        refusal(set(good.len() - 2, &[0xff])).contains("record 1: it has a header whose key is not UTF-8")
    );
}

#[test]
fn timestamps_are_bounded_or_replaced() {
    assert!(check_with(batch(&[i64::MIN]), &[]).is_ok());
    assert!(refusal(batch(&[1, NOW_MS + 3_600_001])).starts_with("record 1: its timestamp"));
    let recent = [("message.timestamp.before.max.ms", "10")];
    assert!(check_with(batch(&[NOW_MS - 10, -1]), &recent).is_ok());
    assert!(check_with(batch(&[NOW_MS - 11]), &recent).is_err());

    let stamped = check_with(batch(&[1, 1 << 60]), &[("message.timestamp.type", "LogAppendTime")]).unwrap();
    let reread = Batch::split_from(&mut stamped.batch.0.clone()).unwrap();
    assert_eq!(
        reread.body().unwrap().records().map(|record| record.unwrap().timestamp).collect::<Vec<_>>(),
        [NOW_MS; 2]
    );
}

#[test]
fn a_marker_has_its_stated_size() {
    let placed = marker(9, NOW_MS, Marker { producer_id: 1, epoch: 2, commit: true });
    assert_eq!((placed.batch.size(), placed.end_offset()), (Marker::BATCH_BYTES, 10));
}

proptest! {
    #[test]
    fn an_accepted_batch_can_be_read(edits in prop::collection::vec((ATTRIBUTES..100, any::<u8>()), 1..4)) {
        let bytes = edited(&batch(&[1, 2, 3]), |bytes| edits.iter().for_each(|&(at, byte)| bytes[at] = byte));
        if let Ok(Checked { batch, .. }) = check_with(bytes, &[]) {
            let deltas: Vec<_> = batch.body().unwrap().records().map(|record| record.unwrap().offset_delta).collect();
            prop_assert_eq!(deltas, (0..batch.offsets() as i32).collect::<Vec<_>>());
        }
    }
}
