//! Paints vectors of features that lie on a grid: a network's feature map, a bag with its coordinates, or a matrix. A
//! *bag* is a list of vectors, each with the coordinates of the tile that it describes. A *cell* is one pixel of the
//! painted picture.

use std::slice::ChunksExact;

use patchlens_compute::strided::Layout;
use patchlens_compute::{DType, Element, Fresh, Tensor, convert, with_element};

use crate::principal_components::{PrincipalComponents, dot};

/// A bag's grid has at most this many cells a side.
const MAX_BAG_SIDE: f64 = 1024.0;

/// Principal components are fitted to at most this many vectors.
const FITTED_VECTORS: usize = 1024;

/// The grey level of a cell in a bag that has coordinates but no features.
const NO_FEATURES_GREY: u8 = 170;

/// The colour of NaN and infinity, as in the panes of slices.
const NOT_FINITE_COLOUR: [u8; 3] = [255, 0, 255];

/// The RGBA colour of each of 256 equal steps from the least value to the greatest.
type ColourMap = [[u8; 4]; 256];

/// Vectors of features, each in a cell of a grid.
pub struct FeatureMap {
    /// The grid's columns and rows.
    pub size: [usize; 2],
    /// The row-major index of each vector's cell.
    cells: Vec<usize>,
    /// The vectors, one after another, with zero for any value that is not finite. This is empty for a bag that is drawn
    /// by its coordinates alone.
    values: Vec<f32>,
    stored: Option<StoredVectors>,
}

/// The features as they were given, for their exact values.
struct StoredVectors {
    values: Tensor,
    /// How many vectors make a row. All the vectors of a list are one row.
    row_len: usize,
    row_stride: usize,
    vector_stride: usize,
    channel_stride: usize,
}

impl StoredVectors {
    /// Vectors that lie one after another.
    fn of_list(values: &Tensor, count: usize) -> Self {
        Self {
            values: values.clone(),
            row_len: count,
            row_stride: 0,
            vector_stride: values.len() / count,
            channel_stride: 1,
        }
    }

    fn offset(&self, vector: usize, channel: usize) -> usize {
        vector / self.row_len * self.row_stride
            + vector % self.row_len * self.vector_stride
            + channel * self.channel_stride
    }

    fn value(&self, vector: usize, channel: usize) -> f32 {
        let offset = self.offset(vector, channel);
        with_element!(self.values.dtype(), T => Element::to_f32(self.values.values::<T>()[offset]))
    }
}

/// A map's picture, and the values at the ends of its colours.
pub struct PaintedMap {
    pub rgba: Vec<u8>,
    /// One range for a colour map, or one each for red, green and blue. There is none if no value is finite.
    pub ranges: Vec<[f32; 2]>,
}

impl FeatureMap {
    /// A map of `values` whose `axes` are c, y and x in some order.
    pub fn of_grid(values: &Tensor, axes: &str) -> Option<Self> {
        if axes.len() != 3 {
            return None;
        }
        let x_axis = axes.find('x')?;
        let y_axis = axes.find('y')?;
        let channel_axis = axes.find('c')?;
        let width = values.shape()[x_axis];
        let height = values.shape()[y_axis];
        let channels = values.shape()[channel_axis];
        let strides = Layout::row_major(values.shape()).strides;

        let floats = finite_floats(values);
        let mut vectors = Vec::with_capacity(floats.len());
        for y in 0..height {
            for x in 0..width {
                let start = y * strides[y_axis] + x * strides[x_axis];
                vectors.extend((0..channels).map(|channel| floats[start + channel * strides[channel_axis]]));
            }
        }
        let stored = StoredVectors {
            values: values.clone(),
            row_len: width,
            row_stride: strides[y_axis],
            vector_stride: strides[x_axis],
            channel_stride: strides[channel_axis],
        };
        Some(Self {
            size: [width, height],
            cells: (0..width * height).collect(),
            values: vectors,
            stored: Some(stored),
        })
    }

    /// A heat map of an array that has exactly two axes longer than 1.
    pub fn of_matrix(values: &Tensor) -> Option<Self> {
        let long_axes: Vec<usize> = values.shape().iter().copied().filter(|&len| len != 1).collect();
        let [rows, columns] = long_axes[..] else { return None };
        if values.is_empty() {
            return None;
        }
        let stored = Some(StoredVectors::of_list(values, values.len()));
        Some(Self { size: [columns, rows], cells: (0..values.len()).collect(), values: finite_floats(values), stored })
    }

    /// A map of a bag, whose `coordinates` are pairs of x and y. A cell is as large as the least step between them.
    pub fn of_bag(coordinates: &Tensor, features: Option<&Tensor>) -> Option<Self> {
        let wide = convert(coordinates, DType::Float64, &Fresh);
        let points = wide.values::<f64>().as_chunks::<2>().0;
        let grid = BagGrid::around(points)?;
        let features = features.filter(|features| !features.is_empty() && features.len().is_multiple_of(points.len()));
        Some(Self {
            size: grid.size,
            cells: points.iter().map(|point| grid.cell(*point)).collect(),
            values: features.map(finite_floats).unwrap_or_default(),
            stored: features.map(|features| StoredVectors::of_list(features, points.len())),
        })
    }

    pub fn vector_count(&self) -> usize {
        self.cells.len()
    }

    pub fn vector_len(&self) -> usize {
        self.values.len().checked_div(self.cells.len()).unwrap_or(0)
    }

    fn vectors(&self) -> ChunksExact<'_, f32> {
        self.values.chunks_exact(self.vector_len().max(1))
    }

    pub fn principal_components(&self) -> PrincipalComponents {
        let step = self.vector_count().div_ceil(FITTED_VECTORS).max(1);
        let fitted: Vec<&[f32]> = self.vectors().step_by(step).collect();
        PrincipalComponents::fit(&fitted, self.vector_len())
    }

    fn vector(&self, number: usize) -> &[f32] {
        &self.values[number * self.vector_len()..][..self.vector_len()]
    }

    /// The number of the vector that is drawn at `point`, whose x and y run from 0 to 1 across the grid.
    pub fn vector_at(&self, point: [f64; 2]) -> Option<usize> {
        if !point.iter().all(|fraction| (0.0..1.0).contains(fraction)) {
            return None;
        }
        let [column, row] = [0, 1].map(|axis| (point[axis] * self.size[axis] as f64) as usize);
        // Of the vectors that share a cell, the last is painted over the others.
        self.cells.iter().rposition(|&cell| cell == row * self.size[0] + column)
    }

    /// Whether the vector with this `number` has no NaN or infinity.
    pub fn is_finite(&self, number: usize) -> bool {
        let Some(stored) = &self.stored else { return true };
        (0..self.vector_len()).all(|channel| stored.value(number, channel).is_finite())
    }

    /// A vector's exact value in one of its channels, as text. `None` for a bag without features.
    pub fn value_text(&self, number: usize, channel: usize) -> Option<String> {
        let stored = self.stored.as_ref()?;
        Some(stored.values.format(stored.offset(number, channel)))
    }

    /// A vector's distance from the mean along each of the components.
    pub fn scores(&self, number: usize, components: &PrincipalComponents) -> [f32; 3] {
        components.scores(self.vector(number))
    }

    /// A vector's cosine similarity to the vector nearest to `point`.
    pub fn similarity(&self, number: usize, point: [f64; 2]) -> f32 {
        cosine(self.vector(number), self.vector_nearest_to(point))
    }

    /// The picture in which the three components are red, green and blue.
    pub fn paint_components(&self, components: &PrincipalComponents) -> PaintedMap {
        let scores: Vec<[f32; 3]> = self.vectors().map(|vector| components.scores(vector)).collect();
        let ranges: Option<Vec<[f32; 2]>> =
            (0..3).map(|component| finite_range(scores.iter().map(|scores| scores[component]))).collect();
        let rgba = self.paint(|number| match &ranges {
            Some(ranges) => [0, 1, 2].map(|part| (255.0 * fraction_of(scores[number][part], ranges[part])) as u8),
            None => [NO_FEATURES_GREY; 3],
        });
        PaintedMap { rgba, ranges: ranges.unwrap_or_default() }
    }

    /// The picture of one of the vectors' channels.
    pub fn paint_channel(&self, channel: usize, colours: &ColourMap) -> PaintedMap {
        let values = match &self.stored {
            Some(stored) => (0..self.vector_count()).map(|number| stored.value(number, channel)).collect(),
            None => Vec::new(),
        };
        self.paint_values(&values, colours)
    }

    /// The picture of each vector's cosine similarity to the vector nearest to `point`, whose x and y run from 0 to 1
    /// across the grid.
    pub fn paint_similarity(&self, point: [f64; 2], colours: &ColourMap) -> PaintedMap {
        let chosen = self.vector_nearest_to(point);
        self.paint_values(&Vec::from_iter(self.vectors().map(|vector| cosine(vector, chosen))), colours)
    }

    fn vector_nearest_to(&self, point: [f64; 2]) -> &[f32] {
        let [columns, rows] = self.size;
        let column = point[0] * columns as f64 - 0.5;
        let row = point[1] * rows as f64 - 0.5;
        let distance = |cell: usize| ((cell % columns) as f64 - column).hypot((cell / columns) as f64 - row);
        let nearest =
            self.cells.iter().zip(self.vectors()).min_by(|(a, _), (b, _)| distance(**a).total_cmp(&distance(**b)));
        nearest.map_or(&[], |(_, vector)| vector)
    }

    /// Paints a value for each vector through a colour map that spans those that are finite.
    fn paint_values(&self, values: &[f32], colours: &ColourMap) -> PaintedMap {
        let range = finite_range(values.iter().copied());
        let rgba = self.paint(|number| match (values.get(number), range) {
            (None, _) => [NO_FEATURES_GREY; 3],
            (Some(&value), Some(range)) if value.is_finite() => {
                let [red, green, blue, _] = colours[(255.0 * fraction_of(value, range)).round() as usize];
                [red, green, blue]
            }
            _ => NOT_FINITE_COLOUR,
        });
        PaintedMap { rgba, ranges: Vec::from_iter(range) }
    }

    /// Gives each vector's cell the colour for its number. A cell that has no vector is transparent.
    fn paint(&self, colour: impl Fn(usize) -> [u8; 3]) -> Vec<u8> {
        let mut pixels = vec![[0; 4]; self.size[0] * self.size[1]];
        for (number, &cell) in self.cells.iter().enumerate() {
            let [red, green, blue] = colour(number);
            pixels[cell] = [red, green, blue, 255];
        }
        pixels.into_flattened()
    }
}

/// The grid of square cells that a bag's points are drawn on. Pairs are x and y.
struct BagGrid {
    origin: [f64; 2],
    cell_side: f64,
    size: [usize; 2],
}

impl BagGrid {
    /// The grid that holds `points`, or `None` if an axis has no finite coordinate.
    fn around(points: &[[f64; 2]]) -> Option<Self> {
        let [xs, ys] = [0, 1].map(|axis| {
            let mut sorted: Vec<f64> = points.iter().map(|point| point[axis]).filter(|at| at.is_finite()).collect();
            sorted.sort_by(f64::total_cmp);
            sorted
        });
        let origin = [*xs.first()?, *ys.first()?];
        let extent = [xs.last()? - origin[0], ys.last()? - origin[1]];
        let steps = xs.windows(2).chain(ys.windows(2)).map(|pair| pair[1] - pair[0]);
        let least_step = steps.filter(|&step| step > 0.0).min_by(f64::total_cmp).unwrap_or(1.0);
        let cell_side = least_step.max(extent[0].max(extent[1]) / MAX_BAG_SIDE);
        Some(Self { origin, cell_side, size: extent.map(|len| (len / cell_side).round() as usize + 1) })
    }

    /// The row-major index of a point's cell.
    fn cell(&self, point: [f64; 2]) -> usize {
        let [column, row] = [0, 1].map(|axis| {
            let steps = ((point[axis] - self.origin[axis]) / self.cell_side).round() as usize;
            steps.min(self.size[axis] - 1)
        });
        row * self.size[0] + column
    }
}

/// The values as float32, with zero for any that is not finite.
fn finite_floats(values: &Tensor) -> Vec<f32> {
    let floats = convert(values, DType::Float32, &Fresh);
    floats.values::<f32>().iter().map(|&value| if value.is_finite() { value } else { 0.0 }).collect()
}

fn cosine(a: &[f32], b: &[f32]) -> f32 {
    let norms = dot(a, a).sqrt() * dot(b, b).sqrt();
    dot(a, b) / norms.max(f32::MIN_POSITIVE)
}

/// The least and the greatest of the values that are finite.
fn finite_range(values: impl Iterator<Item = f32>) -> Option<[f32; 2]> {
    let ranges = values.filter(|value| value.is_finite()).map(|value| [value; 2]);
    ranges.reduce(|[low, high], [value, _]| [low.min(value), high.max(value)])
}

/// Where `value` lies in a range, from 0 to 1. In a range without width it is a half.
fn fraction_of(value: f32, range: [f32; 2]) -> f64 {
    let [low, high] = range.map(f64::from);
    if low < high { (f64::from(value) - low) / (high - low) } else { 0.5 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bags_tiles_fall_on_a_grid_of_their_least_step() {
        let coordinates = Tensor::from_values(&[3, 2], &[512i32, 256, 1024, 256, 768, 512]);
        let map = FeatureMap::of_bag(&coordinates, None).unwrap();
        assert_eq!(map.size, [3, 2]);
        assert_eq!(map.cells, [0, 2, 4]);
    }

    #[test]
    fn a_grids_channels_become_its_vectors() {
        let values = Tensor::from_values(&[2, 1, 3], &[1.0f32, 2.0, 3.0, 10.0, 20.0, f32::NAN]);
        let map = FeatureMap::of_grid(&values, "cyx").unwrap();
        assert_eq!(map.size, [3, 1]);
        assert_eq!(map.values, [1.0, 10.0, 2.0, 20.0, 3.0, 0.0]);
        assert_eq!(map.value_text(map.vector_at([0.5, 0.5]).unwrap(), 1).unwrap(), "20");
        let painted = map.paint_channel(1, &[[0; 4]; 256]);
        assert_eq!(painted.ranges, [[10.0, 20.0]]);
        assert_eq!(painted.rgba[8..11], NOT_FINITE_COLOUR);
    }
}
