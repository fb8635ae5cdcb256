//! A recipe's `[params]`, and the ways in which its text refers to them.

use std::ops::RangeInclusive;

use indexmap::IndexMap;
use patchlens_dataset::document::{Span, Table, canonical, unknown};
use toml::Value;

use crate::{Error, Result, Setting};

/// A step or a name may be repeated this many times.
const MAX_REPEATS: i64 = 64;

/// A value, and what to blame if it is wrong.
#[derive(Clone)]
pub(crate) struct Given {
    pub(crate) value: Value,
    pub(crate) span: Span,
    pub(crate) setting: Option<String>,
}

#[derive(Default)]
pub(crate) struct Params {
    values: IndexMap<String, Given>,
    /// For each that is written as `{ default = …, choices = […] }`.
    choices: IndexMap<String, Vec<String>>,
}

/// One of a recipe's `[params]`, as a form shows it.
#[derive(Clone, Debug)]
pub struct Param {
    pub name: String,
    /// As `--set` takes it.
    pub value: String,
    pub choices: Vec<String>,
}

/// Where a text that has a range, such as `{1..levels}`, is in its repeats.
#[derive(Default)]
pub(crate) struct Repeat {
    range: Option<RangeInclusive<i64>>,
    turn: i64,
}

impl Repeat {
    /// Calls `make` once, and again for each further number of a range that it meets.
    pub(crate) fn each<T>(mut make: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut repeat = Self::default();
        let mut made = vec![make(&mut repeat)?];
        let count = repeat.range.clone().map_or(1, Iterator::count);
        while made.len() < count {
            repeat.turn += 1;
            made.push(make(&mut repeat)?);
        }
        made.truncate(count);
        Ok(made)
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

impl Params {
    pub(crate) fn parse(table: Option<Table>) -> Result<Self> {
        let mut params = Self::default();
        for (table, key) in table.iter().flat_map(|table| table.keys().map(move |key| (table, key))) {
            let mut value: Value = table.require(key)?;
            if let Some((default, Value::Array(choices))) = value.get("default").zip(value.get("choices")) {
                params.choices.insert(canonical(key), choices.iter().map(|choice| canonical(&text(choice))).collect());
                value = default.clone();
            }
            params.check_choice(key, &value).map_err(|cause| table.error(key, cause))?;
            params.values.insert(canonical(key), Given { value, span: table.span_of(key), setting: None });
        }
        Ok(params)
    }

    pub(crate) fn list(&self) -> Vec<Param> {
        let param = |(name, given): (&String, &Given)| Param {
            name: name.clone(),
            value: text(&given.value),
            choices: self.choices.get(name).cloned().unwrap_or_default(),
        };
        self.values.iter().map(param).collect()
    }

    fn check_choice(&self, name: &str, value: &Value) -> Result<(), String> {
        match self.choices.get(&canonical(name)) {
            Some(choices) if !choices.contains(&canonical(&text(value))) => {
                Err(unknown("choice", &text(value), choices))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn set(&mut self, Setting { key, value }: &Setting) -> Result<()> {
        let checked = self.get(key).and(self.check_choice(key, value));
        checked.map_err(|cause| Error::Setting { key: key.clone(), cause })?;
        let param = &mut self.values[&canonical(key)];
        (param.value, param.setting) = (value.clone(), Some(key.clone()));
        Ok(())
    }

    pub(crate) fn get(&self, name: &str) -> Result<&Given, String> {
        self.values.get(&canonical(name)).ok_or_else(|| unknown("parameter", name, &Vec::from_iter(self.values.keys())))
    }

    /// Whether `name == a, b` or `name != a, b` holds. `None` if the text is no comparison.
    pub(crate) fn compare(&self, text: &str) -> Option<Result<bool, String>> {
        let (name, values) = text.split_once('=')?;
        let (name, is_wanted) = name.strip_suffix('!').map_or((name, true), |name| (name, false));
        let values = values.trim_start_matches('=').split(',').map(|value| value.trim().trim_matches(['"', '\'']));
        let compare = |given: &Given| {
            values.clone().try_for_each(|value| self.check_choice(name, &value.into()))?;
            Ok(values.clone().any(|value| canonical(value) == canonical(&self::text(&given.value))) == is_wanted)
        };
        Some(self.get(name.trim()).and_then(compare))
    }

    /// Replaces each `"$name"` in a list, and each `{name}` or `{1..name}` in a text.
    pub(crate) fn fill(&self, value: &Value, repeat: &mut Repeat) -> Result<Value, String> {
        match value {
            Value::Array(items) => {
                items.iter().map(|item| self.fill(item, repeat)).collect::<Result<_, _>>().map(Value::Array)
            }
            Value::String(name) if name.starts_with('$') => Ok(self.get(&name[1..])?.value.clone()),
            Value::String(whole) => {
                let (mut filled, mut rest) = (String::new(), whole.as_str());
                while let Some((before, (inside, after))) =
                    rest.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
                {
                    filled = filled + before + &self.placeholder(inside, repeat)?;
                    rest = after;
                }
                Ok((filled + rest).into())
            }
            other => Ok(other.clone()),
        }
    }

    fn placeholder(&self, inside: &str, repeat: &mut Repeat) -> Result<String, String> {
        let Some((first, last)) = inside.split_once("..") else { return Ok(text(&self.get(inside)?.value)) };
        let number = |end: &str| {
            let end =
                if end.trim().parse::<i64>().is_ok() { end.trim().to_owned() } else { text(&self.get(end)?.value) };
            let within = end.parse().ok().filter(|end| (0..=MAX_REPEATS).contains(end));
            within.ok_or_else(|| {
                format!("the ends of {{{inside}}} must be whole numbers from 0 to {MAX_REPEATS}, not {end}")
            })
        };
        let range: RangeInclusive<i64> = number(first)?..=number(last)?;
        match *repeat.range.get_or_insert(range.clone()) == range {
            true => Ok((range.start() + repeat.turn).to_string()),
            false => Err(format!("{{{inside}}} differs from another range in this step")),
        }
    }
}
