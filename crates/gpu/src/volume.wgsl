// The fragment shader that draws a volume, by marching a parallel ray for each pixel from front to back. The result is
// a picture of packed colours. `volume.rs` drives it, and `render.wgsl` is appended to it.
//
// Positions are shares of the volume's sides, so the volume is the cube from 0 to 1.

// `VolumeView` in `volume.rs` has the same layout.
struct VolumeView {
    // The picture's rightward and downward directions, and the direction of the rays. Each `xyz` spans the whole
    // picture. The three `w` together are the point in the picture's middle.
    right: vec4f,
    down: vec4f,
    forward: vec4f,
    // The ends of the intensity window, as shares of the voxels' range.
    window: vec2f,
    label_opacity: f32,
    // The side of the picture, in pixels.
    side: f32,
}

// The samples that a ray takes along the length of `view.forward`.
const STEPS = 160.0;

// The share of the light that one step through the brightest voxels absorbs, and one step through an opaque label.
const TISSUE_DENSITY = 0.09;
const LABEL_DENSITY = 0.6;

// A ray stops once no more than this share of what lies behind could be seen.
const MIN_TRANSMITTANCE = 0.02;

// The least size of each part of a ray's direction, which keeps it safe to divide by.
const MIN_DIRECTION = 1e-6;

@group(0) @binding(0) var<uniform> view: VolumeView;
// Red is a voxel's intensity and green is its label id. The texture's width is the volume's z axis.
@group(0) @binding(1) var voxels: texture_3d<f32>;
@group(0) @binding(2) var linear_sampler: sampler;
@group(0) @binding(3) var colour_table: texture_2d<f32>;

// The distances along a ray at which it enters and leaves the volume.
struct Crossing {
    enters: f32,
    leaves: f32,
}

fn cross_volume(origin: vec3f, direction: vec3f) -> Crossing {
    let to_low_faces = -origin / direction;
    let to_high_faces = (1.0 - origin) / direction;
    let nearer = min(to_low_faces, to_high_faces);
    let farther = max(to_low_faces, to_high_faces);
    return Crossing(max(nearer.x, max(nearer.y, nearer.z)), min(farther.x, min(farther.y, farther.z)));
}

// The colour and opacity of the image at a position in the texture, interpolated between voxels.
fn tissue_colour(position: vec3f) -> vec4f {
    let intensity = textureSampleLevel(voxels, linear_sampler, position, 0.0).r;
    let level = saturate((intensity - view.window.x) / (view.window.y - view.window.x));
    let rgb = textureLoad(colour_table, vec2u(u32(255.0 * sqrt(level)), COLOUR_MAP_ROW), 0).rgb;
    return vec4f(rgb, TISSUE_DENSITY * level * level);
}

// The label id of the voxel at a position in the texture. Ids are never interpolated.
fn label_at(position: vec3f) -> u32 {
    let voxel = vec3u(min(position, vec3f(0.9999)) * vec3f(textureDimensions(voxels)));
    return u32(255.0 * textureLoad(voxels, voxel, 0).g + 0.5);
}

fn packed_colour(rgb: vec3f) -> u32 {
    let parts = vec3u(saturate(rgb) * COLOUR_STEPS);
    return parts.r | (parts.g << 10u) | (parts.b << 20u);
}

@fragment
fn march(@builtin(position) pixel: vec4f) -> @location(0) u32 {
    let from_middle = pixel.xy / view.side - 0.5;
    let middle = vec3f(view.right.w, view.down.w, view.forward.w);
    let origin = middle + from_middle.x * view.right.xyz + from_middle.y * view.down.xyz;
    let direction = select(view.forward.xyz, vec3f(MIN_DIRECTION), abs(view.forward.xyz) < vec3f(MIN_DIRECTION));
    let crossing = cross_volume(origin, direction);
    // Each ray starts a pseudo-random part of a step late, which turns rings into grain.
    let jitter = fract(52.98 * fract(dot(pixel.xy, vec2f(0.0671, 0.00584))));

    var light = vec3f(0.0);
    // The share of the light from this depth that gets through what lies in front of it.
    var transmittance = 1.0;
    let start = crossing.enters + jitter / STEPS;
    for (var depth = start; depth < crossing.leaves && transmittance > MIN_TRANSMITTANCE; depth += 1.0 / STEPS) {
        let position = (origin + depth * direction).zyx;
        var colour = tissue_colour(position);
        var visibility = transmittance;
        let id = label_at(position);
        if id != 0u && view.label_opacity > 0.0 {
            let label = textureLoad(colour_table, vec2u(id - 1u, LABEL_COLOURS_ROW), 0);
            colour = vec4f(label.rgb, LABEL_DENSITY * view.label_opacity);
            // A label shows through the tissue in front of it: that tissue is dimmed, and hides less.
            light *= 1.0 - 0.5 * colour.a * sqrt(transmittance);
            visibility = sqrt(transmittance);
        }
        // What is farther away is darker, which gives a sense of depth.
        let brightness = 0.85 - 0.6 * depth;
        light += visibility * colour.a * colour.rgb * brightness;
        transmittance *= 1.0 - colour.a;
    }
    return packed_colour(light);
}
