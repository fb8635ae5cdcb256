// The gather kernel, which crops, pads, flips, transposes and rotates. Each output element comes from input
// coordinates that are linear in its index. One shader copies the nearest element, and the other interpolates.

// Where the parameters are in `job.words`. The fill value is two words. After the output's shape comes a record for
// each input axis.
const GATHER_FILL = 0u;
const GATHER_OUTPUT_RANK = 2u;
const GATHER_INPUT_RANK = 3u;
const GATHER_OUTPUT_SHAPE = 4u;

// Where things are in the record of an input axis. It ends with a step for each output axis.
const AXIS_LEN = 0u;
const AXIS_STRIDE = 1u;
const AXIS_IS_FRACTIONAL = 2u;
const AXIS_ORIGIN = 3u;
const AXIS_STEPS = 4u;

// A fractional coordinate is fixed-point, with this many bits after the point.
const FRACTION_BITS = 16u;
const FIXED_ONE = 65536;

// Where an output element lies along one axis of the input, with that axis's length and stride.
struct AxisPosition {
    coordinate: i32,
    len: u32,
    stride: u32,
    is_fractional: bool,
}

// Finds where output element `index` lies along input axis `axis`.
fn position_along(index: u32, axis: u32) -> AxisPosition {
    let rank = job.words[GATHER_OUTPUT_RANK];
    let record = GATHER_OUTPUT_SHAPE + rank + axis * (AXIS_STEPS + rank);
    var coordinate = bitcast<i32>(job.words[record + AXIS_ORIGIN]);
    // The flat index is taken apart into an index along each output axis, from the last axis to the first.
    var rest = index;
    for (var axes_left = rank; axes_left > 0u; axes_left--) {
        let output_axis = axes_left - 1u;
        let len = job.words[GATHER_OUTPUT_SHAPE + output_axis];
        coordinate += i32(rest % len) * bitcast<i32>(job.words[record + AXIS_STEPS + output_axis]);
        rest /= len;
    }
    let is_fractional = job.words[record + AXIS_IS_FRACTIONAL] == 1u;
    return AxisPosition(coordinate, job.words[record + AXIS_LEN], job.words[record + AXIS_STRIDE], is_fractional);
}

// The input element that is nearest to output element `index`.
fn nearest_source(index: u32) -> u32 {
    var offset = 0u;
    for (var axis = 0u; axis < job.words[GATHER_INPUT_RANK]; axis++) {
        let along = position_along(index, axis);
        let rounded_fraction = (along.coordinate + FIXED_ONE / 2) >> FRACTION_BITS;
        let nearest = select(along.coordinate, rounded_fraction, along.is_fractional);
        // A negative coordinate becomes a huge one, so one comparison tests both ends.
        let whole = bitcast<u32>(nearest);
        if whole >= along.len {
            return OUTSIDE_INPUT;
        }
        offset += whole * along.stride;
    }
    return offset;
}

// An invocation fills one word of the output, by way of `arrange.wgsl`.
@compute @workgroup_size(WORKGROUP_SIZE)
fn run_nearest(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) workgroups: vec3u) {
    let word = invocation_number(id, workgroups);
    if word < job.invocations {
        copy_to_word(word, SOURCE_BY_NEAREST);
    }
}

// An invocation adds to one float32 of the output those of its eight neighbours that are in the input's bound page.
@compute @workgroup_size(WORKGROUP_SIZE)
fn run_linear(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) workgroups: vec3u) {
    let index = invocation_number(id, workgroups);
    if index >= job.invocations {
        return;
    }

    // Find the neighbours. The axes with whole coordinates add up to `base`. Each of up to three fractional axes has
    // the offset and weight of its lower neighbour in `x`, and those of its upper one in `y`.
    var base = 0u;
    var offsets = array(vec2u(0u), vec2u(0u), vec2u(0u));
    var weights = array(vec2f(1.0, 0.0), vec2f(1.0, 0.0), vec2f(1.0, 0.0));
    var fractional_axes = 0u;
    for (var axis = 0u; axis < job.words[GATHER_INPUT_RANK]; axis++) {
        let along = position_along(job.output_first + index, axis);
        if along.is_fractional {
            let neighbours = bitcast<vec2u>(vec2i(along.coordinate >> FRACTION_BITS) + vec2i(0, 1));
            let upper_weight = f32(along.coordinate & (FIXED_ONE - 1)) / f32(FIXED_ONE);
            let are_inside = neighbours < vec2u(along.len);
            offsets[fractional_axes] = neighbours * along.stride;
            weights[fractional_axes] = select(vec2f(0.0), vec2f(1.0 - upper_weight, upper_weight), are_inside);
            fractional_axes++;
        } else if bitcast<u32>(along.coordinate) < along.len {
            base += u32(along.coordinate) * along.stride;
        } else {
            output[index] = job.words[GATHER_FILL];
            return;
        }
    }

    // Start from what earlier pages have added. The first page adds the fill value for neighbours outside the input.
    var sum = from_bits(output[index]);
    let fill = from_bits(job.words[GATHER_FILL]);
    let weight_inside = (weights[0].x + weights[0].y) * (weights[1].x + weights[1].y) * (weights[2].x + weights[2].y);
    let reaches_outside = weight_inside < 1.0;
    if job.input_first == 0u && reaches_outside && is_non_zero(fill) {
        sum = (1.0 - weight_inside) * fill;
    }

    var least = select(from_bits(INFINITY), fill, reaches_outside);
    var greatest = select(from_bits(NEGATIVE_INFINITY), fill, reaches_outside);
    var are_all_in_page = true;
    for (var corner = 0u; corner < 8u; corner++) {
        let side = vec3u(corner >> 2u, (corner >> 1u) & 1u, corner & 1u);
        let weight = weights[0][side.x] * weights[1][side.y] * weights[2][side.z];
        let source = base + offsets[0][side.x] + offsets[1][side.y] + offsets[2][side.z] - job.input_first;
        if weight != 0.0 && source < job.input_count {
            let x = load(source);
            sum += weight * x;
            least = min(least, x);
            greatest = max(greatest, x);
        } else if weight != 0.0 {
            are_all_in_page = false;
        }
    }
    // Equal neighbours give that very value, free of rounding. That can be seen only if they are all in this page.
    let is_constant = are_all_in_page && !is_nan(sum) && least == greatest;
    store(index, select(sum, least, is_constant));
}
