use bytes::{Bytes, BytesMut};

/// Below this size, copying a piece costs less than writing it by itself.
const MIN_SHARED_BYTES: usize = 4096;

/// Bytes for a vectored write: large pieces are shared, small ones are gathered.
#[derive(Debug, Default)]
pub struct Rope {
    pieces: Vec<Bytes>,
    pieces_len: usize,
    gathered: BytesMut,
}

impl Rope {
    pub fn len(&self) -> usize {
        self.pieces_len + self.gathered.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The buffer at the rope's end, to append to.
    pub fn end(&mut self) -> &mut BytesMut {
        &mut self.gathered
    }

    pub fn push(&mut self, piece: Bytes) {
        if piece.len() < MIN_SHARED_BYTES {
            return self.gathered.extend_from_slice(&piece);
        }
        self.seal();
        self.pieces_len += piece.len();
        self.pieces.push(piece);
    }

    pub fn append(&mut self, other: Rope) {
        other.into_pieces().into_iter().for_each(|piece| self.push(piece));
    }

    pub fn into_pieces(mut self) -> Vec<Bytes> {
        self.seal();
        self.pieces
    }

    /// One contiguous copy, with no spare capacity.
    pub fn into_bytes(self) -> Bytes {
        self.into_pieces().concat().into()
    }

    fn seal(&mut self) {
        if !self.gathered.is_empty() {
            self.pieces_len += self.gathered.len();
            self.pieces.push(self.gathered.split().freeze());
        }
    }
}
