//! Cells cut from a grid of samples.

use patchlens_compute::DType;
use patchlens_formats::{Array, Container, Error, Item, Picture, Region, Result, Source, hdf5, read_region};

use crate::Run;

pub struct Crop {
    /// The columns and rows of the whole grid.
    pub grid: [u64; 2],
    pub width: usize,
    /// RGBA.
    pub pixels: Vec<u8>,
}

impl Crop {
    /// From a run's fakes at an iteration, or else from its reals, at full size.
    pub fn of_run(source: &dyn Source, run: &Run, iteration: Option<u64>, cells: [u64; 4]) -> Result<Self> {
        let name = iteration.map_or(run.reals.as_ref(), |iteration| run.fakes.get(&iteration));
        let usual = iteration.map_or("reals.png".into(), |iteration| format!("fakes{iteration:06}.png"));
        let blob = source.open(&format!("{}{}", run.folder, name.unwrap_or(&usual)))?;
        let place = blob.name().to_owned();
        let Item::Numbers(bytes) = Container::open(blob, hdf5::reader::open)?.item("")? else {
            return Err(Error::unsupported(&place, "this is no image"));
        };
        let picture = Picture::open(place.clone(), bytes.array, false)?;
        picture.check()?;
        let crop = Self::new(&place, &picture, run.resolution(), cells, u64::MAX)?;
        match crop.grid {
            [columns, rows] if cells[0] >= columns || cells[1] >= rows => {
                Err(Error::unsupported(&place, format!("it has only {columns} columns and {rows} rows")))
            }
            _ => Ok(crop),
        }
    }

    /// `cells` are the first column and row, and how many of each, which are kept within the grid. A cell has `side`
    /// pixels each way, or without that is the whole picture. A crop past `max_side` is averaged down.
    pub fn new(place: &str, picture: &dyn Array, side: Option<u64>, cells: [u64; 4], max_side: u64) -> Result<Self> {
        let info = picture.info();
        let (&[height, width, ..], DType::Uint8, 2..=3) = (&info.shape[..], info.dtype, info.shape.len()) else {
            return Err(Error::unsupported(place, "a grid of samples is one image with 8 bits for each channel"));
        };
        let sides = [width, height].map(|len| side.unwrap_or(len).min(len).max(1));
        let (grid, mut region) =
            ([width / sides[0], height / sides[1]].map(|count| count.max(1)), Region::whole(&info.shape));
        for along in 0..2 {
            let first = cells[along].min(grid[along] - 1);
            (region.start[1 - along], region.shape[1 - along]) =
                (first * sides[along], cells[along + 2].clamp(1, grid[along] - first) * sides[along]);
        }
        let (values, step) =
            (read_region(picture, &region)?, region.shape[0].max(region.shape[1]).div_ceil(max_side).max(1) as usize);
        let ([rows, columns], channels) =
            ([0, 1].map(|axis| region.shape[axis] as usize), region.shape.get(2).map_or(1, |&len| len as usize));
        let mean = |x: usize, y: usize, part: usize| {
            let block = (y * step..(y + 1) * step).flat_map(|y| {
                (x * step..(x + 1) * step)
                    .map(move |x| (y * columns + x) * channels + if channels < 3 { 0 } else { part })
            });
            ((block.map(|at| usize::from(values.bytes()[at])).sum::<usize>() + step * step / 2) / (step * step)) as u8
        };
        let places = (0..rows / step).flat_map(|y| (0..columns / step).map(move |x| (x, y)));
        Ok(Self {
            grid,
            width: columns / step,
            pixels: places.flat_map(|(x, y)| [mean(x, y, 0), mean(x, y, 1), mean(x, y, 2), 255]).collect(),
        })
    }
}
