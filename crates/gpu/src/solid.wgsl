// A volume, by marching a parallel ray for each pixel from front to back. The result is a picture of packed colours.

struct Look {
    // In shares of the volume's sides: the pixel's right and down, and where rays go. Each spans the whole picture.
    // Their fourth parts are the point in its middle.
    right: vec4f,
    down: vec4f,
    forward: vec4f,
    // The window's ends as shares of the voxels' range, the labels' opacity, and the picture's side.
    settings: vec4f,
}

const STEPS = 160.0;
const COLOUR_STEPS = 1020.0;

// How much of the light one step through the brightest voxels takes.
const DENSITY = 0.09;

@group(0) @binding(0) var<uniform> look: Look;
// An intensity and a label for each voxel, with z across.
@group(0) @binding(1) var voxels: texture_3d<f32>;
@group(0) @binding(2) var smoothly: sampler;
@group(0) @binding(3) var colours: texture_2d<f32>;

@vertex
fn cover(@builtin(vertex_index) corner: u32) -> @builtin(position) vec4f {
    return vec4f(f32(corner & 1u) * 4.0 - 1.0, f32(corner >> 1u) * 4.0 - 1.0, 0.0, 1.0);
}

@fragment
fn march(@builtin(position) pixel: vec4f) -> @location(0) u32 {
    let across = pixel.xy / look.settings.w - 0.5;
    let middle = vec3f(look.right.w, look.down.w, look.forward.w) + across.x * look.right.xyz + across.y * look.down.xyz;
    let forward = select(look.forward.xyz, vec3f(1e-6), abs(look.forward.xyz) < vec3f(1e-6));
    let nearer = min(-middle / forward, (1.0 - middle) / forward);
    let farther = max(-middle / forward, (1.0 - middle) / forward);
    let last = min(farther.x, min(farther.y, farther.z));
    // Each ray starts a little apart from its neighbours, which turns rings into grain.
    let jitter = fract(52.98 * fract(dot(pixel.xy, vec2f(0.0671, 0.00584))));

    var light = vec3f(0.0);
    var clear = 1.0;
    for (var t = max(nearer.x, max(nearer.y, nearer.z)) + jitter / STEPS; t < last && clear > 0.02; t += 1.0 / STEPS) {
        let place = (middle + t * forward).zyx;
        let level = saturate((textureSampleLevel(voxels, smoothly, place, 0.0).r - look.settings.x) / (look.settings.y - look.settings.x));
        var colour = vec4f(textureLoad(colours, vec2u(u32(255.0 * sqrt(level)), 0u), 0).rgb, DENSITY * level * level);
        let id = u32(255.0 * textureLoad(voxels, vec3u(min(place, vec3f(0.9999)) * vec3f(textureDimensions(voxels))), 0).g + 0.5);
        // Labels show through the tissue in front of them.
        var shown = clear;
        if id != 0u {
            let label = textureLoad(colours, vec2u(id - 1u, 1u), 0);
            let weight = label.a * look.settings.z;
            if weight > 0.0 {
                colour = vec4f(label.rgb, 0.6 * weight);
                light *= 1.0 - 0.5 * colour.a * sqrt(clear);
                shown = sqrt(clear);
            }
        }
        light += shown * colour.a * colour.rgb * (0.85 - 0.6 * t);
        clear *= 1.0 - colour.a;
    }
    let parts = vec3u(saturate(light) * COLOUR_STEPS);
    return parts.r | (parts.g << 10u) | (parts.b << 20u);
}
