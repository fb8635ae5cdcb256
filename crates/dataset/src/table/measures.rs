//! The *measures*: columns such as `image.width` and `mask.labelled` that the viewer adds to its list of samples. They
//! are computed from profiles, which hold the shape and statistics of each field of each sample.

use indexmap::IndexMap;

use crate::health::{Measurements, Profile};
use crate::{LabelEncoding, Role, Schema};

/// The first field of each of these roles is measured.
const MEASURED_ROLES: [Role; 3] = [Role::Image, Role::Labels, Role::Array];

/// The cells of each column of measures, by the column's name. `profiles` has a row for each sample.
pub(super) fn measure_columns(schema: &Schema, profiles: &[Vec<Profile>]) -> IndexMap<String, Vec<String>> {
    let mut columns = IndexMap::new();
    for role in MEASURED_ROLES {
        let mut fields = schema.fields.iter().enumerate();
        let Some((field, (name, _))) = fields.find(|(_, (_, meaning))| meaning.role == role && !meaning.packed) else {
            continue;
        };
        for (sample, row) in profiles.iter().enumerate() {
            let Some(measurements) = row[field].measurements() else { continue };
            for measure in measures(role, measurements) {
                let Some(value) = measure.value else { continue };
                let column = columns.entry(format!("{name}.{}", measure.name));
                let cells = column.or_insert_with(|| vec![String::new(); profiles.len()]);
                cells[sample] = (value as f32).to_string();
            }
        }
    }
    columns
}

struct Measure {
    name: &'static str,
    /// `None` if the field lacks the axis that is measured.
    value: Option<f64>,
}

fn measures(role: Role, field: &Measurements) -> Vec<Measure> {
    let axis_len = |letter| field.axis_len(letter).map(|len| len as f64);
    match role {
        Role::Labels => {
            let labelled_voxels: f64 = field.statistics.classes.iter().map(|(_, voxels)| *voxels as f64).sum();
            let has_frames = field.statistics.encoding == Some(LabelEncoding::Frames);
            let all_voxels: f64 = if has_frames { "xyztc" } else { "xyzt" }.chars().filter_map(axis_len).product();
            vec![Measure { name: "labelled", value: Some(labelled_voxels / all_voxels) }]
        }
        Role::Array => vec![Measure { name: "length", value: field.shape.first().map(|&len| len as f64) }],
        Role::Image | Role::Depth => vec![
            Measure { name: "width", value: axis_len('x') },
            Measure { name: "height", value: axis_len('y') },
            Measure { name: "depth", value: axis_len('z') },
            Measure { name: "mean", value: Some(field.statistics.mean) },
            Measure { name: "std", value: Some(field.statistics.std) },
        ],
    }
}
