// The reduction, which measures the mean, spread and range of each group of an array's elements. `run_measure` turns
// elements into summaries, and `run_merge` turns summaries into fewer. Float32 keeps its accuracy because an invocation
// reads few items, and summaries are merged as a tree.
//
// Invocation `n` works for group `n % count`, and the number of invocations is a multiple of the groups' count. The
// invocations of a group take its items in turn, so that neighbouring invocations read neighbouring memory.

// The size of `Moments` in words.
const MOMENTS_WORDS = 5u;

// Where the parameters of `run_measure` are in `job.words`: the groups' count and stride, whether NaN is left out, the
// first and the end of a group's members that may be in this page, and the program to run on each element first.
const MEASURE_GROUP_COUNT = 0u;
const MEASURE_GROUP_STRIDE = 1u;
const MEASURE_SKIPS_NAN = 2u;
const MEASURE_FIRST_MEMBER = 3u;
const MEASURE_END_MEMBER = 4u;
const MEASURE_PROGRAM = 5u;

fn moments_of_words(count: u32, floats: vec4u) -> Moments {
    return Moments(count, from_bits(floats.x), from_bits(floats.y), from_bits(floats.z), from_bits(floats.w));
}

fn input_moments(index: u32) -> Moments {
    let at = MOMENTS_WORDS * index;
    return moments_of_words(input[at], vec4u(input[at + 1u], input[at + 2u], input[at + 3u], input[at + 4u]));
}

fn output_moments(index: u32) -> Moments {
    let at = MOMENTS_WORDS * index;
    return moments_of_words(output[at], vec4u(output[at + 1u], output[at + 2u], output[at + 3u], output[at + 4u]));
}

fn store_moments(index: u32, moments: Moments) {
    let at = MOMENTS_WORDS * index;
    output[at] = moments.count;
    store(at + 1u, moments.mean);
    store(at + 2u, moments.squares);
    store(at + 3u, moments.least);
    store(at + 4u, moments.greatest);
}

// The summary of the values of both `a` and `b`.
fn merged(a: Moments, b: Moments) -> Moments {
    if b.count == 0u {
        return a;
    }
    if a.count == 0u {
        return b;
    }
    let count = a.count + b.count;
    let gap = b.mean - a.mean;
    let share_of_b = f32(b.count) / f32(count);
    let mean = a.mean + gap * share_of_b;
    let squares = a.squares + b.squares + gap * gap * share_of_b * f32(a.count);
    return Moments(count, mean, squares, min(a.least, b.least), max(a.greatest, b.greatest));
}

// `before` with one more value, by Welford's update. A NaN stays out of the range.
fn with_value(before: Moments, x: f32) -> Moments {
    var after = before;
    let gap = x - before.mean;
    after.count += 1u;
    after.mean = select(before.mean + gap / f32(after.count), x, after.count == 1u);
    after.squares += gap * (x - after.mean);
    if !is_nan(x) {
        after.least = min(before.least, x);
        after.greatest = max(before.greatest, x);
    }
    return after;
}

// An invocation summarises some members of one group. A group's members are its elements, numbered in order.
@compute @workgroup_size(WORKGROUP_SIZE)
fn run_measure(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) workgroups: vec3u) {
    let invocation = invocation_number(id, workgroups);
    if invocation >= job.invocations {
        return;
    }
    let count = job.words[MEASURE_GROUP_COUNT];
    let stride = job.words[MEASURE_GROUP_STRIDE];
    let skips_nan = job.words[MEASURE_SKIPS_NAN] == 1u;
    let group = invocation % count;
    let first_member = job.words[MEASURE_FIRST_MEMBER] + invocation / count;
    let invocations_per_group = job.invocations / count;

    var summary = Moments(0u, 0.0, 0.0, from_bits(INFINITY), from_bits(NEGATIVE_INFINITY));
    for (var member = first_member; member < job.words[MEASURE_END_MEMBER]; member += invocations_per_group) {
        let element = (member / stride * count + group) * stride + member % stride;
        // Before the page's start this wraps to a huge number.
        let in_page = element - job.input_first;
        if in_page >= job.input_count {
            continue;
        }
        let x = run_program(MEASURE_PROGRAM, in_page);
        if skips_nan && is_nan(x) {
            continue;
        }
        summary = with_value(summary, x);
    }
    store_moments(invocation, summary);
}

// An invocation merges some summaries with each other and with the one that is in the output already, which starts as
// zeros.
@compute @workgroup_size(WORKGROUP_SIZE)
fn run_merge(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) workgroups: vec3u) {
    let invocation = invocation_number(id, workgroups);
    if invocation >= job.invocations {
        return;
    }
    let output_index = job.output_first + invocation;
    var summary = output_moments(output_index);
    for (var index = invocation; index < job.input_count; index += job.invocations) {
        summary = merged(summary, input_moments(index));
    }
    store_moments(output_index, summary);
}
