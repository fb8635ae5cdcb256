//! Parsing a datatype message, of versions 1 to 5.

use hdf5_reader::io::Cursor;
use patchlens_compute::DType;

use super::address_space::{AddressSpace, until_zero};
use super::datatype::{Class, Datatype, EnumMember, Field, NumberType, Padding};
use super::fault::{Fault, Parsed};
use crate::bytes::ByteOrder;

/// How deeply compounds, arrays and lists may lie within one another.
const MAX_NESTING: usize = 32;

const LAST_VERSION: u8 = 5;

/// From this version on, names are not padded and offsets are as narrow as they can be.
const PACKED_VERSION: u8 = 3;
const NAME_ALIGNMENT: usize = 8;

// The flags of a number.
const IS_BIG_ENDIAN: u32 = 1;
const IS_SIGNED: u32 = 1 << 3;
const HAS_VAX_ORDER: u32 = 1 << 6;

/// How a float's flags say that the first bit of its mantissa is set and not stored, as in IEEE's formats.
const IMPLIED_FIRST_BIT: u32 = 2;

/// How the flags of a type of varying length say that it is text.
const TEXT_KIND: u32 = 1;

/// A field of a version 1 compound has room for the lengths of this many axes.
const MAX_OLD_FIELD_RANK: usize = 4;

pub(super) fn parse(space: &AddressSpace, message: &[u8]) -> Parsed<Datatype> {
    Parser { cursor: Cursor::new(message), offset_size: space.offset_size, depth: 0 }.datatype()
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    offset_size: u8,
    /// The number of types that enclose the one being parsed.
    depth: usize,
}

/// What every type starts with, besides its class.
#[derive(Clone, Copy)]
struct Prefix {
    version: u8,
    flags: u32,
    size_bytes: usize,
}

impl Prefix {
    /// The number that `count` bits of the flags hold, from bit `first` on.
    fn bits(self, first: u32, count: u32) -> u32 {
        (self.flags >> first) & ((1 << count) - 1)
    }

    /// The class of a number whose `kind` is NumPy's letter.
    fn number(self, kind: char, is_plain: bool) -> Class {
        match DType::from_kind(kind, self.size_bytes) {
            Some(dtype) if is_plain => {
                Class::Number(NumberType { dtype, byte_order: ByteOrder::big_if(self.flags & IS_BIG_ENDIAN != 0) })
            }
            dtype => Class::UnusualNumber(dtype),
        }
    }
}

/// Where the parts of a float lie among its bits, and the bias of its exponent.
#[derive(PartialEq)]
struct FloatFormat {
    sign_position: u32,
    exponent_position: u8,
    exponent_bits: u8,
    mantissa_position: u8,
    mantissa_bits: u8,
    bias: u32,
}

impl FloatFormat {
    fn ieee(size_bytes: usize) -> Option<Self> {
        let exponent_bits = match size_bytes {
            2 => 5,
            4 => 8,
            8 => 11,
            _ => return None,
        };
        let sign_position = 8 * size_bytes as u8 - 1;
        let mantissa_bits = sign_position - exponent_bits;
        Some(Self {
            sign_position: sign_position.into(),
            exponent_position: mantissa_bits,
            exponent_bits,
            mantissa_position: 0,
            mantissa_bits,
            bias: (1 << (exponent_bits - 1)) - 1,
        })
    }
}

impl Parser<'_> {
    fn datatype(&mut self) -> Parsed<Datatype> {
        let class_and_version = self.cursor.read_u8()?;
        let version = class_and_version >> 4;
        if !(1..=LAST_VERSION).contains(&version) {
            return Err(Fault::unknown_version("datatype message", version));
        }
        let flags = self.cursor.read_uvar(3)? as u32;
        let mut size_bytes = self.cursor.read_u32_le()? as usize;
        if size_bytes == 0 {
            return Err(Fault::malformed("a type has no size"));
        }
        let prefix = Prefix { version, flags, size_bytes };
        let class = match class_and_version & 0xf {
            0 => prefix.number(if flags & IS_SIGNED == 0 { 'u' } else { 'i' }, self.uses_all_bits(prefix)?),
            1 => self.float(prefix)?,
            // A time has only its precision.
            2 => self.opaque(size_of::<u16>())?,
            3 => Class::FixedText(match prefix.bits(0, 4) {
                1 => Padding::Zeros,
                2 => Padding::Spaces,
                _ => Padding::Terminator,
            }),
            // A bit field is read as an unsigned integer.
            4 => prefix.number('u', self.uses_all_bits(prefix)?),
            5 => self.opaque((prefix.bits(0, 8) as usize).next_multiple_of(NAME_ALIGNMENT))?,
            6 => Class::Compound((0..prefix.bits(0, 16)).map(|_| self.field(prefix)).collect::<Parsed<_>>()?),
            7 => Class::Reference,
            8 => self.enumeration(prefix)?,
            9 => {
                // An element is its length, the address of a heap and an index into that, whatever size is stated.
                size_bytes = 2 * size_of::<u32>() + usize::from(self.offset_size);
                let item = self.nested()?;
                if prefix.bits(0, 4) == TEXT_KIND { Class::Text } else { Class::List(item.into()) }
            }
            10 => return self.array(prefix),
            11 => Class::Complex(self.nested()?.into()),
            class => return Err(Fault::refused(format!("its type is of the unknown class {class}"))),
        };
        Ok(Datatype { size_bytes, class })
    }

    fn nested(&mut self) -> Parsed<Datatype> {
        if self.depth == MAX_NESTING {
            return Err(Fault::refused(format!("its type is nested past the limit of {MAX_NESTING}")));
        }
        self.depth += 1;
        let datatype = self.datatype()?;
        self.depth -= 1;
        Ok(datatype)
    }

    /// Takes the offset and the count of the bits that a number uses.
    fn uses_all_bits(&mut self, prefix: Prefix) -> Parsed<bool> {
        let offset = self.cursor.read_u16_le()?;
        let precision = self.cursor.read_u16_le()?;
        Ok(offset == 0 && u64::from(precision) == 8 * prefix.size_bytes as u64)
    }

    fn float(&mut self, prefix: Prefix) -> Parsed<Class> {
        let uses_all_bits = self.uses_all_bits(prefix)?;
        let format = FloatFormat {
            sign_position: prefix.bits(8, 8),
            exponent_position: self.cursor.read_u8()?,
            exponent_bits: self.cursor.read_u8()?,
            mantissa_position: self.cursor.read_u8()?,
            mantissa_bits: self.cursor.read_u8()?,
            bias: self.cursor.read_u32_le()?,
        };
        let is_ieee = uses_all_bits
            && prefix.flags & HAS_VAX_ORDER == 0
            && prefix.bits(4, 2) == IMPLIED_FIRST_BIT
            && FloatFormat::ieee(prefix.size_bytes) == Some(format);
        Ok(prefix.number('f', is_ieee))
    }

    fn opaque(&mut self, properties_bytes: usize) -> Parsed<Class> {
        self.cursor.skip(properties_bytes)?;
        Ok(Class::Opaque)
    }

    /// Takes the name of a field or of an enum's member.
    fn name(&mut self, prefix: Prefix) -> Parsed<String> {
        let name = until_zero(self.cursor.slice_from(self.cursor.position())?);
        let alignment = if prefix.version < PACKED_VERSION { NAME_ALIGNMENT } else { 1 };
        self.cursor.skip((name.len() + 1).next_multiple_of(alignment))?;
        Ok(String::from_utf8_lossy(name).into())
    }

    fn field(&mut self, compound: Prefix) -> Parsed<Field> {
        let name = self.name(compound)?;
        let offset_bytes = if compound.version < PACKED_VERSION { 4 } else { compound.size_bytes.ilog2() / 8 + 1 };
        let offset = self.cursor.read_uvar(offset_bytes as usize)? as usize;
        // Before there was a class for arrays, a field had a shape of its own.
        let mut shape = Vec::new();
        if compound.version == 1 {
            let rank = self.cursor.read_u8()?;
            // These are reserved bytes, and a permutation that was never used.
            self.cursor.skip(11)?;
            shape = self.lengths(MAX_OLD_FIELD_RANK)?;
            shape.truncate(rank.into());
        }
        let item = self.nested()?;
        let datatype = if shape.is_empty() { item } else { array_of(item, shape)? };
        Ok(Field { name, offset, datatype })
    }

    fn enumeration(&mut self, prefix: Prefix) -> Parsed<Class> {
        let base = self.nested()?;
        if base.size_bytes != prefix.size_bytes {
            return Err(Fault::malformed("an enum differs in size from its integers"));
        }
        let names = (0..prefix.bits(0, 16)).map(|_| self.name(prefix)).collect::<Parsed<Vec<String>>>()?;
        let mut members = Vec::new();
        for name in names {
            members.push(EnumMember { name, value: self.cursor.read_bytes(base.size_bytes)?.to_vec() });
        }
        Ok(Class::Enum { base: base.into(), members })
    }

    fn array(&mut self, prefix: Prefix) -> Parsed<Datatype> {
        let rank = self.cursor.read_u8()?.into();
        let is_packed = prefix.version >= PACKED_VERSION;
        if !is_packed {
            self.cursor.skip(3)?;
        }
        let shape = self.lengths(rank)?;
        if !is_packed {
            // This is a permutation that was never used.
            self.lengths(rank)?;
        }
        array_of(self.nested()?, shape)
    }

    fn lengths(&mut self, count: usize) -> Parsed<Vec<u64>> {
        (0..count).map(|_| Ok(self.cursor.read_u32_le()?.into())).collect()
    }
}

/// The type of an array of `shape`.
fn array_of(item: Datatype, shape: Vec<u64>) -> Parsed<Datatype> {
    let size_bytes = shape.iter().fold(item.size_bytes as u64, |size, &len| size.saturating_mul(len));
    if size_bytes == 0 || size_bytes > u32::MAX.into() {
        return Err(Fault::malformed("an array type has an impossible size"));
    }
    Ok(Datatype { size_bytes: size_bytes as usize, class: Class::Array { shape, item: item.into() } })
}
