//! What an HDF5 datatype holds, and the packed little-endian type that it is read as.

use hdf5_metno::Datatype;
use hdf5_metno_sys::h5t::*;
use patchlens_compute::{DType, with_element};

use super::ffi::{Id, MAX_RANK, Outcome, c_text, given_text, h5, opened};

const MAX_NESTING: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Number(DType),
    /// With each name's value.
    Enum(DType, Vec<(Vec<u8>, i128)>),
    /// With the dtype of each part.
    Complex(DType),
    /// Padded with zeros to this many bytes.
    FixedText(usize),
    Text,
    Opaque {
        size_bytes: usize,
        tag: Vec<u8>,
    },
    /// To a group or a dataset.
    Reference,
    /// Any number of elements.
    List(Box<Kind>),
    Array(Vec<u64>, Box<Kind>),
    Compound(Vec<(Vec<u8>, Kind)>),
}

impl Kind {
    /// Also gives the type to read it as. The error is what it holds instead.
    pub(super) fn of(stored: &Id) -> Outcome<(Self, Id)> {
        describe(stored, 0)
    }

    /// In memory.
    pub(crate) fn size_bytes(&self) -> usize {
        match self {
            Self::Number(dtype) | Self::Enum(dtype, _) => dtype.size_bytes(),
            Self::Complex(dtype) => 2 * dtype.size_bytes(),
            Self::FixedText(size_bytes) | Self::Opaque { size_bytes, .. } => *size_bytes,
            Self::Text => size_of::<usize>(),
            Self::Reference => size_of::<u64>(),
            Self::List(_) => size_of::<hvl_t>(),
            Self::Array(shape, inner) => shape.iter().product::<u64>() as usize * inner.size_bytes(),
            Self::Compound(members) => members.iter().map(|(_, kind)| kind.size_bytes()).sum(),
        }
    }

    /// If it is one number, or else what it is.
    pub(crate) fn dtype(&self) -> Result<DType, &'static str> {
        match self {
            Self::Number(dtype) | Self::Enum(dtype, _) => Ok(*dtype),
            Self::Complex(_) => Err("complex values"),
            Self::FixedText(_) | Self::Text => Err("text"),
            Self::List(_) => Err("lists of varying length"),
            Self::Compound(_) => Err("a compound type"),
            Self::Opaque { .. } | Self::Reference | Self::Array(..) => Err("an unusual type"),
        }
    }

    /// Whether some of its bytes stand for values that lie elsewhere.
    pub(crate) fn is_indirect(&self) -> bool {
        match self {
            Self::Text | Self::Reference | Self::List(_) => true,
            Self::Array(_, inner) => inner.is_indirect(),
            Self::Compound(members) => members.iter().any(|(_, kind)| kind.is_indirect()),
            _ => false,
        }
    }
}

/// The integer that some little-endian bytes are.
pub(super) fn integer(bytes: &[u8], is_signed: bool) -> i128 {
    let is_negative = is_signed && bytes.last().is_some_and(|byte| *byte >= 0x80);
    bytes.iter().rev().fold(-i128::from(is_negative), |value, &byte| value << 8 | i128::from(byte))
}

fn describe(stored: &Id, depth: usize) -> Outcome<(Kind, Id)> {
    if depth > MAX_NESTING {
        return Err(format!("a type that is nested past the limit of {MAX_NESTING}"));
    }
    let (id, size_bytes) = (stored.0, h5!(H5Tget_size(stored.0))?);
    let inner = || describe(&opened!(H5Tget_super(id))?, depth + 1);
    Ok(match h5!(H5Tget_class(id))? {
        H5T_INTEGER => number(whole_number(stored, h5!(H5Tget_sign(id))? == H5T_SGN_2)?)?,
        H5T_FLOAT => number(float(stored)?)?,
        H5T_BITFIELD => {
            let (dtype, read_as) = (whole_number(stored, false)?, opened!(H5Tcopy(*H5T_STD_B64LE))?);
            h5!(H5Tset_size(read_as.0, dtype.size_bytes()))?;
            (Kind::Number(dtype), read_as)
        }
        H5T_ENUM => enumeration(stored)?,
        H5T_COMPLEX => match inner()?.0 {
            Kind::Number(DType::Float64) => (Kind::Complex(DType::Float64), complex(DType::Float64)?),
            _ => (Kind::Complex(DType::Float32), complex(DType::Float32)?),
        },
        H5T_STRING if h5!(H5Tis_variable_str(id))? > 0 => (Kind::Text, opened!(H5Tcopy(id))?),
        H5T_STRING => {
            let read_as = opened!(H5Tcopy(id))?;
            h5!(H5Tset_strpad(read_as.0, H5T_STR_NULLPAD))?;
            (Kind::FixedText(size_bytes), read_as)
        }
        H5T_OPAQUE => {
            // SAFETY: the type is open.
            let tag = given_text(|| unsafe { H5Tget_tag(id) });
            (Kind::Opaque { size_bytes, tag }, opened!(H5Tcopy(id))?)
        }
        H5T_REFERENCE if h5!(H5Tequal(id, *H5T_STD_REF_OBJ))? > 0 => (Kind::Reference, opened!(H5Tcopy(id))?),
        H5T_REFERENCE => return Err("references that may be to regions or attributes".into()),
        H5T_VLEN => {
            let (kind, read_as) = inner()?;
            (Kind::List(Box::new(kind)), opened!(H5Tvlen_create(read_as.0))?)
        }
        H5T_ARRAY => {
            let ((kind, read_as), mut lens) = (inner()?, [0; MAX_RANK]);
            // There is room for any rank.
            let rank = h5!(H5Tget_array_dims2(id, lens.as_mut_ptr()))? as usize;
            let read_as = opened!(H5Tarray_create2(read_as.0, rank as u32, lens.as_ptr()))?;
            (Kind::Array(lens[..rank].to_vec(), Box::new(kind)), read_as)
        }
        H5T_COMPOUND => compound(stored, depth)?,
        _ => return Err("times or another obsolete type".into()),
    })
}

pub(super) fn number(dtype: DType) -> Outcome<(Kind, Id)> {
    let like = if dtype == DType::Bool { DType::Int8 } else { dtype };
    let datatype = with_element!(like, T => Datatype::from_type::<T>()).map_err(|cause| cause.to_string())?;
    Ok((Kind::Number(dtype), opened!(H5Tcopy(datatype.id()))?))
}

fn complex(part: DType) -> Outcome<Id> {
    let (_, part) = number(part)?;
    opened!(H5Tcomplex_create(part.0))
}

fn whole_number(stored: &Id, is_signed: bool) -> Outcome<DType> {
    let (size_bytes, bits) = (h5!(H5Tget_size(stored.0))?, h5!(H5Tget_precision(stored.0))?);
    let dtype = DType::from_kind(if is_signed { 'i' } else { 'u' }, size_bytes.next_power_of_two().min(8));
    dtype.filter(|_| bits <= 64).ok_or_else(|| format!("integers of {bits} bits"))
}

/// The narrowest that holds every value.
fn float(stored: &Id) -> Outcome<DType> {
    let [mut sign_at, mut exponent_at, mut exponent, mut mantissa_at, mut mantissa] = [0; 5];
    h5!(H5Tget_fields(stored.0, &mut sign_at, &mut exponent_at, &mut exponent, &mut mantissa_at, &mut mantissa))?;
    let (bias, size_bytes) = (h5!(H5Tget_ebias(stored.0))?, h5!(H5Tget_size(stored.0))?);
    let fits = |&(dtype, most_exponent, most_mantissa): &(DType, usize, usize)| {
        let most_bias = (1 << (most_exponent - 1)) - 1;
        (exponent <= most_exponent && mantissa <= most_mantissa && dtype.size_bytes() >= size_bytes.min(8))
            && (bias <= most_bias && (1 << exponent) <= bias + most_bias + 2)
    };
    let found = [(DType::Float16, 5, 10), (DType::Float32, 8, 23), (DType::Float64, 11, 52)].into_iter().find(fits);
    found.map(|(dtype, ..)| dtype).ok_or_else(|| format!("floats of {} bits", 1 + exponent + mantissa))
}

fn member_names(stored: &Id) -> Outcome<Vec<Vec<u8>>> {
    // SAFETY: the type is open, and has that many members.
    let name = |member: i32| given_text(|| unsafe { H5Tget_member_name(stored.0, member as u32) });
    Ok((0..h5!(H5Tget_nmembers(stored.0))?).map(name).collect())
}

/// It is read as its integers. As an enum, a value that has no name would be replaced.
fn enumeration(stored: &Id) -> Outcome<(Kind, Id)> {
    let base = opened!(H5Tget_super(stored.0))?;
    let dtype = whole_number(&base, h5!(H5Tget_sign(base.0))? == H5T_SGN_2)?;
    let ((_, read_as), mut names) = (number(dtype)?, Vec::new());
    for (member, name) in member_names(stored)?.into_iter().enumerate() {
        // There is room for the value as it is stored, and as it is read.
        let mut value = vec![0u8; h5!(H5Tget_size(stored.0))?.max(8)];
        h5!(H5Tget_member_value(stored.0, member as u32, value.as_mut_ptr().cast()))?;
        h5!(H5Tconvert(base.0, read_as.0, 1, value.as_mut_ptr().cast(), std::ptr::null_mut(), 0))?;
        names.push((name, integer(&value[..dtype.size_bytes()], dtype.kind() == 'i')));
    }
    names.sort_by_key(|(_, value)| *value);
    match names.iter().map(|(name, value)| (&name[..], *value)).eq([(&b"FALSE"[..], 0), (b"TRUE", 1)]) {
        true => number(DType::Bool),
        false => Ok((Kind::Enum(dtype, names), read_as)),
    }
}

fn compound(stored: &Id, depth: usize) -> Outcome<(Kind, Id)> {
    let (mut members, mut types) = (Vec::new(), Vec::new());
    for (member, name) in member_names(stored)?.into_iter().enumerate() {
        let (kind, read_as) = describe(&opened!(H5Tget_member_type(stored.0, member as u32))?, depth + 1)
            .map_err(|what| format!("{what} in its member `{}`", String::from_utf8_lossy(&name)))?;
        members.push((name, kind));
        types.push(read_as);
    }
    let size_bytes = members.iter().map(|(_, kind)| kind.size_bytes()).sum();
    let (read_as, mut offset) = (opened!(H5Tcreate(H5T_COMPOUND, size_bytes))?, 0);
    for ((name, kind), member) in members.iter().zip(&types) {
        let name = c_text(name)?;
        h5!(H5Tinsert(read_as.0, name.as_ptr(), offset, member.0))?;
        offset += kind.size_bytes();
    }
    let kind = match &members[..] {
        [(r, Kind::Number(part @ (DType::Float32 | DType::Float64))), (i, other)]
            if r == b"r" && i == b"i" && *other == Kind::Number(*part) =>
        {
            Kind::Complex(*part)
        }
        _ => Kind::Compound(members),
    };
    Ok((kind, read_as))
}
