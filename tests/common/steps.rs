//! Each step, on the CPU and on the GPU, against what NumPy, SciPy, Pillow or PyTorch make of the same input.

use std::borrow::Cow;
use std::sync::Arc;

use patchlens_compute::{DType, Fresh, Isa};
use patchlens_dataset::document::Document;
use patchlens_dataset::{Files, LayoutChoice};
use patchlens_formats::hdf5::reader;
use patchlens_formats::{Container, Item, Region, Source, read_region};
use patchlens_gpu::{Evaluator, Gpu, TOLERANCE};
use patchlens_recipe::{Address, Purpose, Recipe};
use serde_json::Value;

use super::assert_close;

pub async fn match_their_fixtures(source: Arc<dyn Source>) {
    let cases: Vec<Value> = serde_json::from_slice(&source.open("cases.json").unwrap().read_all().unwrap()).unwrap();
    let expected = Container::open(source.open("expected.npz").unwrap(), reader::open).unwrap();
    let files = Files::open(source, LayoutChoice::Own, reader::open).unwrap();
    let gpu = Evaluator::new(&Gpu::headless().await.expect("the tests need a GPU adapter; a software one will do"));
    let mut untested: Vec<&str> = patchlens_recipe::ops().collect();
    for (number, case) in cases.iter().enumerate() {
        let (text, tolerance) = (case["recipe"].as_str().unwrap(), case["tolerance"].as_f64().unwrap() as f32);
        let recipe = Recipe::parse(&Document::new(text, text), &[]).unwrap_or_else(|error| panic!("{error}"));
        untested.retain(|op| recipe.steps().iter().all(|step| step.declaration.op != *op));
        let address = Address { example: case["example"].as_u64().unwrap(), ..Address::default() };
        let mut draw =
            recipe.draw(&files, 0, address, Purpose::Training, &(), &Fresh).unwrap_or_else(|error| panic!("{error}"));
        let wanted: Vec<usize> = draw.plan.outputs.iter().map(|output| output.value).collect();
        let inputs = draw
            .take_inputs(&draw.plan.graph.inputs_used(&wanted), &(), &Fresh)
            .unwrap_or_else(|error| panic!("{text}: {error}"));

        let lent = inputs.iter().map(|input| input.as_ref().map(Cow::Borrowed)).collect();
        let on_cpu = draw.plan.graph.evaluate(Isa::best(), lent, &wanted, &Fresh, |_| {}).values;
        let on_gpu = gpu.evaluate(&draw.plan.graph, inputs, &wanted).await.unwrap();
        assert!(!wanted.is_empty(), "{text}");
        for (device, values, tolerance) in
            [("CPU", on_cpu, tolerance), ("GPU", on_gpu, if tolerance > 0.0 { tolerance + TOLERANCE } else { 0.0 })]
        {
            for (output, got) in draw.plan.outputs.iter().zip(values) {
                let Ok(Item::Numbers(numbers)) = expected.item(&format!("{number}.{}", output.name)) else {
                    panic!("{text}")
                };
                let want = read_region(&*numbers.array, &Region::whole(&numbers.array.info().shape)).unwrap();
                let name = format!("`{}` on the {device}, of {text}", output.name);
                assert_eq!(
                    (&output.shape[..], output.dtype, got.dtype()),
                    (want.shape(), want.dtype(), want.dtype()),
                    "{name}"
                );
                if want.dtype() == DType::Float32 {
                    assert_close(&name, got.values(), want.values(), tolerance);
                } else {
                    assert!(got.bytes() == want.bytes(), "{name}");
                }
            }
        }
    }
    assert!(untested.is_empty(), "no fixture holds {untested:?}");
}
