//! A recipe's `[params]`, and the ways in which the rest of its text refers to them:
//!
//! - `"$name"` is the parameter's value.
//! - `"$name == a, b"` and `"$name != a, b"` are true or false.
//! - `{name}` within a text is the value as text.
//! - `{1..name}` within a text repeats the whole step or name for each number of the range.

use std::ops::RangeInclusive;

use indexmap::IndexMap;
use patchlens_dataset::document::{Span, Table, canonical, unknown};
use toml::Value;

use crate::{Error, Param, Result, Setting};

/// The greatest number in a range such as `{1..levels}`.
const MAX_REPEATS: i64 = 64;

/// A value, with what to blame if it is wrong.
#[derive(Clone)]
pub(super) struct SourcedValue {
    pub(super) value: Value,
    pub(super) span: Span,
    /// The key of the setting that gave the value, if one did. It is then blamed in place of the span.
    pub(super) setting_key: Option<String>,
}

impl SourcedValue {
    /// A value that comes from the recipe's text.
    pub(super) fn written(value: Value, span: &Span) -> Self {
        Self { value, span: span.clone(), setting_key: None }
    }
}

/// An argument of a step, once its references to parameters have been followed.
pub(super) struct Resolved {
    pub(super) value: SourcedValue,
    /// The canonical name of the parameter, if the argument is just `"$name"`.
    pub(super) param: Option<String>,
}

/// Which repeat is being made of a step or a name that has a range, such as `{1..levels}`.
#[derive(Default)]
pub(super) struct Repeat {
    /// The range. It is `None` until a placeholder with a range has been found.
    range: Option<RangeInclusive<i64>>,
    /// How many repeats have been made before this one.
    index: i64,
}

impl Repeat {
    /// Calls `make` once. If that call finds a range, calls `make` again for each further number of the range. For an
    /// empty range the first result is discarded, so the list is empty.
    pub(super) fn each<T>(mut make: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut repeat = Self::default();
        let mut results = vec![make(&mut repeat)?];
        let count = repeat.range.clone().map_or(1, Iterator::count);
        while results.len() < count {
            repeat.index += 1;
            results.push(make(&mut repeat)?);
        }
        results.truncate(count);
        Ok(results)
    }
}

/// The parameters of one recipe, by their canonical names.
#[derive(Default)]
pub(super) struct Params {
    values: IndexMap<String, SourcedValue>,
    /// The allowed values of each parameter that is written as `{ default = …, choices = […] }`.
    choices: IndexMap<String, Vec<String>>,
}

impl Params {
    pub(super) fn parse(table: Option<Table>) -> Result<Self> {
        let Some(table) = table else { return Ok(Self::default()) };
        let params = Self::unchecked(&table)?;
        for key in table.keys() {
            let value = as_text(&params.values[&canonical(key)].value);
            params.check_choice(key, &value).map_err(|cause| table.error(key, cause))?;
        }
        Ok(params)
    }

    /// The parameters as they are written, even where a value is not among its choices.
    pub(super) fn unchecked(table: &Table) -> Result<Self> {
        let mut params = Self::default();
        for key in table.keys() {
            let mut value: Value = table.require(key)?;
            if let Some(default) = value.get("default")
                && let Some(Value::Array(choices)) = value.get("choices")
            {
                let choices = choices.iter().map(|choice| canonical(&as_text(choice))).collect();
                params.choices.insert(canonical(key), choices);
                value = default.clone();
            }
            params.values.insert(canonical(key), SourcedValue::written(value, &table.span_of(key)));
        }
        Ok(params)
    }

    pub(super) fn for_form(&self) -> Vec<Param> {
        let param = |(name, current): (&String, &SourcedValue)| Param {
            name: name.clone(),
            value: as_text(&current.value),
            choices: self.choices.get(name).cloned().unwrap_or_default(),
        };
        self.values.iter().map(param).collect()
    }

    /// Gives a parameter the value of a setting.
    pub(super) fn set(&mut self, setting: &Setting) -> Result<()> {
        let Setting { key, value } = setting;
        let setting_error = |cause| Error::Setting { key: key.clone(), cause };
        self.get(key).map_err(setting_error)?;
        self.check_choice(key, &as_text(value)).map_err(setting_error)?;
        let param = &mut self.values[&canonical(key)];
        param.value = value.clone();
        param.setting_key = Some(key.clone());
        Ok(())
    }

    /// Follows the references in an argument that is written at `span`.
    pub(super) fn resolve(&self, written: &Value, span: &Span, repeat: &mut Repeat) -> Result<Resolved, String> {
        let computed = |value| Resolved { value: SourcedValue::written(value, span), param: None };
        let Some(reference) = written.as_str().and_then(|text| text.strip_prefix('$')) else {
            return Ok(computed(self.substitute(written, repeat)?));
        };
        match reference.split_once('=') {
            Some((left, right)) => Ok(computed(self.compare(left, right)?.into())),
            None => Ok(Resolved { value: self.get(reference)?.clone(), param: Some(canonical(reference)) }),
        }
    }

    /// Replaces each `"$name"` in a list, and each `{name}` or `{1..name}` in a text.
    pub(super) fn substitute(&self, value: &Value, repeat: &mut Repeat) -> Result<Value, String> {
        match value {
            Value::Array(items) => {
                let items = items.iter().map(|item| self.substitute(item, repeat));
                Ok(Value::Array(items.collect::<Result<_, _>>()?))
            }
            Value::String(text) => match text.strip_prefix('$') {
                Some(name) => Ok(self.get(name)?.value.clone()),
                None => Ok(self.fill_placeholders(text, repeat)?.into()),
            },
            other => Ok(other.clone()),
        }
    }

    fn get(&self, name: &str) -> Result<&SourcedValue, String> {
        self.values.get(&canonical(name)).ok_or_else(|| unknown("parameter", name, &Vec::from_iter(self.values.keys())))
    }

    /// Checks that a value is among the parameter's choices, if it has any.
    fn check_choice(&self, name: &str, value: &str) -> Result<(), String> {
        match self.choices.get(&canonical(name)) {
            Some(choices) if !choices.contains(&canonical(value)) => Err(unknown("choice", value, choices)),
            _ => Ok(()),
        }
    }

    /// Whether `name == a, b` or `name != a, b` holds, given its text to the left and the right of the first `=`.
    fn compare(&self, left: &str, right: &str) -> Result<bool, String> {
        let is_negated = left.ends_with('!');
        let name = left.strip_suffix('!').unwrap_or(left);
        let actual = canonical(&as_text(&self.get(name.trim())?.value));
        let mut is_listed = false;
        for listed in right.trim_start_matches('=').split(',') {
            let listed = listed.trim().trim_matches(['"', '\'']);
            self.check_choice(name, listed)?;
            is_listed |= canonical(listed) == actual;
        }
        Ok(is_listed != is_negated)
    }

    fn fill_placeholders(&self, template: &str, repeat: &mut Repeat) -> Result<String, String> {
        let mut filled = String::new();
        let mut rest = template;
        while let Some((before, opened)) = rest.split_once('{')
            && let Some((placeholder, after)) = opened.split_once('}')
        {
            filled += before;
            filled += &self.placeholder_text(placeholder, repeat)?;
            rest = after;
        }
        Ok(filled + rest)
    }

    /// The text that replaces a placeholder in this repeat. `placeholder` has no braces.
    fn placeholder_text(&self, placeholder: &str, repeat: &mut Repeat) -> Result<String, String> {
        let Some((first, last)) = placeholder.split_once("..") else {
            return Ok(as_text(&self.get(placeholder)?.value));
        };
        let range = self.range_end(first, placeholder)?..=self.range_end(last, placeholder)?;
        if *repeat.range.get_or_insert(range.clone()) != range {
            return Err(format!("{{{placeholder}}} differs from another range in this step"));
        }
        Ok((range.start() + repeat.index).to_string())
    }

    /// One end of the range in `placeholder`. It is written as a number or as a parameter's name.
    fn range_end(&self, written: &str, placeholder: &str) -> Result<i64, String> {
        let is_number = written.trim().parse::<i64>().is_ok();
        let end = if is_number { written.trim().to_owned() } else { as_text(&self.get(written)?.value) };
        match end.parse() {
            Ok(number @ 0..=MAX_REPEATS) => Ok(number),
            _ => Err(format!("the ends of {{{placeholder}}} must be whole numbers from 0 to {MAX_REPEATS}, not {end}")),
        }
    }
}

/// A string without its quotes, or any other value as TOML.
pub(super) fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

#[cfg(test)]
mod tests {
    use patchlens_dataset::document::Document;

    use super::*;

    fn resolve(written: &str) -> Result<Vec<String>> {
        let document = Document::new("recipe", "[params]\nlevels = 2\nside = { default = 'a', choices = ['a', 'b'] }");
        let params = Params::parse(document.root(&["params"])?.table("params")?)?;
        Repeat::each(|repeat| {
            let resolved =
                params.resolve(&written.into(), &(0..0), repeat).map_err(|cause| document.error(0..0, cause))?;
            Ok(as_text(&resolved.value.value))
        })
    }

    #[test]
    fn a_range_repeats_its_text() {
        assert_eq!(resolve("{side}{1..levels}").unwrap(), ["a1", "a2"]);
        assert!(resolve("{3..levels}").unwrap().is_empty());
        assert!(resolve("{0..levels}{1..levels}").is_err());
    }

    #[test]
    fn a_comparison_may_only_list_the_choices() {
        assert_eq!(resolve("$side == b, 'a'").unwrap(), ["true"]);
        assert_eq!(resolve("$side != a").unwrap(), ["false"]);
        assert!(resolve("$side == a, c").is_err());
    }
}
