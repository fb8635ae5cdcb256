// The kernel that changes colours, in integers for bytes and in float32 otherwise. `recolour` in `patchlens-compute`
// explains the arithmetic. A pixel is one element if it is grey, and otherwise four, of which the last is unused.
//
// The mean grey is worked out exactly, in whole steps from black. A partial mean is a sum of greys divided by the
// number of pixels in the image, held as two words: the quotient and the remainder.

// Where the parameters are in `job.words`: the elements of a pixel, the pixels of the image, the value of white, the
// number of changes, and the changes. Each is its code, its amount, and that amount in fixed point.
const COLOUR_PIXEL_ELEMENTS = 0u;
const COLOUR_PIXEL_COUNT = 1u;
const COLOUR_WHITE = 2u;
const COLOUR_CHANGE_COUNT = 3u;
const COLOUR_CHANGES = 4u;
const COLOUR_CHANGE_WORDS = 3u;

const CHANGE_BRIGHTNESS = 0u;
const CHANGE_CONTRAST = 1u;
const CHANGE_SOLARISE = 2u;
// A grey image is left as it is by this change and the later ones.
const CHANGE_SATURATION = 3u;
const CHANGE_HUE = 4u;

const COLOUR_FRACTION_BITS = 16u;
const COLOUR_FIXED_HALF = 32768i;
const COLOUR_FLOAT_STEPS = 4194304.0;
const GREYS_FAN_IN = 64u;

fn has_colour() -> bool {
    return job.words[COLOUR_PIXEL_ELEMENTS] > 1u;
}

// The finished quotient is the first word of the kernel's own slot.
fn mean_grey_steps() -> u32 {
    return slots[0].count;
}

// The bits of a pixel's three channels, which are the same if it is grey.
fn pixel_bits(pixel: u32) -> vec3u {
    let first = pixel * job.words[COLOUR_PIXEL_ELEMENTS];
    let apart = u32(has_colour());
    return vec3u(load_bits(first), load_bits(first + apart), load_bits(first + 2u * apart));
}

fn is_finite_pixel(bits: vec3u) -> bool {
    return all((bits & vec3u(INFINITY)) != vec3u(INFINITY));
}

fn byte_grey(colour: vec3i) -> i32 {
    return (19595 * colour.x + 38470 * colour.y + 7471 * colour.z + COLOUR_FIXED_HALF) >> COLOUR_FRACTION_BITS;
}

fn float_grey(colour: vec3f) -> f32 {
    return select(colour.x, 0.2989 * colour.x + 0.587 * colour.y + 0.114 * colour.z, has_colour());
}

fn blend_byte_colour(colour: vec3i, base: i32, factor: i32) -> vec3i {
    return vec3i(base) + (((colour - vec3i(base)) * factor) >> vec3u(COLOUR_FRACTION_BITS));
}

fn turn_byte_hue(colour: vec3i, sixths: i32) -> vec3i {
    let greatest = max(colour.x, max(colour.y, colour.z));
    let chroma = greatest - min(colour.x, min(colour.y, colour.z));
    let wheel = 6 * chroma;
    var hue = 4 * chroma + (colour.x - colour.y);
    hue = select(hue, 2 * chroma + (colour.z - colour.x), colour.y == greatest);
    hue = select(hue, colour.y - colour.z, colour.x == greatest);
    hue += (chroma * sixths + COLOUR_FIXED_HALF) >> COLOUR_FRACTION_BITS;
    hue = select(hue, hue - wheel, hue >= wheel);
    var hues = vec3i(hue) + vec3i(5, 3, 1) * chroma;
    hues = select(hues, hues - vec3i(wheel), hues >= vec3i(wheel));
    return vec3i(greatest) - clamp(min(hues, vec3i(4 * chroma) - hues), vec3i(0), vec3i(chroma));
}

fn turn_float_hue(colour: vec3f, sixths: f32) -> vec3f {
    let greatest = max(colour.x, max(colour.y, colour.z));
    let chroma = greatest - min(colour.x, min(colour.y, colour.z));
    let wheel = 6.0 * chroma;
    var hue = 4.0 * chroma + (colour.x - colour.y);
    hue = select(hue, 2.0 * chroma + (colour.z - colour.x), colour.y == greatest);
    hue = select(hue, colour.y - colour.z, colour.x == greatest);
    hue += chroma * sixths;
    hue = select(hue, hue - wheel, hue >= wheel);
    var hues = vec3f(hue) + vec3f(5.0, 3.0, 1.0) * chroma;
    hues = select(hues, hues - vec3f(wheel), hues >= vec3f(wheel));
    return vec3f(greatest) - clamp(min(hues, vec3f(4.0 * chroma) - hues), vec3f(0.0), vec3f(chroma));
}

fn change_byte_colour(colour: vec3i, code: u32, amount: i32) -> vec3i {
    var changed = colour;
    if code == CHANGE_BRIGHTNESS {
        changed = blend_byte_colour(colour, 0, amount);
    } else if code == CHANGE_CONTRAST {
        changed = blend_byte_colour(colour, i32(mean_grey_steps()), amount);
    } else if code == CHANGE_SOLARISE {
        let scaled = colour << vec3u(COLOUR_FRACTION_BITS);
        changed = select(colour, vec3i(255) - colour, scaled >= vec3i(amount));
    } else if code == CHANGE_SATURATION {
        changed = blend_byte_colour(colour, byte_grey(colour), amount);
    } else if code == CHANGE_HUE {
        changed = turn_byte_hue(colour, amount);
    } else {
        changed = vec3i(byte_grey(colour));
    }
    return clamp(changed, vec3i(0), vec3i(255));
}

fn change_float_colour(colour: vec3f, code: u32, amount: f32) -> vec3f {
    let white = float_word(COLOUR_WHITE);
    var changed = colour;
    if code == CHANGE_BRIGHTNESS {
        changed = colour * amount;
    } else if code == CHANGE_CONTRAST {
        let mean_grey = f32(mean_grey_steps()) / COLOUR_FLOAT_STEPS * white;
        changed = colour * amount + vec3f(mean_grey * (1.0 - amount));
    } else if code == CHANGE_SOLARISE {
        changed = select(colour, vec3f(white) - colour, colour >= vec3f(amount));
    } else if code == CHANGE_SATURATION {
        changed = colour * amount + vec3f(float_grey(colour) * (1.0 - amount));
    } else if code == CHANGE_HUE {
        changed = turn_float_hue(colour, amount);
    } else {
        return vec3f(float_grey(colour));
    }
    return clamp(changed, vec3f(0.0), vec3f(white));
}

// The bits of a pixel's channels after all the changes.
fn recoloured(pixel: u32) -> vec3u {
    var bits = pixel_bits(pixel);
    let is_float = job.kind == KIND_FLOAT;
    if is_float && !is_finite_pixel(bits) {
        return vec3u(CANONICAL_NAN);
    }
    for (var number = 0u; number < job.words[COLOUR_CHANGE_COUNT]; number++) {
        let change = COLOUR_CHANGES + number * COLOUR_CHANGE_WORDS;
        let code = job.words[change];
        if code >= CHANGE_SATURATION && !has_colour() {
            continue;
        }
        if is_float {
            bits = bitcast<vec3u>(change_float_colour(bitcast<vec3f>(bits), code, float_word(change + 1u)));
        } else {
            bits = vec3u(change_byte_colour(vec3i(bits), code, bitcast<i32>(job.words[change + 2u])));
        }
    }
    return bits;
}

// An invocation computes one word of the output: a float, the bytes of a colour pixel, or four grey bytes.
@compute @workgroup_size(WORKGROUP_SIZE)
fn run_recolour(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) workgroups: vec3u) {
    let word = invocation_number(id, workgroups);
    if word >= job.invocations {
        return;
    }
    let pixel_elements = job.words[COLOUR_PIXEL_ELEMENTS];
    let per_word = elements_per_word(job.element_bytes);
    let first = word * per_word;
    var channels = vec4u(0u);
    var word_bits = 0u;
    for (var part = 0u; part < per_word && first + part < job.output_count; part++) {
        let channel = (first + part) % pixel_elements;
        if part == 0u || channel == 0u {
            channels = vec4u(recoloured((first + part) / pixel_elements), 0u);
        }
        word_bits |= channels[channel] << (part * 8u);
    }
    output[word] = word_bits;
}

// A pixel's grey, in whole steps from black.
fn grey_steps(pixel: u32) -> u32 {
    let bits = pixel_bits(pixel);
    if job.kind != KIND_FLOAT {
        return u32(byte_grey(vec3i(bits)));
    }
    if !is_finite_pixel(bits) {
        return 0u;
    }
    let steps = float_grey(bitcast<vec3f>(bits)) * (COLOUR_FLOAT_STEPS / float_word(COLOUR_WHITE));
    return u32(round(clamp(steps, 0.0, COLOUR_FLOAT_STEPS)));
}

// Adds a quotient and a remainder to the partial mean that is number `index` of the output.
fn add_to_partial_mean(index: u32, quotient: u32, remainder: u32) {
    let pixel_count = job.words[COLOUR_PIXEL_COUNT];
    let remainders = output[2u * index + 1u] + remainder;
    output[2u * index] += quotient + remainders / pixel_count;
    output[2u * index + 1u] = remainders % pixel_count;
}

// An invocation makes a partial mean of a few pixels. Here `job.input_count` is the number of pixels in the page.
@compute @workgroup_size(WORKGROUP_SIZE)
fn run_sum_greys(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) workgroups: vec3u) {
    let index = invocation_number(id, workgroups);
    if index >= job.invocations {
        return;
    }
    let end = min((index + 1u) * GREYS_FAN_IN, job.input_count);
    var sum = 0u;
    for (var pixel = index * GREYS_FAN_IN; pixel < end; pixel++) {
        sum += grey_steps(pixel);
    }
    add_to_partial_mean(index, 0u, sum);
}

// An invocation adds up a few partial means.
@compute @workgroup_size(WORKGROUP_SIZE)
fn run_merge_greys(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) workgroups: vec3u) {
    let index = invocation_number(id, workgroups);
    if index >= job.invocations {
        return;
    }
    let end = min((index + 1u) * GREYS_FAN_IN, job.input_count);
    for (var item = index * GREYS_FAN_IN; item < end; item++) {
        add_to_partial_mean(index, input[2u * item], input[2u * item + 1u]);
    }
}
