//! HDF5's values as JSON.

use patchlens_compute::{DType, Fresh, Tensor, convert};
use serde_json::{Map, Value, json};

use super::kind::integer;
use super::{Attribute, Kind, Outcome, Values};

/// Gives the path that a reference stands for.
pub(crate) type Referents<'a> = &'a (dyn Fn(u64) -> Outcome<String> + Sync);

impl Attribute {
    pub(crate) fn to_json(&self, referents: Referents) -> Outcome<Value> {
        let nested = |shape: &Vec<u64>| nested(shape, &self.kind, &self.values.bytes, &self.values, referents);
        self.shape.as_ref().map_or(Ok(Value::Null), nested)
    }
}

/// JSON has no NaN or infinity, so they are written as Zarr writes them.
pub(crate) fn number(dtype: DType, bytes: &[u8]) -> Value {
    match dtype.kind() {
        'b' => (bytes[0] != 0).into(),
        'i' => (integer(bytes, true) as i64).into(),
        'u' => (integer(bytes, false) as u64).into(),
        _ => match convert(&Tensor::from_bytes(dtype, &[1], bytes), DType::Float64, &Fresh).values::<f64>()[0] {
            value if value.is_finite() => value.into(),
            value => value.to_string().replace("inf", "Infinity").into(),
        },
    }
}

pub(crate) fn text(bytes: &[u8]) -> Value {
    str::from_utf8(bytes).map_or_else(|_| hexadecimal(bytes), Value::from)
}

pub(crate) fn hexadecimal(bytes: &[u8]) -> Value {
    json!({"hex": hex::encode(bytes)})
}

/// The names of an enum's values, or of those within a compound.
pub(crate) fn enum_names(kind: &Kind) -> Option<Value> {
    let name = |name: &[u8]| crate::tree::names::key(name);
    let names: Map<String, Value> = match kind {
        Kind::Enum(_, names) => names.iter().map(|(key, value)| (name(key), json!(value))).collect(),
        Kind::Array(_, inner) | Kind::List(inner) => return enum_names(inner),
        Kind::Compound(members) => {
            members.iter().filter_map(|(key, kind)| Some((name(key), enum_names(kind)?))).collect()
        }
        _ => return None,
    };
    (!names.is_empty()).then_some(names.into())
}

fn nested(shape: &[u64], kind: &Kind, bytes: &[u8], values: &Values, referents: Referents) -> Outcome<Value> {
    // An attribute with no elements is an empty list, however long its other axes claim to be.
    let [len, inner @ ..] = shape else { return element(kind, bytes, values, referents) };
    let rows = bytes.chunks(bytes.len().checked_div(*len as usize).unwrap_or(0).max(1));
    rows.map(|row| nested(inner, kind, row, values, referents)).collect()
}

fn element(kind: &Kind, bytes: &[u8], values: &Values, referents: Referents) -> Outcome<Value> {
    Ok(match kind {
        Kind::Number(dtype) | Kind::Enum(dtype, _) => number(*dtype, bytes),
        Kind::Complex(part) => {
            let (real, imaginary) = bytes.split_at(part.size_bytes());
            json!({"r": number(*part, real), "i": number(*part, imaginary)})
        }
        Kind::FixedText(_) | Kind::Text => text(values.text(kind, bytes)),
        Kind::Opaque { .. } => hexadecimal(bytes),
        Kind::Reference => referents(integer(bytes, false) as u64)?.into(),
        Kind::List(inner) => {
            let part = values.part(bytes);
            nested(&[(part.len() / inner.size_bytes()) as u64], inner, part, values, referents)?
        }
        Kind::Array(shape, inner) => nested(shape, inner, bytes, values, referents)?,
        Kind::Compound(members) => {
            let (mut record, mut rest) = (Map::new(), bytes);
            for (name, kind) in members {
                let own;
                (own, rest) = rest.split_at(kind.size_bytes());
                record.insert(crate::tree::names::key(name), element(kind, own, values, referents)?);
            }
            record.into()
        }
    })
}
