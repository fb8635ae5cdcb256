//! Cutting cells out of the grids of sample images that a run saves, such as `fakes000200.png`. A cell is one sample
//! image of the grid.

use patchlens_compute::{DType, Tensor};
use patchlens_formats::{
    Array, Container, Error, Item, Picture, PixelValues, Region, Result, Source, hdf5, read_region,
};

use crate::run::Run;

/// A rectangle of cells in a grid of sample images.
#[derive(Clone, Copy, Debug)]
pub struct CellRange {
    pub first_column: u64,
    pub first_row: u64,
    pub columns: u64,
    pub rows: u64,
}

/// The pixels of some cells of a grid.
pub struct Crop {
    /// How many columns the whole grid has.
    pub grid_columns: u64,
    /// How many rows the whole grid has.
    pub grid_rows: u64,
    /// The width of the crop, in pixels.
    pub width: usize,
    /// Red, green, blue and alpha, row by row.
    pub pixels: Vec<u8>,
}

impl Crop {
    /// Cuts cells, at full size, from a run's generated images at `iteration`, or from its real images if `iteration`
    /// is `None`.
    pub fn of_run(source: &dyn Source, run: &Run, iteration: Option<u64>, cells: CellRange) -> Result<Self> {
        // If the run has no such grid, opening its usual name gives the right error.
        let file_name = match iteration {
            Some(iteration) => run.fakes.get(&iteration).cloned().unwrap_or_else(|| format!("fakes{iteration:06}.png")),
            None => run.reals.clone().unwrap_or_else(|| "reals.png".into()),
        };
        let blob = source.open(&format!("{}{file_name}", run.folder))?;
        let name = blob.name().to_owned();
        let Item::Numbers(encoded) = Container::open(blob, hdf5::reader::open)?.item("")? else {
            return Err(Error::unsupported(&name, "this is no image"));
        };
        let picture = Picture::open(name.clone(), encoded.array, PixelValues::Colours)?;
        picture.check()?;
        let crop = Self::new(&name, &picture, run.resolution(), cells, u64::MAX)?;
        if cells.first_column >= crop.grid_columns || cells.first_row >= crop.grid_rows {
            let cause = format!("it has only {} columns and {} rows", crop.grid_columns, crop.grid_rows);
            return Err(Error::unsupported(&name, cause));
        }
        Ok(crop)
    }

    /// Cuts `cells` from `picture`, which `name` identifies in errors. A range that reaches outside the grid is clamped
    /// to it. Cells are squares of `cell_side` pixels; if that is `None`, the whole picture is one cell. A crop that
    /// would be wider or higher than `max_side` is downsampled by averaging.
    pub fn new(
        name: &str,
        picture: &dyn Array,
        cell_side: Option<u64>,
        cells: CellRange,
        max_side: u64,
    ) -> Result<Self> {
        let info = picture.info();
        if info.dtype != DType::Uint8 || !matches!(info.shape.len(), 2 | 3) {
            return Err(Error::unsupported(name, "a grid of samples is one image with 8 bits for each channel"));
        }
        let rows = GridAxis::new(info.shape[0], cell_side, cells.first_row, cells.rows);
        let columns = GridAxis::new(info.shape[1], cell_side, cells.first_column, cells.columns);
        let mut region = Region::whole(&info.shape);
        region.start[..2].copy_from_slice(&[rows.first_pixel, columns.first_pixel]);
        region.shape[..2].copy_from_slice(&[rows.pixel_count, columns.pixel_count]);
        let values = read_region(picture, &region)?;

        let factor = rows.pixel_count.max(columns.pixel_count).div_ceil(max_side).max(1) as usize;
        Ok(Self {
            grid_columns: columns.cell_count,
            grid_rows: rows.cell_count,
            width: columns.pixel_count as usize / factor,
            pixels: downsampled_rgba(&values, factor),
        })
    }
}

/// Where the wanted cells lie along the rows or along the columns of a grid.
struct GridAxis {
    /// How many cells the whole grid has along this axis.
    cell_count: u64,
    first_pixel: u64,
    pixel_count: u64,
}

impl GridAxis {
    fn new(picture_pixels: u64, cell_side: Option<u64>, first_cell: u64, wanted_cells: u64) -> Self {
        let cell_pixels = cell_side.unwrap_or(picture_pixels).min(picture_pixels).max(1);
        let cell_count = (picture_pixels / cell_pixels).max(1);
        let first_cell = first_cell.min(cell_count - 1);
        let wanted_cells = wanted_cells.clamp(1, cell_count - first_cell);
        Self { cell_count, first_pixel: first_cell * cell_pixels, pixel_count: wanted_cells * cell_pixels }
    }
}

/// An opaque RGBA pixel for each square of `factor` by `factor` pixels of a grey or colour image.
fn downsampled_rgba(image: &Tensor, factor: usize) -> Vec<u8> {
    let height = image.shape()[0];
    let width = image.shape()[1];
    let channel_count = image.shape().get(2).copied().unwrap_or(1);
    let rgb_channels = if channel_count < 3 { [0, 0, 0] } else { [0, 1, 2] };
    let bytes = image.bytes();
    let square_mean = |left: usize, top: usize, channel: usize| {
        let mut sum = 0;
        for y in top..top + factor {
            for x in left..left + factor {
                sum += usize::from(bytes[(y * width + x) * channel_count + channel]);
            }
        }
        let area = factor * factor;
        ((sum + area / 2) / area) as u8
    };
    let mut pixels = Vec::new();
    for row in 0..height / factor {
        for column in 0..width / factor {
            pixels.extend(rgb_channels.map(|channel| square_mean(column * factor, row * factor, channel)));
            pixels.push(u8::MAX);
        }
    }
    pixels
}
