//! The segments before the scan of a plain JPEG file: one that is sequential, has 8 bits and Huffman codes, and holds
//! its one or three components in a single scan. Parsing gives `None` for any other file, and for anything unusual.

use super::huffman::Definition;

pub(super) const MARKER_PREFIX: u8 = 0xff;
pub(super) const HUFFMAN_TABLES: u8 = 0xc4;
pub(super) const END_OF_IMAGE: u8 = 0xd9;
const BASELINE_FRAME: u8 = 0xc0;
const EXTENDED_FRAME: u8 = 0xc1;
const START_OF_IMAGE: u8 = 0xd8;
const START_OF_SCAN: u8 = 0xda;
const QUANTISATION_TABLES: u8 = 0xdb;
const RESTART_INTERVAL: u8 = 0xdd;
const FIRST_APPLICATION: u8 = 0xe0;
const LAST_APPLICATION: u8 = 0xef;
const COMMENT: u8 = 0xfe;

/// A segment's marker and length come before its body.
const SEGMENT_HEAD_BYTES: usize = 4;

/// The pixels along each side of a block.
pub(super) const BLOCK_SIDE: usize = 8;

/// A file has this many slots for DC tables, and as many for AC tables.
const TABLE_SLOTS: usize = 4;

pub(super) struct Header<'a> {
    pub(super) frame: Frame,
    pub(super) components: Vec<Component<'a>>,
    /// The number of MCUs from one restart marker to the next, or 0 if there are no such markers.
    pub(super) restart_interval: usize,
    /// Where the file states that number, if it does.
    pub(super) restart_interval_offset: Option<usize>,
    /// Where the marker of the scan's header is.
    pub(super) scan_header_offset: usize,
    /// Where the scan's coded bytes start.
    pub(super) scan_offset: usize,
}

pub(super) struct Frame {
    /// The image's rows and columns.
    pub(super) shape: [usize; 2],
    /// Where the file states them.
    pub(super) shape_offset: usize,
    /// The rows and columns of an MCU.
    pub(super) mcu_shape: [usize; 2],
    component_ids: Vec<u8>,
}

pub(super) struct Component<'a> {
    pub(super) blocks_per_mcu: usize,
    pub(super) dc_slot: u8,
    pub(super) dc_codes: Definition<'a>,
    pub(super) ac_codes: Definition<'a>,
}

/// The Huffman tables that have been defined so far: the DC tables, and then the AC tables.
#[derive(Default)]
struct Tables<'a>([[Option<Definition<'a>>; TABLE_SLOTS]; 2]);

impl<'a> Header<'a> {
    pub(super) fn parse(file: &'a [u8]) -> Option<Self> {
        let mut rest = file.strip_prefix(&[MARKER_PREFIX, START_OF_IMAGE])?;
        let mut frame = None;
        let mut tables = Tables::default();
        let mut restart_interval = 0;
        let mut restart_interval_offset = None;
        loop {
            let offset = file.len() - rest.len();
            let body_offset = offset + SEGMENT_HEAD_BYTES;
            let &[MARKER_PREFIX, marker, len_high, len_low, ..] = rest else { return None };
            // The length counts its own two bytes, but not the marker's.
            let segment = rest.split_off(..2 + number([len_high, len_low]))?;
            let body = segment.get(SEGMENT_HEAD_BYTES..)?;
            match marker {
                BASELINE_FRAME | EXTENDED_FRAME if frame.is_none() => frame = Some(Frame::parse(body, body_offset)?),
                HUFFMAN_TABLES => tables.define(body)?,
                RESTART_INTERVAL if restart_interval_offset.is_none() => {
                    restart_interval = number(body.try_into().ok()?);
                    restart_interval_offset = Some(body_offset);
                }
                QUANTISATION_TABLES | FIRST_APPLICATION..=LAST_APPLICATION | COMMENT => {}
                START_OF_SCAN => {
                    let frame = frame?;
                    return Some(Self {
                        components: components_of_scan(body, &frame, &tables)?,
                        frame,
                        restart_interval,
                        restart_interval_offset,
                        scan_header_offset: offset,
                        scan_offset: offset + segment.len(),
                    });
                }
                _ => return None,
            }
        }
    }
}

impl Frame {
    fn parse(body: &[u8], body_offset: usize) -> Option<Self> {
        let &[8, rows_high, rows_low, columns_high, columns_low, _count, ref components @ ..] = body else {
            return None;
        };
        // A component has an id, its blocks across and down an MCU as two digits, and a quantisation table.
        let (components, []) = components.as_chunks::<3>() else { return None };
        let blocks = match *components {
            [[_, 0x11 | 0x22, _]] => [1, 1],
            [[_, luma @ (0x11 | 0x12 | 0x21 | 0x22), _], [_, 0x11, _], [_, 0x11, _]] => [luma & 15, luma >> 4],
            _ => return None,
        };
        Some(Self {
            shape: [number([rows_high, rows_low]), number([columns_high, columns_low])],
            shape_offset: body_offset + 1,
            mcu_shape: blocks.map(|count| usize::from(count) * BLOCK_SIDE),
            component_ids: components.iter().map(|&[id, ..]| id).collect(),
        })
    }
}

impl<'a> Tables<'a> {
    fn define(&mut self, mut body: &'a [u8]) -> Option<()> {
        while let Some((&class_and_slot, rest)) = body.split_first() {
            let (counts, rest) = rest.split_first_chunk()?;
            let (symbols, rest) = rest.split_at_checked(counts.iter().map(|&count| usize::from(count)).sum())?;
            let slots = self.0.get_mut(usize::from(class_and_slot >> 4))?;
            *slots.get_mut(usize::from(class_and_slot & 15))? = Some(Definition { counts, symbols });
            body = rest;
        }
        Some(())
    }
}

/// The scan must have every coefficient of every component, in the frame's order.
fn components_of_scan<'a>(body: &[u8], frame: &Frame, tables: &Tables<'a>) -> Option<Vec<Component<'a>>> {
    let [_count, selectors @ .., 0, 63, 0] = body else { return None };
    let (selectors, []) = selectors.as_chunks::<2>() else { return None };
    if !selectors.iter().map(|[id, _]| id).eq(&frame.component_ids) {
        return None;
    }
    let Tables([dc_tables, ac_tables]) = tables;
    let luma_blocks = frame.mcu_shape.iter().map(|len| len / BLOCK_SIDE).product();
    let component = |(&[_, slots], blocks_per_mcu): (&[u8; 2], usize)| {
        let dc_slot = slots >> 4;
        let dc_codes = (*dc_tables.get(usize::from(dc_slot))?)?;
        let ac_codes = (*ac_tables.get(usize::from(slots & 15))?)?;
        Some(Component { blocks_per_mcu, dc_slot, dc_codes, ac_codes })
    };
    selectors.iter().zip([luma_blocks, 1, 1]).map(component).collect()
}

fn number(bytes: [u8; 2]) -> usize {
    u16::from_be_bytes(bytes).into()
}
