// The kernel that converts any dtype to any other, exactly as the CPU does. It uses integer arithmetic alone, because
// WGSL has no 64-bit numbers and leaves rounding to the driver. Each element is decoded to a `Number` and encoded
// again.
//
// A `vec2u` in this file is a 64-bit unsigned integer, with its low word first.

// Where the output's NumPy kind character and element size are in `job.words`.
const CONVERT_KIND = 0u;
const CONVERT_ELEMENT_BYTES = 1u;

const ALL_BITS = vec2u(0xffffffffu);

// The exponent that stands for infinity: it is too large for every dtype.
const INFINITE_EXPONENT = 4096;

// The exact value of an element of any dtype: ±significand × 2^exponent.
struct Number {
    is_negative: bool,
    is_nan: bool,
    significand: vec2u,
    exponent: i32,
}

// What distinguishes float16, float32 and float64.
struct FloatFormat {
    fraction_bits: i32,
    exponent_bias: i32,
}

// `x` shifted left if `by` is positive, and right if it is negative.
fn shifted(x: vec2u, by: i32) -> vec2u {
    let bits = u32(abs(by));
    if bits == 0u {
        return x;
    } else if bits >= 64u {
        return vec2u(0u);
    } else if bits >= 32u {
        return select(vec2u(x.y >> (bits - 32u), 0u), vec2u(0u, x.x << (bits - 32u)), by > 0);
    }
    let right = vec2u((x.x >> bits) | (x.y << (32u - bits)), x.y >> bits);
    let left = vec2u(x.x << bits, (x.y << bits) | (x.x >> (32u - bits)));
    return select(right, left, by > 0);
}

fn plus(a: vec2u, b: vec2u) -> vec2u {
    let low = a.x + b.x;
    let carry = u32(low < a.x);
    return vec2u(low, a.y + b.y + carry);
}

// A mask of the lowest `count` bits.
fn low_bits(count: i32) -> vec2u {
    return shifted(ALL_BITS, count - 64);
}

// The number that has only bit `position` set.
fn bit(position: i32) -> vec2u {
    return shifted(vec2u(1u, 0u), position);
}

fn has_any_bit(x: vec2u) -> bool {
    return (x.x | x.y) != 0u;
}

// The number of bits up to and including the highest that is set.
fn bit_length(x: vec2u) -> i32 {
    return select(64 - i32(countLeadingZeros(x.y)), 32 - i32(countLeadingZeros(x.x)), x.y == 0u);
}

// The two's complement of `x`, in `width` bits.
fn negated(x: vec2u, width: i32) -> vec2u {
    return plus(~x, bit(0)) & low_bits(width);
}

fn float_format(element_bytes: u32) -> FloatFormat {
    if element_bytes == 2u {
        return FloatFormat(10, 15);
    }
    if element_bytes == 4u {
        return FloatFormat(23, 127);
    }
    return FloatFormat(52, 1023);
}

// The value of element `index` of the input's page.
fn decode_element(index: u32) -> Number {
    var bits: vec2u;
    if job.element_bytes == 8u {
        bits = vec2u(input[2u * index], input[2u * index + 1u]);
    } else {
        bits = vec2u(load_bits(index), 0u);
    }
    let width = i32(job.element_bytes * 8u);
    let has_sign_bit = job.kind == KIND_FLOAT || job.kind == KIND_SIGNED;
    let is_negative = has_sign_bit && has_any_bit(bits & bit(width - 1));
    if job.kind != KIND_FLOAT {
        return Number(is_negative, false, select(bits, negated(bits, width), is_negative), 0);
    }

    let format = float_format(job.element_bytes);
    let fraction = bits & low_bits(format.fraction_bits);
    let biased_exponent = i32(shifted(bits & low_bits(width - 1), -format.fraction_bits).x);
    // An exponent of all ones is an infinity, or a NaN if there is a fraction.
    if biased_exponent == 2 * format.exponent_bias + 1 {
        return Number(is_negative, has_any_bit(fraction), bit(0), INFINITE_EXPONENT);
    }
    // An exponent of zero is a subnormal number, which has no implicit leading 1.
    let significand = select(fraction | bit(format.fraction_bits), fraction, biased_exponent == 0);
    let exponent = max(biased_exponent, 1) - format.exponent_bias - format.fraction_bits;
    return Number(is_negative, false, significand, exponent);
}

// The bits of `x` as an integer of `width` bits. It is rounded towards zero and saturates, and NaN becomes 0.
fn encode_integer(x: Number, is_signed: bool, width: i32) -> vec2u {
    if x.is_nan || !has_any_bit(x.significand) || (x.is_negative && !is_signed) {
        return vec2u(0u);
    }
    let magnitude_bits = width - i32(is_signed);
    if bit_length(x.significand) + x.exponent > magnitude_bits {
        let greatest = low_bits(magnitude_bits);
        let least = bit(magnitude_bits);
        return select(greatest, least, x.is_negative);
    }
    let magnitude = shifted(x.significand, x.exponent);
    return select(magnitude, negated(magnitude, width), x.is_negative);
}

// `significand` without its lowest `dropped` bits, rounded to the nearest and half to even. If `dropped` is negative,
// zeros are appended.
fn rounded(significand: vec2u, dropped: i32) -> vec2u {
    let truncated = shifted(significand, -dropped);
    let reaches_half = dropped > 0 && has_any_bit(significand & bit(dropped - 1));
    if reaches_half && (has_any_bit(significand & low_bits(dropped - 1)) || truncated.x % 2u == 1u) {
        return plus(truncated, bit(0));
    }
    return truncated;
}

// The bits of the float of this size that is nearest to `x`.
fn encode_float(x: Number, element_bytes: u32) -> vec2u {
    let format = float_format(element_bytes);
    let infinity = shifted(vec2u(u32(2 * format.exponent_bias + 1), 0u), format.fraction_bits);
    if x.is_nan {
        return infinity | bit(format.fraction_bits - 1);
    }
    let sign_bit = select(vec2u(0u), bit(i32(element_bytes * 8u) - 1), x.is_negative);
    // This is the power of two of the leading bit, or the least that a normal number has.
    let exponent = max(bit_length(x.significand) - 1 + x.exponent, 1 - format.exponent_bias);
    if !has_any_bit(x.significand) {
        return sign_bit;
    } else if exponent > format.exponent_bias {
        return sign_bit | infinity;
    }
    let significand = rounded(x.significand, exponent - format.fraction_bits - x.exponent);
    // The exponent is written one too low, and the significand's leading 1 is added to it. In this way a carry from
    // rounding runs into the exponent as it should.
    let exponent_field = shifted(vec2u(u32(exponent + format.exponent_bias - 1), 0u), format.fraction_bits);
    return sign_bit | plus(exponent_field, significand);
}

// The bits of element `index` of the input's page, in the output's dtype.
fn convert_element(index: u32) -> vec2u {
    let x = decode_element(index);
    let kind = job.words[CONVERT_KIND];
    let element_bytes = job.words[CONVERT_ELEMENT_BYTES];
    if kind == KIND_BOOL {
        return vec2u(u32(has_any_bit(x.significand)), 0u);
    } else if kind == KIND_FLOAT {
        return encode_float(x, element_bytes);
    }
    return encode_integer(x, kind == KIND_SIGNED, i32(element_bytes * 8u));
}

// An invocation fills one word of the output, which is several small elements or half a large one.
@compute @workgroup_size(WORKGROUP_SIZE)
fn run_convert(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) workgroups: vec3u) {
    let word = invocation_number(id, workgroups);
    if word >= job.invocations {
        return;
    }
    let element_bytes = job.words[CONVERT_ELEMENT_BYTES];
    let is_high_word = element_bytes == 8u && word % 2u == 1u;
    let per_word = elements_per_word(element_bytes);
    let first = first_element_of_word(word, element_bytes);
    var bits = 0u;
    for (var part = 0u; part < per_word && first + part < job.output_count; part++) {
        let element = convert_element(first + part);
        bits |= select(element.x, element.y, is_high_word) << (part * element_bytes * 8u);
    }
    output[word] = bits;
}
