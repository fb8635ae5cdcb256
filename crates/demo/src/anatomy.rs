//! A model of a knee, which says what tissue lies at any point. `scanner` samples it to make the knee demos. It has the
//! contrast of a fat-suppressed MRI scan: dark bone and bright cartilage.
//!
//! Each part is a signed distance, as `distance` explains, and parts are painted over one another from the skin
//! inwards. Lengths are millimetres from the middle of the joint. x runs to the back, y to the foot, and z to the outer
//! side. The numbers are the positions, sizes and brightnesses of a drawing, not measurements.

use glam::{Vec3, Vec3Swizzles, vec2, vec3};

use crate::distance::{bell, capsule, ellipse, ellipsoid, smooth_difference, smooth_union};
use crate::noise::{smooth_noise, white_noise};

/// How far each condyle, one of the two rounded ends of the femur, is from the middle.
const CONDYLE_Z: f32 = 20.0;

/// The width of the band across which one tissue blends into the next, as it does within a voxel.
const EDGE_MM: f32 = 0.9;

/// Nothing of the joint lies farther than this from a bone.
const JOINT_REACH_MM: f32 = 16.0;

/// A tissue that the mask labels. Its number is its channel, and `knee.toml` names the channels in this order.
#[derive(Clone, Copy)]
pub(crate) enum Class {
    FemoralCartilage,
    MedialTibialCartilage,
    LateralTibialCartilage,
    PatellarCartilage,
    LateralMeniscus,
    MedialMeniscus,
}

impl Class {
    pub(crate) const COUNT: usize = 6;
}

/// One subject's knee at one visit.
pub(crate) struct Knee {
    seed: u32,
    /// The thickness of the cartilage.
    cartilage_mm: f32,
    /// The thickness of the fat under the skin.
    fat_mm: f32,
    /// The thickness of the fluid around the cartilage.
    fluid_mm: f32,
}

/// What a scan finds at one point.
#[derive(Default)]
pub(crate) struct Tissue {
    /// The brightness, from 0 to 1.
    pub(crate) signal: f32,
    pub(crate) class: Option<Class>,
}

impl Tissue {
    /// Paints a part over what is there, blending across its edge. `distance` is the point's signed distance from the
    /// part. `signal` is called only if the part is near enough to show, because textures are costly.
    fn paint(&mut self, distance: f32, class: Option<Class>, signal: impl FnOnce() -> f32) {
        if distance < EDGE_MM / 2.0 {
            let coverage = (0.5 - distance / EDGE_MM).min(1.0);
            self.signal += (signal() - self.signal) * coverage;
            if distance < 0.0 {
                self.class = class;
            }
        }
    }
}

/// The signed distances of one point from the bones that bear cartilage.
struct Bones {
    femur: f32,
    tibia: f32,
    patella: f32,
}

/// The signed distances of one point from each layer of cartilage. A layer includes the bone under it, which is painted
/// over it afterwards.
struct Cartilage {
    femoral: f32,
    tibial: f32,
    patellar: f32,
}

impl Knee {
    /// Subjects differ a little in build. From one visit to the next the cartilage thins, and the joint holds more
    /// fluid.
    pub(crate) fn new(subject: u32, visit: u32) -> Self {
        let variation = |n: i32| white_noise(n, 7, 7, subject);
        let wear = visit as f32;
        Self {
            seed: subject,
            cartilage_mm: 2.7 + 0.3 * variation(0) - 0.35 * wear,
            fat_mm: 6.0 + 2.0 * variation(1),
            fluid_mm: 0.9 + 0.6 * wear,
        }
    }

    pub(crate) fn tissue_at(&self, point: Vec3) -> Tissue {
        // Everything is bent by a little smooth noise, so that no shape looks geometric.
        let warp = smooth_noise(point / 19.0, self.seed);
        let kneecap_bulge = 7.0 * bell((point.y + 24.0) / 30.0);
        let leg = ellipse(point.x - 4.0 + kneecap_bulge * 0.8, point.z, 49.0 + kneecap_bulge * 0.7, 54.0);
        let skin = leg + 1.2 * warp;

        let mut tissue = Tissue::default();
        if skin < EDGE_MM / 2.0 {
            let warped = point + vec3(0.9, 0.5, 0.7) * warp;
            self.paint_skin_and_fat(&mut tissue, warped, skin);
            self.paint_muscles(&mut tissue, warped, skin);
            paint_vessels(&mut tissue, warped);
            self.paint_joint(&mut tissue, warped);
        }
        tissue
    }

    /// Smooth noise with features of `size` along each axis. Each `layer` is a different pattern.
    fn texture(&self, point: Vec3, size: Vec3, layer: u32) -> f32 {
        smooth_noise(point / size, self.seed + 1000 * layer)
    }

    fn paint_skin_and_fat(&self, tissue: &mut Tissue, point: Vec3, skin: f32) {
        tissue.paint(skin, None, || 0.42);
        tissue.paint(skin + 1.3, None, || {
            // Thin bright walls divide the fat into lobes.
            let wall = (1.0 - 9.0 * self.texture(point, vec3(5.0, 9.0, 6.0), 1).abs()).max(0.0);
            0.13 + 0.09 * wall
        });
    }

    fn paint_muscles(&self, tissue: &mut Tissue, point: Vec3, skin: f32) {
        let muscles = [
            // The calf.
            ellipsoid(point - vec3(39.0, 44.0, -19.0), vec3(17.0, 72.0, 21.0)),
            ellipsoid(point - vec3(38.0, 44.0, 20.0), vec3(16.0, 70.0, 19.0)),
            ellipsoid(point - vec3(24.0, 52.0, 0.0), vec3(9.0, 30.0, 26.0)),
            // The back of the thigh.
            ellipsoid(point - vec3(34.0, -68.0, -17.0), vec3(19.0, 46.0, 19.0)),
            ellipsoid(point - vec3(33.0, -70.0, 22.0), vec3(19.0, 46.0, 19.0)),
            // The front of the thigh.
            ellipsoid(point - vec3(-14.0, -72.0, -30.0), vec3(21.0, 38.0, 13.0)),
            ellipsoid(point - vec3(-12.0, -82.0, 31.0), vec3(19.0, 34.0, 11.0)),
            // The shin.
            ellipsoid(point - vec3(-12.0, 66.0, 30.0), vec3(15.0, 34.0, 12.0)),
        ];
        let under_the_fat = skin + self.fat_mm;
        for muscle in muscles {
            // A muscle is a dark sheath with slanting fibres inside it.
            let sheath = muscle.max(under_the_fat);
            tissue.paint(sheath, None, || 0.2);
            tissue.paint(sheath + 0.9, None, || {
                let fibres = self.texture(point + vec3(0.22 * point.y, 0.0, 0.0), vec3(1.5, 17.0, 2.4), 2);
                0.4 + 0.035 * fibres - 0.3 * (fibres - 0.55).max(0.0)
            });
        }
    }

    fn paint_joint(&self, tissue: &mut Tissue, point: Vec3) {
        let bones = Bones { femur: femur(point), tibia: tibia(point), patella: patella(point) };
        let any_bone = bones.femur.min(bones.tibia).min(bones.patella).min(fibula(point));
        if any_bone > JOINT_REACH_MM {
            return;
        }
        let cartilage = self.cartilage(point, &bones);
        tissue.paint(self.fluid(point, &cartilage), None, || 0.97);
        tissue.paint(ligaments(point), None, || 0.07 + 0.03 * self.texture(point, vec3(1.0, 9.0, 2.0), 4));
        self.paint_menisci(tissue, point, &cartilage);
        self.paint_cartilage(tissue, point, &cartilage, &bones);
        self.paint_bone(tissue, point, any_bone);
    }

    fn cartilage(&self, point: Vec3, bones: &Bones) -> Cartilage {
        // A layer tapers to nothing at the edge of its joint surface. An inset is how far inside that edge a point is.
        let thickness = |inset: f32| self.cartilage_mm * (inset / 5.0).clamp(-1.0, 1.0);
        let side = from_nearer_condyle(point);
        let into_notch = (9.0 - point.z.abs()).min(point.x + 8.0);
        let femoral_inset = (point.y + 36.0 - 0.33 * point.x).min(34.0 - point.z.abs()).min(-into_notch);
        let tibial_inset = (-ellipse(side.x - 2.0, side.z, 22.0, 15.5)).min(13.0 - point.y);
        let patellar_inset = (point.x + 38.0).min(16.0 - (point.y + 35.0).abs()) * 1.4;
        Cartilage {
            femoral: bones.femur - thickness(femoral_inset),
            tibial: bones.tibia - thickness(tibial_inset),
            patellar: bones.patella - 1.35 * thickness(patellar_inset),
        }
    }

    /// The joint's fluid: a film wherever the femur's cartilage is near another, and a pouch above the patella.
    fn fluid(&self, point: Vec3, cartilage: &Cartilage) -> f32 {
        let facing_femur = cartilage.tibial.min(cartilage.patellar);
        let unevenness = 1.2 * self.texture(point, Vec3::splat(7.0), 3);
        let any_cartilage = smooth_union(cartilage.femoral, facing_femur, 5.0) + unevenness;
        let near_both = cartilage.femoral.max(facing_femur) - 5.0;
        let film = (any_cartilage - self.fluid_mm).max(near_both);

        let pouch_centre = vec3(-25.0 - 0.12 * (point.y + 62.0), -62.0, 4.0);
        let pouch = ellipsoid(point - pouch_centre, vec3(0.6 + 1.3 * self.fluid_mm, 13.0, 19.0));
        film.min(pouch)
    }

    /// A meniscus is a ring that fills the wedge between the femoral and tibial cartilage, open towards the middle.
    fn paint_menisci(&self, tissue: &mut Tissue, point: Vec3, cartilage: &Cartilage) {
        let side = from_nearer_condyle(point);
        let from_midline = ellipse(side.x - 2.0, side.z, 16.5, 11.5);
        let open_ring = (from_midline.abs() - 5.2).max(-9.0 - side.z);
        let clear_of_cartilage = 0.35 - cartilage.femoral.min(cartilage.tibial);
        let under_sloping_top = from_midline.mul_add(-0.55, -3.0) - point.y;
        let above_base = point.y - 5.0;
        let meniscus = open_ring.max(clear_of_cartilage).max(under_sloping_top).max(above_base);

        let class = if is_lateral(point) { Class::LateralMeniscus } else { Class::MedialMeniscus };
        tissue.paint(meniscus, Some(class), || 0.16 + 0.04 * self.texture(point, Vec3::splat(3.0), 5));
    }

    fn paint_cartilage(&self, tissue: &mut Tissue, point: Vec3, cartilage: &Cartilage, bones: &Bones) {
        // Cartilage is brighter the farther it is from its bone.
        let signal = |bone: f32| 0.56 + 0.055 * bone.max(0.0) + 0.04 * self.texture(point, Vec3::splat(3.0), 6);
        let tibial_class = if is_lateral(point) { Class::LateralTibialCartilage } else { Class::MedialTibialCartilage };
        tissue.paint(cartilage.tibial, Some(tibial_class), || signal(bones.tibia));
        tissue.paint(cartilage.patellar, Some(Class::PatellarCartilage), || signal(bones.patella));
        tissue.paint(cartilage.femoral, Some(Class::FemoralCartilage), || signal(bones.femur));
    }

    /// A bone is a nearly black shell, the cortex, around grainy marrow. The cortex thickens away from the joint.
    fn paint_bone(&self, tissue: &mut Tissue, point: Vec3, bone: f32) {
        tissue.paint(bone, None, || 0.025);
        let cortex_mm = 1.0 + 0.07 * ((point.y + 8.0).abs() - 36.0).max(0.0);
        tissue.paint(bone + cortex_mm, None, || {
            let grain = self.texture(point, vec3(1.1, 1.9, 1.5), 7);
            let patches = self.texture(point, Vec3::splat(9.0), 8);
            0.115 + 0.04 * grain + 0.02 * patches
        });
    }
}

/// Three blood vessels run along the leg, and bow backwards around the joint.
fn paint_vessels(tissue: &mut Tissue, point: Vec3) {
    let vessel = |x: f32, z: f32, radius: f32| {
        let from_axis = vec2(point.x - x - 4.0 * bell(point.y / 35.0), point.z - z - 0.04 * point.y);
        from_axis.length() - radius
    };
    for distance in [vessel(25.0, 1.0, 2.8), vessel(31.0, 4.0, 3.2), vessel(20.0, -47.0, 1.8)] {
        tissue.paint(distance, None, || 0.72);
    }
}

/// Whether a point is in the outer half of the knee, rather than the medial half that faces the other leg.
fn is_lateral(point: Vec3) -> bool {
    point.z > 0.0
}

/// The point with z measured outwards from the nearer condyle, so that one shape makes both halves of the knee.
fn from_nearer_condyle(point: Vec3) -> Vec3 {
    vec3(point.x, point.y, point.z.abs() - CONDYLE_Z)
}

/// The thigh bone: a shaft that flares into two condyles, with a notch between them.
fn femur(point: Vec3) -> f32 {
    let side = from_nearer_condyle(point);
    let condyle_front = ellipsoid(side - vec3(-4.0, -23.0, -2.0), vec3(23.5, 21.5, 16.0));
    let condyle_back = ellipsoid(side - vec3(13.0, -20.0, 1.0), vec3(18.0, 17.5, 13.0));
    let condyles = smooth_union(condyle_front, condyle_back, 5.0);
    let flare = 11.0 * bell((point.y + 30.0) / 26.0);
    let shaft = ellipse(point.x + 3.0, point.z, 14.0 + 0.45 * flare, 17.0 + 1.5 * flare).max(point.y + 20.0);
    let notch = ellipsoid(point - vec3(19.0, -10.0, 0.0), vec3(24.0, 21.0, 8.0));
    smooth_difference(smooth_union(condyles, shaft, 7.0), notch, 3.0)
}

/// The shin bone: a shaft that flares into a plateau, which has a dish under each condyle and a spine between them.
fn tibia(point: Vec3) -> f32 {
    let flare = bell((point.y - 10.0) / 25.0);
    let shaft = ellipse(point.x + 6.0 - 8.0 * flare, point.z, 14.0 + 11.5 * flare, 15.0 + 22.0 * flare);
    let spine = 4.5 * bell(point.z / 5.5) * bell((point.x - 3.0) / 10.0);
    let dish = 1.2 * bell(from_nearer_condyle(point).xz().length() / 13.0);
    let above_plateau = point.y - 2.4 + spine - dish;
    smooth_difference(shaft, above_plateau, 5.0)
}

/// The kneecap.
fn patella(point: Vec3) -> f32 {
    ellipsoid(point - vec3(-38.5, -34.0, 7.0), vec3(8.5, 20.0, 24.0))
}

/// The thin bone on the outer side of the shin.
fn fibula(point: Vec3) -> f32 {
    let head = ellipsoid(point - vec3(20.0, 34.0, 33.0), vec3(9.0, 10.0, 8.0));
    let shaft = capsule(point, vec3(20.0, 36.0, 33.0), vec3(18.0, 100.0, 31.0), 5.5);
    smooth_union(head, shaft, 6.0)
}

/// All the ligaments and tendons together.
fn ligaments(point: Vec3) -> f32 {
    // A strap is a capsule that has been stretched sideways.
    let beside_strap = vec3(point.x, point.y, ((point.z - 5.0).abs() - 14.0).max(0.0));
    let patellar_tendon = capsule(beside_strap, vec3(-43.0, -20.0, 0.0), vec3(-24.0, 36.0, 0.0), 2.2);
    let quadriceps_tendon = capsule(beside_strap, vec3(-41.0, -52.0, 0.0), vec3(-33.0, -100.0, 0.0), 3.2);
    let anterior_cruciate = capsule(point, vec3(-9.0, 4.0, -2.0), vec3(15.0, -20.0, 5.0), 3.4);
    let posterior_cruciate = capsule(point, vec3(21.0, 12.0, -1.0), vec3(3.0, -13.0, -5.0), 3.6);
    let collaterals = capsule(from_nearer_condyle(point), vec3(6.0, -24.0, 18.5), vec3(5.0, 30.0, 16.0), 1.7);
    patellar_tendon.min(quadriceps_tendon).min(anterior_cruciate).min(posterior_cruciate).min(collaterals)
}
