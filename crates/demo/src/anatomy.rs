//! A knee made of signed distances, with the contrast of a fat-suppressed scan: dark bone, bright cartilage.
//!
//! Lengths are millimetres from the middle of the joint. x runs to the back, y to the foot, and z to the outer side.

use glam::{Vec3, Vec3Swizzles, vec2, vec3};

use crate::noise::{hashed, smooth};

pub(crate) const CLASSES: usize = 6;
const FEMORAL: usize = 0;
const MEDIAL_TIBIAL: usize = 1;
const LATERAL_TIBIAL: usize = 2;
const PATELLAR: usize = 3;
const LATERAL_MENISCUS: usize = 4;
const MEDIAL_MENISCUS: usize = 5;

/// How far each condyle is from the middle.
const CONDYLE_Z: f32 = 20.0;

pub(crate) struct Knee {
    seed: u32,
    cartilage_mm: f32,
    fat_mm: f32,
    fluid_mm: f32,
}

#[derive(Default)]
pub(crate) struct Tissue {
    /// From 0 to 1.
    pub(crate) signal: f32,
    pub(crate) class: Option<usize>,
}

impl Tissue {
    /// Paints over what is there, blending across the edge as a voxel does. `distance` is negative inside.
    fn paint(&mut self, distance: f32, class: Option<usize>, signal: impl FnOnce() -> f32) {
        if distance < 0.45 {
            self.signal += (signal() - self.signal) * (0.5 - distance / 0.9).min(1.0);
            if distance < 0.0 {
                self.class = class;
            }
        }
    }
}

impl Knee {
    /// Cartilage thins from one visit to the next, and the joint holds more fluid.
    pub(crate) fn new(subject: u32, visit: u32) -> Self {
        let (trait_of, wear) = (|n: i32| hashed(n, 7, 7, subject), visit as f32);
        Self {
            seed: subject,
            cartilage_mm: 2.7 + 0.3 * trait_of(0) - 0.35 * wear,
            fat_mm: 6.0 + 2.0 * trait_of(1),
            fluid_mm: 0.9 + 0.6 * wear,
        }
    }

    pub(crate) fn at(&self, point: Vec3) -> Tissue {
        let mut tissue = Tissue::default();
        let sway = smooth(point / 19.0, self.seed);
        let bulge = 7.0 * bell((point.y + 24.0) / 30.0);
        let skin = ellipse(point.x - 4.0 + bulge * 0.8, point.z, 49.0 + bulge * 0.7, 54.0) + 1.2 * sway;
        if skin < 0.45 {
            let p = point + vec3(0.9, 0.5, 0.7) * sway;
            self.paint_soft_tissue(&mut tissue, p, skin);
            self.paint_joint(&mut tissue, p);
        }
        tissue
    }

    fn texture(&self, point: Vec3, size: Vec3, layer: u32) -> f32 {
        smooth(point / size, self.seed + 1000 * layer)
    }

    fn paint_soft_tissue(&self, tissue: &mut Tissue, p: Vec3, skin: f32) {
        tissue.paint(skin, None, || 0.42);
        tissue.paint(skin + 1.3, None, || {
            let septum = (1.0 - 9.0 * self.texture(p, vec3(5.0, 9.0, 6.0), 1).abs()).max(0.0);
            0.13 + 0.09 * septum
        });
        let muscles = [
            ellipsoid(p - vec3(39.0, 44.0, -19.0), vec3(17.0, 72.0, 21.0)),
            ellipsoid(p - vec3(38.0, 44.0, 20.0), vec3(16.0, 70.0, 19.0)),
            ellipsoid(p - vec3(24.0, 52.0, 0.0), vec3(9.0, 30.0, 26.0)),
            ellipsoid(p - vec3(34.0, -68.0, -17.0), vec3(19.0, 46.0, 19.0)),
            ellipsoid(p - vec3(33.0, -70.0, 22.0), vec3(19.0, 46.0, 19.0)),
            ellipsoid(p - vec3(-14.0, -72.0, -30.0), vec3(21.0, 38.0, 13.0)),
            ellipsoid(p - vec3(-12.0, -82.0, 31.0), vec3(19.0, 34.0, 11.0)),
            ellipsoid(p - vec3(-12.0, 66.0, 30.0), vec3(15.0, 34.0, 12.0)),
        ];
        for muscle in muscles.map(|muscle| muscle.max(skin + self.fat_mm)) {
            tissue.paint(muscle, None, || 0.2);
            tissue.paint(muscle + 0.9, None, || {
                let fibres = self.texture(p + vec3(0.22 * p.y, 0.0, 0.0), vec3(1.5, 17.0, 2.4), 2);
                0.4 + 0.035 * fibres - 0.3 * (fibres - 0.55).max(0.0)
            });
        }
        let vessel = |x: f32, z: f32, radius: f32| {
            vec2(p.x - x - 4.0 * bell(p.y / 35.0), p.z - z - 0.04 * p.y).length() - radius
        };
        for vessel in [vessel(25.0, 1.0, 2.8), vessel(31.0, 4.0, 3.2), vessel(20.0, -47.0, 1.8)] {
            tissue.paint(vessel, None, || 0.72);
        }
    }

    fn paint_joint(&self, tissue: &mut Tissue, p: Vec3) {
        let side = vec3(p.x, p.y, p.z.abs() - CONDYLE_Z);
        let (femur, tibia, patella) =
            (femur(p, side), tibia(p, side), ellipsoid(p - vec3(-38.5, -34.0, 7.0), vec3(8.5, 20.0, 24.0)));
        let fibula = blend(
            ellipsoid(p - vec3(20.0, 34.0, 33.0), vec3(9.0, 10.0, 8.0)),
            capsule(p, vec3(20.0, 36.0, 33.0), vec3(18.0, 100.0, 31.0), 5.5),
            6.0,
        );
        let bone = femur.min(tibia).min(patella).min(fibula);
        if bone > 16.0 {
            return;
        }

        // Each layer of cartilage tapers to nothing at the edge of its joint surface.
        let thickness = |inset: f32| self.cartilage_mm * ((inset / 5.0).clamp(-1.0, 1.0));
        let in_notch = (9.0 - p.z.abs()).min(p.x + 8.0);
        let femoral = femur - thickness((p.y + 36.0 - 0.33 * p.x).min(34.0 - p.z.abs()).min(-in_notch));
        let tibial = tibia - thickness((-ellipse(side.x - 2.0, side.z, 22.0, 15.5)).min(13.0 - p.y));
        let patellar = patella - 1.35 * thickness((p.x + 38.0).min(16.0 - (p.y + 35.0).abs()) * 1.4);
        let gap = blend(femoral, tibial.min(patellar), 5.0) + 1.2 * self.texture(p, Vec3::splat(7.0), 3);
        let pouch =
            ellipsoid(p - vec3(-25.0 - 0.12 * (p.y + 62.0), -62.0, 4.0), vec3(0.6 + 1.3 * self.fluid_mm, 13.0, 19.0));
        let near_both = femoral.max(tibial.min(patellar)) - 5.0;
        tissue.paint((gap - self.fluid_mm).max(near_both).min(pouch), None, || 0.97);

        let strap = |from: Vec3, to: Vec3, radius: f32| {
            capsule(vec3(p.x, p.y, ((p.z - 5.0).abs() - 14.0).max(0.0)), from, to, radius)
        };
        let ligaments = [
            strap(vec3(-43.0, -20.0, 0.0), vec3(-24.0, 36.0, 0.0), 2.2),
            strap(vec3(-41.0, -52.0, 0.0), vec3(-33.0, -100.0, 0.0), 3.2),
            capsule(p, vec3(-9.0, 4.0, -2.0), vec3(15.0, -20.0, 5.0), 3.4),
            capsule(p, vec3(21.0, 12.0, -1.0), vec3(3.0, -13.0, -5.0), 3.6),
            capsule(side, vec3(6.0, -24.0, 18.5), vec3(5.0, 30.0, 16.0), 1.7),
        ];
        tissue.paint(ligaments.into_iter().fold(f32::MAX, f32::min), None, || {
            0.07 + 0.03 * self.texture(p, vec3(1.0, 9.0, 2.0), 4)
        });

        // A meniscus is a ring that fills the wedge between the two cartilages, open towards the notch.
        let ring = (ellipse(side.x - 2.0, side.z, 16.5, 11.5).abs() - 5.2).max(-9.0 - side.z);
        let meniscus = ring
            .max(0.35 - femoral.min(tibial))
            .max(ellipse(side.x - 2.0, side.z, 16.5, 11.5).mul_add(-0.55, -3.0) - p.y)
            .max(p.y - 5.0);
        let is_lateral = p.z > 0.0;
        tissue.paint(meniscus, Some(if is_lateral { LATERAL_MENISCUS } else { MEDIAL_MENISCUS }), || {
            0.16 + 0.04 * self.texture(p, Vec3::splat(3.0), 5)
        });
        let tibial_class = if is_lateral { LATERAL_TIBIAL } else { MEDIAL_TIBIAL };
        for (cartilage, bone, class) in
            [(tibial, tibia, tibial_class), (patellar, patella, PATELLAR), (femoral, femur, FEMORAL)]
        {
            tissue.paint(cartilage, Some(class), || {
                0.56 + 0.055 * bone.max(0.0) + 0.04 * self.texture(p, Vec3::splat(3.0), 6)
            });
        }

        tissue.paint(bone, None, || 0.025);
        let cortex_mm = 1.0 + 0.07 * ((p.y + 8.0).abs() - 36.0).max(0.0);
        tissue.paint(bone + cortex_mm, None, || {
            0.115 + 0.04 * self.texture(p, vec3(1.1, 1.9, 1.5), 7) + 0.02 * self.texture(p, Vec3::splat(9.0), 8)
        });
    }
}

/// `side` is the point measured from the nearer condyle.
fn femur(p: Vec3, side: Vec3) -> f32 {
    let front = ellipsoid(side - vec3(-4.0, -23.0, -2.0), vec3(23.5, 21.5, 16.0));
    let back = ellipsoid(side - vec3(13.0, -20.0, 1.0), vec3(18.0, 17.5, 13.0));
    let flare = 11.0 * bell((p.y + 30.0) / 26.0);
    let shaft = ellipse(p.x + 3.0, p.z, 14.0 + 0.45 * flare, 17.0 + 1.5 * flare).max(p.y + 20.0);
    let notch = ellipsoid(p - vec3(19.0, -10.0, 0.0), vec3(24.0, 21.0, 8.0));
    -blend(-blend(blend(front, back, 5.0), shaft, 7.0), notch, 3.0)
}

fn tibia(p: Vec3, side: Vec3) -> f32 {
    let flare = bell((p.y - 10.0) / 25.0);
    let shaft = ellipse(p.x + 6.0 - 8.0 * flare, p.z, 14.0 + 11.5 * flare, 15.0 + 22.0 * flare);
    let spine = 4.5 * bell(p.z / 5.5) * bell((p.x - 3.0) / 10.0);
    let dish = 1.2 * bell(side.xz().length() / 13.0);
    -blend(-shaft, p.y - 2.4 + spine - dish, 5.0)
}

/// 1 at 0, falling smoothly towards 0.
fn bell(t: f32) -> f32 {
    1.0 / (1.0 + t * t * (0.6 + t * t))
}

/// A union with a rounded seam about `radius` wide.
fn blend(a: f32, b: f32, radius: f32) -> f32 {
    let overlap = (radius - (a - b).abs()).max(0.0);
    a.min(b) - overlap * overlap / (4.0 * radius)
}

/// Near the surface this is close to the true distance.
fn ellipsoid(p: Vec3, radii: Vec3) -> f32 {
    let level = (p / radii).length().max(1e-3);
    (level - 1.0) * level / (p / (radii * radii)).length().max(1e-3 / radii.max_element())
}

fn ellipse(a: f32, b: f32, radius_a: f32, radius_b: f32) -> f32 {
    ellipsoid(vec3(a, b, 0.0), vec3(radius_a, radius_b, 1.0))
}

fn capsule(p: Vec3, from: Vec3, to: Vec3, radius: f32) -> f32 {
    let along = ((p - from).dot(to - from) / (to - from).length_squared()).clamp(0.0, 1.0);
    (p - from.lerp(to, along)).length() - radius
}
