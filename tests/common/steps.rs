//! Each step against what NumPy, SciPy, Pillow or PyTorch make of the same input, in `tests/fixtures/steps`.

use std::sync::Arc;

use patchlens_compute::{DType, Fresh, Graph, Tensor, ValueId};
use patchlens_dataset::document::Document;
use patchlens_dataset::{Files, LayoutChoice};
use patchlens_formats::hdf5::reader;
use patchlens_formats::{Container, Item, Region, Source, read_region};
use patchlens_recipe::{Address, Purpose, Recipe};
use serde_json::Value;

use crate::tensors::assert_close;

/// The device whose results are held against the fixtures.
pub trait Device {
    /// What the device may add to the tolerance of a case that is not exact.
    const EXTRA_TOLERANCE: f32;

    async fn evaluate(&self, graph: &Graph, inputs: Vec<Option<Tensor>>, wanted: &[ValueId]) -> Vec<Tensor>;
}

/// Runs every case on `device`, and fails too if some step is in no case.
pub async fn match_their_fixtures<D: Device>(source: Arc<dyn Source>, device: &D) {
    let files = Files::open(source.clone(), LayoutChoice::Own, reader::open).unwrap();
    let mut untested: Vec<&str> = patchlens_recipe::ops().collect();
    for key in source.keys().unwrap() {
        let Some(family) = key.strip_suffix("cases.json") else { continue };
        let cases: Vec<Value> = serde_json::from_slice(&source.open(&key).unwrap().read_all().unwrap()).unwrap();
        let expected = Container::open(source.open(&format!("{family}expected.npz")).unwrap(), reader::open).unwrap();
        check_family(&files, &cases, &expected, device, &mut untested).await;
    }
    assert!(untested.is_empty(), "no fixture holds {untested:?}");
}

/// Runs one file of cases, and takes the ops that they use out of `untested`.
async fn check_family<D: Device>(
    files: &Files,
    cases: &[Value],
    expected: &Container,
    device: &D,
    untested: &mut Vec<&str>,
) {
    for (number, case) in cases.iter().enumerate() {
        let text = case["recipe"].as_str().unwrap();
        let stated_tolerance = case["tolerance"].as_f64().unwrap() as f32;
        let tolerance = if stated_tolerance > 0.0 { stated_tolerance + D::EXTRA_TOLERANCE } else { 0.0 };
        let recipe = Recipe::parse(&Document::new(text, text), &[]).unwrap_or_else(|error| panic!("{error}"));
        untested.retain(|op| recipe.steps().iter().all(|step| step.declaration.op != *op));

        let address = Address { example: case["example"].as_u64().unwrap(), ..Address::default() };
        let mut draw =
            recipe.draw(files, 0, address, Purpose::Training, &(), &Fresh).unwrap_or_else(|error| panic!("{error}"));
        let wanted: Vec<ValueId> = draw.plan.outputs.iter().map(|output| output.node).collect();
        assert!(!wanted.is_empty(), "{text}");
        let inputs = draw
            .take_inputs(&draw.plan.graph.inputs_used(&wanted), &(), &Fresh)
            .unwrap_or_else(|error| panic!("{text}: {error}"));
        let values = device.evaluate(&draw.plan.graph, inputs, &wanted).await;

        for (output, got) in draw.plan.outputs.iter().zip(values) {
            let want = read_array(expected, &format!("{number}.{}", output.name));
            let name = format!("`{}` of {text}", output.name);
            assert_eq!(output.shape, want.shape(), "{name}");
            assert_eq!([output.dtype, got.dtype()], [want.dtype(); 2], "{name}");
            if want.dtype() == DType::Float32 {
                assert_close(&name, got.values(), want.values(), tolerance);
            } else {
                assert!(got.bytes() == want.bytes(), "{name}");
            }
        }
    }
}

fn read_array(file: &Container, path: &str) -> Tensor {
    let Ok(Item::Numbers(numbers)) = file.item(path) else { panic!("the fixture has no array {path}") };
    read_region(&*numbers.array, &Region::whole(&numbers.array.info().shape)).unwrap()
}
