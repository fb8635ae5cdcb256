// The conversion kernel, in integer arithmetic alone: WGSL has no 64-bit numbers, and leaves rounding to the driver.
// `job.words` is the output's kind and size. A `vec2u` here is a 64-bit number, low word first.

const KIND_BOOL = 98u;
const ALL_BITS = vec2u(0xffffffffu);

// ±digits × 2^exponent. An infinity has a very large exponent.
struct Number {
    is_negative: bool,
    is_nan: bool,
    digits: vec2u,
    exponent: i32,
}

// Towards the high end if `by` is positive.
fn shifted(x: vec2u, by: i32) -> vec2u {
    let n = u32(abs(by));
    if n == 0u {
        return x;
    } else if n >= 64u {
        return vec2u(0u);
    } else if n >= 32u {
        return select(vec2u(x.y >> (n - 32u), 0u), vec2u(0u, x.x << (n - 32u)), by > 0);
    }
    return select(vec2u((x.x >> n) | (x.y << (32u - n)), x.y >> n), vec2u(x.x << n, (x.y << n) | (x.x >> (32u - n))), by > 0);
}

fn plus(a: vec2u, b: vec2u) -> vec2u {
    return vec2u(a.x + b.x, a.y + b.y + u32(a.x + b.x < a.x));
}

fn low_bits(count: i32) -> vec2u {
    return shifted(ALL_BITS, count - 64);
}

fn bit(place: i32) -> vec2u {
    return shifted(vec2u(1u, 0u), place);
}

fn has_any(x: vec2u) -> bool {
    return (x.x | x.y) != 0u;
}

fn bit_length(x: vec2u) -> i32 {
    return select(64 - i32(countLeadingZeros(x.y)), 32 - i32(countLeadingZeros(x.x)), x.y == 0u);
}

// A float's fraction bits and its exponent's bias.
fn float_form(size: u32) -> vec2i {
    return select(select(vec2i(52, 1023), vec2i(23, 127), size == 4u), vec2i(10, 15), size == 2u);
}

fn decoded(index: u32) -> Number {
    var bits: vec2u;
    if job.size == 8u {
        bits = vec2u(input[2u * index], input[2u * index + 1u]);
    } else {
        bits = vec2u(load_bits(index), 0u);
    }
    let width = i32(job.size * 8u);
    let is_negative = (job.kind == KIND_FLOAT || job.kind == KIND_SIGNED) && has_any(bits & bit(width - 1));
    if job.kind != KIND_FLOAT {
        return Number(is_negative, false, select(bits, plus(~bits, bit(0)) & low_bits(width), is_negative), 0);
    }
    let form = float_form(job.size);
    let fraction = bits & low_bits(form.x);
    let biased = i32(shifted(bits & low_bits(width - 1), -form.x).x);
    if biased == 2 * form.y + 1 {
        return Number(is_negative, has_any(fraction), bit(0), 4096);
    }
    return Number(is_negative, false, select(fraction | bit(form.x), fraction, biased == 0), max(biased, 1) - form.y - form.x);
}

fn as_integer(x: Number, is_signed: bool, width: i32) -> vec2u {
    if x.is_nan || !has_any(x.digits) || (x.is_negative && !is_signed) {
        return vec2u(0u);
    }
    let room = width - i32(is_signed);
    if bit_length(x.digits) + x.exponent > room {
        return select(low_bits(room), bit(room), x.is_negative);
    }
    let size = shifted(x.digits, x.exponent);
    return select(size, plus(~size, bit(0)) & low_bits(width), x.is_negative);
}

fn as_float(x: Number, size: u32) -> vec2u {
    let form = float_form(size);
    let infinity = shifted(vec2u(u32(2 * form.y + 1), 0u), form.x);
    if x.is_nan {
        return infinity | bit(form.x - 1);
    }
    let sign = select(vec2u(0u), bit(i32(size * 8u) - 1), x.is_negative);
    let top = max(bit_length(x.digits) - 1 + x.exponent, 1 - form.y);
    if !has_any(x.digits) {
        return sign;
    } else if top > form.y {
        return sign | infinity;
    }
    let dropped = top - form.x - x.exponent;
    var kept = shifted(x.digits, -dropped);
    // Half rounds to even, and a carry runs into the exponent as it should.
    if dropped > 0 && has_any(x.digits & bit(dropped - 1)) && (has_any(x.digits & low_bits(dropped - 1)) || kept.x % 2u == 1u) {
        kept = plus(kept, bit(0));
    }
    return sign | plus(shifted(vec2u(u32(top + form.y - 1), 0u), form.x), kept);
}

fn converted(index: u32) -> vec2u {
    let x = decoded(index);
    if job.words[0] == KIND_BOOL {
        return vec2u(u32(has_any(x.digits)), 0u);
    } else if job.words[0] == KIND_FLOAT {
        return as_float(x, job.words[1]);
    }
    return as_integer(x, job.words[0] == KIND_SIGNED, i32(job.words[1] * 8u));
}

// An invocation fills one word.
@compute @workgroup_size(WORKGROUP_SIZE)
fn run_convert(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let word = invocation(id, groups);
    if word >= job.invocations {
        return;
    }
    let size = job.words[1];
    let per_word = max(4u / size, 1u);
    let first = select(word * per_word, word / 2u, size == 8u);
    var bits = 0u;
    for (var part = 0u; part < per_word && first + part < job.output_count; part++) {
        let element = converted(first + part);
        bits |= select(element.x, element.y, size == 8u && word % 2u == 1u) << (part * size * 8u);
    }
    output[word] = bits;
}
