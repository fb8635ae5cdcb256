// The gather kernel, which crops, pads, flips, transposes and rotates. Each output element comes from input
// coordinates that are linear in its index, and perhaps displaced. One shader copies the nearest element, and the other interpolates.

// Where the parameters are in `job.words`. The fill value is two words. After the output's shape comes a record for
// each input axis. A displacement adds one for each axis of its lattice, and then three words for each node.
const GATHER_FILL = 0u;
const GATHER_OUTPUT_RANK = 2u;
const GATHER_INPUT_RANK = 3u;
const GATHER_IS_DISPLACED = 4u;
const GATHER_IS_CLIPPED = 5u;
const GATHER_CLIP_MIN = 6u;
const GATHER_CLIP_MAX = 7u;
const GATHER_OUTPUT_SHAPE = 8u;

// Where things are in the record of an input axis. It ends with a step for each output axis.
const AXIS_LEN = 0u;
const AXIS_STRIDE = 1u;
const AXIS_IS_FRACTIONAL = 2u;
const AXIS_ORIGIN = 3u;
const AXIS_STEPS = 4u;

// A fractional coordinate is fixed-point, with this many bits after the point.
const FRACTION_BITS = 16u;
const FIXED_ONE = 65536;

// A position in the lattice of a displacement has this many bits after the point.
const LATTICE_BITS = 12u;
const LATTICE_MASK = 4095;

// Where an output element lies along one axis of the input, with that axis's length and stride.
struct AxisPosition {
    coordinate: i32,
    len: u32,
    stride: u32,
    is_fractional: bool,
}

// Where the record of an axis starts in `job.words`.
fn axis_record(axis: u32) -> u32 {
    let rank = job.words[GATHER_OUTPUT_RANK];
    return GATHER_OUTPUT_SHAPE + rank + axis * (AXIS_STEPS + rank);
}

// Finds where output element `index` lies along input axis `axis`.
fn position_along(index: u32, axis: u32) -> AxisPosition {
    let rank = job.words[GATHER_OUTPUT_RANK];
    let record = axis_record(axis);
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

// The two nodes of a lattice around an output element along one axis, and the weight of the upper one.
struct LatticeSpan {
    lower: u32,
    upper: u32,
    weight: i32,
    node_count: u32,
}

fn lattice_span(index: u32, lattice_axis: u32) -> LatticeSpan {
    let along = position_along(index, job.words[GATHER_INPUT_RANK] + lattice_axis);
    let last_node = along.len - 1u;
    let place = clamp(along.coordinate >> (FRACTION_BITS - LATTICE_BITS), 0, i32(last_node << LATTICE_BITS));
    let lower = u32(place >> LATTICE_BITS);
    return LatticeSpan(lower, min(lower + 1u, last_node), place & LATTICE_MASK, along.len);
}

fn lattice_vector(node: u32) -> vec3i {
    let start = axis_record(job.words[GATHER_INPUT_RANK] + 3u) + 3u * node;
    return bitcast<vec3i>(vec3u(job.words[start], job.words[start + 1u], job.words[start + 2u]));
}

// The vector between those of two nodes, rounded down. The difference is split so that no product overflows.
fn vector_between(lower: vec3i, upper: vec3i, weight: i32) -> vec3i {
    let difference = upper - lower;
    let high_part = (difference >> vec3u(LATTICE_BITS)) * weight;
    let low_part = ((difference & vec3i(LATTICE_MASK)) * weight) >> vec3u(LATTICE_BITS);
    return lower + high_part + low_part;
}

// The vector within spans of the lattice's first two axes, at `node` along its last, which has `row_len` nodes.
fn vector_within_plane(planes: LatticeSpan, rows: LatticeSpan, node: u32, row_len: u32) -> vec3i {
    let row_numbers = vec2u(rows.lower, rows.upper);
    let in_lower = (planes.lower * rows.node_count + row_numbers) * row_len + node;
    let in_upper = (planes.upper * rows.node_count + row_numbers) * row_len + node;
    let lower_row = vector_between(lattice_vector(in_lower.x), lattice_vector(in_upper.x), planes.weight);
    let upper_row = vector_between(lattice_vector(in_lower.y), lattice_vector(in_upper.y), planes.weight);
    return vector_between(lower_row, upper_row, rows.weight);
}

// What is added to each fractional coordinate of output element `index`, in turn. `displacement.rs` does the same.
fn displacement_of(index: u32) -> vec3i {
    if job.words[GATHER_IS_DISPLACED] == 0u {
        return vec3i(0);
    }
    let planes = lattice_span(index, 0u);
    let rows = lattice_span(index, 1u);
    let columns = lattice_span(index, 2u);
    let lower = vector_within_plane(planes, rows, columns.lower, columns.node_count);
    let upper = vector_within_plane(planes, rows, columns.upper, columns.node_count);
    return vector_between(lower, upper, columns.weight);
}

// Element `index` of the input's page as float32, clipped if the gather asks for that.
fn load_clipped(index: u32) -> f32 {
    let x = load(index);
    if job.words[GATHER_IS_CLIPPED] == 0u || is_nan(x) {
        return x;
    }
    let low = from_bits(job.words[GATHER_CLIP_MIN]);
    let high = from_bits(job.words[GATHER_CLIP_MAX]);
    let raised = select(x, low, x < low);
    return select(raised, high, raised > high);
}

// The input element that is nearest to output element `index`.
fn nearest_source(index: u32) -> u32 {
    var offset = 0u;
    var shifts = displacement_of(index);
    for (var axis = 0u; axis < job.words[GATHER_INPUT_RANK]; axis++) {
        let along = position_along(index, axis);
        var nearest = along.coordinate;
        if along.is_fractional {
            nearest = (along.coordinate + shifts.x + FIXED_ONE / 2) >> FRACTION_BITS;
            shifts = vec3i(shifts.y, shifts.z, 0);
        }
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
    var shifts = displacement_of(job.output_first + index);
    for (var axis = 0u; axis < job.words[GATHER_INPUT_RANK]; axis++) {
        let along = position_along(job.output_first + index, axis);
        if along.is_fractional {
            let coordinate = along.coordinate + shifts.x;
            shifts = vec3i(shifts.y, shifts.z, 0);
            let neighbours = bitcast<vec2u>(vec2i(coordinate >> FRACTION_BITS) + vec2i(0, 1));
            let upper_weight = f32(coordinate & (FIXED_ONE - 1)) / f32(FIXED_ONE);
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
            let x = load_clipped(source);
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
