// The gather kernel. `job.words` is two words of fill, the output's rank, the input's rank, the output's shape, and then
// for each input axis its length, stride, whether it is fractional, its origin, and a step for each output axis.

const FRACTION_BITS = 16u;
const ONE = 65536;

struct Place {
    coordinate: i32,
    len: u32,
    stride: u32,
    is_fractional: bool,
}

// Where output element `index` lies along input axis `axis`.
fn place(index: u32, axis: u32) -> Place {
    let rank = job.words[2];
    let at = 4u + rank + axis * (4u + rank);
    var coordinate = bitcast<i32>(job.words[at + 3u]);
    var rest = index;
    for (var n = rank; n > 0u; n--) {
        let len = job.words[3u + n];
        coordinate += i32(rest % len) * bitcast<i32>(job.words[at + 3u + n]);
        rest /= len;
    }
    return Place(coordinate, job.words[at], job.words[at + 1u], job.words[at + 2u] == 1u);
}

// The input element that is nearest to output element `index`.
fn nearest(index: u32) -> u32 {
    var offset = 0u;
    for (var axis = 0u; axis < job.words[3]; axis++) {
        let along = place(index, axis);
        let whole = bitcast<u32>(select(along.coordinate, (along.coordinate + ONE / 2) >> FRACTION_BITS, along.is_fractional));
        if whole >= along.len {
            return OUTSIDE;
        }
        offset += whole * along.stride;
    }
    return offset;
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn run_nearest(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let word = invocation(id, groups);
    if word < job.invocations {
        move_word(word, MOVE_NEAREST);
    }
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn run_linear(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let index = invocation(id, groups);
    if index >= job.invocations {
        return;
    }
    // The offset of the whole axes, and for each of up to three fractional ones its two neighbours.
    var base = 0u;
    var offsets = array(vec2u(0u), vec2u(0u), vec2u(0u));
    var weights = array(vec2f(1.0, 0.0), vec2f(1.0, 0.0), vec2f(1.0, 0.0));
    var blended = 0u;
    for (var axis = 0u; axis < job.words[3]; axis++) {
        let along = place(job.output_first + index, axis);
        if along.is_fractional {
            let neighbours = bitcast<vec2u>(vec2i(along.coordinate >> FRACTION_BITS) + vec2i(0, 1));
            let upper = f32(along.coordinate & (ONE - 1)) / f32(ONE);
            offsets[blended] = neighbours * along.stride;
            weights[blended] = select(vec2f(0.0), vec2f(1.0 - upper, upper), neighbours < vec2u(along.len));
            blended++;
        } else if bitcast<u32>(along.coordinate) < along.len {
            base += u32(along.coordinate) * along.stride;
        } else {
            output[index] = job.words[0];
            return;
        }
    }
    var sum = from_bits(output[index]);
    let fill = from_bits(job.words[0]);
    let inside = (weights[0].x + weights[0].y) * (weights[1].x + weights[1].y) * (weights[2].x + weights[2].y);
    if job.input_first == 0u && inside < 1.0 && is_set(fill) {
        sum = (1.0 - inside) * fill;
    }
    // Equal neighbours give that very value. That can be seen only if they are all in this page.
    var least = select(from_bits(INFINITY), fill, inside < 1.0);
    var greatest = select(from_bits(SIGN | INFINITY), fill, inside < 1.0);
    var is_whole = true;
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
            is_whole = false;
        }
    }
    store(index, select(sum, least, is_whole && !is_nan(sum) && least == greatest));
}
