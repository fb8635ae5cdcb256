//! Settings: values that a user gives from outside a recipe's text, on the command line, in Python or in the viewer.

use std::str::FromStr;

/// The value of a setting, which is any TOML value. Booleans, numbers, strings and `Vec`s of them convert with `into`.
pub type SettingValue = toml::Value;

/// A value that overrides one in a recipe.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    /// A name in `[params]`, `N.key` for an argument of step N, or `fields.NAME` for the dataset's field that the
    /// recipe calls NAME.
    pub key: String,
    pub value: SettingValue,
}

impl Setting {
    /// A setting with a typed value.
    ///
    /// ```
    /// use patchlens_recipe::Setting;
    ///
    /// assert_eq!(Setting::new("shape", vec![8, 8]), Setting::from_text("shape", "[8, 8]"));
    /// ```
    pub fn new(key: &str, value: impl Into<SettingValue>) -> Self {
        Self { key: key.trim().to_owned(), value: value.into() }
    }

    /// A setting whose value a user typed. The text is read as TOML if it can be, and is otherwise a string.
    pub fn from_text(key: &str, text: &str) -> Self {
        let text = text.trim();
        Self::new(key, text.parse::<SettingValue>().unwrap_or_else(|_| text.into()))
    }
}

impl FromStr for Setting {
    type Err = String;

    /// Reads `KEY=VALUE`, with the value as [`Setting::from_text`] takes it.
    fn from_str(text: &str) -> Result<Self, String> {
        let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
        Ok(Self::from_text(key, value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_toml_or_else_a_string() {
        assert_eq!(" pad = true ".parse(), Ok(Setting::new("pad", true)));
        assert_eq!("clip=inf".parse(), Ok(Setting::new("clip", f64::INFINITY)));
        assert_eq!("shape=8, 8".parse(), Ok(Setting::new("shape", "8, 8")));
        assert_eq!("3.map=4=3".parse(), Ok(Setting::new("3.map", "4=3")));
        assert!("pad".parse::<Setting>().is_err());
    }
}
