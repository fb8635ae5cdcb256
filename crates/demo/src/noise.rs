//! Smooth pseudo-random texture.

use glam::Vec3;

/// A number from −1 to 1 that is fixed by its arguments.
pub(crate) fn hashed(x: i32, y: i32, z: i32, seed: u32) -> f32 {
    let mixed = (x as u32).wrapping_mul(0x9e37_79b1)
        ^ (y as u32).wrapping_mul(0x85eb_ca77)
        ^ (z as u32).wrapping_mul(0xc2b2_ae3d)
        ^ seed.wrapping_mul(0x27d4_eb2f);
    let mixed = (mixed ^ mixed >> 15).wrapping_mul(0x2c1b_3c6d);
    let mixed = (mixed ^ mixed >> 13).wrapping_mul(0x297a_2d39);
    (mixed >> 8) as f32 / (1 << 23) as f32 - 1.0
}

/// Value noise from −1 to 1, with features one unit across.
pub(crate) fn smooth(point: Vec3, seed: u32) -> f32 {
    // Truncating a number that has been made positive is a floor, without a call to the C library.
    let point = point + 4096.0;
    let cell = point.as_ivec3();
    let within = point - cell.as_vec3();
    let t = within * within * (3.0 - 2.0 * within);
    let mix = |a: f32, b: f32, t: f32| a + (b - a) * t;
    let row =
        |y, z| mix(hashed(cell.x, cell.y + y, cell.z + z, seed), hashed(cell.x + 1, cell.y + y, cell.z + z, seed), t.x);
    mix(mix(row(0, 0), row(1, 0), t.y), mix(row(0, 1), row(1, 1), t.y), t.z)
}
