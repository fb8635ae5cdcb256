//! Copying a box of MCUs out of the coded bits of a scan.

use std::io::BufRead;
use std::ops::Range;
use std::rc::Rc;

use super::bits::{BitReader, BitWriter};
use super::header::{END_OF_IMAGE, Header, MARKER_PREFIX};
use super::huffman::{AcTable, DcTable};

/// The codes of the restart markers count up from this one, and start again after eight.
const FIRST_RESTART: u8 = 0xd0;

/// A scan's coded bytes, without its markers and without the zero that is stuffed after each byte that looks like one.
pub(super) struct Scan {
    bytes: Vec<u8>,
    /// Where each restart interval ends. A scan without restart markers is one interval.
    interval_ends: Vec<usize>,
}

impl Scan {
    /// Reads all of the scan. Fails unless it has the restart markers that are due, and ends with the image's end.
    pub(super) fn read(mut stuffed: &[u8], interval_count: usize) -> Option<Self> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(stuffed.len()).ok()?;
        let mut interval_ends = Vec::new();
        loop {
            stuffed.read_until(MARKER_PREFIX, &mut bytes).ok()?;
            let code = *stuffed.split_off_first()?;
            if code == 0 {
                continue;
            }
            bytes.pop();
            let due_restart = FIRST_RESTART + (interval_ends.len() % 8) as u8;
            interval_ends.push(bytes.len());
            if interval_ends.len() == interval_count {
                return (code == END_OF_IMAGE).then_some(Self { bytes, interval_ends });
            }
            if code != due_restart {
                return None;
            }
        }
    }

    /// The coded bytes of a scan that has only some rows and columns of the MCUs, and no restarts.
    ///
    /// Every MCU down to the last of those rows is checked, since a decoder that meets a fault changes what follows it,
    /// and perhaps the rest of its row.
    pub(super) fn crop(&self, header: &Header, coders: &[Coder], mcus: &[Range<usize>; 2]) -> Option<Vec<u8>> {
        let [rows, columns] = mcus;
        let row_len = header.frame.shape[1].div_ceil(header.frame.mcu_shape[1]);
        let interval_len = if header.restart_interval == 0 { usize::MAX } else { header.restart_interval };
        let mut splicer = Splicer {
            coders,
            source: &self.bytes,
            reader: BitReader::new(&self.bytes),
            writer: BitWriter::with_capacity(self.bytes.len()),
            read_dc: [0; 3],
            written_dc: [0; 3],
        };
        let mut mcu = 0;
        // Each turn takes a run of MCUs that are all inside or all outside the box, and within one row and one interval.
        while mcu < rows.end * row_len {
            let column = mcu % row_len;
            let is_inside = mcu / row_len >= rows.start && columns.contains(&column);
            let next_edge = [columns.start, columns.end].into_iter().find(|&edge| edge > column).unwrap_or(row_len);
            let run_len = (next_edge - column).min(interval_len - mcu % interval_len);
            if is_inside { splicer.copy(run_len) } else { splicer.skip(run_len) }?;

            let interval_end = *self.interval_ends.get(mcu / interval_len)?;
            let bytes_read = splicer.reader.position().div_ceil(8);
            mcu += run_len;
            let restarts = mcu.is_multiple_of(interval_len);
            if bytes_read > interval_end || (restarts && bytes_read != interval_end) {
                return None;
            }
            if restarts {
                splicer.restart();
            }
        }
        Some(splicer.writer.finish())
    }
}

/// Appends coded bytes to a file, with a zero after each that would otherwise start a marker.
pub(super) fn append_stuffed(mut bytes: &[u8], file: &mut Vec<u8>) -> Option<()> {
    while bytes.read_until(MARKER_PREFIX, file).ok()? > 0 {
        if file.last() == Some(&MARKER_PREFIX) {
            file.push(0);
        }
    }
    Some(())
}

/// How the blocks of one component are coded.
pub(super) struct Coder {
    blocks_per_mcu: usize,
    pub(super) dc: DcTable,
    ac: Rc<AcTable>,
}

impl Coder {
    /// A coder for each component. Those that have the same AC codes share a table, which then takes less of the cache.
    pub(super) fn of_components(header: &Header) -> Option<Vec<Self>> {
        let mut coders: Vec<Self> = Vec::with_capacity(header.components.len());
        for component in &header.components {
            let twin = coders.iter().zip(&header.components).find(|(_, other)| other.ac_codes == component.ac_codes);
            let ac = match twin {
                Some((coder, _)) => coder.ac.clone(),
                None => Rc::new(AcTable::new(component.ac_codes)?),
            };
            coders.push(Self { blocks_per_mcu: component.blocks_per_mcu, dc: DcTable::new(component.dc_codes)?, ac });
        }
        Some(coders)
    }
}

/// Moves through a scan, and copies some runs of its MCUs to another.
struct Splicer<'a> {
    coders: &'a [Coder],
    source: &'a [u8],
    reader: BitReader<'a>,
    writer: BitWriter,
    /// For each component, the DC coefficient of the last block that was read.
    read_dc: [i32; 3],
    /// For each component, the DC coefficient of the last block that was written.
    written_dc: [i32; 3],
}

impl Splicer<'_> {
    fn skip(&mut self, mcu_count: usize) -> Option<()> {
        // A local copy stays in registers.
        let mut reader = self.reader;
        for _ in 0..mcu_count {
            for (coder, dc) in self.coders.iter().zip(&mut self.read_dc) {
                for _ in 0..coder.blocks_per_mcu {
                    *dc = dc.wrapping_add(coder.dc.read(&mut reader)?);
                    coder.ac.skip(&mut reader)?;
                }
            }
        }
        self.reader = reader;
        Some(())
    }

    /// The first MCU follows other blocks than it did, so its DC differences are written anew. All else is copied.
    fn copy(&mut self, mcu_count: usize) -> Option<()> {
        for (number, coder) in self.coders.iter().enumerate() {
            for _ in 0..coder.blocks_per_mcu {
                let dc = self.read_dc[number].wrapping_add(coder.dc.read(&mut self.reader)?);
                coder.dc.write(dc.wrapping_sub(self.written_dc[number]), &mut self.writer)?;
                self.read_dc[number] = dc;
                self.written_dc[number] = dc;
                let start = self.reader.position();
                coder.ac.skip(&mut self.reader)?;
                self.writer.copy(self.source, start..self.reader.position());
            }
        }
        let start = self.reader.position();
        self.skip(mcu_count - 1)?;
        self.writer.copy(self.source, start..self.reader.position());
        self.written_dc = self.read_dc;
        Some(())
    }

    /// An interval starts on a whole byte, and counts its DC coefficients from zero.
    fn restart(&mut self) {
        let position = self.reader.position();
        self.reader.refill();
        self.reader.skip((position.next_multiple_of(8) - position) as u32);
        self.read_dc = [0; 3];
    }
}
