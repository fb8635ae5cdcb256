// What every kernel shares: its bindings, and reading an element of any dtype.

struct Job {
    invocations: u32,
    // The input's NumPy kind character and element size in bytes.
    kind: u32,
    size: u32,
    // The elements of each array that its bound page holds.
    input_first: u32,
    input_count: u32,
    output_first: u32,
    output_count: u32,
    words: array<u32>,
}

struct Moments {
    count: u32,
    mean: f32,
    squares: f32,
    least: f32,
    greatest: f32,
}

@group(0) @binding(0) var<storage, read> job: Job;
@group(0) @binding(1) var<storage, read> input: array<u32>;
@group(0) @binding(2) var<storage, read> slots: array<Moments>;
@group(0) @binding(3) var<storage, read_write> output: array<u32>;

const WORKGROUP_SIZE = 64u;
const KIND_FLOAT = 102u;
const KIND_SIGNED = 105u;
const SIGN = 0x80000000u;
const INFINITY = 0x7f800000u;
const CANONICAL_NAN = 0x7fc00000u;

// Dispatches have rows, because one axis holds too few workgroups.
fn invocation(id: vec3u, groups: vec3u) -> u32 {
    return id.y * groups.x * WORKGROUP_SIZE + id.x;
}

// A compiler may assume that x == x, so NaN is told by its bits.
fn is_nan(x: f32) -> bool {
    return (bitcast<u32>(x) & ~SIGN) > INFINITY;
}

fn is_set(x: f32) -> bool {
    return (bitcast<u32>(x) & ~SIGN) != 0u;
}

// WGSL refuses an infinity or a NaN in a constant expression, and an argument is not one.
fn from_bits(bits: u32) -> f32 {
    return bitcast<f32>(bits);
}

fn store(index: u32, x: f32) {
    output[index] = select(bitcast<u32>(x), CANONICAL_NAN, is_nan(x));
}

// The bits of element `index` of the page, for a size of up to four bytes.
fn load_bits(index: u32) -> u32 {
    let byte = index * job.size;
    return extractBits(input[byte / 4u], byte % 4u * 8u, job.size * 8u);
}

fn load(index: u32) -> f32 {
    if job.size == 8u {
        return narrow(input[2u * index], input[2u * index + 1u]);
    }
    let bits = load_bits(index);
    if job.kind == KIND_FLOAT {
        return select(from_bits(bits), unpack2x16float(bits).x, job.size == 2u);
    }
    if job.kind == KIND_SIGNED {
        return f32(extractBits(bitcast<i32>(bits), 0u, job.size * 8u));
    }
    return f32(bits);
}

// A 64-bit number as float32.
fn narrow(low: u32, high: u32) -> f32 {
    if job.kind == KIND_FLOAT {
        let exponent = i32(extractBits(high, 20u, 11u));
        let fraction = (extractBits(high, 0u, 20u) << 3u) | (low >> 29u);
        if exponent == 0x7ff && (fraction | low) != 0u {
            return from_bits(CANONICAL_NAN);
        }
        let biased = exponent - 1023 + 127;
        if biased <= 0 || biased >= 0xff {
            return from_bits((high & SIGN) | select(0u, INFINITY, biased > 0));
        }
        // Half rounds to even, and a carry runs into the exponent as it should.
        let rounding = ((low & 0x1fffffffu) + 0x0fffffffu + (fraction & 1u)) >> 29u;
        return from_bits((high & SIGN) | ((u32(biased) << 23u) + fraction + rounding));
    }
    if job.kind == KIND_SIGNED && high >= SIGN {
        return -(f32(~high + u32(low == 0u)) * 4294967296.0 + f32(0u - low));
    }
    return f32(high) * 4294967296.0 + f32(low);
}
