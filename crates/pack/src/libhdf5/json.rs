//! Converts HDF5's values to JSON, for the attributes and fill values in a store's metadata.

use patchlens_compute::{DType, Fresh, Tensor, convert};
use serde_json::{Map, Value, json};

use super::attribute::Attribute;
use super::datatype::{Datatype, signed_integer, unsigned_integer};
use super::ffi::Hdf5Result;
use super::values::Values;
use crate::names::json_key;

/// Resolves an object reference to a path.
pub(crate) type ReferenceResolver<'a> = &'a (dyn Fn(u64) -> Hdf5Result<String> + Sync);

impl Attribute {
    /// The attribute's value, as nested lists if it has axes.
    pub(crate) fn to_json(&self, resolve_reference: ReferenceResolver) -> Hdf5Result<Value> {
        let Some(shape) = &self.shape else { return Ok(Value::Null) };
        Converter { values: &self.values, resolve_reference }.array(shape, &self.datatype, &self.values.bytes)
    }
}

/// One little-endian number. JSON has no NaN or infinity, so those become the texts that Zarr uses for them.
pub(crate) fn number(dtype: DType, bytes: &[u8]) -> Value {
    match dtype.kind() {
        'b' => (bytes[0] != 0).into(),
        'i' => (signed_integer(bytes) as i64).into(),
        'u' => (unsigned_integer(bytes) as u64).into(),
        _ => {
            let value = convert(&Tensor::from_bytes(dtype, &[1], bytes), DType::Float64, &Fresh).values::<f64>()[0];
            if value.is_finite() { value.into() } else { value.to_string().replace("inf", "Infinity").into() }
        }
    }
}

/// Text as a string, or as hexadecimal if it is not UTF-8.
pub(crate) fn text(bytes: &[u8]) -> Value {
    match str::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(_) => hexadecimal(bytes),
    }
}

fn hexadecimal(bytes: &[u8]) -> Value {
    json!({"hex": hex::encode(bytes)})
}

/// The names and values of an enum, or of the enums within a larger type. It is `None` if the type has no enum.
pub(crate) fn enum_names(datatype: &Datatype) -> Option<Value> {
    let names: Map<String, Value> = match datatype {
        Datatype::Enum { members, .. } => {
            members.iter().map(|member| (json_key(&member.name), json!(member.value))).collect()
        }
        Datatype::Array { item, .. } | Datatype::List(item) => return enum_names(item),
        Datatype::Compound(members) => {
            members.iter().filter_map(|member| Some((json_key(&member.name), enum_names(&member.datatype)?))).collect()
        }
        _ => return None,
    };
    if names.is_empty() { None } else { Some(names.into()) }
}

/// Converts the elements of one attribute.
struct Converter<'a> {
    values: &'a Values,
    resolve_reference: ReferenceResolver<'a>,
}

impl Converter<'_> {
    fn array(&self, shape: &[u64], datatype: &Datatype, bytes: &[u8]) -> Hdf5Result<Value> {
        let [len, row_shape @ ..] = shape else { return self.element(datatype, bytes) };
        // An attribute with no elements is an empty list, however long its other axes claim to be.
        let row_bytes = bytes.len().checked_div(*len as usize).unwrap_or(0).max(1);
        bytes.chunks(row_bytes).map(|row| self.array(row_shape, datatype, row)).collect()
    }

    fn element(&self, datatype: &Datatype, bytes: &[u8]) -> Hdf5Result<Value> {
        Ok(match datatype {
            Datatype::Number(dtype) | Datatype::Enum { dtype, .. } => number(*dtype, bytes),
            Datatype::Complex(part) => {
                let (real, imaginary) = bytes.split_at(part.size_bytes());
                json!({"r": number(*part, real), "i": number(*part, imaginary)})
            }
            Datatype::FixedText { .. } | Datatype::Text => text(self.values.text(datatype, bytes)),
            Datatype::Opaque { .. } => hexadecimal(bytes),
            Datatype::Reference => (self.resolve_reference)(unsigned_integer(bytes) as u64)?.into(),
            Datatype::List(item) => {
                let items = self.values.payload(bytes);
                self.array(&[(items.len() / item.size_bytes()) as u64], item, items)?
            }
            Datatype::Array { shape, item } => self.array(shape, item, bytes)?,
            Datatype::Compound(members) => {
                let mut record = Map::new();
                let mut offset = 0;
                for member in members {
                    let member_bytes = &bytes[offset..][..member.datatype.size_bytes()];
                    record.insert(json_key(&member.name), self.element(&member.datatype, member_bytes)?);
                    offset += member_bytes.len();
                }
                record.into()
            }
        })
    }
}
