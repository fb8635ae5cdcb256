//! nnU-Net's `splits_final.json` as a table. The file lists, for each fold, the ids to train on and to validate on.

use indexmap::IndexMap;
use patchlens_formats::table::{Cell, Row, Table, read_text};
use patchlens_formats::{Blob, extension};
use serde::Deserialize;

use super::refusal;
use crate::Result;

const TRAIN: &str = "train";
const VAL: &str = "val";

#[derive(Deserialize)]
struct Fold {
    train: Vec<String>,
    val: Vec<String>,
}

/// The table of a file of nnU-Net's splits, or `None` for any other file.
///
/// It has a column such as `split_0` for each fold. If the folds are a cross-validation it also has `fold`, which is
/// the one fold in which a sample is not trained on.
pub(super) fn read(file: &dyn Blob) -> Result<Option<Table>> {
    if extension(file.name()) != "json" {
        return Ok(None);
    }
    let Ok(folds) = serde_json::from_str::<Vec<Fold>>(&read_text(file)?) else { return Ok(None) };
    let mut splits_by_id: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for (number, fold) in folds.iter().enumerate() {
        for (split, ids) in [(TRAIN, &fold.train), (VAL, &fold.val)] {
            for id in ids {
                let cell = &mut splits_by_id.entry(id).or_insert_with(|| vec![""; folds.len()])[number];
                if !cell.is_empty() && *cell != split {
                    return Err(refusal(file.name(), format!("fold {number} has {id} in both `train` and `val`")));
                }
                *cell = split;
            }
        }
    }

    let is_cross_validation = splits_by_id.values().all(|splits| only_held_out_fold(splits).is_some());
    let mut table = Table::default();
    table.names.insert("id".into());
    if is_cross_validation {
        table.names.insert("fold".into());
    }
    table.names.extend((0..folds.len()).map(|number| format!("split_{number}")));
    for (id, splits) in splits_by_id {
        let mut cells = vec![Cell::Text(id.into())];
        if is_cross_validation {
            cells.extend(only_held_out_fold(&splits).map(|fold| Cell::Number(fold.to_string())));
        }
        cells.extend(splits.into_iter().map(Cell::parse));
        table.rows.push(Row { line: 1, cells });
    }
    Ok(Some(table))
}

/// The fold that validates on a sample, if all the others train on it.
fn only_held_out_fold(splits: &[&str]) -> Option<usize> {
    let training_count = splits.iter().filter(|&&split| split == TRAIN).count();
    splits.iter().position(|&split| split == VAL).filter(|_| training_count + 1 == splits.len())
}
