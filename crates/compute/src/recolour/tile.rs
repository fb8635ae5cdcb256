//! A tile of pixels with a plane for each channel, and the changes of colour on it. The loops are plain ones over
//! planes, which the compiler turns into vector instructions.

use alloc::vec::Vec;

use super::kernel::ColourChange;
use super::level::Level;
use crate::simd::TILE;

/// Where a tile's pixels lie in a block of elements.
#[derive(Clone, Copy)]
pub(super) struct TilePosition {
    pub(super) first_pixel: usize,
    pub(super) pixel_count: usize,
    /// Whether the three channels of each pixel are side by side. Otherwise the block has one plane after another.
    pub(super) is_interleaved: bool,
}

/// Up to [`TILE`] pixels.
pub(super) struct Tile<L> {
    planes: [[L; TILE]; 3],
    /// How many of the planes are in use: one or three.
    channel_count: usize,
    pixel_count: usize,
    white: L,
    /// The pixels that were not finite. They are black while they are in the tile.
    missing: Vec<usize>,
}

impl<L: Level> Tile<L> {
    #[inline(always)]
    pub(super) fn new(channel_count: usize, white: L) -> Self {
        Self { planes: [[L::BLACK; TILE]; 3], channel_count, pixel_count: 0, white, missing: Vec::new() }
    }

    #[inline(always)]
    pub(super) fn load(&mut self, block: &[L::Stored], position: TilePosition) {
        let TilePosition { first_pixel, pixel_count, is_interleaved } = position;
        self.pixel_count = pixel_count;
        if is_interleaved {
            let pixels = &block.as_chunks::<3>().0[first_pixel..][..pixel_count];
            let [red, green, blue] = self.colour_planes();
            for (index, pixel) in pixels.iter().enumerate() {
                red[index] = L::load(pixel[0]);
                green[index] = L::load(pixel[1]);
                blue[index] = L::load(pixel[2]);
            }
        } else {
            for (plane, stored) in self.planes.iter_mut().zip(block.chunks(block.len() / self.channel_count)) {
                for (level, &element) in plane.iter_mut().zip(&stored[first_pixel..][..pixel_count]) {
                    *level = L::load(element);
                }
            }
        }
        self.set_missing_pixels_aside();
    }

    #[inline(always)]
    fn set_missing_pixels_aside(&mut self) {
        self.missing.clear();
        let mut are_finite = true;
        for plane in &self.planes[..self.channel_count] {
            for level in &plane[..self.pixel_count] {
                are_finite &= level.is_finite();
            }
        }
        if are_finite {
            return;
        }
        for index in 0..self.pixel_count {
            if !self.planes[..self.channel_count].iter().all(|plane| plane[index].is_finite()) {
                self.missing.push(index);
            }
        }
        self.fill_missing(L::BLACK);
    }

    #[inline(always)]
    fn fill_missing(&mut self, level: L) {
        for &index in &self.missing {
            for plane in &mut self.planes {
                plane[index] = level;
            }
        }
    }

    /// Writes the pixels back. The tile must be loaded again before it is of any further use.
    #[inline(always)]
    pub(super) fn store(&mut self, block: &mut [L::Stored], position: TilePosition) {
        let TilePosition { first_pixel, pixel_count, is_interleaved } = position;
        self.fill_missing(L::MISSING);
        if is_interleaved {
            let pixels = &mut block.as_chunks_mut::<3>().0[first_pixel..][..pixel_count];
            let [red, green, blue] = &self.planes;
            let [red, green, blue] = [&red[..pixel_count], &green[..pixel_count], &blue[..pixel_count]];
            for (index, pixel) in pixels.iter_mut().enumerate() {
                *pixel = [red[index].store(), green[index].store(), blue[index].store()];
            }
        } else {
            let plane_len = block.len() / self.channel_count;
            for (plane, stored) in self.planes.iter().zip(block.chunks_mut(plane_len)) {
                for (level, element) in plane.iter().zip(&mut stored[first_pixel..][..pixel_count]) {
                    *element = level.store();
                }
            }
        }
    }

    /// The pixels' red, green and blue.
    #[inline(always)]
    fn colour_planes(&mut self) -> [&mut [L]; 3] {
        let len = self.pixel_count;
        let [red, green, blue] = &mut self.planes;
        [&mut red[..len], &mut green[..len], &mut blue[..len]]
    }

    /// The sum of the pixels' greys, in the steps of [`Level::to_steps`].
    #[inline(always)]
    pub(super) fn sum_of_greys(&mut self) -> u32 {
        self.fill_missing(L::BLACK);
        let white = self.white;
        let is_grey = self.channel_count == 1;
        let [red, green, blue] = self.colour_planes();
        // A tile is too short for this to overflow.
        let mut sum = 0u32;
        if is_grey {
            for level in red {
                sum = sum.wrapping_add(level.to_steps(white));
            }
        } else {
            for index in 0..red.len() {
                sum = sum.wrapping_add(L::grey(red[index], green[index], blue[index]).to_steps(white));
            }
        }
        sum
    }

    /// Makes one change. Only that of the contrast looks at `mean_grey`.
    #[inline(always)]
    pub(super) fn apply(&mut self, change: ColourChange, mean_grey: L) {
        let amount = L::amount(change);
        match change {
            ColourChange::Brightness(_) => self.blend_with(L::BLACK, amount),
            ColourChange::Contrast(_) => self.blend_with(mean_grey, amount),
            ColourChange::Solarise(_) => self.solarise(amount),
            _ if self.channel_count == 1 => {}
            ColourChange::Saturation(_) => self.saturate(amount),
            ColourChange::Hue(_) => self.turn_hue(amount),
            ColourChange::Grey => self.make_grey(),
        }
    }

    #[inline(always)]
    fn blend_with(&mut self, base: L, factor: L) {
        let white = self.white;
        for plane in &mut self.planes[..self.channel_count] {
            for level in &mut plane[..self.pixel_count] {
                *level = level.blend(base, factor).clamped(white);
            }
        }
    }

    #[inline(always)]
    fn solarise(&mut self, threshold: L) {
        let white = self.white;
        for plane in &mut self.planes[..self.channel_count] {
            for level in &mut plane[..self.pixel_count] {
                let changed = if level.reaches(threshold) { white - *level } else { *level };
                *level = changed.clamped(white);
            }
        }
    }

    #[inline(always)]
    fn saturate(&mut self, factor: L) {
        let white = self.white;
        let [red, green, blue] = self.colour_planes();
        for index in 0..red.len() {
            let grey = L::grey(red[index], green[index], blue[index]);
            red[index] = red[index].blend(grey, factor).clamped(white);
            green[index] = green[index].blend(grey, factor).clamped(white);
            blue[index] = blue[index].blend(grey, factor).clamped(white);
        }
    }

    #[inline(always)]
    fn make_grey(&mut self) {
        let [red, green, blue] = self.colour_planes();
        for index in 0..red.len() {
            let grey = L::grey(red[index], green[index], blue[index]);
            red[index] = grey;
            green[index] = grey;
            blue[index] = grey;
        }
    }

    #[inline(always)]
    fn turn_hue(&mut self, sixths: L) {
        let white = self.white;
        let [red, green, blue] = self.colour_planes();
        for index in 0..red.len() {
            let turned = turned([red[index], green[index], blue[index]], sixths);
            red[index] = turned[0].clamped(white);
            green[index] = turned[1].clamped(white);
            blue[index] = turned[2].clamped(white);
        }
    }
}

/// A colour after its hue is turned by some sixths of the wheel, which keeps its greatest and its least channel.
///
/// The distance between those two is the chroma. Hues are measured here in units of which a sixth of the wheel has one
/// chroma, so nothing is divided, and bytes are rounded only once.
#[inline(always)]
fn turned<L: Level>([red, green, blue]: [L; 3], sixths: L) -> [L; 3] {
    let greatest = red.greatest(green).greatest(blue);
    let chroma = greatest - red.least(green).least(blue);
    let near_red = green - blue;
    let near_green = chroma * L::whole(2) + (blue - red);
    let near_blue = chroma * L::whole(4) + (red - green);
    let away_from_red = if green == greatest { near_green } else { near_blue };
    let old_hue = if red == greatest { near_red } else { away_from_red };
    let hue = within_wheel(old_hue + chroma.times(sixths), chroma);
    [
        greatest - shortfall(hue + chroma * L::whole(5), chroma),
        greatest - shortfall(hue + chroma * L::whole(3), chroma),
        greatest - shortfall(hue + chroma, chroma),
    ]
}

/// Takes one turn off a hue that has gone round the wheel.
#[inline(always)]
fn within_wheel<L: Level>(hue: L, chroma: L) -> L {
    let wheel = chroma * L::whole(6);
    if hue >= wheel { hue - wheel } else { hue }
}

/// How far a channel lies below the greatest, at a hue that is counted from where that channel starts to fall.
#[inline(always)]
fn shortfall<L: Level>(hue: L, chroma: L) -> L {
    let hue = within_wheel(hue, chroma);
    hue.least(chroma * L::whole(4) - hue).clamped(chroma)
}
