//! The values that a recipe's parameters can be given from Rust.

use patchlens_recipe::SettingValue;

/// The value of a recipe's parameter: a `bool`, an integer, an `f64`, a string, or an array or a `Vec` of those.
///
/// [`DatasetBuilder::param`](crate::DatasetBuilder::param) converts any of them, so this type need not be named.
#[derive(Clone, Debug)]
pub struct ParamValue(pub(super) SettingValue);

macro_rules! convert_directly {
    ($($type:ty),*) => {$(
        impl From<$type> for ParamValue {
            fn from(value: $type) -> Self {
                Self(value.into())
            }
        }
    )*};
}

convert_directly!(bool, i32, u32, i64, f64, &str, String);

impl From<usize> for ParamValue {
    fn from(value: usize) -> Self {
        // A number that is too large for TOML's integers is passed as text, so that the recipe's error names the
        // parameter.
        match i64::try_from(value) {
            Ok(number) => number.into(),
            Err(_) => value.to_string().into(),
        }
    }
}

impl<T: Into<Self>> From<Vec<T>> for ParamValue {
    fn from(items: Vec<T>) -> Self {
        Self(SettingValue::Array(items.into_iter().map(|item| item.into().0).collect()))
    }
}

impl<T: Into<Self>, const N: usize> From<[T; N]> for ParamValue {
    fn from(items: [T; N]) -> Self {
        Vec::from(items).into()
    }
}
