//! Turning the value of an HDF5 attribute into JSON.

use hdf5_reader::{Attribute, Datatype, Hdf5File};
use patchlens_compute::{DType, Fresh, convert};
use serde_json::Value;

use super::datatype::{NumberType, number_type};
use super::formatting::ElementFormatter;
use super::heap::HeapCache;

/// Numbers and texts become JSON numbers and strings, in a flat list unless the attribute is a scalar. A value of any
/// other type is formatted as a single string, and a value that cannot be read at all becomes null.
pub(super) fn to_json(file: &Hdf5File, attribute: &Attribute) -> Value {
    as_numbers_or_texts(attribute).or_else(|| as_one_text(file, attribute)).unwrap_or_default()
}

fn as_numbers_or_texts(attribute: &Attribute) -> Option<Value> {
    let mut values = match number_type(&attribute.datatype) {
        Ok(number_type) => numbers(attribute, number_type)?,
        Err(_) => attribute.read_strings().ok()?.into_iter().map(Value::from).collect(),
    };
    if attribute.shape.is_empty() { values.pop() } else { Some(values.into()) }
}

fn numbers(attribute: &Attribute, number_type: NumberType) -> Option<Vec<Value>> {
    let len = usize::try_from(attribute.num_elements().ok()?).ok()?;
    let stored = attribute.raw_data.get(..len.checked_mul(number_type.dtype.size_bytes())?)?;
    let tensor = number_type.tensor(&[len], stored);
    if number_type.dtype.is_float() {
        let floats = convert(&tensor, DType::Float64, &Fresh);
        return Some(floats.values::<f64>().iter().map(|&value| float_to_json(value)).collect());
    }
    if number_type.dtype == DType::Bool {
        return Some(tensor.bytes().iter().map(|&byte| Value::Bool(byte != 0)).collect());
    }
    // Formatting an integer and parsing it as JSON keeps it exact, whatever its width and sign.
    (0..len).map(|index| tensor.format(index).parse().ok()).collect()
}

/// JSON has no NaN or infinity, so those become texts.
fn float_to_json(value: f64) -> Value {
    if value.is_finite() { value.into() } else { value.to_string().into() }
}

fn as_one_text(file: &Hdf5File, attribute: &Attribute) -> Option<Value> {
    let mut datatype = attribute.datatype.clone();
    if !attribute.shape.is_empty() {
        datatype = Datatype::Array { base: Box::new(datatype), dims: attribute.shape.clone() };
    }
    let heaps = HeapCache::default();
    let text = ElementFormatter::new(file, &heaps).format(&datatype, &attribute.raw_data).ok()?;
    Some(text.into())
}
