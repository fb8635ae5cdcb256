// The element-wise kernel: an interpreter that runs a short program of ops on each element, in float32.
//
// `map.rs` writes the program into `job.words`: the number of ops, and then each op's code, its size in words and its
// operands. In this file `operands` is the index in `job.words` of an op's first operand. `Op` in `patchlens-compute`
// says what each op does.

const OP_CLIP = 0u;
const OP_NON_ZERO = 1u;
const OP_STANDARDISE = 2u;
const OP_STANDARDISE_NON_ZERO = 20u;
const OP_RESCALE = 3u;
const OP_IS_CHANNEL = 4u;
const OP_LINEAR = 5u;
const OP_GAMMA = 6u;
const OP_REMAP = 7u;
const OP_ROUND = 8u;
const OP_POWER = 9u;
const OP_CONTRAST = 10u;
const OP_MATCH_MOMENTS = 11u;

// The words of an op before its operands: its code and its size.
const OP_HEADER_WORDS = 2u;

// What a measured scalar takes from its slot.
const STATISTIC_MEAN = 0u;
const STATISTIC_STD = 1u;

// Word `index` of the parameters, as a float.
fn float_word(index: u32) -> f32 {
    return from_bits(job.words[index]);
}

// (x − shift) / divisor, and 0 where that divides by 0. NaN stays NaN.
fn shift_and_divide(x: f32, shift: f32, divisor: f32) -> f32 {
    if is_nan(x) {
        return x;
    }
    return select(0.0, (x - shift) / divisor, is_non_zero(divisor));
}

// The group of the array's element number `element`, for an op whose operands start with the groups' count and stride.
fn group_of(operands: u32, element: u32) -> u32 {
    let count = job.words[operands];
    let stride = job.words[operands + 1u];
    return element / stride % count;
}

// The value for `group` of the scalar whose three words start at `start`. They say whether it is measured, whether
// each group has its own, and where it is: its first slot if it is measured, and otherwise its first word.
fn scalar(start: u32, group: u32, statistic: u32) -> f32 {
    let is_measured = job.words[start] != 0u;
    let step_per_group = job.words[start + 1u];
    let index = job.words[start + 2u] + group * step_per_group;
    if !is_measured {
        return float_word(index);
    }
    let moments = slots[index];
    return select(moments.mean, sqrt(moments.squares / f32(moments.count)), statistic == STATISTIC_STD);
}

// The operands are the least and the greatest value to allow.
fn apply_clip(operands: u32, x: f32) -> f32 {
    let least = float_word(operands);
    let greatest = float_word(operands + 1u);
    let raised = select(x, least, x < least);
    let clipped = select(raised, greatest, raised > greatest);
    return select(clipped, x, is_nan(x));
}

// The operands are the groups' count and stride, epsilon, and a scalar each for the mean and the standard deviation.
fn apply_standardise(operands: u32, x: f32, element: u32) -> f32 {
    let group = group_of(operands, element);
    let epsilon = float_word(operands + 2u);
    let mean = scalar(operands + 3u, group, STATISTIC_MEAN);
    let deviation = scalar(operands + 6u, group, STATISTIC_STD);
    return shift_and_divide(x, mean, deviation + epsilon);
}

// The operands are the groups' count and stride, and the first group's slot.
fn apply_rescale(operands: u32, x: f32, element: u32) -> f32 {
    let moments = slots[job.words[operands + 2u] + group_of(operands, element)];
    return shift_and_divide(x, moments.least, moments.greatest - moments.least);
}

// The operands are the number of channels, and the id of the first.
fn apply_is_channel(operands: u32, x: f32, element: u32) -> f32 {
    let channel_id = element % job.words[operands] + job.words[operands + 1u];
    return f32(!is_nan(x) && x == f32(channel_id));
}

// The operands are the slot that has the range, and the exponent.
fn apply_gamma(operands: u32, x: f32) -> f32 {
    if is_nan(x) {
        return x;
    }
    let moments = slots[job.words[operands]];
    let range = moments.greatest - moments.least;
    let share = shift_and_divide(x, moments.least, range);
    let raised = select(0.0, pow(share, float_word(operands + 1u)), share > 0.0);
    return raised * range + moments.least;
}

// The operand is the exponent.
fn apply_power(operands: u32, x: f32) -> f32 {
    if is_nan(x) {
        return x;
    }
    return select(0.0, pow(x, float_word(operands)), x > 0.0);
}

// The operands are the slot that has the mean and the range, the factor, and whether to keep that range.
fn apply_contrast(operands: u32, x: f32) -> f32 {
    let moments = slots[job.words[operands]];
    let stretched = (x - moments.mean) * float_word(operands + 1u) + moments.mean;
    if is_nan(stretched) || job.words[operands + 2u] == 0u {
        return stretched;
    }
    return min(max(stretched, moments.least), moments.greatest);
}

// The operands are the slot that has the values' moments, and the slot that has those which they are to get.
fn apply_match_moments(operands: u32, x: f32) -> f32 {
    if is_nan(x) {
        return x;
    }
    let present = slots[job.words[operands]];
    let wanted = slots[job.words[operands + 1u]];
    let standardised = shift_and_divide(x, present.mean, sqrt(present.squares / f32(present.count)));
    return standardised * sqrt(wanted.squares / f32(wanted.count)) + wanted.mean;
}

// The operands are the value for NaN, whether unlisted values are replaced and by what, the number of pairs, and the
// pairs. These are sorted by their first value, and searched by halving.
fn apply_remap(operands: u32, x: f32) -> f32 {
    if is_nan(x) {
        return float_word(operands);
    }
    var low = 0u;
    var high = job.words[operands + 3u];
    while low < high {
        let middle = (low + high) / 2u;
        let pair = operands + 4u + 2u * middle;
        let key = float_word(pair);
        if key == x {
            return float_word(pair + 1u);
        } else if key < x {
            low = middle + 1u;
        } else {
            high = middle;
        }
    }
    let replaces_unlisted = job.words[operands + 1u] == 1u;
    return select(x, float_word(operands + 2u), replaces_unlisted);
}

// The sign is copied, so that a small negative number rounds to −0 as it does on the CPU.
fn apply_round(x: f32) -> f32 {
    let whole = from_bits(bitcast<u32>(round(x)) | (bitcast<u32>(x) & SIGN));
    return select(whole, x, is_nan(x));
}

// Runs the program that starts at word `start` on element `index` of the input's page.
fn run_program(start: u32, index: u32) -> f32 {
    let element = job.input_first + index;
    var x = load(index);
    var op = start + 1u;
    for (var ops_done = 0u; ops_done < job.words[start]; ops_done++) {
        let operands = op + OP_HEADER_WORDS;
        switch job.words[op] {
            case OP_CLIP: {
                x = apply_clip(operands, x);
            }
            case OP_NON_ZERO: {
                x = f32(is_non_zero(x));
            }
            case OP_STANDARDISE: {
                x = apply_standardise(operands, x, element);
            }
            case OP_STANDARDISE_NON_ZERO: {
                if is_non_zero(x) {
                    x = apply_standardise(operands, x, element);
                }
            }
            case OP_RESCALE: {
                x = apply_rescale(operands, x, element);
            }
            case OP_IS_CHANNEL: {
                x = apply_is_channel(operands, x, element);
            }
            case OP_LINEAR: {
                x = x * float_word(operands) + float_word(operands + 1u);
            }
            case OP_GAMMA: {
                x = apply_gamma(operands, x);
            }
            case OP_REMAP: {
                x = apply_remap(operands, x);
            }
            case OP_POWER: {
                x = apply_power(operands, x);
            }
            case OP_CONTRAST: {
                x = apply_contrast(operands, x);
            }
            case OP_MATCH_MOMENTS: {
                x = apply_match_moments(operands, x);
            }
            // A switch must have a default, and only `OP_ROUND` is left.
            default: {
                x = apply_round(x);
            }
        }
        op += job.words[op + 1u];
    }
    return x;
}

// An invocation computes one float32 of the output.
@compute @workgroup_size(WORKGROUP_SIZE)
fn run_map(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) workgroups: vec3u) {
    let index = invocation_number(id, workgroups);
    if index < job.invocations {
        store(index, run_program(0u, index));
    }
}
