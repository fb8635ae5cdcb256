//! The list of samples as the user filters and sorts it, and the facts that are shown beside one sample.

use patchlens_dataset::table::{ColumnCounts, CountedColumn, SortOrder};
use patchlens_dataset::{Field, Role};
use patchlens_formats::{Region, read_region, shape_text};
use patchlens_protocol::request::ListSamples;
use patchlens_protocol::{Facet, FacetCounts, Fact, SampleList, ValueCount};
use patchlens_view::filter;
use patchlens_view::gallery::Sort;

use super::open::Samples;
use crate::failure::Result;
use crate::wording::for_page;

/// An array with more values than this is shown by its shape alone.
pub(crate) const MAX_SHOWN_VALUES: usize = 512;

pub(crate) fn list(samples: &Samples, request: &ListSamples) -> Result<SampleList> {
    let table = samples.table()?;
    let Sort { column, is_descending } = Sort::read(&request.sort, table.columns());
    let found = table.search(&filter::words(&request.filter), SortOrder { column: &column, is_descending })?;
    Ok(SampleList {
        samples: found.samples,
        sort: request.sort.clone(),
        facets: found.columns.into_iter().map(facet).collect(),
        columns: table.columns().into(),
        is_all_conditions: found.is_only_conditions,
    })
}

fn facet(column: CountedColumn) -> Facet {
    let counts = match column.counts {
        ColumnCounts::Values(values) => {
            let values = values.into_iter().map(|count| ValueCount { value: count.value, samples: count.samples });
            FacetCounts::Values(values.collect())
        }
        ColumnCounts::Histogram { range, bins } => FacetCounts::Bins { range, counts: bins },
    };
    Facet { column: column.name, counts }
}

/// A sample's non-empty column values, its arrays that are not spatial, and how any field is moved.
pub(crate) fn facts(samples: &Samples, sample: usize) -> Result<Vec<Fact>> {
    let dataset = samples.dataset();
    let mut facts = Vec::new();
    for (column, cell) in dataset.schema().columns.iter().zip(dataset.entry(sample)?.columns) {
        if !cell.is_empty() {
            facts.push(Fact::new(column, cell));
        }
    }
    for name in samples.field_names(Role::Array) {
        if let Ok(Some(field)) = dataset.field(sample, name) {
            facts.push(Fact::new(name, array_text(&field).unwrap_or_else(|failure| for_page(&failure.0))));
        }
    }
    for (name, _) in dataset.schema().fields.iter().filter(|(_, meaning)| meaning.role.is_spatial()) {
        if let Ok(alignment) = dataset.alignment(sample, name)
            && let Some(movement) = alignment.fit.movement()
        {
            facts.push(Fact::new(name, format!("{movement} onto the grid of {}", alignment.image)));
        }
    }
    Ok(facts)
}

/// The values of a scalar or a short list, or else the array's shape and dtype.
fn array_text(field: &Field) -> Result<String> {
    let shape = &field.info().shape;
    let is_short_list = shape.len() <= 1 && shape.iter().all(|&len| len <= MAX_SHOWN_VALUES as u64);
    if !is_short_list {
        return Ok(format!("{} {}", shape_text(shape), field.info().dtype));
    }
    let values = read_region(field.array(), &Region::whole(shape))?;
    let texts: Vec<String> = (0..values.len()).map(|index| values.format(index)).collect();
    Ok(texts.join(" "))
}
