//! Describes an HDF5 datatype, and makes the packed little-endian type that libhdf5 converts its elements to.

use hdf5_metno_sys::h5t::*;
use patchlens_compute::{DType, with_element};

use super::ffi::{Hdf5Result, Id, MAX_RANK, c_text, h5, h5_open, text_from_allocation};

/// How deeply compounds, arrays and lists may lie within one another.
const MAX_NESTING: usize = 32;

/// What the elements of a dataset or an attribute are, once they have been read into memory.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Datatype {
    Number(DType),
    /// An integer, some of whose values have names.
    Enum {
        dtype: DType,
        members: Vec<EnumMember>,
    },
    /// A complex number, with the dtype of each of its two parts.
    Complex(DType),
    /// Text that is padded with zeros to a fixed size.
    FixedText {
        size_bytes: usize,
    },
    /// Text of varying length.
    Text,
    /// Bytes that HDF5 gives no meaning, with a tag that may describe them.
    Opaque {
        size_bytes: usize,
        tag: Vec<u8>,
    },
    /// A reference to a group or a dataset.
    Reference,
    /// Any number of items.
    List(Box<Datatype>),
    /// A fixed number of items.
    Array {
        shape: Vec<u64>,
        item: Box<Datatype>,
    },
    /// A record, whose members lie end to end without padding.
    Compound(Vec<CompoundMember>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct EnumMember {
    pub(super) name: Vec<u8>,
    pub(super) value: i128,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CompoundMember {
    pub(crate) name: Vec<u8>,
    pub(crate) datatype: Datatype,
}

impl Datatype {
    /// The size of an element in memory.
    pub(crate) fn size_bytes(&self) -> usize {
        match self {
            Self::Number(dtype) | Self::Enum { dtype, .. } => dtype.size_bytes(),
            Self::Complex(dtype) => 2 * dtype.size_bytes(),
            Self::FixedText { size_bytes } | Self::Opaque { size_bytes, .. } => *size_bytes,
            Self::Text => size_of::<usize>(),
            Self::Reference => size_of::<u64>(),
            Self::List(_) => size_of::<hvl_t>(),
            Self::Array { shape, item } => shape.iter().product::<u64>() as usize * item.size_bytes(),
            Self::Compound(members) => members.iter().map(|member| member.datatype.size_bytes()).sum(),
        }
    }

    /// The dtype, if an element is one number. The error says what the elements are instead.
    pub(crate) fn dtype(&self) -> Result<DType, &'static str> {
        match self {
            Self::Number(dtype) | Self::Enum { dtype, .. } => Ok(*dtype),
            Self::Complex(_) => Err("complex values"),
            Self::FixedText { .. } | Self::Text => Err("text"),
            Self::List(_) => Err("lists of varying length"),
            Self::Compound(_) => Err("a compound type"),
            Self::Opaque { .. } | Self::Reference | Self::Array { .. } => Err("an unusual type"),
        }
    }

    /// Whether an element holds a pointer or a reference, as for text of varying length, a list or another object.
    pub(crate) fn is_indirect(&self) -> bool {
        match self {
            Self::Text | Self::Reference | Self::List(_) => true,
            Self::Array { item, .. } => item.is_indirect(),
            Self::Compound(members) => members.iter().any(|member| member.datatype.is_indirect()),
            _ => false,
        }
    }
}

/// The type that elements are read as: our description of it, and libhdf5's.
pub(super) struct MemoryType {
    pub(super) datatype: Datatype,
    pub(super) id: Id,
}

impl MemoryType {
    /// The memory type for a type that a file has stored. The error says what the elements are, if we cannot read them.
    pub(super) fn of(stored: &Id) -> Hdf5Result<Self> {
        describe(stored, 0)
    }
}

/// Turns an error of [`MemoryType::of`] into the reason why a dataset or an attribute cannot be kept.
pub(super) fn no_zarr_type(elements: String) -> String {
    format!("it holds {elements}, for which Zarr has no type")
}

/// The value of little-endian bytes, as an unsigned integer.
pub(super) fn unsigned_integer(bytes: &[u8]) -> i128 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | i128::from(byte))
}

/// The value of little-endian bytes, in two's complement.
pub(super) fn signed_integer(bytes: &[u8]) -> i128 {
    let is_negative = bytes.last().is_some_and(|&byte| byte >= 0x80);
    let sign_extension = if is_negative { -1 } else { 0 };
    bytes.iter().rev().fold(sign_extension, |value, &byte| value << 8 | i128::from(byte))
}

/// The memory type for a stored type that is nested `depth` levels deep.
fn describe(stored: &Id, depth: usize) -> Hdf5Result<MemoryType> {
    if depth > MAX_NESTING {
        return Err(format!("a type that is nested past the limit of {MAX_NESTING}"));
    }
    let size_bytes = h5!(H5Tget_size(stored.0))?;
    let describe_item = || describe(&h5_open!(H5Tget_super(stored.0))?, depth + 1);
    let read_as_stored = |datatype| Ok(MemoryType { datatype, id: h5_open!(H5Tcopy(stored.0))? });
    match h5!(H5Tget_class(stored.0))? {
        H5T_INTEGER => number(integer_dtype(stored)?),
        H5T_FLOAT => number(float_dtype(stored)?),
        H5T_BITFIELD => {
            let dtype = narrowest_integer(stored, 'u')?;
            let id = h5_open!(H5Tcopy(*H5T_STD_B64LE))?;
            h5!(H5Tset_size(id.0, dtype.size_bytes()))?;
            Ok(MemoryType { datatype: Datatype::Number(dtype), id })
        }
        H5T_ENUM => enumeration(stored),
        H5T_COMPLEX => match describe_item()?.datatype {
            Datatype::Number(DType::Float64) => complex(DType::Float64),
            _ => complex(DType::Float32),
        },
        H5T_STRING if h5!(H5Tis_variable_str(stored.0))? > 0 => read_as_stored(Datatype::Text),
        H5T_STRING => {
            let text = read_as_stored(Datatype::FixedText { size_bytes })?;
            h5!(H5Tset_strpad(text.id.0, H5T_STR_NULLPAD))?;
            Ok(text)
        }
        H5T_OPAQUE => {
            // SAFETY: the type is open.
            let tag = text_from_allocation(|| unsafe { H5Tget_tag(stored.0) });
            read_as_stored(Datatype::Opaque { size_bytes, tag })
        }
        H5T_REFERENCE if h5!(H5Tequal(stored.0, *H5T_STD_REF_OBJ))? > 0 => read_as_stored(Datatype::Reference),
        H5T_REFERENCE => Err("references that may be to regions or attributes".into()),
        H5T_VLEN => {
            let item = describe_item()?;
            let id = h5_open!(H5Tvlen_create(item.id.0))?;
            Ok(MemoryType { datatype: Datatype::List(Box::new(item.datatype)), id })
        }
        H5T_ARRAY => array(stored, describe_item()?),
        H5T_COMPOUND => compound(stored, depth),
        _ => Err("times or another obsolete type".into()),
    }
}

fn number(dtype: DType) -> Hdf5Result<MemoryType> {
    let read_as = if dtype == DType::Bool { DType::Int8 } else { dtype };
    let native = with_element!(read_as, T => hdf5_metno::Datatype::from_type::<T>());
    let native = native.map_err(|cause| cause.to_string())?;
    Ok(MemoryType { datatype: Datatype::Number(dtype), id: h5_open!(H5Tcopy(native.id()))? })
}

fn complex(part_dtype: DType) -> Hdf5Result<MemoryType> {
    let part = number(part_dtype)?;
    Ok(MemoryType { datatype: Datatype::Complex(part_dtype), id: h5_open!(H5Tcomplex_create(part.id.0))? })
}

fn array(stored: &Id, item: MemoryType) -> Hdf5Result<MemoryType> {
    // The buffer has room for any rank.
    let mut shape = [0; MAX_RANK];
    let rank = h5!(H5Tget_array_dims2(stored.0, shape.as_mut_ptr()))? as usize;
    let id = h5_open!(H5Tarray_create2(item.id.0, rank as u32, shape.as_ptr()))?;
    Ok(MemoryType { datatype: Datatype::Array { shape: shape[..rank].to_vec(), item: Box::new(item.datatype) }, id })
}

/// The narrowest dtype that holds every value of a stored integer type.
fn integer_dtype(stored: &Id) -> Hdf5Result<DType> {
    let is_signed = h5!(H5Tget_sign(stored.0))? == H5T_SGN_2;
    narrowest_integer(stored, if is_signed { 'i' } else { 'u' })
}

/// `dtype_kind` is NumPy's letter: `i` for signed and `u` for unsigned.
fn narrowest_integer(stored: &Id, dtype_kind: char) -> Hdf5Result<DType> {
    let size_bytes = h5!(H5Tget_size(stored.0))?;
    let bits = h5!(H5Tget_precision(stored.0))?;
    match DType::from_kind(dtype_kind, size_bytes.next_power_of_two().min(size_of::<u64>())) {
        Some(dtype) if bits <= 64 => Ok(dtype),
        _ => Err(format!("integers of {bits} bits")),
    }
}

/// The bit fields of one of IEEE's floats.
struct FloatFormat {
    dtype: DType,
    exponent_bits: usize,
    mantissa_bits: usize,
}

const FLOAT_FORMATS: [FloatFormat; 3] = [
    FloatFormat { dtype: DType::Float16, exponent_bits: 5, mantissa_bits: 10 },
    FloatFormat { dtype: DType::Float32, exponent_bits: 8, mantissa_bits: 23 },
    FloatFormat { dtype: DType::Float64, exponent_bits: 11, mantissa_bits: 52 },
];

/// The narrowest dtype that holds every value of a stored float type, whose fields may have any widths.
fn float_dtype(stored: &Id) -> Hdf5Result<DType> {
    let mut sign_position = 0;
    let mut exponent_position = 0;
    let mut exponent_bits = 0;
    let mut mantissa_position = 0;
    let mut mantissa_bits = 0;
    h5!(H5Tget_fields(
        stored.0,
        &mut sign_position,
        &mut exponent_position,
        &mut exponent_bits,
        &mut mantissa_position,
        &mut mantissa_bits
    ))?;
    let bias = h5!(H5Tget_ebias(stored.0))?;
    let size_bytes = h5!(H5Tget_size(stored.0))?;
    for format in FLOAT_FORMATS {
        let is_wide_enough = exponent_bits <= format.exponent_bits
            && mantissa_bits <= format.mantissa_bits
            && format.dtype.size_bytes() >= size_bytes.min(size_of::<f64>());
        // With an unusual bias, the least or the greatest exponent may be out of the format's range.
        let format_bias = (1 << (format.exponent_bits - 1)) - 1;
        if is_wide_enough && bias <= format_bias && (1 << exponent_bits) <= bias + format_bias + 2 {
            return Ok(format.dtype);
        }
    }
    Err(format!("floats of {} bits", 1 + exponent_bits + mantissa_bits))
}

/// The names of the members of an enum or a compound.
fn member_names(stored: &Id) -> Hdf5Result<Vec<Vec<u8>>> {
    // SAFETY: the type is open, and has that many members.
    let name = |member: i32| text_from_allocation(|| unsafe { H5Tget_member_name(stored.0, member as u32) });
    Ok((0..h5!(H5Tget_nmembers(stored.0))?).map(name).collect())
}

/// An enum is read as its underlying integers. If it were read as an enum, libhdf5 would replace any value that has no
/// name.
fn enumeration(stored: &Id) -> Hdf5Result<MemoryType> {
    let base = h5_open!(H5Tget_super(stored.0))?;
    let dtype = integer_dtype(&base)?;
    let id = number(dtype)?.id;
    let mut members = Vec::new();
    for (index, name) in member_names(stored)?.into_iter().enumerate() {
        // The buffer has room for the value as it is stored, and as it is read.
        let mut buffer = vec![0u8; h5!(H5Tget_size(stored.0))?.max(size_of::<u64>())];
        h5!(H5Tget_member_value(stored.0, index as u32, buffer.as_mut_ptr().cast()))?;
        h5!(H5Tconvert(base.0, id.0, 1, buffer.as_mut_ptr().cast(), std::ptr::null_mut(), 0))?;
        let bytes = &buffer[..dtype.size_bytes()];
        let value = if dtype.kind() == 'i' { signed_integer(bytes) } else { unsigned_integer(bytes) };
        members.push(EnumMember { name, value });
    }
    members.sort_by_key(|member| member.value);

    // This is how h5py stores booleans.
    let booleans = [EnumMember { name: b"FALSE".into(), value: 0 }, EnumMember { name: b"TRUE".into(), value: 1 }];
    if members == booleans {
        return number(DType::Bool);
    }
    Ok(MemoryType { datatype: Datatype::Enum { dtype, members }, id })
}

fn compound(stored: &Id, depth: usize) -> Hdf5Result<MemoryType> {
    let mut members = Vec::new();
    let mut member_ids = Vec::new();
    for (index, name) in member_names(stored)?.into_iter().enumerate() {
        let MemoryType { datatype, id } =
            describe(&h5_open!(H5Tget_member_type(stored.0, index as u32))?, depth + 1)
                .map_err(|what| format!("{what} in its member `{}`", String::from_utf8_lossy(&name)))?;
        members.push(CompoundMember { name, datatype });
        member_ids.push(id);
    }

    let size_bytes = members.iter().map(|member| member.datatype.size_bytes()).sum();
    let id = h5_open!(H5Tcreate(H5T_COMPOUND, size_bytes))?;
    let mut offset = 0;
    for (member, member_id) in members.iter().zip(&member_ids) {
        let name = c_text(&member.name)?;
        h5!(H5Tinsert(id.0, name.as_ptr(), offset, member_id.0))?;
        offset += member.datatype.size_bytes();
    }
    let datatype = match complex_part(&members) {
        Some(part) => Datatype::Complex(part),
        None => Datatype::Compound(members),
    };
    Ok(MemoryType { datatype, id })
}

/// The dtype of the two parts, if a compound is a complex number as h5py stores one: floats called `r` and `i`.
fn complex_part(members: &[CompoundMember]) -> Option<DType> {
    let [real, imaginary] = members else { return None };
    let Datatype::Number(part @ (DType::Float32 | DType::Float64)) = real.datatype else { return None };
    let is_complex = real.name == b"r" && imaginary.name == b"i" && imaginary.datatype == real.datatype;
    is_complex.then_some(part)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_signed_integer_has_its_sign_extended() {
        assert_eq!(signed_integer(&[0xfe, 0xff]), -2);
        assert_eq!(signed_integer(&[0xfe, 0x7f]), 0x7ffe);
        assert_eq!(unsigned_integer(&[0xfe, 0xff]), 0xfffe);
    }
}
