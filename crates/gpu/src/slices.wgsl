// One panel: an image through a window and a colour map, with labels over it. Texels are never blended, so what
// is seen is the data.

struct Panel {
    image_bounds: vec4f,
    label_bounds: vec4f,
    window: vec2f,
    label_opacity: f32,
    flags: u32,
    outline: vec4f,
}

// Whether there may be triples or an outline. A software adapter pays for the branches that it does not take.
override IS_ELABORATE: bool;

const LABELS_ARE_FLOATS = 1u;
const LABELS_ARE_BINARY = 2u;
const IS_COLOUR = 4u;
const IS_TRIPLES = 8u;

// The greatest value of each part of a colour. Any of the top two bits means that it is not finite.
const COLOUR_STEPS = 1020.0;

// The one NaN that means "not loaded yet". Every other NaN or infinity is in the data, and stands out.
const NOT_LOADED = 0xffffffffu;
const NOT_LOADED_COLOUR = vec3f(0.07, 0.08, 0.10);
const NOT_FINITE_COLOUR = vec3f(1.0, 0.0, 1.0);
const EXPONENT = 0x7f800000u;

@group(0) @binding(0) var<uniform> panel: Panel;
@group(0) @binding(1) var image: texture_2d<u32>;
@group(0) @binding(2) var labels: texture_2d<u32>;
// The colour map in row 0, and the label colours in row 1.
@group(0) @binding(3) var colours: texture_2d<f32>;

@vertex
fn cover(@builtin(vertex_index) corner: u32) -> @builtin(position) vec4f {
    return vec4f(f32(corner & 1u) * 4.0 - 1.0, f32(corner >> 1u) * 4.0 - 1.0, 0.0, 1.0);
}

// Where a pixel lies within some bounds, from 0 to 1.
fn share_of(pixel: vec2f, bounds: vec4f) -> vec2f {
    return (pixel - bounds.xy) / (bounds.zw - bounds.xy);
}

fn is_within(share: vec2f) -> bool {
    return all(share >= vec2f(0.0)) && all(share < vec2f(1.0));
}

fn shade(bits: u32) -> vec3f {
    let is_colour = (panel.flags & IS_COLOUR) != 0u;
    if select((bits & EXPONENT) == EXPONENT, bits >> 30u != 0u, is_colour) {
        return select(NOT_FINITE_COLOUR, NOT_LOADED_COLOUR, bits == NOT_LOADED);
    }
    if is_colour {
        let shares = vec3f((vec3u(bits) >> vec3u(0u, 10u, 20u)) & vec3u(0x3ffu)) / COLOUR_STEPS;
        return saturate((shares - panel.window.x) / (panel.window.y - panel.window.x));
    }
    let level = saturate((bitcast<f32>(bits) - panel.window.x) / (panel.window.y - panel.window.x));
    return textureLoad(colours, vec2u(u32(level * 255.0 + 0.5), 0u), 0).rgb;
}

fn label_at(pixel: vec2f) -> u32 {
    let share = share_of(pixel, panel.label_bounds);
    let bits = textureLoad(labels, vec2u(clamp(share, vec2f(0.0), vec2f(0.999999)) * vec2f(textureDimensions(labels))), 0).r;
    return select(bits, u32(ceil(abs(bitcast<f32>(bits)))), (panel.flags & LABELS_ARE_FLOATS) != 0u);
}

fn is_at_edge(pixel: vec2f, id: u32) -> bool {
    let reach = vec2f(panel.outline.x, 0.0);
    let around = vec4u(label_at(pixel - reach), label_at(pixel + reach), label_at(pixel - reach.yx), label_at(pixel + reach.yx));
    return any(around != vec4u(id));
}

@fragment
fn paint(@builtin(position) pixel: vec4f) -> @location(0) vec4f {
    var colour = vec3f(0.0);
    let in_image = share_of(pixel.xy, panel.image_bounds);
    if is_within(in_image) {
        let texel = vec2u(in_image * vec2f(textureDimensions(image)));
        if IS_ELABORATE && (panel.flags & IS_TRIPLES) != 0u {
            let first = vec2u(texel.x / 3u * 3u, texel.y);
            let bits = vec3u(textureLoad(image, first, 0).r, textureLoad(image, first + vec2u(1u, 0u), 0).r, textureLoad(image, first + vec2u(2u, 0u), 0).r);
            colour = select(bitcast<vec3f>(bits), NOT_FINITE_COLOUR, any((bits & vec3u(EXPONENT)) == vec3u(EXPONENT)));
        } else {
            colour = shade(textureLoad(image, texel, 0).r);
        }
    }
    if is_within(share_of(pixel.xy, panel.label_bounds)) {
        let id = label_at(pixel.xy);
        if id != 0u && (!IS_ELABORATE || panel.outline.x == 0.0 || is_at_edge(pixel.xy, id)) {
            let label = textureLoad(colours, vec2u(select((id - 1u) % 255u, 255u, (panel.flags & LABELS_ARE_BINARY) != 0u), 1u), 0);
            colour = mix(colour, label.rgb, label.a * select(panel.label_opacity, 1.0, panel.outline.x > 0.0));
        }
    }
    return vec4f(colour, 1.0);
}
