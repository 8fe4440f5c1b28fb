//! Where retention puts a partition's start. It drops whole segments and extents, oldest first.

use wings_metadata::config::Retention;
use wings_metadata::{Piece, Watermarks};

/// The new start, and when the oldest piece that is kept will expire.
pub(crate) fn apply(retention: Retention, marks: Watermarks, pieces: &[Piece], now_ms: i64) -> (i64, i64) {
    let (mut start, mut left) = (marks.start, pieces.iter().map(|piece| piece.bytes).sum::<u64>());
    // The records of an open transaction are kept, so that it can still commit whole.
    for piece in pieces.iter().take_while(|piece| piece.end_offset <= marks.readable_end(true)) {
        let expires_ms = retention.ms.map_or(i64::MAX, |ms| piece.newest_ms().saturating_add(ms));
        // As in Kafka, a partition keeps at least its limit.
        let surplus = retention.bytes.is_some_and(|limit| left - piece.bytes >= limit);
        if expires_ms >= now_ms && !surplus {
            return (start, expires_ms);
        }
        (start, left) = (piece.end_offset, left - piece.bytes);
    }
    (start, i64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Pieces of ten offsets and 100 bytes, committed at time 500.
    fn apply_to(ms: Option<i64>, bytes: Option<u64>, timestamps: &[i64], stable: i64) -> (i64, i64) {
        let piece = |(at, &max_timestamp): (i64, _)| Piece {
            base_offset: 10 * at,
            end_offset: 10 * at + 10,
            bytes: 100,
            max_timestamp,
            committed_ms: 500,
        };
        let pieces: Vec<Piece> = (0..).zip(timestamps).map(piece).collect();
        apply(Retention { ms, bytes }, Watermarks { stable, end: 30, ..Default::default() }, &pieces, 1000)
    }

    #[test]
    fn only_an_expired_prefix_goes() {
        assert_eq!(apply_to(None, None, &[1, 2, 3], 30), (0, i64::MAX));
        assert_eq!(apply_to(Some(100), None, &[1, 950, 3], 30), (10, 1050));
        assert_eq!(apply_to(Some(100), None, &[1, 2, 3], 30), (30, i64::MAX));
        assert_eq!(apply_to(Some(600), None, &[1, -1, 3], 30), (10, 1100));
        assert_eq!(apply_to(Some(100), None, &[1, 2, 3], 15), (10, i64::MAX));
    }

    #[test]
    fn at_least_the_size_limit_is_kept() {
        assert_eq!(apply_to(None, Some(101), &[1, 2, 3], 30).0, 10);
        assert_eq!(apply_to(None, Some(100), &[1, 2, 3], 30).0, 20);
        assert_eq!(apply_to(None, Some(0), &[1, 2, 3], 30).0, 30);
    }
}
