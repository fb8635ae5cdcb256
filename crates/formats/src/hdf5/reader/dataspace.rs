//! Parsing a dataspace message, of version 1 or 2, which gives the shape of a dataset or an attribute.

use hdf5_reader::io::Cursor;
use hdf5_reader::messages::dataspace::UNLIMITED;

use super::address_space::AddressSpace;
use super::fault::{Fault, Parsed};

const MAX_RANK: u8 = 32;
const HAS_MAX_SHAPE: u8 = 1;
const NULL_KIND: u8 = 2;

pub(super) struct Dataspace {
    pub(super) shape: Vec<u64>,
    /// The shape that the dataset may grow to, with [`UNLIMITED`] for an axis that has no limit.
    pub(super) max_shape: Vec<u64>,
    /// Whether there are no elements, and not even a shape. An empty shape alone means one element.
    pub(super) is_null: bool,
}

impl Dataspace {
    /// Version 1 may end with a permutation of the axes. libhdf5 has never written or heeded one, so it is ignored.
    pub(super) fn parse(space: &AddressSpace, message: &[u8]) -> Parsed<Self> {
        let cursor = &mut Cursor::new(message);
        let version = cursor.read_u8()?;
        let rank = cursor.read_u8()?;
        let flags = cursor.read_u8()?;
        let mut is_null = false;
        match version {
            1 => cursor.skip(5)?,
            2 => is_null = cursor.read_u8()? == NULL_KIND,
            _ => return Err(Fault::unknown_version("dataspace message", version)),
        }
        if rank > MAX_RANK {
            return Err(Fault::malformed(format!("it has {rank} axes")));
        }
        let shape = (0..rank).map(|_| space.take_length(cursor)).collect::<Parsed<Vec<u64>>>()?;
        let mut max_shape = shape.clone();
        if flags & HAS_MAX_SHAPE != 0 {
            for max_len in &mut max_shape {
                let stated = space.take_length(cursor)?;
                // No limit is written with every bit set, like the undefined address.
                *max_len = if Cursor::is_undefined_offset(stated, space.length_size) { UNLIMITED } else { stated };
            }
        }
        Ok(Self { shape, max_shape, is_null })
    }
}
