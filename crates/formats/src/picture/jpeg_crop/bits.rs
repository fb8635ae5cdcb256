//! Reading and writing the bits of a JPEG scan, from the high bit of each byte. The bytes here have no stuffing.

use std::ops::Range;

/// The eight bytes from `start`, with zeros for any past the end.
#[inline(always)]
fn word_at(bytes: &[u8], start: usize) -> u64 {
    match bytes.get(start..start + 8).and_then(<[u8]>::first_chunk) {
        Some(word) => u64::from_be_bytes(*word),
        None => last_word(bytes.get(start..).unwrap_or_default()),
    }
}

#[cold]
fn last_word(bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    u64::from_be_bytes(word)
}

/// Reads bits. Past the end it reads zeros, so the caller must check its [`Self::position`].
#[derive(Clone, Copy)]
pub(super) struct BitReader<'a> {
    bytes: &'a [u8],
    /// The first byte that `count` does not cover.
    next_byte: usize,
    /// The coming bits, from the high bit.
    window: u64,
    /// How many of the window's bits may be skipped. Some more than these can be peeked at.
    count: u32,
}

impl<'a> BitReader<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        let mut reader = Self { bytes, next_byte: 0, window: 0, count: 0 };
        reader.refill();
        reader
    }

    /// The number of bits that have been skipped.
    pub(super) fn position(&self) -> usize {
        self.next_byte * 8 - self.count as usize
    }

    /// Fills the window, so that at least 56 bits may be skipped. It has no branch that depends on the data.
    #[inline(always)]
    pub(super) fn refill(&mut self) {
        self.window |= word_at(self.bytes, self.next_byte) >> self.count;
        self.next_byte += (7 - self.count / 8) as usize;
        self.count |= 56;
    }

    /// The next `len` bits, of which there may be from 0 to 32.
    #[inline(always)]
    pub(super) fn peek(&self, len: u32) -> u32 {
        (self.window >> 32 >> (32 - len)) as u32
    }

    #[inline(always)]
    pub(super) fn skip(&mut self, len: u32) {
        self.window <<= len;
        self.count -= len;
    }
}

/// Collects bits into bytes.
pub(super) struct BitWriter {
    bytes: Vec<u8>,
    /// Its low `count` bits are not yet in `bytes`. They are fewer than 8.
    pending: u64,
    count: u32,
}

impl BitWriter {
    pub(super) fn with_capacity(size_bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(size_bytes), pending: 0, count: 0 }
    }

    /// Appends a number of `len` bits, which is at most 32.
    pub(super) fn write(&mut self, bits: u32, len: u32) {
        self.pending = (self.pending << len) | u64::from(bits);
        self.count += len;
        while self.count >= 8 {
            self.count -= 8;
            self.bytes.push((self.pending >> self.count) as u8);
        }
    }

    /// Appends a range of the bits of `source`.
    pub(super) fn copy(&mut self, source: &[u8], bits: Range<usize>) {
        // A word that is read from any bit on has seven whole bytes.
        const STEP_BYTES: usize = 7;
        let word_from = |bit: usize| word_at(source, bit / 8) << (bit % 8);
        let mut next = bits.start;
        while next < bits.end {
            let step_count = (bits.end - next) / (8 * STEP_BYTES);
            if self.count == 0 && step_count > 0 {
                let start = self.bytes.len();
                self.bytes.resize(start + step_count * STEP_BYTES, 0);
                for target in self.bytes[start..].as_chunks_mut::<STEP_BYTES>().0 {
                    target.copy_from_slice(&word_from(next).to_be_bytes()[..STEP_BYTES]);
                    next += 8 * STEP_BYTES;
                }
            } else {
                let len = (bits.end - next).min(8 - self.count as usize);
                self.write((word_from(next) >> (64 - len)) as u32, len as u32);
                next += len;
            }
        }
    }

    /// The bytes, of which the last is filled up with ones.
    pub(super) fn finish(mut self) -> Vec<u8> {
        let padding = (8 - self.count) % 8;
        self.write((1 << padding) - 1, padding);
        self.bytes
    }
}
