// The element-wise kernel. A program is its number of ops, and then each op: its code, its size in words, its operands.

fn quotient(x: f32, shift: f32, divisor: f32) -> f32 {
    if is_nan(x) {
        return x;
    }
    return select(0.0, (x - shift) / divisor, is_set(divisor));
}

fn operand(at: u32) -> f32 {
    return from_bits(job.words[at]);
}

// A scalar is three words: whether it is measured, whether each group has its own, and its first slot or word.
fn scalar(at: u32, group: u32, is_spread: bool) -> f32 {
    let place = job.words[at + 2u] + group * job.words[at + 1u];
    if job.words[at] == 0u {
        return operand(place);
    }
    return select(slots[place].mean, sqrt(slots[place].squares / f32(slots[place].count)), is_spread);
}

// The operands are the value for NaN, whether others are replaced and by what, and the sorted pairs with their count.
fn remap(at: u32, x: f32) -> f32 {
    if is_nan(x) {
        return operand(at);
    }
    var low = 0u;
    var high = job.words[at + 3u];
    while low < high {
        let middle = (low + high) / 2u;
        let key = operand(at + 4u + 2u * middle);
        if key == x {
            return operand(at + 5u + 2u * middle);
        } else if key < x {
            low = middle + 1u;
        } else {
            high = middle;
        }
    }
    return select(x, operand(at + 2u), job.words[at + 1u] == 1u);
}

// The result, for element `index` of the input's page, of the program that starts at word `start`.
fn run_program(start: u32, index: u32) -> f32 {
    var x = load(index);
    var op = start + 1u;
    let place = job.input_first + index;
    for (var done = 0u; done < job.words[start]; done++) {
        let at = op + 2u;
        switch job.words[op] {
            // Clip
            case 0u: {
                let above = select(x, operand(at), x < operand(at));
                x = select(select(above, operand(at + 1u), above > operand(at + 1u)), x, is_nan(x));
            }
            // NonZero
            case 1u: {
                x = f32(is_set(x));
            }
            // Standardise
            case 2u: {
                let group = place / job.words[at + 1u] % job.words[at];
                x = quotient(x, scalar(at + 3u, group, false), scalar(at + 6u, group, true) + operand(at + 2u));
            }
            // Rescale
            case 3u: {
                let found = slots[job.words[at + 2u] + place / job.words[at + 1u] % job.words[at]];
                x = quotient(x, found.least, found.greatest - found.least);
            }
            // IsChannel
            case 4u: {
                x = f32(!is_nan(x) && x == f32(place % job.words[at] + job.words[at + 1u]));
            }
            // Linear
            case 5u: {
                x = x * operand(at) + operand(at + 1u);
            }
            // Gamma
            case 6u: {
                let found = slots[job.words[at]];
                let share = quotient(x, found.least, found.greatest - found.least);
                if !is_nan(x) {
                    x = select(0.0, pow(share, operand(at + 1u)), share > 0.0) * (found.greatest - found.least) + found.least;
                }
            }
            // Remap
            case 7u: {
                x = remap(at, x);
            }
            // Round
            default: {
                x = select(from_bits(bitcast<u32>(round(x)) | (bitcast<u32>(x) & SIGN)), x, is_nan(x));
            }
        }
        op += job.words[op + 1u];
    }
    return x;
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn run_map(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let index = invocation(id, groups);
    if index < job.invocations {
        store(index, run_program(0u, index));
    }
}
