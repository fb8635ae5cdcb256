//! Completing a layout from its source: a field for each value of a template, and the roles that it leaves out.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use patchlens_formats::hdf5::MemberKind;

use super::listing::File;
use super::locate::Opener;
use crate::layout::{FieldRule, Pattern, as_name};
use crate::{Layout, Result, Role};

/// An array that a template finds is taken for an image if two of its axes are this long.
const MIN_IMAGE_SIDE: u64 = 16;

/// Past this, a template is matching samples rather than their parts.
const MAX_FIELDS: usize = 1024;

fn insert(layout: &Layout, fields: &mut IndexMap<String, FieldRule>, name: &str, rule: FieldRule) -> Result<()> {
    let (name, span) = (as_name(name), rule.files_span.clone());
    let mut names = std::iter::once(name.clone()).chain((2..).map(|n| format!("{name}_{n}")));
    let is_free = |name: &String| {
        name != "id" && !layout.fields.keys().chain(fields.keys()).any(|other| other.eq_ignore_ascii_case(name))
    };
    fields.insert(names.find(is_free).expect("there is always another number"), rule);
    match fields.len() {
        ..=MAX_FIELDS => Ok(()),
        _ => Err(layout.document.error(span, format!("this makes more than the limit of {MAX_FIELDS} fields")).into()),
    }
}

/// Expands the templates whose values are in the names of files. What a named field or an earlier template
/// takes is passed over.
pub(super) fn by_files(layout: &Layout, files: &[File]) -> Result<Layout> {
    let (mut fields, mut taken) = (IndexMap::new(), BTreeSet::new());
    for (name, rule) in &layout.fields {
        let Some(capture) = rule.template.as_ref().filter(|capture| rule.is_by_files(capture)) else {
            fields.insert(name.clone(), rule.clone());
            continue;
        };
        let id_len =
            |file: &File, rule: &FieldRule| Some(layout.id.fill(&file.fit(&rule.files)?.1).map_or(0, |id| id.len()));
        let named = || layout.fields.values().filter(|other| other.template.is_none());
        let is_free = |file: &&File| {
            id_len(file, rule)
                .is_some_and(|len| named().filter_map(|other| id_len(file, other)).all(|other| other > len))
        };
        let values: BTreeSet<String> =
            files.iter().filter(is_free).filter_map(|file| file.fit(&rule.files)?.1.remove(capture)).collect();
        let mut values = Vec::from_iter(values);
        values.sort_by(|a, b| crate::natural_order(a, b));
        for value in values.iter().filter(|value| taken.insert(rule.name(name, value))) {
            let bind = |patterns: &[Pattern]| patterns.iter().map(|pattern| pattern.bound(capture, value)).collect();
            let made = FieldRule { files: bind(&rule.files), path: bind(&rule.path), ..rule.clone() };
            insert(layout, &mut fields, &rule.name(name, value), made)?;
        }
    }
    Ok(Layout { fields, ..layout.clone() })
}

/// Expands the templates whose values are in the paths within the first file. No array goes to two fields.
pub(super) fn by_paths(layout: &Layout, files: &[File], opener: &Opener) -> Result<Layout> {
    let is_template = |name: &str| name.contains('{');
    let (mut fields, mut taken) = (IndexMap::new(), BTreeSet::new());
    for (name, rule) in &layout.fields {
        let Some(capture) = rule.template.as_ref().filter(|_| is_template(name)) else {
            fields.insert(name.clone(), rule.clone());
            continue;
        };
        let Some(file) = files.iter().find(|file| file.fit(&rule.files).is_some()) else { continue };
        let within = opener.open(file, layout)?;
        for (field, (name, rule)) in layout.fields.iter().enumerate() {
            if !is_template(name) && file.fit(&rule.files).is_some() {
                taken.extend(within.find(field)?.map(|path| (file, path)));
            }
        }
        for (path, _) in within.container.leaves()?.into_iter().filter(|(_, kind)| *kind == MemberKind::Dataset) {
            let value = rule.path.iter().find_map(|pattern| pattern.captures(&path)?.remove(capture));
            if let Some(value) = value.filter(|_| within.suits(rule, &path) && taken.insert((file, path.clone()))) {
                insert(
                    layout,
                    &mut fields,
                    &rule.name(name, &value),
                    FieldRule { path: vec![Pattern::exact(&path)], ..rule.clone() },
                )?;
            }
        }
    }
    Ok(Layout { fields, ..layout.clone() })
}

/// A field that cannot be opened stays an image, and fails when it is wanted.
pub(super) fn guess_roles(layout: &mut Layout, files: &[File], opener: &Opener) {
    for field in 0..layout.fields.len() {
        let rule = &layout.fields[field];
        let is_array = || {
            let within = opener.open(files.iter().find(|file| file.fit(&rule.files).is_some())?, layout).ok()?;
            let path = within.find_first(field)?;
            let least = if rule.template.is_some() { MIN_IMAGE_SIDE } else { 0 };
            let shape = within.sample_shape(&path)?;
            Some(
                (shape.len() > 5 || shape.iter().filter(|&&len| len >= least).count() < 2) && !within.is_picture(&path),
            )
        };
        if rule.guesses_role && is_array() == Some(true) {
            layout.fields[field].meaning.role = Role::Array;
        }
    }
}
