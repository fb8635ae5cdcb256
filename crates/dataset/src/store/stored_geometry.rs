//! A [`Geometry`] as a store writes it. The columns of its affine follow the order of the spatial axes, as in the file
//! that it came from, whereas in memory they follow the letters x, y and z.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Geometry;

pub(super) fn serialize<S: Serializer>(geometry: &Geometry, serializer: S) -> Result<S::Ok, S::Error> {
    let order = column_order(geometry);
    let affine = geometry.affine.map(|rows| rows.map(|row| order.map(|column| row[column])));
    Geometry { affine, ..geometry.clone() }.serialize(serializer)
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Geometry, D::Error> {
    let mut geometry = Geometry::deserialize(deserializer)?;
    let order = column_order(&geometry);
    for row in geometry.affine.iter_mut().flatten() {
        let stored = *row;
        for (column, value) in order.into_iter().zip(stored) {
            row[column] = value;
        }
    }
    Ok(geometry)
}

/// For each stored column, the column in memory that it is. An axis that the field lacks comes after the others.
fn column_order(geometry: &Geometry) -> [usize; 4] {
    let positions = ['x', 'y', 'z'].map(|letter| geometry.axis(letter).unwrap_or(usize::MAX));
    let mut order = [0, 1, 2, 3];
    order[..3].sort_by_key(|&column| positions[column]);
    order
}
