//! Each GPU kernel against its CPU twin, whole and split by very small limits.

use std::borrow::Cow;

use patchlens_compute::{
    Coordinate, DType, Fresh, Gather, Graph, Isa, Kernel, Node, Op, Probe, Sampling, Scalar, Tensor, Window, WindowOp,
};
use patchlens_gpu::{Evaluator, Gpu, Limits, TOLERANCE};

use super::{assert_close, random_tensor};

const SHAPE: [usize; 3] = [13, 9, 15];

/// Each case is some kernels on the input, of which the last gives the result, and whether that must be exact.
fn cases() -> Vec<(&'static str, Vec<Kernel>, bool)> {
    let clip = Op::Clip { min: -5.0, max: 60.0 };
    let reduce = Kernel::Reduce(vec![Probe { program: vec![], slot: 0 }, Probe { program: vec![clip], slot: 1 }]);
    let normalise = Op::Standardise { mean: Scalar::Measured(0), std: Scalar::Measured(1) };
    let window = |op, axis: usize, count| {
        vec![Kernel::Window(Window {
            op,
            input_shape: SHAPE.into(),
            axis,
            spans: Window::adaptive_spans(SHAPE[axis], count),
        })]
    };
    let rotation = |sampling| {
        let steps = [vec![60_000, 20_000, -5000], vec![-21_000, 59_000, 9000], vec![7000, -8000, 64_000]];
        let coordinate =
            |(steps, len): (Vec<i32>, usize)| Coordinate { len, fractional: true, origin: 32_768 - steps[1], steps };
        vec![Kernel::Gather(Gather {
            output_shape: vec![11, 10, 13],
            coordinates: steps.into_iter().zip(SHAPE).map(coordinate).collect(),
            sampling,
        })]
    };
    vec![
        ("clip", vec![Kernel::Map(vec![clip])], true),
        ("non-zero", vec![Kernel::Map(vec![Op::NonZero])], true),
        ("one-hot", vec![Kernel::Map(vec![Op::IsChannel(15)])], true),
        ("normalise", vec![reduce.clone(), Kernel::Map(vec![clip, normalise])], false),
        ("rescale", vec![reduce, Kernel::Map(vec![Op::Rescale(1)])], false),
        ("pad", vec![Kernel::Gather(Gather::crop(&SHAPE, &[-1, 2, 4], &[15, 5, 13]))], true),
        ("nearest", rotation(Sampling::Nearest), true),
        ("linear", rotation(Sampling::Linear), false),
        ("any", window(WindowOp::Any, 2, 7), true),
        ("first set", window(WindowOp::FirstSet, 0, 1), true),
        ("mean", window(WindowOp::Mean, 1, 4), false),
        ("max", window(WindowOp::Max, 0, 5), true),
    ]
}

async fn check(evaluator: &Evaluator, name: &str, input: &Tensor, kernels: Vec<Kernel>, is_exact: bool) {
    let nodes: Vec<Node> =
        [Node::Input(0)].into_iter().chain(kernels.into_iter().map(|kernel| Node::Apply(kernel, 0))).collect();
    let (wanted, graph) = ([nodes.len() - 1], Graph { nodes, slot_count: 2 });
    let expected =
        graph.evaluate(Isa::best(), vec![Some(Cow::Borrowed(input))], &wanted, &Fresh, |_| {}).values.remove(0);
    let got = evaluator.evaluate(&graph, vec![Some(input.clone())], &wanted).await.unwrap().remove(0);
    let name = format!("{name} of {}", input.dtype());
    if is_exact {
        assert!(got.reshaped(expected.shape()) == expected, "{name}");
    } else {
        assert_close(&name, got.values(), expected.values(), TOLERANCE);
    }
}

pub async fn agree_with_the_cpu() {
    let gpu = Gpu::headless().await.expect("the tests need a GPU adapter; a software one will do");
    assert!(gpu.can_compute());
    let mut with_nan = random_tensor(DType::Float32, &SHAPE, 0);
    with_nan.values_mut::<f32>()[700] = f32::NAN;
    let constant = Tensor::from_values(&SHAPE, &vec![0.01f32; with_nan.len()]);
    let awkward: Vec<f64> = (0..with_nan.len()).map(|n| (n as f64 - 800.0) / 7.0).collect();
    let special = [with_nan, constant, Tensor::from_values(&SHAPE, &awkward)];
    let inputs: Vec<Tensor> =
        DType::ALL.into_iter().map(|dtype| random_tensor(dtype, &SHAPE, 1)).chain(special).collect();
    let (whole, split) =
        (Evaluator::new(&gpu), Evaluator::with_limits(&gpu, Limits { binding_bytes: 4000, workgroups: 3 }));
    for (input, evaluator) in inputs.iter().flat_map(|input| [(input, &whole), (input, &split)]) {
        for (name, kernels, is_exact) in cases() {
            check(evaluator, name, input, kernels, is_exact).await;
        }
    }

    // Long enough for several rounds of merging, and for a window's taps to take several passes.
    let mut long = random_tensor(DType::Float32, &[70_000], 2);
    long.values_mut::<f32>()[69_990] = 99.0;
    check(&whole, "long normalise", &long, cases().remove(3).1, false).await;
    let window =
        Window { op: WindowOp::Max, input_shape: vec![70_000], axis: 0, spans: vec![[0, 70_000], [0, 69_000]] };
    check(&whole, "long max", &long, vec![Kernel::Window(window)], true).await;
}
