//! Tests that a moved field reads only what lies under a region, and gives the same values in any region.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use patchlens_compute::DType;
use patchlens_formats::{Array, ArrayInfo, Piece, PieceSource, Region, Result, read_region};
use patchlens_world::{DAffine3, DVec3};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::Fit;
use super::moved_field::moved_field;
use crate::{Field, Geometry, Level, Meaning};

/// An array of float32 whose values are a sum of their indices, and which counts the elements that are read.
struct Ramp {
    info: ArrayInfo,
    elements_read: AtomicU64,
}

impl Ramp {
    fn new(shape: &[u64]) -> Arc<Self> {
        let info =
            ArrayInfo { chunk_shape: vec![16; shape.len()], ..ArrayInfo::unchunked(shape.into(), DType::Float32) };
        Arc::new(Self { info, elements_read: AtomicU64::new(0) })
    }
}

impl Array for Ramp {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        Ok(vec![Piece::row_major(region.clone(), PieceSource::Computed)])
    }

    fn decode<'a>(&'a self, piece: &Piece, _: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        self.elements_read.fetch_add(piece.region.len(), Ordering::Relaxed);
        let value = |index: Vec<u64>| index.iter().fold(1, |sum, index| 31 * sum + index) as f32;
        Ok(piece.region.clone().indices().flat_map(|index| value(index).to_le_bytes()).collect())
    }
}

/// A field whose levels each halve the one before.
fn field_of(axes: &str, levels: &[Arc<Ramp>]) -> Field {
    let level = |(number, ramp): (usize, &Arc<Ramp>)| Level::reduced(ramp.clone(), &vec![1 << number; axes.len()]);
    Field {
        meaning: Meaning::default(),
        geometry: Geometry { axes: axes.into(), ..Geometry::default() },
        levels: levels.iter().enumerate().map(level).collect(),
        picture: None,
        channel_settings: Vec::new(),
        settings_warning: None,
    }
}

fn tilted_about(centre: f64) -> DAffine3 {
    let to_centre = DAffine3::from_translation(DVec3::splat(centre));
    to_centre * DAffine3::from_axis_angle(DVec3::ONE.normalize(), 0.5) * to_centre.inverse()
}

proptest! {
    #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_region_is_a_part_of_the_whole(start in [0..2_u64, 0..5_u64, 0..6_u64, 0..7_u64], len in 1..6_u64) {
        let image = field_of("xyz", &[Ramp::new(&[12, 11, 10])]);
        let field = field_of("czyx", &[Ramp::new(&[2, 7, 8, 9])]);
        let swapped = DAffine3::from_cols(DVec3::NEG_Z, DVec3::X, DVec3::NEG_Y, DVec3::new(-1.0, 8.0, 9.0));
        for (map, fit) in [(swapped, Fit::Rearranged), (tilted_about(4.0), Fit::Nearest), (tilted_about(4.0), Fit::Linear)] {
            let moved = moved_field(&field, &image, map, fit);
            let whole = read_region(moved.array(), &Region::whole(&[2, 10, 11, 12])).unwrap();
            let region = Region { start: start.into(), shape: vec![1, len, len, len] };
            let at = |index: Vec<u64>| whole.view::<f32>()[&Vec::from_iter(index.iter().map(|&index| index as usize))[..]];
            let expected: Vec<f32> = region.clone().indices().map(at).collect();
            let part = read_region(moved.array(), &region).unwrap();
            prop_assert_eq!(part.values::<f32>(), &expected[..]);
        }
    }
}

#[test]
fn a_patch_or_an_oblique_slice_reads_little_of_a_large_field() {
    let ramp = Ramp::new(&[4000; 3]);
    let field = field_of("xyz", std::slice::from_ref(&ramp));
    let elements_read = |map, fit, shape: [u64; 3]| {
        let moved = moved_field(&field, &field, map, fit);
        read_region(moved.array(), &Region { start: vec![2000; 3], shape: shape.into() }).unwrap();
        ramp.elements_read.swap(0, Ordering::Relaxed)
    };
    let flipped = DAffine3::from_translation(DVec3::splat(3999.0)) * DAffine3::from_scale(DVec3::NEG_ONE);
    assert_eq!(elements_read(flipped, Fit::Rearranged, [8, 9, 10]), 720);
    assert!(elements_read(tilted_about(2000.0), Fit::Linear, [8; 3]) < 16 * 16 * 16);
    // The box around this slice has over a hundred times as many voxels as the slice.
    assert!(elements_read(tilted_about(2000.0), Fit::Nearest, [160, 160, 1]) < 40 * 160 * 160);
}

#[test]
fn a_coarse_level_is_made_from_the_fields_own_coarse_level() {
    let image = field_of("xyz", &[Ramp::new(&[8; 3]), Ramp::new(&[4; 3])]);
    let own_levels = [Ramp::new(&[8; 3]), Ramp::new(&[4; 3])];
    let flipped = DAffine3::from_translation(DVec3::splat(7.0)) * DAffine3::from_scale(DVec3::NEG_ONE);
    let moved = moved_field(&field_of("xyz", &own_levels), &image, flipped, Fit::Rearranged);
    assert_eq!(moved.levels[1].factors, [2.0; 3]);

    let whole = Region::whole(&[4; 3]);
    let mut expected = read_region(&*own_levels[1], &whole).unwrap().values::<f32>().to_vec();
    expected.reverse();
    assert_eq!(read_region(&*moved.levels[1].array, &whole).unwrap().values::<f32>(), expected);
    assert_eq!(own_levels[0].elements_read.load(Ordering::Relaxed), 0);
}
