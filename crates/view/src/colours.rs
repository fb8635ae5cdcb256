//! The colour maps of images, and the colours of labels.

use colorous::Gradient;

pub type Rgba = [u8; 4];

/// A way to turn an image's values into colours.
pub struct ColourMap {
    /// The name in the menu and in links.
    pub name: &'static str,
    /// Plain grey levels have no gradient.
    gradient: Option<Gradient>,
}

/// Elsewhere a colour map is known by its index here. An image starts with the first.
pub const COLOUR_MAPS: [ColourMap; 6] = [
    ColourMap { name: "grey", gradient: None },
    ColourMap { name: "viridis", gradient: Some(colorous::VIRIDIS) },
    ColourMap { name: "magma", gradient: Some(colorous::MAGMA) },
    ColourMap { name: "inferno", gradient: Some(colorous::INFERNO) },
    ColourMap { name: "cividis", gradient: Some(colorous::CIVIDIS) },
    ColourMap { name: "turbo", gradient: Some(colorous::TURBO) },
];

/// The index of the colour map that depths and features start with.
pub const DEPTH_COLOUR_MAP: usize = 1;

/// Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
const FIRST_LABEL_COLOURS: [[u8; 3]; 7] =
    [[230, 159, 0], [86, 180, 233], [0, 158, 115], [240, 228, 66], [204, 121, 167], [213, 94, 0], [0, 114, 178]];

/// Labels have this many colours, and higher ids use them again.
const LABEL_COLOUR_COUNT: u32 = 255;

/// The golden angle as a fraction of a circle. Steps of this size round the hues keep neighbouring ids far apart.
const GOLDEN_ANGLE: f64 = 0.381_966;

/// The colour of a mask that no longer tells classes apart. It is also the colour of the patch's box.
pub const BINARY_LABEL: Rgba = [88, 166, 255, 255];

/// The colour of each of the 256 levels of a colour map.
pub fn colour_map(index: usize) -> [Rgba; 256] {
    std::array::from_fn(|level| match COLOUR_MAPS[index].gradient {
        Some(gradient) => opaque(gradient.eval_rational(level, 256).into_array()),
        None => opaque([level as u8; 3]),
    })
}

/// The colour of a label id other than 0.
pub fn label_colour(id: u32) -> Rgba {
    let index = label_colour_index(id);
    match FIRST_LABEL_COLOURS.get(index) {
        Some(&colour) => opaque(colour),
        None => opaque(colorous::SINEBOW.eval_continuous((index as f64 * GOLDEN_ANGLE).fract()).into_array()),
    }
}

/// The table that labels are drawn with: the colours of ids 1 to 255, and last that of a binary mask.
pub fn label_colours() -> [Rgba; 256] {
    let mut colours = [BINARY_LABEL; 256];
    for id in 1..=LABEL_COLOUR_COUNT {
        colours[label_colour_index(id)] = label_colour(id);
    }
    colours
}

/// A colour map as a CSS gradient, from left to right.
pub fn gradient(index: usize) -> String {
    // Every 17th level gives 16 stops, among them the first and the last.
    let stops =
        colour_map(index).into_iter().step_by(17).map(|[red, green, blue, _]| format!("rgb({red} {green} {blue})"));
    format!("linear-gradient(to right, {})", Vec::from_iter(stops).join(", "))
}

/// The shades from black to `colour` as a CSS gradient, from left to right.
pub fn shades_of(colour: [u8; 3]) -> String {
    format!("linear-gradient(to right, #000, #{})", hexadecimal(colour))
}

/// A colour as six hexadecimal digits.
pub fn hexadecimal([red, green, blue]: [u8; 3]) -> String {
    format!("{red:02x}{green:02x}{blue:02x}")
}

/// Reads six hexadecimal digits, with or without a `#`.
pub fn from_hexadecimal(text: &str) -> Option<[u8; 3]> {
    let digits = text.trim_start_matches('#');
    let [_, red, green, blue] = u32::from_str_radix(digits, 16).ok()?.to_be_bytes();
    if digits.len() == 6 { Some([red, green, blue]) } else { None }
}

fn label_colour_index(id: u32) -> usize {
    (id.wrapping_sub(1) % LABEL_COLOUR_COUNT) as usize
}

fn opaque([red, green, blue]: [u8; 3]) -> Rgba {
    [red, green, blue, 255]
}
