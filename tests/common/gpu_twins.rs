//! Each GPU kernel against its CPU twin, whole and split by very small limits.

use std::borrow::Cow;
use std::sync::Arc;

use patchlens_compute::{
    Coordinate, DType, Displacement, Filter, Fresh, Gather, Graph, Groups, Isa, Kernel, Node, Op, PairOp, Probe,
    Sampling, Scalar, Take, Tensor, ValueId, WarpedGather, Window, WindowOp, convert, element_bytes,
};
use patchlens_formats::Source;
use patchlens_gpu::{Evaluator, Gpu, Limits, TOLERANCE};

use crate::recolour_cases::{self, RecolourCase};
use crate::steps::{self, Device};
use crate::tensors::{assert_close, random_tensor, standardise};

const SHAPE: [usize; 3] = [13, 9, 15];

fn probe(program: Vec<Op>, slot: usize, groups: Groups, skips_nan: bool) -> Probe {
    Probe { program, slot, groups, skips_nan }
}

fn normalise() -> Vec<Kernel> {
    let clip = Op::Clip { min: -5.0, max: 60.0 };
    let probes = vec![probe(vec![], 0, Groups::ONE, false), probe(vec![clip.clone()], 1, Groups::ONE, false)];
    vec![Kernel::Reduce(probes), Kernel::Map(vec![clip, standardise(0, 1)])]
}

fn gamma_keeping_moments() -> Vec<Kernel> {
    let mut program = vec![Op::Rescale(0, Groups::ONE), Op::Power(1.4)];
    let before = probe(vec![], 0, Groups::ONE, true);
    let after = probe(program.clone(), 1, Groups::ONE, true);
    program.push(Op::MatchMoments { from: 1, to: 0 });
    vec![Kernel::Reduce(vec![before]), Kernel::Reduce(vec![after]), Kernel::Map(program)]
}

/// Each case is some kernels on the input, of which the last gives the result, and whether that must be exact.
fn cases(dtype: DType) -> Vec<(&'static str, Vec<Kernel>, bool)> {
    let map = |op| vec![Kernel::Map(vec![op])];
    let measured = |groups, op| vec![Kernel::Reduce(vec![probe(vec![], 1, groups, true)]), Kernel::Map(vec![op])];
    let each = |axis: usize| {
        let groups = Groups::along(&SHAPE, axis);
        let std = Scalar::MeasuredEach(1);
        measured(groups, Op::Standardise { mean: std.clone(), std, epsilon: 0.5, groups })
    };
    let constants = Op::Standardise {
        mean: Scalar::Constants((0..9).map(|n| n as f32).collect()),
        std: Scalar::Constant(4.0),
        epsilon: 0.0,
        groups: Groups::along(&SHAPE, 1),
    };
    let window = |op, axis: usize, count| {
        vec![Kernel::Window(Window::new(op, &SHAPE, axis, Window::adaptive_spans(SHAPE[axis], count)))]
    };
    let filter = |axis: usize, count: usize| {
        let taps: Vec<_> =
            (0..count).map(|n| Filter::Lanczos.taps(SHAPE[axis], SHAPE[axis] as f64 / count as f64, n, true)).collect();
        vec![Kernel::Window(Window::blend(&SHAPE, axis, &taps, dtype == DType::Uint8))]
    };
    let rotating = |sampling, fill: f64| {
        let steps = [vec![60_000, 20_000, -5000], vec![-21_000, 59_000, 9000], vec![7000, -8000, 64_000]];
        let coordinate =
            |(steps, len): (Vec<i32>, usize)| Coordinate { len, fractional: true, origin: 32_768 - steps[1], steps };
        let mut gather = Gather {
            output_shape: vec![11, 10, 13],
            coordinates: steps.into_iter().zip(SHAPE).map(coordinate).collect(),
            sampling,
            fill: [0; 8],
        };
        gather.fill = element_bytes(fill, gather.output_dtype(dtype));
        gather
    };
    let rotation = |sampling, fill: f64| vec![Kernel::Gather(rotating(sampling, fill))];
    let deformation = |sampling, clip| {
        // The output reaches past both ends of the lattice.
        let steps = [vec![30_000, 2000, 0], vec![0, 21_000, -3000], vec![1000, 0, 29_000]];
        let lattice = steps.map(|steps| Coordinate { len: 4, fractional: true, origin: -20_000, steps });
        let vector = |node: i32| [7919, 104_729, 15_485].map(|factor| node * node * factor % 300_007 - 150_000);
        let displacement = Some(Displacement { lattice, vectors: (0..64).map(vector).collect() });
        vec![Kernel::WarpedGather(WarpedGather { gather: rotating(sampling, 3.0), clip, displacement })]
    };
    let mut flip = Gather { fill: element_bytes(7.0, dtype), ..Gather::crop(&SHAPE, &[-1, 10, 16], &[15, 5, 19]) };
    flip.coordinates[1].steps[1] = -2;
    flip.coordinates[2].steps[2] = -1;
    let take = |axis| {
        vec![Kernel::Take(Take {
            input_shape: SHAPE.into(),
            axis,
            indices: vec![8, 0, 99, 3, 3],
            fill: element_bytes(-7.0, dtype),
        })]
    };
    let remap =
        |other| map(Op::Remap { pairs: vec![[-3.0, 1.0], [0.0, f32::NAN], [1.0, 9.0], [77.0, 0.0]], nan: 5.0, other });
    vec![
        ("clip", map(Op::Clip { min: -5.0, max: 60.0 }), true),
        ("non-zero", map(Op::NonZero), true),
        ("one-hot", map(Op::IsChannel { channels: 15, first: 1 }), true),
        ("remap", remap(None), true),
        ("remap others", remap(Some(2.0)), true),
        ("round", map(Op::Round), true),
        ("linear map", map(Op::Linear { factor: 0.3, offset: -2.0 }), false),
        ("constants", map(constants), false),
        ("normalise", normalise(), false),
        ("normalise each of the first", each(0), false),
        ("normalise each of the middle", each(1), false),
        ("normalise each of the last", each(2), false),
        ("rescale", measured(Groups::along(&SHAPE, 1), Op::Rescale(1, Groups::along(&SHAPE, 1))), false),
        ("gamma", measured(Groups::ONE, Op::Gamma { range: 1, exponent: 0.7 }), false),
        ("contrast", measured(Groups::ONE, Op::Contrast { moments: 1, factor: 1.3, keeps_range: true }), false),
        ("unclipped", measured(Groups::ONE, Op::Contrast { moments: 1, factor: 1.3, keeps_range: false }), false),
        ("gamma that keeps the moments", gamma_keeping_moments(), false),
        ("pad", vec![Kernel::Gather(Gather::crop(&SHAPE, &[-1, 2, 4], &[15, 5, 13]))], true),
        ("flip", vec![Kernel::Gather(flip)], true),
        ("nearest", rotation(Sampling::Nearest, 3.0), true),
        ("linear", rotation(Sampling::Linear, 0.0), false),
        ("linear with a fill", rotation(Sampling::Linear, f64::NAN), false),
        ("displaced nearest", deformation(Sampling::Nearest, None), true),
        ("displaced and clipped", deformation(Sampling::Linear, Some([5.0, 60.0])), false),
        ("take rows", take(1), true),
        ("take elements", take(2), true),
        ("any", window(WindowOp::Any, 2, 7), true),
        ("first set", window(WindowOp::FirstSet, 0, 1), true),
        ("mean", window(WindowOp::Mean, 1, 4), false),
        ("max", window(WindowOp::Max, 0, 5), true),
        ("shrink", filter(0, 6), dtype == DType::Uint8),
        ("enlarge", filter(2, 22), dtype == DType::Uint8),
    ]
}

/// The edges of every dtype, and ties of each float.
fn awkward_numbers() -> Vec<Tensor> {
    let tie = |bits: i32| 1.0 + 0.5f64.powi(bits);
    let mut reals = vec![
        0.0,
        0.5,
        1.5,
        255.9,
        65504.0,
        65520.0,
        6e-8,
        2.9e-8,
        1e-40,
        1e-320,
        3.5e38,
        1e19,
        2e19,
        f64::INFINITY,
        f64::NAN,
    ];
    reals.extend([
        tie(11),
        tie(11) + 1e-12,
        3.0 * tie(11) - 2.0,
        tie(24),
        tie(24) + 1e-15,
        2f64.powi(31),
        2f64.powi(63),
    ]);
    let wholes = (0..63).flat_map(|bits| [(1i64 << bits) - 1, (1 << bits) + 1]).chain([i64::MAX]);
    let wholes: Vec<i64> = wholes.flat_map(|whole| [whole, -whole, -whole - 1]).collect();
    let reals: Vec<f64> = reals.iter().flat_map(|real| [*real, -real]).collect();
    let sources = [Tensor::from_values(&[reals.len()], &reals), Tensor::from_values(&[wholes.len()], &wholes)];
    sources.iter().flat_map(|source| DType::ALL.map(|dtype| convert(source, dtype, &Fresh))).collect()
}

async fn check(evaluator: &Evaluator, name: &str, input: &Tensor, kernels: Vec<Kernel>, is_exact: bool) {
    check_nodes(evaluator, name, input, kernels.into_iter().map(|kernel| Node::Apply(kernel, 0)).collect(), is_exact)
        .await;
}

async fn check_nodes(evaluator: &Evaluator, name: &str, input: &Tensor, mut nodes: Vec<Node>, is_exact: bool) {
    nodes.insert(0, Node::Input(0));
    let wanted = [nodes.len() - 1];
    let graph = Graph { nodes, slot_count: 16 };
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

async fn open_gpu() -> Gpu {
    Gpu::headless().await.expect("the tests need a GPU adapter; a software one will do")
}

impl Device for Evaluator {
    const EXTRA_TOLERANCE: f32 = TOLERANCE;

    async fn evaluate(&self, graph: &Graph, inputs: Vec<Option<Tensor>>, wanted: &[ValueId]) -> Vec<Tensor> {
        Evaluator::evaluate(self, graph, inputs, wanted).await.unwrap()
    }
}

pub async fn steps_match_their_fixtures(fixtures: Arc<dyn Source>) {
    steps::match_their_fixtures(fixtures, &Evaluator::new(&open_gpu().await)).await;
}

pub async fn orientations_give_the_same_bytes() {
    crate::orientations::give_the_same_bytes(&Evaluator::new(&open_gpu().await)).await;
}

pub async fn agree_with_the_cpu() {
    let gpu = open_gpu().await;
    assert!(gpu.can_compute());
    let mut with_nan = random_tensor(DType::Float32, &SHAPE, 0);
    with_nan.values_mut::<f32>()[700] = f32::NAN;
    let constant = Tensor::from_values(&SHAPE, &vec![0.01f32; with_nan.len()]);
    let awkward: Vec<f64> = (0..with_nan.len()).map(|n| (n as f64 - 800.0) / 7.0).collect();
    let special = [with_nan, constant, Tensor::from_values(&SHAPE, &awkward)];
    let inputs: Vec<Tensor> =
        DType::ALL.into_iter().map(|dtype| random_tensor(dtype, &SHAPE, 1)).chain(special).collect();
    let whole = Evaluator::new(&gpu);
    let split = Evaluator::with_limits(&gpu, Limits { binding_bytes: 4000, workgroups: 3 });
    for (input, evaluator) in inputs.iter().flat_map(|input| [(input, &whole), (input, &split)]) {
        for (name, kernels, is_exact) in cases(input.dtype()) {
            check(evaluator, name, input, kernels, is_exact).await;
        }
        for op in [PairOp::AddScaled(0.3), PairOp::Multiply] {
            let reversed = Take { input_shape: SHAPE.into(), axis: 0, indices: (0..13).rev().collect(), fill: [0; 8] };
            let program = vec![Op::Clip { min: -5.0, max: 60.0 }];
            let nodes =
                vec![Node::Apply(Kernel::Take(reversed), 0), Node::MapPair { program, first: 0, second: 1, op }];
            check_nodes(evaluator, "pair", input, nodes, false).await;
        }
        for outer in [1, 13, 13 * 9] {
            let part = Node::Apply(Kernel::Gather(Gather::crop(&SHAPE, &[0, 0, 3], &[13, 9, 3])), 0);
            check_nodes(evaluator, "join", input, vec![part, Node::Join { parts: vec![1, 0, 1], outer }], true).await;
        }
    }
    for RecolourCase { name, image, kernel } in recolour_cases::cases() {
        for evaluator in [&whole, &split] {
            check(evaluator, &name, &image, vec![kernel.clone()], image.dtype() == DType::Uint8).await;
        }
    }
    for (input, dtype) in awkward_numbers().iter().flat_map(|input| DType::ALL.map(|dtype| (input, dtype))) {
        check(&split, &format!("{dtype} from a conversion"), input, vec![Kernel::Convert(dtype)], true).await;
    }

    // Long enough for several rounds of merging, and for a window's taps to take several passes.
    let mut long = random_tensor(DType::Float32, &[70_000], 2);
    long.values_mut::<f32>()[69_990] = 99.0;
    check(&whole, "long normalise", &long, normalise(), false).await;
    let window = Window::new(WindowOp::Max, &[70_000], 0, vec![[0, 70_000], [0, 69_000]]);
    check(&whole, "long max", &long, vec![Kernel::Window(window)], true).await;
}
