//! The demos' only source of randomness. Each number is a hash of coordinates and a seed, so it does not depend on the
//! order in which pixels are made, or on the thread that makes them.

use glam::{Vec3, vec3};

/// This is added to every coordinate to make it positive. A cast to an integer then rounds down, which avoids calling
/// the C library's `floor`.
const POSITIVE_OFFSET: f32 = 4096.0;

/// A pseudo-random number from −1 to 1 that is fixed by its arguments.
pub(crate) fn white_noise(x: i32, y: i32, z: i32, seed: u32) -> f32 {
    // The multipliers are arbitrary large odd numbers, which spread each input over all the bits.
    let hash = (x as u32).wrapping_mul(0x9e37_79b1)
        ^ (y as u32).wrapping_mul(0x85eb_ca77)
        ^ (z as u32).wrapping_mul(0xc2b2_ae3d)
        ^ seed.wrapping_mul(0x27d4_eb2f);
    let hash = (hash ^ (hash >> 15)).wrapping_mul(0x2c1b_3c6d);
    let hash = (hash ^ (hash >> 13)).wrapping_mul(0x297a_2d39);
    let top_24_bits = hash >> 8;
    top_24_bits as f32 / (1 << 23) as f32 - 1.0
}

/// Three independent numbers from −1 to 1 that are fixed by the arguments.
pub(crate) fn white_noise_vector(x: i32, y: i32, seed: u32) -> Vec3 {
    vec3(white_noise(x, y, 0, seed), white_noise(x, y, 1, seed), white_noise(x, y, 2, seed))
}

/// A number from −1 to 1 that varies smoothly with `point`, in features about one unit across. This is value noise:
/// white noise at the corners of each unit cell, blended within the cell.
pub(crate) fn smooth_noise(point: Vec3, seed: u32) -> f32 {
    let point = point + POSITIVE_OFFSET;
    let cell = point.as_ivec3();
    let within = point - cell.as_vec3();
    // The smoothstep curve is flat at both ends, so no crease shows between cells.
    let blend = within * within * (3.0 - 2.0 * within);

    let corner = |x, y, z| white_noise(cell.x + x, cell.y + y, cell.z + z, seed);
    let edge = |y, z| mix(corner(0, y, z), corner(1, y, z), blend.x);
    let face = |z| mix(edge(0, z), edge(1, z), blend.y);
    mix(face(0), face(1), blend.z)
}

fn mix(from: f32, to: f32, fraction: f32) -> f32 {
    from + (to - from) * fraction
}
