// What the slice and volume renderers share. `render.rs` appends this file to the fragment shader of each.

// The rows of the colour table, a texture that is 256 texels wide.
const COLOUR_MAP_ROW = 0u;
const LABEL_COLOURS_ROW = 1u;

// A packed colour has ten bits each of red, green and blue, from the lowest bit up. This value is full brightness.
const COLOUR_STEPS = 1020.0;

// The three corners of a triangle that is large enough to cover the whole target.
@vertex
fn cover_target(@builtin(vertex_index) corner: u32) -> @builtin(position) vec4f {
    return vec4f(f32(corner & 1u) * 4.0 - 1.0, f32(corner >> 1u) * 4.0 - 1.0, 0.0, 1.0);
}
