// What every kernel's shader shares: the bindings, and reading an element of any dtype as float32. `pipelines.rs`
// compiles this file together with the others in its folder.

// The parameters of one dispatch, as `recorder.rs` writes them.
struct Job {
    // How many invocations have work to do. The last workgroups may have more, and those return at once.
    invocations: u32,
    // The input's dtype: NumPy's kind character, and the size of an element in bytes.
    kind: u32,
    element_bytes: u32,
    // The elements of each whole array that its bound page holds.
    input_first: u32,
    input_count: u32,
    output_first: u32,
    output_count: u32,
    // The kernel's own parameters, which its file describes.
    words: array<u32>,
}

// A summary of some values, which is what a reduction gives.
struct Moments {
    count: u32,
    mean: f32,
    // The sum of squared distances from the mean.
    squares: f32,
    least: f32,
    greatest: f32,
}

@group(0) @binding(0) var<storage, read> job: Job;
@group(0) @binding(1) var<storage, read> input: array<u32>;
// The results of earlier reductions.
@group(0) @binding(2) var<storage, read> slots: array<Moments>;
@group(0) @binding(3) var<storage, read_write> output: array<u32>;

const WORKGROUP_SIZE = 64u;

// NumPy's kind characters `b`, `f` and `i`.
const KIND_BOOL = 98u;
const KIND_FLOAT = 102u;
const KIND_SIGNED = 105u;

// Bit patterns of float32.
const SIGN = 0x80000000u;
const INFINITY = 0x7f800000u;
const NEGATIVE_INFINITY = SIGN | INFINITY;
const CANONICAL_NAN = 0x7fc00000u;

const TWO_TO_THE_32 = 4294967296.0;

// The number of this invocation within its dispatch. Dispatches have rows, because one axis holds too few workgroups.
fn invocation_number(id: vec3u, workgroups: vec3u) -> u32 {
    return id.y * workgroups.x * WORKGROUP_SIZE + id.x;
}

// A compiler may assume that x == x, so NaN is recognised by its bits.
fn is_nan(x: f32) -> bool {
    return (bitcast<u32>(x) & ~SIGN) > INFINITY;
}

// NaN counts as not zero.
fn is_non_zero(x: f32) -> bool {
    return (bitcast<u32>(x) & ~SIGN) != 0u;
}

// WGSL refuses an infinity or a NaN in a constant expression. Passing the bits to a function makes them not constant.
fn from_bits(bits: u32) -> f32 {
    return bitcast<f32>(bits);
}

// Writes a float32 to word `index` of the output. Every NaN is written with the same bits.
fn store(index: u32, x: f32) {
    output[index] = select(bitcast<u32>(x), CANONICAL_NAN, is_nan(x));
}

// How many elements of this size have bits in one word. An element of eight bytes is two words.
fn elements_per_word(element_bytes: u32) -> u32 {
    return max(4u / element_bytes, 1u);
}

// The first element of this size that has bits in word number `word`.
fn first_element_of_word(word: u32, element_bytes: u32) -> u32 {
    return select(word * elements_per_word(element_bytes), word / 2u, element_bytes == 8u);
}

// The bits of element `index` of the input's page, for an element of up to four bytes.
fn load_bits(index: u32) -> u32 {
    let byte = index * job.element_bytes;
    return extractBits(input[byte / 4u], byte % 4u * 8u, job.element_bytes * 8u);
}

// Element `index` of the input's page, as float32.
fn load(index: u32) -> f32 {
    if job.element_bytes == 8u {
        let low = input[2u * index];
        let high = input[2u * index + 1u];
        if job.kind == KIND_FLOAT {
            return narrow_float64(low, high);
        }
        return narrow_integer64(low, high);
    }
    let bits = load_bits(index);
    if job.kind == KIND_FLOAT {
        return select(from_bits(bits), unpack2x16float(bits).x, job.element_bytes == 2u);
    }
    if job.kind == KIND_SIGNED {
        // Extracting bits from a signed number extends its sign.
        return f32(extractBits(bitcast<i32>(bits), 0u, job.element_bytes * 8u));
    }
    return f32(bits);
}

// The float64 with these two words, as float32. What is too small for a normal float32 becomes zero.
fn narrow_float64(low: u32, high: u32) -> f32 {
    // A float64 has 11 bits of exponent, biased by 1023, and 52 of fraction. A float32 keeps the top 23 of those.
    let exponent = i32(extractBits(high, 20u, 11u));
    let fraction = (extractBits(high, 0u, 20u) << 3u) | (low >> 29u);
    if exponent == 0x7ff && (fraction | low) != 0u {
        return from_bits(CANONICAL_NAN);
    }
    let sign_bit = high & SIGN;
    let narrow_exponent = exponent - 1023 + 127;
    if narrow_exponent <= 0 || narrow_exponent >= 0xff {
        return from_bits(sign_bit | select(0u, INFINITY, narrow_exponent > 0));
    }
    // Half rounds to even, and a carry runs into the exponent as it should.
    let dropped_bits = low & 0x1fffffffu;
    let rounding = (dropped_bits + 0x0fffffffu + (fraction & 1u)) >> 29u;
    return from_bits(sign_bit | ((u32(narrow_exponent) << 23u) + fraction + rounding));
}

// The int64 or uint64 with these two words, as float32.
fn narrow_integer64(low: u32, high: u32) -> f32 {
    if job.kind == KIND_SIGNED && high >= SIGN {
        let magnitude_high = ~high + u32(low == 0u);
        let magnitude_low = 0u - low;
        return -(f32(magnitude_high) * TWO_TO_THE_32 + f32(magnitude_low));
    }
    return f32(high) * TWO_TO_THE_32 + f32(low);
}
