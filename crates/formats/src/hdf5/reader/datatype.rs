//! HDF5's datatypes in patchlens' terms: which of them are plain numbers, and what to call the others.

use std::borrow::Cow;

use patchlens_compute::{DType, Tensor};

use super::address_space::until_zero;
use super::fault::Fault;
use crate::bytes::{ByteOrder, little_endian_number};
use crate::member::HOLDS_TEXT;
use crate::{Encoding, shape_text};

#[derive(Clone)]
pub(super) struct Datatype {
    /// The size of an element as the file stores it, which is never zero.
    pub(super) size_bytes: usize,
    pub(super) class: Class,
}

#[derive(Clone)]
pub(super) enum Class {
    /// A two's complement or IEEE number that uses all its bits.
    Number(NumberType),
    /// Any other number, with the dtype of its kind and size if there is one.
    UnusualNumber(Option<DType>),
    /// An integer, some of whose values have names.
    Enum {
        base: Box<Datatype>,
        members: Vec<EnumMember>,
    },
    /// A real part and then an imaginary part of the given type.
    Complex(Box<Datatype>),
    FixedText(Padding),
    /// Text of varying length, which is kept in a global heap.
    Text,
    /// Any number of items, which are kept in a global heap.
    List(Box<Datatype>),
    Array {
        shape: Vec<u64>,
        item: Box<Datatype>,
    },
    Compound(Vec<Field>),
    /// Bytes that HDF5 gives no meaning, or a time of the type that it never finished.
    Opaque,
    Reference,
}

#[derive(Clone)]
pub(super) struct EnumMember {
    pub(super) name: String,
    /// The value as it is stored.
    pub(super) value: Vec<u8>,
}

#[derive(Clone)]
pub(super) struct Field {
    pub(super) name: String,
    pub(super) offset: usize,
    pub(super) datatype: Datatype,
}

/// What follows a text that is shorter than its element.
#[derive(Clone, Copy)]
pub(super) enum Padding {
    /// One zero and then anything, as C leaves a buffer.
    Terminator,
    Zeros,
    /// Spaces, as Fortran writes.
    Spaces,
}

impl Padding {
    /// The text of an element, which may still end with zeros. An encoded image is left whole, because PyTables says
    /// of all its strings that a zero ends them.
    pub(super) fn strip(self, element: &[u8]) -> &[u8] {
        match self {
            Self::Zeros => element,
            _ if Encoding::of(element).is_some() => element,
            Self::Terminator => until_zero(element),
            Self::Spaces => &element[..element.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1)],
        }
    }
}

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

/// Why the values of a [`Class::UnusualNumber`] are not read.
pub(super) fn unusual_numbers() -> Fault {
    Fault::refused("its numbers have padding bits or an unusual format")
}

impl Datatype {
    /// `None` unless an element is one plain number. Booleans that are wider than a byte count as their integers.
    pub(super) fn number_type(&self) -> Option<NumberType> {
        match &self.class {
            Class::Number(number_type) => Some(*number_type),
            Class::Enum { .. } if self.size_bytes == 1 && self.is_boolean() => {
                Some(NumberType { dtype: DType::Bool, byte_order: ByteOrder::Little })
            }
            Class::Enum { base, .. } => base.number_type(),
            _ => None,
        }
    }

    /// The dtype, if an element is one number. Otherwise the error is a short description, such as "text".
    pub(super) fn dtype(&self) -> Result<DType, &'static str> {
        if self.is_boolean() {
            return Ok(DType::Bool);
        }
        if let Some(number_type) = self.number_type() {
            return Ok(number_type.dtype);
        }
        match &self.class {
            Class::UnusualNumber(Some(dtype)) => Ok(*dtype),
            Class::Enum { base, .. } => base.dtype(),
            Class::Complex(_) => Err("complex values"),
            Class::FixedText(_) | Class::Text => Err(HOLDS_TEXT),
            Class::List(_) => Err("lists of varying length"),
            Class::Compound(_) => Err("a compound type"),
            _ => Err("an unusual type"),
        }
    }

    /// Whether it is an enum of `FALSE` and `TRUE`, which is how h5py stores NumPy's bool.
    pub(super) fn is_boolean(&self) -> bool {
        let Class::Enum { base, members } = &self.class else { return false };
        let Class::Number(number_type) = base.class else { return false };
        let has = |name: &str, value: u64| {
            let value_of = |member: &EnumMember| little_endian_number(&number_type.to_little_endian(&member.value));
            members.iter().any(|member| member.name == name && value_of(member) == value)
        };
        members.len() == 2 && has("FALSE", 0) && has("TRUE", 1)
    }

    /// A name to show, such as `{id: int32, position: 3 float64}`.
    pub(super) fn name(&self) -> String {
        match &self.class {
            Class::Compound(fields) => {
                let fields: Vec<String> =
                    fields.iter().map(|field| format!("{}: {}", field.name, field.datatype.name())).collect();
                format!("{{{}}}", fields.join(", "))
            }
            Class::Array { shape, item } => format!("{} {}", shape_text(shape), item.name()),
            Class::List(item) => format!("list of {}", item.name()),
            Class::Complex(part) => format!("complex {}", part.name()),
            Class::Opaque => "bytes".into(),
            Class::Reference => "reference".into(),
            _ => self.dtype().map_or_else(String::from, |dtype| dtype.name().into()),
        }
    }
}
