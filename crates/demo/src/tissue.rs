//! An endless stained section: stroma, glands and nuclei, with crowded patches that stand for tumour.

use glam::{Vec2, Vec3, vec2, vec3};

use crate::noise::{hashed, smooth};

/// In pixels at the highest magnification.
const NUCLEUS_SPACING: f32 = 13.0;

pub(crate) struct Tissue(pub(crate) u32);

impl Tissue {
    /// From 0 in normal tissue to 1 in tumour.
    pub(crate) fn crowding(&self, point: Vec2) -> f32 {
        (0.4 + 2.0 * smooth((point / 700.0).extend(0.0), self.0)).clamp(0.0, 1.0)
    }

    /// Above zero within the lumen of a gland.
    fn lumen(&self, point: Vec2) -> f32 {
        smooth((point / 90.0).extend(1.0), self.0) + 0.25 * smooth((point / 25.0).extend(2.0), self.0) - 0.45
    }

    pub(crate) fn is_nucleus(&self, point: Vec2) -> bool {
        let cell = (point / NUCLEUS_SPACING).floor();
        let random = |n: i32| hashed(cell.x as i32, cell.y as i32, n, self.0);
        let centre = (cell + 0.5 + 0.15 * vec2(random(0), random(1))) * NUCLEUS_SPACING;
        // Nuclei line the glands, and fill the tumour.
        let chance = match self.lumen(centre) {
            0.0.. => 0.0,
            -0.25.. => 0.95,
            _ => 0.15 + 0.75 * self.crowding(centre),
        };
        let offset = Vec2::from_angle(3.0 * random(2)).rotate(point - centre) * vec2(1.0, 1.35);
        0.5 + 0.5 * random(3) < chance && offset.length() < NUCLEUS_SPACING * (0.3 + 0.05 * random(4))
    }

    pub(crate) fn colour(&self, point: Vec2) -> Vec3 {
        let grain = smooth((point / 2.5).extend(3.0), self.0) + smooth((point / vec2(30.0, 6.0)).extend(4.0), self.0);
        if self.is_nucleus(point) {
            return vec3(0.33, 0.2, 0.52) + 0.05 * grain;
        }
        let stroma = vec3(0.91, 0.6, 0.74).lerp(vec3(0.74, 0.48, 0.72), self.crowding(point)) + 0.035 * grain;
        stroma.lerp(vec3(0.96, 0.94, 0.96), (12.0 * self.lumen(point)).clamp(0.0, 1.0))
    }

    /// What an encoder might say of the square of `side` at `corner`: a fixed random mix of the colours within it.
    pub(crate) fn features(&self, corner: Vec2, side: f32, count: usize) -> impl Iterator<Item = f32> + use<> {
        let point = |n: usize| corner + side * (vec2((n % 4) as f32, (n / 4) as f32) + 0.5) / 4.0;
        let colours: [Vec3; 16] = std::array::from_fn(|n| self.colour(point(n)) - 0.7);
        let (mean, crowding) = (colours.iter().sum::<Vec3>() / 16.0, self.crowding(corner + side / 2.0));
        (0..count).map(move |feature| {
            let weights = |n: i32| Vec3::from_array([0, 1, 2].map(|part| hashed(feature as i32, n, part, 7)));
            weights(0).dot(mean) * 4.0 + weights(1).dot(colours[feature % 16]) + weights(2).x * crowding
        })
    }
}
