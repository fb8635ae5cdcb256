//! Bricks hold the right voxels, however an array is stored and however many are skipped.

use std::borrow::Cow;
use std::sync::Arc;

use patchlens_compute::{DType, Fresh};
use patchlens_dataset::Role;
use patchlens_display::{DrawnChannels, Layer};
use patchlens_formats::{Array, ArrayInfo, ArrayRead, NumericArray, Piece, PieceSource, Region, Result};
use proptest::prelude::*;

/// Each element is a function of its index, so the array may be of any size.
struct Coded(ArrayInfo);

fn code(index: &[u64]) -> u32 {
    index.iter().fold(1, |code: u32, &along| code.wrapping_mul(2_654_435_761).wrapping_add(along as u32)) | 1
}

impl Array for Coded {
    fn info(&self) -> &ArrayInfo {
        &self.0
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        Ok(vec![Piece::row_major(region.clone(), PieceSource::Computed)])
    }

    fn decode<'a>(&'a self, piece: &Piece, _: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        Ok(piece.region.clone().indices().flat_map(|index| code(&index).to_le_bytes()).collect())
    }
}

proptest! {
    #![proptest_config(crate::seeded(48))]

    #[test]
    fn a_brick_holds_its_voxels(
        shape in (1..5u64, 1..2500u64, 1..40u64, 1..9u64),
        chunk_shape in (1..3u64, prop::sample::select(vec![1, 3, 64, 700]), 1..50u64, 1..9u64),
        axes in prop::sample::select(vec!["-xyz", "z-yx", "-yx-", "xz-y"]),
        picks: [prop::sample::Index; 4],
    ) {
        let info = ArrayInfo { chunk_shape: <[u64; 4]>::from(chunk_shape).into(), ..ArrayInfo::unchunked(<[u64; 4]>::from(shape).into(), DType::Uint32) };
        let at = Vec::from_iter(info.shape.iter().map(|len| len / 2));
        let layer = Layer::new("", &patchlens_display::raw_field(&NumericArray::without_geometry(Arc::new(Coded(info))), axes, Role::Labels), &at);
        let tiling = *picks[3].get(&layer.tilings);
        let index = [0, 1, 2].map(|axis| picks[axis].index(tiling.shape[axis].div_ceil(tiling.brick_shape[axis]) as usize) as u64);
        let mut brick = layer.brick(tiling, index, DrawnChannels::Channel(0));
        for (number, reading) in brick.reads().iter().enumerate() {
            brick.insert_part(number, ArrayRead::plan(reading.array, &reading.selection)?.load(&Fresh)?);
        }
        let voxels = Region::cell(&index, &tiling.brick_shape).intersection(&Region::whole(&tiling.shape)).indices();
        let expected = voxels.map(|voxel| {
            let along = |(letter, &at): (char, &u64)| "xyz".find(letter).map_or(at, |axis| voxel[axis] * tiling.factors[axis] as u64);
            code(&Vec::from_iter(axes.chars().zip(&at).map(along)))
        });
        prop_assert!(brick.finish().unwrap().values::<u32>().iter().copied().eq(expected));
    }
}
