//! Vectors of features that lie on a grid, as colours: a feature map, or a bag with its coordinates.

use patchlens_compute::{DType, Fresh, Tensor, convert};

use patchlens_dataset::{Role, Schema};

/// A bag's grid has at most this many cells a side.
const MAX_SIDE: f64 = 1024.0;

/// Principal components are found from this many vectors, in this many rounds.
const FITTED_VECTORS: usize = 1024;
const ROUNDS: usize = 16;

pub struct FeatureMap {
    /// Columns and rows.
    pub size: [usize; 2],
    /// The cell of each vector, in row-major order.
    cells: Vec<usize>,
    /// One after another. A bag may be without.
    vectors: Vec<f32>,
}

/// The mean, and the three directions in which vectors differ most.
#[derive(Clone)]
pub struct Components([Vec<f32>; 4]);

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn floats(values: &Tensor) -> Vec<f32> {
    convert(values, DType::Float32, &Fresh)
        .values::<f32>()
        .iter()
        .map(|&value| if value.is_finite() { value } else { 0.0 })
        .collect()
}

/// From 0 at the least to 1 at the greatest.
fn spread(mut values: Vec<f32>) -> Vec<f32> {
    let (low, high) = values.iter().fold((f32::MAX, f32::MIN), |(low, high), &value| (low.min(value), high.max(value)));
    values.iter_mut().for_each(|value| *value = if low < high { (*value - low) / (high - low) } else { 0.5 });
    values
}

impl Schema {
    /// Each field of coordinates, with the field of features whose name ends in the same number, if there is one.
    pub fn bags(&self) -> Vec<(&str, Option<&str>)> {
        let arrays =
            self.fields.iter().filter(|(_, meaning)| meaning.role == Role::Array).map(|(name, _)| name.as_str());
        let number = |name: &str| name.trim_start_matches(|letter: char| !letter.is_ascii_digit()).to_owned();
        let starts = |name: &str, start: &str| name.to_lowercase().starts_with(start);
        let partner = |own: &str| {
            arrays.clone().find(|other| (starts(other, "fea") || starts(other, "emb")) && number(other) == number(own))
        };
        arrays.clone().filter(|name| starts(name, "coord")).map(|name| (name, partner(name))).collect()
    }
}

impl FeatureMap {
    /// `values` have the `axes` c, y and x in some order.
    pub fn of_grid(values: &Tensor, axes: &str) -> Option<Self> {
        let (strides, all) = (patchlens_compute::strided::Layout::row_major(values.shape()).strides, floats(values));
        let [x, y, c] = ['x', 'y', 'c'].map(|letter| {
            axes.find(letter).filter(|_| axes.len() == 3).map(|axis| (values.shape()[axis], strides[axis]))
        });
        let ((width, x), (height, y), (depth, c)) = (x?, y?, c?);
        let vectors = (0..width * height)
            .flat_map(|cell| (0..depth).map(move |part| cell / width * y + cell % width * x + part * c));
        Some(Self {
            size: [width, height],
            cells: (0..width * height).collect(),
            vectors: vectors.map(|at| all[at]).collect(),
        })
    }

    /// A heat map of an array that has two axes longer than 1.
    pub fn of_matrix(values: &Tensor) -> Option<Self> {
        let [rows, columns] = Vec::from_iter(values.shape().iter().copied().filter(|&len| len != 1))[..] else {
            return None;
        };
        (!values.is_empty()).then(|| Self {
            size: [columns, rows],
            cells: (0..values.len()).collect(),
            vectors: floats(values),
        })
    }

    /// `coordinates` are pairs of x and y. A cell is as large as the least step between them.
    pub fn of_bag(coordinates: &Tensor, features: Option<&Tensor>) -> Option<Self> {
        let wide = convert(coordinates, DType::Float64, &Fresh);
        let points = wide.values::<f64>().as_chunks::<2>().0;
        let sorted = [0, 1].map(|side| {
            let mut along = Vec::from_iter(points.iter().map(|point| point[side]).filter(|along| along.is_finite()));
            along.sort_by(f64::total_cmp);
            along
        });
        let (first, last) = ([*sorted[0].first()?, *sorted[1].first()?], [*sorted[0].last()?, *sorted[1].last()?]);
        let steps =
            sorted.iter().flat_map(|along| along.windows(2)).map(|pair| pair[1] - pair[0]).filter(|&step| step > 0.0);
        let step =
            steps.min_by(f64::total_cmp).unwrap_or(1.0).max((last[0] - first[0]).max(last[1] - first[1]) / MAX_SIDE);
        let size = [0, 1].map(|side| ((last[side] - first[side]) / step).round() as usize + 1);
        let cell = |point: &[f64; 2]| {
            [1, 0].iter().fold(0, |cell, &side| {
                cell * size[side] + (((point[side] - first[side]) / step).round() as usize).min(size[side] - 1)
            })
        };
        let vectors =
            features.filter(|features| features.len().is_multiple_of(points.len())).map_or_else(Vec::new, floats);
        Some(Self { size, cells: points.iter().map(cell).collect(), vectors })
    }

    pub fn count(&self) -> usize {
        self.cells.len()
    }

    /// The length of a vector.
    pub fn depth(&self) -> usize {
        self.vectors.len().checked_div(self.cells.len()).unwrap_or(0)
    }

    fn each(&self) -> std::slice::ChunksExact<'_, f32> {
        self.vectors.chunks_exact(self.depth().max(1))
    }

    /// By power iteration.
    pub fn components(&self) -> Components {
        let (depth, some) =
            (self.depth(), Vec::from_iter(self.each().step_by(self.count().div_ceil(FITTED_VECTORS).max(1))));
        let mean = Vec::from_iter(
            (0..depth).map(|part| some.iter().map(|vector| vector[part]).sum::<f32>() / some.len() as f32),
        );
        let mut rest = Vec::from_iter(
            some.iter().map(|vector| Vec::from_iter(vector.iter().zip(&mean).map(|(own, mean)| own - mean))),
        );
        let [first, second, third] = [(); 3].map(|()| {
            let mut direction = rest.iter().max_by(|a, b| dot(a, a).total_cmp(&dot(b, b))).cloned().unwrap_or_default();
            for _ in 0..ROUNDS {
                let mut next = vec![0.0; depth];
                for vector in &rest {
                    let weight = dot(vector, &direction);
                    next.iter_mut().zip(vector).for_each(|(sum, part)| *sum += weight * part);
                }
                let len = dot(&next, &next).sqrt().max(f32::MIN_POSITIVE);
                direction = next.iter().map(|part| part / len).collect();
            }
            for vector in &mut rest {
                let weight = dot(vector, &direction);
                vector.iter_mut().zip(&direction).for_each(|(part, along)| *part -= weight * along);
            }
            direction
        });
        Components([mean, first, second, third])
    }

    /// RGBA, with each of the components as a colour's part.
    pub fn by_components(&self, Components([_, directions @ ..]): &Components) -> Vec<u8> {
        let parts =
            directions.each_ref().map(|direction| spread(self.each().map(|vector| dot(vector, direction)).collect()));
        self.painted(|number| parts.each_ref().map(|part| part.get(number).map_or(170, |share| (255.0 * share) as u8)))
    }

    pub fn by_channel(&self, channel: usize, colours: &[[u8; 4]; 256]) -> Vec<u8> {
        self.by_shares(&spread(self.each().map(|vector| vector[channel.min(vector.len() - 1)]).collect()), colours)
    }

    /// By the cosine of each vector with that of the cell nearest to `point`, which is in shares of the grid.
    pub fn by_similarity(&self, point: [f64; 2], colours: &[[u8; 4]; 256]) -> Vec<u8> {
        let wanted = [0, 1].map(|side| point[side] * self.size[side] as f64 - 0.5);
        let distance =
            |cell: usize| ((cell % self.size[0]) as f64 - wanted[0]).hypot((cell / self.size[0]) as f64 - wanted[1]);
        let chosen = self
            .cells
            .iter()
            .zip(self.each())
            .min_by(|a, b| distance(*a.0).total_cmp(&distance(*b.0)))
            .map_or(&[][..], |(_, vector)| vector);
        let cosine = |vector: &[f32]| {
            dot(vector, chosen) / (dot(vector, vector).sqrt() * dot(chosen, chosen).sqrt()).max(f32::MIN_POSITIVE)
        };
        self.by_shares(&spread(self.each().map(cosine).collect()), colours)
    }

    fn by_shares(&self, shares: &[f32], colours: &[[u8; 4]; 256]) -> Vec<u8> {
        self.painted(|number| {
            shares
                .get(number)
                .map_or([170; 3], |share| std::array::from_fn(|part| colours[(255.0 * share).round() as usize][part]))
        })
    }

    /// A cell that has no vector is clear.
    fn painted(&self, colour: impl Fn(usize) -> [u8; 3]) -> Vec<u8> {
        let mut pixels = vec![[0; 4]; self.size[0] * self.size[1]];
        for (number, &cell) in self.cells.iter().enumerate() {
            let [red, green, blue] = colour(number);
            pixels[cell] = [red, green, blue, 255];
        }
        pixels.into_flattened()
    }
}
