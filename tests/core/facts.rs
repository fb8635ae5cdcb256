//! Facts of a sample: that measuring in parts is exact, and how much a recipe reads to find a fact and to use it.
//!
//! `tests/python/test_facts.py` compares the values with NumPy's, and has the facts that a store holds.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Barrier};

use patchlens_compute::parts::{
    Cells, ClassCoding, ClassCounts, Classifier, ExactMoments, PercentileSearch, SetCounts,
};
use patchlens_compute::{Buffers, DType, Fresh, Groups, Isa, Tensor, moments, percentiles};
use patchlens_dataset::document::Document;
use patchlens_dataset::facts::{AxisWalk, LabelCounts};
use patchlens_dataset::{Dataset, Files, LayoutChoice};
use patchlens_formats::hdf5::reader;
use patchlens_formats::{Memory, Region, Selection, npy};
use patchlens_recipe::{Address, Error, Example, FieldRead, Purpose, Reader, Recipe};
use proptest::prelude::*;

use crate::seeded;

fn any_floats() -> impl Strategy<Value = Vec<f32>> {
    let element = prop_oneof![
        4 => (-3000i16..3000).prop_map(f32::from),
        4 => -1e3f32..1e3,
        1 => prop::num::f32::NORMAL | prop::num::f32::SUBNORMAL | prop::num::f32::ZERO | prop::num::f32::NEGATIVE,
    ];
    let integers = prop::collection::vec((-3000i16..3000).prop_map(f32::from), 1..1500);
    prop_oneof![integers, prop::collection::vec(1000.0f32..1000.01, 1..1500), prop::collection::vec(element, 1..1500)]
}

fn tensor(values: &[f32]) -> Tensor {
    Tensor::from_values(&[values.len()], values)
}

fn sums_of<'a>(parts: impl Iterator<Item = &'a [f32]>) -> ExactMoments {
    let mut sums = ExactMoments::default();
    for part in parts {
        sums.add(&tensor(part), Groups::ONE, 0);
    }
    sums
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn exact_moments_do_not_depend_on_the_parts(values in any_floats(), part_len in 40usize..700) {
        let whole = sums_of([&values[..]].into_iter()).of_all_groups(false);
        prop_assert_eq!(sums_of(values.chunks(part_len).rev()).of_all_groups(false), whole);

        let wide = || values.iter().map(|&value| f64::from(value));
        let mean = wide().sum::<f64>() / values.len() as f64;
        let std = (wide().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len() as f64).sqrt();
        prop_assert!((whole.mean - mean).abs() <= 1e-12 * (mean.abs() + std));
        prop_assert!((whole.std() - std).abs() <= 1e-9 * std);
        prop_assert_eq!(Some(whole.min), values.iter().copied().reduce(f32::min));
        prop_assert_eq!(Some(whole.max), values.iter().copied().reduce(f32::max));
    }

    #[test]
    fn percentiles_in_parts_are_those_of_the_whole(
        mut values in any_floats(),
        percent in 0.0..=100.0f64,
        part_len in 40usize..700,
    ) {
        values.extend([f32::NAN, f32::INFINITY, -f32::NAN]);
        let percents = [percent, percent.round()];
        let mut search = PercentileSearch::new(percents);
        loop {
            values.chunks(part_len).for_each(|part| search.add(&tensor(part)));
            if !search.needs_another_pass() {
                break;
            }
        }
        prop_assert_eq!(search.result(), percentiles(&tensor(&values), percents));
    }

    #[test]
    fn counts_lead_to_the_nth_voxel_in_any_orientation(
        shape in prop::collection::vec(2usize..14, 3),
        order in Just(vec![0, 1, 2]).prop_shuffle(),
        reversed in prop::array::uniform3(any::<bool>()),
        sparseness in 1u64..60,
        share in 0.0..1.0f64,
    ) {
        let scrambled = |index: &[u64]| (index[0] * 7919 + index[1] * 104_729 + index[2] * 31).pow(2) % 61;
        let is_set = |index: &[u64]| scrambled(index).is_multiple_of(sparseness);
        let whole = Region::whole(&Vec::from_iter(shape.iter().map(|&len| len as u64)));
        let mut counts = SetCounts::new(&shape, &[0, 1, 2], 4);
        for part in whole.split(&[3, 5, 6]) {
            let marks = Vec::from_iter(part.clone().indices().map(|index| u8::from(is_set(&index))));
            counts.add(&Vec::from_iter(part.start.iter().map(|&start| start as usize)), &part.shape_usize(), &marks);
        }
        let counts = LabelCounts::in_memory(counts).unwrap();

        let along = |axis: usize, index: u64| if reversed[axis] { -(index as i64) } else { index as i64 };
        let mut voxels = Vec::from_iter(whole.indices().filter(|index| is_set(index)));
        voxels.sort_by_key(|index| Vec::from_iter(order.iter().map(|&axis| along(axis, index[axis]))));
        prop_assert_eq!(counts.total(), voxels.len() as u64);

        let number = (share * voxels.len() as f64) as usize;
        let walks = Vec::from_iter(order.iter().map(|&axis| AxisWalk { axis, is_reversed: reversed[axis] }));
        let segment = counts.locate(&walks, number as u64).unwrap().unwrap();
        let is_inside = |index: &&Vec<u64>| segment.ranges.iter().zip(*index).all(|(range, at)| range.contains(at));
        let inside = Vec::from_iter(voxels.iter().filter(is_inside));
        prop_assert_eq!(inside.len() as u64, segment.count);
        prop_assert_eq!(inside[segment.earlier as usize], &voxels[number]);
    }

    #[test]
    fn the_counts_of_classes_do_not_depend_on_the_parts(
        shape in prop::collection::vec(1u64..150, 2),
        part_shape in prop::collection::vec(9u64..90, 2),
        run_len in 1u64..200,
    ) {
        const INVALID: i16 = 3;
        let id_at = |index: &[u64]| ((index[0] * 31 + index[1]) / run_len % 7) as i16 - 1;
        let whole = Region::whole(&shape);
        let classifier = Classifier { coding: ClassCoding::Ids, invalid: Some(INVALID.into()) };
        let mut counts = ClassCounts::new(&whole.shape_usize(), classifier);
        for part in whole.split(&part_shape) {
            let ids = Vec::from_iter(part.clone().indices().map(|index| id_at(&index)));
            let start = Vec::from_iter(part.start.iter().map(|&start| start as usize));
            counts.add(&start, &part.shape_usize(), &Tensor::from_values(&[ids.len()], &ids));
        }
        let mut counted = BTreeMap::new();
        for class in counts.classes().unwrap() {
            counted.extend(class.cells.iter().map(|cell| ((class.id, cell.cell as usize), cell.count)));
        }

        let cells = Cells::of(&whole.shape_usize());
        let mut expected: BTreeMap<(i64, usize), u32> = BTreeMap::new();
        for cell in 0..cells.grid_shape().iter().product() {
            let ranges = cells.ranges(cell);
            for row in ranges[0].clone() {
                let ids = ranges[1].clone().map(|column| id_at(&[row as u64, column as u64]));
                for id in ids.filter(|&id| id != INVALID) {
                    *expected.entry((id.into(), cell)).or_default() += 1;
                }
            }
        }
        prop_assert_eq!(counted, expected);
    }
}

#[test]
fn exact_moments_treat_nan_and_infinity_as_a_reduction_does() {
    let [nan, infinity] = [f32::NAN, f32::INFINITY];
    for values in [[1.0, nan, 3.0], [1.0, infinity, 3.0], [1.0, -infinity, infinity], [nan; 3], [0.1; 3]] {
        let reduced = moments(Isa::best(), &tensor(&values), &[&[]], &[])[0];
        let exact = sums_of(values.chunks(2)).of_all_groups(false);
        assert_eq!(format!("{exact:?}"), format!("{reduced:?}"));
    }
    let skipped = sums_of([1.0, nan, 3.0].chunks(2)).of_all_groups(true);
    assert_eq!((skipped.count, skipped.mean, skipped.std()), (2, 2.0, 1.0));

    // The sums of this many of the greatest fractions would overflow if they were not carried over in time.
    let almost_two = 2.0 - f32::EPSILON;
    let many = sums_of([&vec![almost_two; 300_000][..]].into_iter()).of_all_groups(false);
    assert_eq!((many.count, many.mean, many.squares), (300_000, almost_two.into(), 0.0));
}

const SHAPE: [usize; 3] = [180, 170, 160];
const VOXELS: usize = SHAPE[0] * SHAPE[1] * SHAPE[2];
const PATCH: &str = r#"{ op = "sample_patch", shape = 16, position = "foreground" }"#;
const PATCH_VOXELS: usize = 16 * 16 * 16;

const LAYOUT: &str = r#"
    [fields]
    image = { files = "{id}.image.npy", axes = "xyz", spacing = [1, 1, 2] }
    mask = { files = "{id}.mask.npy", axes = "xyz", role = "labels" }
"#;

/// An image with a margin of zeros, and a mask that is a striped box.
fn volume(shape: [usize; 3]) -> Files {
    let [rows, columns, depth] = shape;
    let mut image = Tensor::zeros(DType::Uint8, &shape);
    let mut mask = image.clone();
    let line = Vec::from_iter((0..depth + rows + columns).map(|index| (1 + index * 37 % 200) as u8));
    for row in 5..rows - 5 {
        for column in 3..columns {
            let start = (row * columns + column) * depth;
            image.bytes_mut()[start..][..depth].copy_from_slice(&line[row + column..][..depth]);
            if row > rows / 2 && column % 3 == 0 {
                mask.bytes_mut()[start + column / 4..][..depth / 3].fill(1);
            }
        }
    }
    let mut files = vec![("dataset.toml".to_owned(), LAYOUT.into())];
    for (name, values) in [("a.image.npy", image), ("a.mask.npy", mask)] {
        let mut bytes = Vec::new();
        npy::write(&mut bytes, &values).unwrap();
        files.push((name.to_owned(), bytes));
    }
    Files::open(Arc::new(Memory::from_iter(files)), LayoutChoice::Own, reader::open).unwrap()
}

fn recipe(steps: &[&str]) -> Recipe {
    let text = format!("outputs = [\"image\", \"mask\"]\nstep = [{}]", steps.join(", "));
    Recipe::parse(&Document::new("recipe", &text), &[]).unwrap()
}

/// Notes the number of elements in each read. If it is slow, it has no read ready until it is asked again.
#[derive(Default)]
struct CountingReader {
    sizes: RefCell<Vec<usize>>,
    is_slow: bool,
    fetched: RefCell<HashSet<(String, Selection)>>,
    plans: Cell<usize>,
}

impl Reader for CountingReader {
    fn prepare(&self, reads: &[&FieldRead]) -> Result<(), Error> {
        let mut fetched = self.fetched.borrow_mut();
        let known = fetched.len();
        fetched.extend(reads.iter().map(|read| (read.name.clone(), read.selection.clone())));
        if self.is_slow && fetched.len() > known { Err(Error::Pending) } else { Ok(()) }
    }

    fn read(&self, read: &FieldRead, buffers: &dyn Buffers) -> patchlens_formats::Result<Tensor> {
        self.sizes.borrow_mut().push(read.selection.shape.iter().product());
        ().read(read, buffers)
    }
}

impl CountingReader {
    fn example(&self, recipe: &Recipe, dataset: &dyn Dataset, epoch: u64) -> Example {
        let address = Address { epoch, ..Address::default() };
        loop {
            self.plans.set(self.plans.get() + 1);
            let attempt = recipe.draw(dataset, 0, address, Purpose::Training, self, &Fresh).and_then(|mut draw| {
                let inputs = draw.take_inputs(&draw.plan.inputs_of_outputs(), self, &Fresh)?;
                recipe.compute(draw, inputs, None, &Fresh)
            });
            if !matches!(attempt, Err(Error::Pending)) {
                return attempt.unwrap();
            }
        }
    }

    fn total(&self) -> usize {
        self.sizes.borrow().iter().sum()
    }
}

const NORMALISE: &str = r#"{ op = "normalise", field = "image" }"#;

#[test]
fn a_volume_is_read_once_in_blocks_and_then_only_its_patches() {
    let chains: [&[&str]; 10] = [
        &[NORMALISE, PATCH],
        &[r#"{ op = "clip_percentiles", field = "image" }"#, r#"{ op = "min_max", field = "image" }"#, PATCH],
        &[r#"{ op = "crop_foreground" }"#, r#"{ op = "resample", spacing = [1.1, 1, 2] }"#, NORMALISE, PATCH],
        &[
            r#"{ op = "normalise", field = "image", each = "y" }"#,
            r#"{ op = "pad", margin = 9, value = "min" }"#,
            PATCH,
        ],
        &[r#"{ op = "cast", field = "image", dtype = "float16" }"#, NORMALISE, PATCH],
        &[r#"{ op = "resize", shape = 170 }"#, r#"{ op = "cast", field = "mask", dtype = "int8" }"#, PATCH],
        &[r#"{ op = "gamma", field = "image", gamma = [0.5, 2] }"#, PATCH],
        &[r#"{ op = "gamma", field = "image", gamma = [0.5, 2], invert = true }"#, PATCH],
        &[r#"{ op = "contrast", field = "image" }"#, r#"{ op = "bias_field", field = "image" }"#, PATCH],
        &[r#"{ op = "scale", field = "image", factor = 2 }"#, NORMALISE, PATCH],
    ];
    for steps in chains {
        let dataset = volume(SHAPE);
        let recipe = recipe(steps);
        let first = CountingReader::default();
        let surveyed = first.example(&recipe, &dataset, 0);
        assert!(first.total() < 4 * VOXELS, "{steps:?}");
        assert!(first.sizes.borrow().iter().all(|&size| size < VOXELS / 2), "{steps:?}");
        assert_eq!(CountingReader::default().example(&recipe, &dataset, 0).tensors, surveyed.tensors);
        for epoch in 1..5 {
            let later = CountingReader::default();
            later.example(&recipe, &dataset, epoch);
            assert!(later.total() < 3 * PATCH_VOXELS, "{steps:?}: {:?}", later.sizes);
        }
    }
}

#[test]
fn joined_channels_are_normalised_apart_and_still_read_by_the_patch() {
    let dataset = volume(SHAPE);
    let recipe = recipe(&[
        r#"{ op = "copy", field = "image", into = "bright" }"#,
        r#"{ op = "clip", field = "bright", min = 100 }"#,
        r#"{ op = "join_channels", fields = ["image", "bright"], into = "image" }"#,
        r#"{ op = "normalise", field = "image", each = "c" }"#,
        PATCH,
    ]);
    CountingReader::default().example(&recipe, &dataset, 0);
    let later = CountingReader::default();
    assert_eq!(later.example(&recipe, &dataset, 1).tensors["image"].shape(), [16, 16, 16, 2]);
    assert!(later.total() < 4 * PATCH_VOXELS, "{:?}", later.sizes);
}

#[test]
fn classes_and_masked_moments_take_one_pass_for_every_flip_and_then_only_a_cell() {
    let flip = r#"{ op = "flip", axes = "xyz" }"#;
    let resample = r#"{ op = "resample", spacing = [1.1, 1, 2] }"#;
    let balanced = r#"{ op = "sample_patch", shape = 16, position = "foreground", class_weights = [1, 1] }"#;
    let uniform = r#"{ op = "sample_patch", shape = 16, position = "uniform" }"#;
    let within = r#"{ op = "normalise", field = "image", within = "mask" }"#;
    let non_zero = r#"{ op = "normalise", field = "image", non_zero = true, each = "x" }"#;
    let regions = r#"{ op = "regions", field = "mask", ids = [[1], [1, 2]] }"#;
    // Each chain has the number of fields that it surveys.
    let chains: [(&[&str], usize); 5] = [
        (&[flip, balanced], 1),
        (&[resample, flip, balanced], 1),
        (&[flip, within, uniform], 2),
        (&[flip, non_zero, uniform], 1),
        (&[regions, flip, balanced], 1),
    ];
    for (steps, surveyed_fields) in chains {
        let dataset = volume(SHAPE);
        let recipe = recipe(steps);
        let first = CountingReader::default();
        let surveyed = first.example(&recipe, &dataset, 0);
        assert!(first.total() < surveyed_fields * VOXELS + VOXELS / 10, "{steps:?}");
        assert!(first.sizes.borrow().iter().all(|&size| size < VOXELS / 2), "{steps:?}");
        assert!((1..50_000).contains(&dataset.facts().size_bytes()), "{steps:?}");
        assert_eq!(CountingReader::default().example(&recipe, &dataset, 0).tensors, surveyed.tensors);
        for epoch in 1..6 {
            let later = CountingReader::default();
            later.example(&recipe, &dataset, epoch);
            assert!(later.total() < 4 * PATCH_VOXELS, "{steps:?}: {:?}", later.sizes);
        }
    }
}

#[test]
fn each_slice_is_counted_without_a_read_and_read_alone() {
    let dataset = volume(SHAPE);
    let non_zero = r#"{ op = "normalise", field = "image", non_zero = true }"#;
    let each_slice = r#"{ op = "each_slice", axis = "y" }"#;
    let reader = CountingReader::default();
    assert_eq!(recipe(&[non_zero, each_slice]).examples_of(&dataset, 0, &reader).unwrap(), 170);
    assert_eq!(reader.total(), 0);
    reader.example(&recipe(&[each_slice]), &dataset, 0);
    assert_eq!(*reader.sizes.borrow(), [180 * 160; 2]);
}

#[test]
fn every_flip_of_a_volume_has_the_same_facts() {
    let dataset = volume(SHAPE);
    let recipe = recipe(&[r#"{ op = "flip", axes = "xyz" }"#, NORMALISE, PATCH]);
    let reader = CountingReader::default();
    for epoch in 0..12 {
        reader.example(&recipe, &dataset, epoch);
    }
    assert!(reader.total() < 2 * VOXELS + 12 * 3 * PATCH_VOXELS);
}

#[test]
fn a_foreground_draw_is_the_nth_labelled_voxel_of_the_value() {
    let dataset = volume(SHAPE);
    let turned =
        [r#"{ op = "flip", axes = "xyz" }"#, r#"{ op = "transpose", fields = ["image", "mask"], order = "zxy" }"#];
    let voxel = r#"{ op = "sample_patch", shape = 1, position = "foreground" }"#;
    // A random step leaves the draw no facts, so that it searches all of the mask.
    let unchanged = r#"{ op = "crop", shape = [160, 180, 170], position = "random" }"#;
    let recipes = [recipe(&[turned[0], turned[1], voxel]), recipe(&[turned[0], turned[1], unchanged, voxel])];
    for epoch in 0..4 {
        let address = Address { epoch, ..Address::default() };
        let [counted, searched] =
            recipes.each_ref().map(|recipe| recipe.draw(&dataset, 0, address, Purpose::Training, &(), &Fresh).unwrap());
        assert_eq!(counted.plan.patch.unwrap().origin, searched.plan.patch.unwrap().origin);
    }
}

#[test]
fn threads_that_want_one_fact_share_one_survey() {
    const THREADS: usize = 4;
    let dataset = volume(SHAPE);
    let recipe = recipe(&[NORMALISE, PATCH]);
    let start = Barrier::new(THREADS);
    let draw = |epoch: usize| {
        let reader = CountingReader::default();
        start.wait();
        reader.example(&recipe, &dataset, epoch as u64);
        reader.total()
    };
    let total: usize = std::thread::scope(|scope| {
        let threads = Vec::from_iter((0..THREADS).map(|epoch| scope.spawn(move || draw(epoch))));
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    });
    assert!((2 * VOXELS..2 * VOXELS + THREADS * 3 * PATCH_VOXELS).contains(&total), "{total}");
}

#[test]
fn a_survey_that_must_await_each_block_goes_on_where_it_stopped() {
    let recipe =
        recipe(&[r#"{ op = "to_unit", field = "image" }"#, r#"{ op = "clip_percentiles", field = "image" }"#, PATCH]);
    let quick = CountingReader::default();
    let slow = CountingReader { is_slow: true, ..CountingReader::default() };
    assert_eq!(slow.example(&recipe, &volume(SHAPE), 0).tensors, quick.example(&recipe, &volume(SHAPE), 0).tensors);
    assert!((4..=quick.sizes.borrow().len() + 1).contains(&slow.plans.get()));
    assert!(slow.total() < quick.total() + PATCH_VOXELS);
}

#[test]
fn small_drawn_and_uncut_values_are_read_once_and_leave_no_facts() {
    let uniform = r#"{ op = "sample_patch", shape = 16, position = "uniform" }"#;
    let brightened = r#"{ op = "scale", field = "image", factor = [1, 2] }"#;
    let small = [64, 64, 64];
    let cases: [([usize; 3], &[&str], usize); 4] = [
        (small, &[NORMALISE, PATCH], 2 * 64 * 64 * 64),
        (SHAPE, &[uniform, NORMALISE], 2 * PATCH_VOXELS),
        (SHAPE, &[brightened, NORMALISE, uniform], VOXELS + PATCH_VOXELS),
        (SHAPE, &[NORMALISE], 2 * VOXELS),
    ];
    for (shape, steps, expected) in cases {
        let dataset = volume(shape);
        let reader = CountingReader::default();
        reader.example(&recipe(steps), &dataset, 0);
        assert_eq!((reader.total(), dataset.facts().size_bytes()), (expected, 0), "{steps:?}");
    }
}

#[test]
fn counting_a_grid_reads_only_what_its_shape_depends_on() {
    let dataset = volume(SHAPE);
    let grid = r#"{ op = "sample_patch", shape = [90, 170, 160], position = "grid" }"#;
    let reader = CountingReader::default();
    assert_eq!(recipe(&[NORMALISE, grid]).examples_of(&dataset, 0, &reader).unwrap(), 2);
    assert_eq!(reader.total(), 0);

    // The background of zeros is below the mean, so the box is 170 long.
    let grid = r#"{ op = "sample_patch", shape = [85, 160, 160], position = "grid" }"#;
    let cropped = recipe(&[NORMALISE, r#"{ op = "crop_foreground" }"#, grid]);
    assert_eq!(cropped.examples_of(&dataset, 0, &reader).unwrap(), 4);
}

#[test]
fn a_clip_that_flattens_a_surveyed_volume_is_noticed() {
    let steps =
        [r#"{ op = "clip", field = "image", max = 3 }"#, r#"{ op = "normalise", field = "image", each = "x" }"#, PATCH];
    let example = CountingReader::default().example(&recipe(&steps), &volume(SHAPE), 0);
    assert!(example.warnings.iter().any(|warning| warning.to_string().contains("flattens most of `image`")));
}
