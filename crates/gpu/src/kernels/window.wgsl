// The window kernel, which pools, filters and resizes along one axis. Each output combines a span of inputs, which are
// called its taps. A dispatch is one pass: it adds some of the taps to the running total that the output holds.

// Where the parameters are in `job.words`: the op, the axis's length in the input and in the output, the elements
// between neighbours along it, the first and the end of this pass's taps, and whether the pass is the first or the
// last.
const WINDOW_OP = 0u;
const WINDOW_INPUT_LEN = 1u;
const WINDOW_OUTPUT_LEN = 2u;
const WINDOW_INNER = 3u;
const WINDOW_FIRST_TAP = 4u;
const WINDOW_END_TAP = 5u;
const WINDOW_IS_FIRST_PASS = 6u;
const WINDOW_IS_LAST_PASS = 7u;

// After that header each output along the axis has a span: its first input, its end, and the word at which its weights
// begin.
const HEADER_WORDS = 8u;
const SPAN_WORDS = 3u;

// The variants of `WindowOp` in `patchlens-compute`, in their order. Those from `COMBINE_WEIGHTED` on have weights.
const COMBINE_ANY = 0u;
const COMBINE_FIRST_SET = 1u;
const COMBINE_MEAN = 2u;
const COMBINE_MAX = 3u;
const COMBINE_WEIGHTED = 4u;
const COMBINE_BLEND_BYTES = 5u;
const COMBINE_BLEND = 6u;

// The weights of `COMBINE_BLEND_BYTES` are fixed-point, with this many bits after the point.
const WEIGHT_BITS = 22u;

// The float total after tap number `tap`, whose value is `x`.
fn total_with_tap(op: u32, total: f32, tap: u32, x: f32, weight: f32) -> f32 {
    if op == COMBINE_WEIGHTED || op == COMBINE_BLEND {
        return total + x * weight;
    }
    if op == COMBINE_MEAN {
        return total + x;
    }
    if op == COMBINE_MAX {
        // NaN wins.
        return select(total, x, !is_nan(total) && (is_nan(x) || x > total));
    }
    // `COMBINE_ANY` and `COMBINE_FIRST_SET` are settled by the first value that is not zero.
    if is_non_zero(x) && !is_non_zero(total) {
        return select(f32(tap + 1u), 1.0, op == COMBINE_ANY);
    }
    return total;
}

// The byte that is nearest to a fixed-point total.
fn nearest_byte(fixed_total: i32) -> i32 {
    let one_half = 1i << (WEIGHT_BITS - 1u);
    return clamp((fixed_total + one_half) >> WEIGHT_BITS, 0, 255);
}

// An invocation works on one element of the output.
@compute @workgroup_size(WORKGROUP_SIZE)
fn run_window(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) workgroups: vec3u) {
    let index = invocation_number(id, workgroups);
    if index >= job.invocations {
        return;
    }
    let op = job.words[WINDOW_OP];
    let output_len = job.words[WINDOW_OUTPUT_LEN];
    let inner = job.words[WINDOW_INNER];
    let is_first_pass = job.words[WINDOW_IS_FIRST_PASS] == 1u;
    let is_last_pass = job.words[WINDOW_IS_LAST_PASS] == 1u;

    let element = job.output_first + index;
    let span = HEADER_WORDS + SPAN_WORDS * (element / inner % output_len);
    let span_first = job.words[span];
    let tap_count = job.words[span + 1u] - span_first;
    let weights_start = job.words[span + 2u];
    let outer_index = element / inner / output_len;
    let first_source = (outer_index * job.words[WINDOW_INPUT_LEN] + span_first) * inner + element % inner;

    // The output's word is a fixed-point total for `COMBINE_BLEND_BYTES`, and a float for every other op.
    var total = from_bits(select(output[index], NEGATIVE_INFINITY, op == COMBINE_MAX && is_first_pass));
    var fixed_total = bitcast<i32>(output[index]);
    var least = from_bits(INFINITY);
    var greatest = from_bits(NEGATIVE_INFINITY);
    var taps_seen = 0u;
    let end_tap = min(tap_count, job.words[WINDOW_END_TAP]);
    for (var tap = job.words[WINDOW_FIRST_TAP]; tap < end_tap; tap++) {
        // Before the page's start this wraps to a huge number.
        let in_page = first_source + tap * inner - job.input_first;
        if in_page >= job.input_count {
            continue;
        }
        let x = load(in_page);
        var weight = 1.0;
        if op >= COMBINE_WEIGHTED {
            weight = float_word(weights_start + tap);
        }
        taps_seen++;
        // A value without weight is left out: it may be NaN.
        if !is_non_zero(weight) {
            continue;
        }
        least = min(least, x);
        greatest = max(greatest, x);
        if op == COMBINE_BLEND_BYTES {
            fixed_total += i32(x) * i32(weight);
        } else {
            total = total_with_tap(op, total, tap, x, weight);
        }
    }

    if op == COMBINE_BLEND_BYTES {
        output[index] = bitcast<u32>(select(fixed_total, nearest_byte(fixed_total), is_last_pass));
        return;
    }
    let finishes_mean = op == COMBINE_MEAN && is_last_pass;
    let result = select(total, total / f32(tap_count), finishes_mean);
    // Equal values blend to that very value, free of rounding. That can be seen only if this pass has read them all.
    let are_all_equal = taps_seen == tap_count && !is_nan(total) && least == greatest;
    let is_constant = are_all_equal && (op == COMBINE_BLEND || finishes_mean);
    store(index, select(result, least, is_constant));
}
