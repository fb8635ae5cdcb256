//! A model of a stained section of tissue on a microscope slide, from which `slides` cuts the pathology demos.
//!
//! The section is endless. It has pink connective tissue (stroma), glands with a pale hollow (the lumen), and purple
//! nuclei. Regions with crowded nuclei represent tumour. Lengths are pixels at the highest magnification.

use glam::{Vec2, Vec3, vec2, vec3};

use crate::noise::{smooth_noise, white_noise, white_noise_vector};

/// The section is divided into squares of this side, each of which may hold one nucleus.
const NUCLEUS_SPACING: f32 = 13.0;

const NUCLEUS_COLOUR: Vec3 = vec3(0.33, 0.2, 0.52);
const NORMAL_STROMA_COLOUR: Vec3 = vec3(0.91, 0.6, 0.74);
const TUMOUR_STROMA_COLOUR: Vec3 = vec3(0.74, 0.48, 0.72);
const LUMEN_COLOUR: Vec3 = vec3(0.96, 0.94, 0.96);

/// A patch's features are made from the colours at a square grid of points, which has this many along a side.
const FEATURE_GRID_SIDE: usize = 4;
const FEATURE_GRID_POINTS: usize = FEATURE_GRID_SIDE * FEATURE_GRID_SIDE;
/// The seed of the features' weights. It is the same for all sections, as one encoder would be.
const ENCODER_SEED: u32 = 7;

/// One section. Each seed gives a different one.
pub(crate) struct Section {
    pub(crate) seed: u32,
}

impl Section {
    /// Smooth noise at a point that has been divided by the size of its features. Each `layer` is a different pattern.
    fn texture(&self, scaled_point: Vec2, layer: f32) -> f32 {
        smooth_noise(scaled_point.extend(layer), self.seed)
    }

    /// How crowded the nuclei are, from 0 in normal tissue to 1 in tumour.
    fn crowding(&self, point: Vec2) -> f32 {
        (0.4 + 2.0 * self.texture(point / 700.0, 0.0)).clamp(0.0, 1.0)
    }

    pub(crate) fn is_tumour(&self, point: Vec2) -> bool {
        self.crowding(point) > 0.5
    }

    /// A number that is above zero within the lumen of a gland, and a little below zero in the gland's wall.
    fn lumen(&self, point: Vec2) -> f32 {
        self.texture(point / 90.0, 1.0) + 0.25 * self.texture(point / 25.0, 2.0) - 0.45
    }

    /// The chance that there is a nucleus with this centre. Nuclei line the glands, and fill the tumour.
    fn chance_of_nucleus(&self, centre: Vec2) -> f32 {
        let lumen = self.lumen(centre);
        if lumen >= 0.0 {
            0.0
        } else if lumen >= -0.25 {
            0.95
        } else {
            0.15 + 0.75 * self.crowding(centre)
        }
    }

    pub(crate) fn is_nucleus(&self, point: Vec2) -> bool {
        let square = (point / NUCLEUS_SPACING).floor();
        let random = |n: i32| white_noise(square.x as i32, square.y as i32, n, self.seed);
        let centre = (square + 0.5 + 0.15 * vec2(random(0), random(1))) * NUCLEUS_SPACING;
        let has_nucleus = 0.5 + 0.5 * random(3) < self.chance_of_nucleus(centre);
        // A nucleus is an ellipse of random direction and size.
        let from_centre = Vec2::from_angle(3.0 * random(2)).rotate(point - centre) * vec2(1.0, 1.35);
        let radius = NUCLEUS_SPACING * (0.3 + 0.05 * random(4));
        has_nucleus && from_centre.length() < radius
    }

    /// The red, green and blue at a point, from 0 to 1.
    pub(crate) fn colour(&self, point: Vec2) -> Vec3 {
        let speckle = self.texture(point / 2.5, 3.0);
        let fibres = self.texture(point / vec2(30.0, 6.0), 4.0);
        let grain = speckle + fibres;
        if self.is_nucleus(point) {
            return NUCLEUS_COLOUR + 0.05 * grain;
        }
        let stroma = NORMAL_STROMA_COLOUR.lerp(TUMOUR_STROMA_COLOUR, self.crowding(point)) + 0.035 * grain;
        stroma.lerp(LUMEN_COLOUR, (12.0 * self.lumen(point)).clamp(0.0, 1.0))
    }

    /// Imitates a neural encoder's output for the square patch of `side` at `corner`: `count` features, each of which
    /// is a fixed random mix of the patch's colours and its crowding.
    pub(crate) fn features(&self, corner: Vec2, side: f32, count: usize) -> impl Iterator<Item = f32> + use<> {
        let colours: [Vec3; FEATURE_GRID_POINTS] = std::array::from_fn(|n| {
            let in_grid = vec2((n % FEATURE_GRID_SIDE) as f32, (n / FEATURE_GRID_SIDE) as f32) + 0.5;
            // Taking away a typical brightness centres the features near zero.
            self.colour(corner + side * in_grid / FEATURE_GRID_SIDE as f32) - 0.7
        });
        let mean_colour = colours.iter().sum::<Vec3>() / FEATURE_GRID_POINTS as f32;
        let crowding = self.crowding(corner + side / 2.0);
        (0..count).map(move |feature| {
            let weights = |n: i32| white_noise_vector(feature as i32, n, ENCODER_SEED);
            let one_colour = colours[feature % FEATURE_GRID_POINTS];
            weights(0).dot(mean_colour) * 4.0 + weights(1).dot(one_colour) + weights(2).x * crowding
        })
    }
}
