//! HDF5's datatypes in patchlens' terms: which of them are plain numbers, and what to call the others.

use std::borrow::Cow;

use hdf5_reader::Datatype;
use hdf5_reader::messages::datatype::VarLenKind;
use patchlens_compute::{DType, Tensor};

use crate::bytes::ByteOrder;
use crate::member::HOLDS_TEXT;
use crate::shape_text;

const UNUSUAL: &str = "an unusual type";

/// The low four bits of a datatype message's first byte are its class. Its properties start after eight bytes.
const CLASS_BITS: u8 = 0xf;
const FIXED_POINT_CLASS: u8 = 0;
const FLOATING_POINT_CLASS: u8 = 1;
const PROPERTIES_OFFSET: usize = 8;

/// A type of plain numbers, as a file stores them.
#[derive(Clone, Copy)]
pub(super) struct NumberType {
    pub(super) dtype: DType,
    pub(super) byte_order: ByteOrder,
}

impl NumberType {
    pub(super) const BYTES: Self = Self { dtype: DType::Uint8, byte_order: ByteOrder::Little };

    pub(super) fn to_little_endian(self, stored: &[u8]) -> Cow<'_, [u8]> {
        self.byte_order.to_little_endian(stored.into(), self.dtype.size_bytes())
    }

    /// The tensor of `shape` whose elements are `stored` in this type.
    pub(super) fn tensor(self, shape: &[usize], stored: &[u8]) -> Tensor {
        Tensor::from_bytes(self.dtype, shape, &self.to_little_endian(stored))
    }
}

/// The numeric type that `datatype` describes. For any other type, the error is a short description, such as "text".
pub(super) fn number_type(datatype: &Datatype) -> Result<NumberType, &'static str> {
    let number = |kind: char, size: usize, order: &hdf5_reader::ByteOrder| {
        let dtype = DType::from_kind(kind, size).ok_or(UNUSUAL)?;
        Ok(NumberType { dtype, byte_order: ByteOrder::big_if(*order == hdf5_reader::ByteOrder::BigEndian) })
    };
    match datatype {
        Datatype::FixedPoint { size, signed: true, byte_order } => number('i', (*size).into(), byte_order),
        Datatype::FixedPoint { size, signed: false, byte_order } => number('u', (*size).into(), byte_order),
        Datatype::Bitfield { size, byte_order } => number('u', (*size).into(), byte_order),
        Datatype::FloatingPoint { size, byte_order } => number('f', (*size).into(), byte_order),
        Datatype::Enum { base, members } => {
            // This is how h5py stores NumPy's bool.
            let names_and_values = members.iter().map(|member| (&*member.name, &*member.value));
            if names_and_values.eq([("FALSE", &[0][..]), ("TRUE", &[1])]) {
                return Ok(NumberType { dtype: DType::Bool, byte_order: ByteOrder::Little });
            }
            number_type(base)
        }
        Datatype::String { .. } | Datatype::VarLen { kind: VarLenKind::String, .. } => Err(HOLDS_TEXT),
        Datatype::VarLen { .. } => Err("lists of varying length"),
        Datatype::Compound { .. } => Err("a compound type"),
        _ => Err(UNUSUAL),
    }
}

/// Whether a raw datatype `message` describes two's complement or IEEE numbers of `dtype`, with no padding bits. The
/// parsed `Datatype` omits these details.
pub(super) fn has_standard_bits(message: &[u8], dtype: DType) -> bool {
    let Some(properties) = message.get(PROPERTIES_OFFSET..) else { return true };
    let bits = 8 * dtype.size_bytes() as u8;
    // The properties start with the offset and the count of the bits that are used, as 16-bit numbers. For a float, the
    // position and the size of the exponent follow.
    match message[0] & CLASS_BITS {
        FIXED_POINT_CLASS => properties.starts_with(&[0, 0, bits, 0]),
        FLOATING_POINT_CLASS => {
            let exponent_bits = match dtype {
                DType::Float16 => 5,
                DType::Float32 => 8,
                _ => 11,
            };
            properties.starts_with(&[0, 0, bits, 0, bits - 1 - exponent_bits, exponent_bits])
        }
        _ => true,
    }
}

/// A name to show for any datatype, such as `{id: int32, position: 3 float64}`.
pub(super) fn type_name(datatype: &Datatype) -> String {
    let general_name = match number_type(datatype) {
        Ok(number) => return number.dtype.name().into(),
        Err(what) => what,
    };
    match datatype {
        Datatype::Compound { fields, .. } => {
            let fields: Vec<String> =
                fields.iter().map(|field| format!("{}: {}", field.name, type_name(&field.datatype))).collect();
            format!("{{{}}}", fields.join(", "))
        }
        Datatype::Array { base, dims } => format!("{} {}", shape_text(dims), type_name(base)),
        Datatype::VarLen { base, kind, .. } if *kind != VarLenKind::String => format!("list of {}", type_name(base)),
        Datatype::Opaque { .. } => "bytes".into(),
        Datatype::Reference { .. } => "reference".into(),
        _ => general_name.into(),
    }
}
