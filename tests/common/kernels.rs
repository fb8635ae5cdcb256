//! The CPU kernels against NumPy and PyTorch, and every instruction set against plain scalar code.

use std::borrow::Cow;

use patchlens_compute::{
    DType, Filter, Fresh, Gather, Groups, Isa, Op, Tensor, Window, WindowOp, gather, map, moments, pool, window,
};
use serde_json::Value;

use crate::tensors::{assert_close, random_tensor, standardise};

fn numbers(list: &Value) -> Vec<f32> {
    list.as_array().unwrap().iter().map(|value| value.as_f64().map_or(f32::NAN, |value| value as f32)).collect()
}

fn tensor(array: &Value) -> Tensor {
    Tensor::from_values(
        &numbers(&array["shape"]).iter().map(|&len| len as usize).collect::<Vec<_>>(),
        &numbers(&array["values"]),
    )
}

fn run_case(isa: Isa, case: &Value) -> Tensor {
    let input = tensor(&case["input"]);
    let whole = |key: &str| case[key].as_u64().unwrap() as usize;
    let shape = input.shape().to_vec();
    let pooled = |op, spans: &dyn Fn(usize) -> Option<Vec<[usize; 2]>>| {
        pool(isa, input.clone(), op, (0..shape.len()).map(spans).collect())
    };
    let adaptive =
        |axis: usize| (axis > 0).then(|| Window::adaptive_spans(shape[axis], numbers(&case["to"])[axis - 1] as usize));
    let regular = |axis: usize| (axis > 0).then(|| Window::regular_spans(shape[axis], whole("size"), whole("stride")));
    let all_of_axis = |axis: usize| (axis == whole("axis")).then(|| vec![[0, shape[axis]]]);
    let found = moments(isa, &input, &[&[]], &[]);
    let mapped = |op| map(isa, Cow::Borrowed(&input), &[op], &found, &Fresh);
    match case["name"].as_str().unwrap() {
        "adaptive_mean" => pooled(WindowOp::Mean, &adaptive),
        "adaptive_max" => pooled(WindowOp::Max, &adaptive),
        "mean" => pooled(WindowOp::Mean, &regular),
        "max" => pooled(WindowOp::Max, &regular),
        "any" => pooled(WindowOp::Any, &all_of_axis),
        "first_set" => pooled(WindowOp::FirstSet, &all_of_axis),
        "clip" => mapped(Op::Clip { min: numbers(&case["bounds"])[0], max: numbers(&case["bounds"])[1] }),
        "normalise" => mapped(standardise(0, 0)),
        "moments" => {
            Tensor::from_values(&[4], &[found[0].mean as f32, found[0].std() as f32, found[0].min, found[0].max])
        }
        "crop" => {
            let origin: Vec<i32> = numbers(&case["origin"]).iter().map(|&index| index as i32).collect();
            gather(&input, &Gather::crop(&shape, &origin, tensor(&case["expected"]).shape()), &Fresh)
        }
        other => panic!("no kernel for {other}"),
    }
}

pub fn match_numpy_and_pytorch() {
    let cases: Vec<Value> = serde_json::from_str(include_str!("../fixtures/kernels.json")).unwrap();
    assert!(cases.len() > 20);
    for (case, isa) in cases.iter().flat_map(|case| Isa::all().into_iter().map(move |isa| (case, isa))) {
        let name = case["name"].as_str().unwrap();
        let tolerance = if ["adaptive_mean", "mean", "normalise"].contains(&name) { 3e-7 } else { 0.0 };
        assert_close(
            &format!("{name} on {isa:?}"),
            run_case(isa, case).values(),
            tensor(&case["expected"]).values(),
            tolerance,
        );
    }
}

pub fn give_the_same_bytes_on_every_instruction_set() {
    let program = [
        Op::Clip { min: -7.3, max: 90.1 },
        standardise(0, 0),
        Op::Rescale(0, Groups::ONE),
        Op::Linear { factor: 0.3, offset: 0.1 },
    ];
    for (seed, dtype) in (0..).zip(DType::ALL.into_iter().cycle().take(60)) {
        let shape = [1 + seed % 7, 1 + seed * 5 % 41, 1 + seed * 3 % 23];
        let mut input = random_tensor(dtype, &shape, seed as u64);
        if dtype == DType::Float32 {
            // Thirds have rounding to get wrong, and the specials have signs and payloads.
            let values = input.values_mut::<f32>();
            values.iter_mut().for_each(|value| *value /= 3.0);
            values[values.len() / 2] = [-0.0, f32::from_bits(0xffc0_1234), f32::INFINITY, 1e-42, 1.0][seed / 12];
        }
        let results = |isa: Isa| {
            let found = moments(isa, &input, &[&[], &program[..1]], &[]);
            let spans = || shape.iter().map(|&len| Some(Window::adaptive_spans(len, len.div_ceil(3)))).collect();
            let pooled = [WindowOp::Any, WindowOp::FirstSet, WindowOp::Mean, WindowOp::Max]
                .map(|op| pool(isa, input.clone(), op, spans()));
            let filtered = [0, 1, 2].map(|axis| {
                let taps: Vec<_> =
                    (0..5).map(|n| Filter::Cubic.taps(shape[axis], shape[axis] as f64 / 5.0, n, true)).collect();
                window(isa, &input, &Window::blend(&shape, axis, &taps, dtype == DType::Uint8), &Fresh)
            });
            let bits: Vec<_> = found
                .iter()
                .map(|m| (m.mean.to_bits(), m.squares.to_bits(), m.min.to_bits(), m.max.to_bits()))
                .collect();
            (bits, map(isa, Cow::Borrowed(&input), &program, &found, &Fresh), pooled, filtered)
        };
        let plain = results(Isa::all()[0]);
        assert!(plain.1.values::<f32>().iter().all(|value| !value.is_nan() || value.to_bits() == 0x7fc0_0000));
        for isa in Isa::all() {
            assert!(results(isa) == plain, "{dtype} {shape:?} on {isa:?}");
        }
    }
}
