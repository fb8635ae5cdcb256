// The fragment shader of one panel: an image, seen through an intensity window and a colour map, with labels over it.
// Texels are never blended, so what is seen is the data. `slices.rs` drives it, and `render.wgsl` is appended to it.

const MAX_CHANNELS = 8u;

// One channel of a composite. Only the first three numbers of its colour and the first two of its window are used.
struct Channel {
    colour: vec4f,
    window: vec4f,
}

// `PanelUniforms` in `slices.rs` has the same layout. Bounds are the left, top, right and bottom, in pixels.
struct Panel {
    image_bounds: vec4f,
    label_bounds: vec4f,
    // The values at the two ends of the colour map.
    window: vec2f,
    label_opacity: f32,
    flags: u32,
    // The width in pixels of each label's outline, or 0 if labels are filled.
    outline: f32,
    // How many ids `hidden_ids` has.
    hidden_count: u32,
    // How many channels the image is a composite of, or 0 if it is none.
    channel_count: u32,
    padding: u32,
    channels: array<Channel, MAX_CHANNELS>,
}

// Whether the panel may have triples, an outline or hidden ids. A software adapter pays for the branches that it does
// not take.
override IS_ELABORATE: bool;
// Whether the panel has channels.
override IS_COMPOSITE: bool;

// The bits of `panel.flags`.
const LABELS_ARE_FLOATS = 1u;
const LABELS_ARE_BINARY = 2u;
const TEXELS_ARE_COLOURS = 4u;
const TEXELS_ARE_TRIPLES = 8u;

// The one NaN that means "not loaded yet". Every other NaN or infinity is in the data, and stands out.
const NOT_LOADED = 0xffffffffu;
const NOT_LOADED_COLOUR = vec3f(0.07, 0.08, 0.10);
const NOT_FINITE_COLOUR = vec3f(1.0, 0.0, 1.0);
// A float32 is not finite if all these bits are set.
const EXPONENT_BITS = 0x7f800000u;

// Label ids cycle through this many colours. Binary labels get the one colour after those.
const LABEL_COLOUR_COUNT = 255u;

const HIDDEN_IDS_PER_ROW = 256u;

@group(0) @binding(0) var<uniform> panel: Panel;
@group(0) @binding(1) var image: texture_2d<u32>;
@group(0) @binding(2) var labels: texture_2d<u32>;
@group(0) @binding(3) var colour_table: texture_2d<f32>;
// The label ids that are not drawn, in ascending order.
@group(0) @binding(4) var hidden_ids: texture_2d<u32>;
// The later channels of a composite, whose first is `image`.
@group(0) @binding(5) var channel_1: texture_2d<u32>;
@group(0) @binding(6) var channel_2: texture_2d<u32>;
@group(0) @binding(7) var channel_3: texture_2d<u32>;
@group(0) @binding(8) var channel_4: texture_2d<u32>;
@group(0) @binding(9) var channel_5: texture_2d<u32>;
@group(0) @binding(10) var channel_6: texture_2d<u32>;
@group(0) @binding(11) var channel_7: texture_2d<u32>;

fn has_flag(flag: u32) -> bool {
    return (panel.flags & flag) != 0u;
}

// Where a pixel lies within some bounds, from 0 to 1 along each axis.
fn position_within(pixel: vec2f, bounds: vec4f) -> vec2f {
    return (pixel - bounds.xy) / (bounds.zw - bounds.xy);
}

fn is_inside(position: vec2f) -> bool {
    return all(position >= vec2f(0.0)) && all(position < vec2f(1.0));
}

// The colour to show for the bits of a texel that is a float32 or a packed colour.
fn texel_colour(bits: u32) -> vec3f {
    let is_packed_colour = has_flag(TEXELS_ARE_COLOURS);
    // A packed colour says that it is not finite by setting either of its top two bits.
    let is_not_finite = select((bits & EXPONENT_BITS) == EXPONENT_BITS, (bits >> 30u) != 0u, is_packed_colour);
    if is_not_finite {
        return select(NOT_FINITE_COLOUR, NOT_LOADED_COLOUR, bits == NOT_LOADED);
    }
    if is_packed_colour {
        let rgb = vec3f((vec3u(bits) >> vec3u(0u, 10u, 20u)) & vec3u(0x3ffu)) / COLOUR_STEPS;
        return saturate((rgb - panel.window.x) / (panel.window.y - panel.window.x));
    }
    let level = saturate((bitcast<f32>(bits) - panel.window.x) / (panel.window.y - panel.window.x));
    return textureLoad(colour_table, vec2u(u32(level * 255.0 + 0.5), COLOUR_MAP_ROW), 0).rgb;
}

// The colour of the three float32 texels, for red, green and blue, among which `texel` is.
fn triple_colour(texel: vec2u) -> vec3f {
    let first = vec2u(texel.x / 3u * 3u, texel.y);
    let red = textureLoad(image, first, 0).r;
    let green = textureLoad(image, first + vec2u(1u, 0u), 0).r;
    let blue = textureLoad(image, first + vec2u(2u, 0u), 0).r;
    let bits = vec3u(red, green, blue);
    let is_not_finite = any((bits & vec3u(EXPONENT_BITS)) == vec3u(EXPONENT_BITS));
    return select(bitcast<vec3f>(bits), NOT_FINITE_COLOUR, is_not_finite);
}

fn channel_bits(channel: u32, texel: vec2u) -> u32 {
    switch channel {
        case 1u: { return textureLoad(channel_1, texel, 0).r; }
        case 2u: { return textureLoad(channel_2, texel, 0).r; }
        case 3u: { return textureLoad(channel_3, texel, 0).r; }
        case 4u: { return textureLoad(channel_4, texel, 0).r; }
        case 5u: { return textureLoad(channel_5, texel, 0).r; }
        case 6u: { return textureLoad(channel_6, texel, 0).r; }
        case 7u: { return textureLoad(channel_7, texel, 0).r; }
        default: { return textureLoad(image, texel, 0).r; }
    }
}

// The sum of the channels' colours, each as bright as its value is within its window. A sum that lacks a channel would
// mislead, so the texel is marked if any one is not loaded or not finite.
fn composite_colour(texel: vec2u) -> vec3f {
    var sum = vec3f(0.0);
    for (var number = 0u; number < panel.channel_count; number++) {
        let bits = channel_bits(number, texel);
        if (bits & EXPONENT_BITS) == EXPONENT_BITS {
            return select(NOT_FINITE_COLOUR, NOT_LOADED_COLOUR, bits == NOT_LOADED);
        }
        let window = panel.channels[number].window;
        sum += panel.channels[number].colour.rgb * saturate((bitcast<f32>(bits) - window.x) / (window.y - window.x));
    }
    return saturate(sum);
}

// The label id at a pixel. A pixel outside the labels gets the id at their nearest edge.
fn label_at(pixel: vec2f) -> u32 {
    let position = clamp(position_within(pixel, panel.label_bounds), vec2f(0.0), vec2f(0.999999));
    let bits = textureLoad(labels, vec2u(position * vec2f(textureDimensions(labels))), 0).r;
    // A fraction rounds away from zero, so that it is not taken for background. A negative id wraps, as in a brick.
    let value = bitcast<f32>(bits);
    let magnitude = u32(ceil(abs(value)));
    return select(bits, select(magnitude, 0u - magnitude, value < 0.0), has_flag(LABELS_ARE_FLOATS));
}

// Searches the hidden ids by halving. A binary mask has no ids to hide.
fn is_hidden(id: u32) -> bool {
    var low = 0u;
    var high = select(panel.hidden_count, 0u, has_flag(LABELS_ARE_BINARY));
    while low < high {
        let middle = (low + high) / 2u;
        let hidden = textureLoad(hidden_ids, vec2u(middle % HIDDEN_IDS_PER_ROW, middle / HIDDEN_IDS_PER_ROW), 0).r;
        if hidden == id {
            return true;
        } else if hidden < id {
            low = middle + 1u;
        } else {
            high = middle;
        }
    }
    return false;
}

// Whether a pixel with label `id` has another id within an outline's width of it.
fn is_on_outline(pixel: vec2f, id: u32) -> bool {
    let across = vec2f(panel.outline, 0.0);
    let down = across.yx;
    let beside = vec2u(label_at(pixel - across), label_at(pixel + across));
    let above_and_below = vec2u(label_at(pixel - down), label_at(pixel + down));
    return any(vec4u(beside, above_and_below) != vec4u(id));
}

// Whether the label `id` shows at a pixel that has it.
fn is_drawn(pixel: vec2f, id: u32) -> bool {
    return !is_hidden(id) && (panel.outline == 0.0 || is_on_outline(pixel, id));
}

fn label_colour(id: u32) -> vec3f {
    let column = select((id - 1u) % LABEL_COLOUR_COUNT, LABEL_COLOUR_COUNT, has_flag(LABELS_ARE_BINARY));
    return textureLoad(colour_table, vec2u(column, LABEL_COLOURS_ROW), 0).rgb;
}

@fragment
fn paint(@builtin(position) pixel: vec4f) -> @location(0) vec4f {
    var colour = vec3f(0.0);
    let in_image = position_within(pixel.xy, panel.image_bounds);
    if is_inside(in_image) {
        let texel = vec2u(in_image * vec2f(textureDimensions(image)));
        if IS_COMPOSITE {
            colour = composite_colour(texel);
        } else if IS_ELABORATE && has_flag(TEXELS_ARE_TRIPLES) {
            colour = triple_colour(texel);
        } else {
            colour = texel_colour(textureLoad(image, texel, 0).r);
        }
    }
    if is_inside(position_within(pixel.xy, panel.label_bounds)) {
        let id = label_at(pixel.xy);
        if id != 0u && (!IS_ELABORATE || is_drawn(pixel.xy, id)) {
            // An outline is opaque.
            let opacity = select(panel.label_opacity, 1.0, panel.outline > 0.0);
            colour = mix(colour, label_colour(id), opacity);
        }
    }
    return vec4f(colour, 1.0);
}
