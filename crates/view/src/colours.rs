//! Colour maps, and the colours of labels.

pub type Rgba = [u8; 4];

/// The colour map of depths and of features, unless another is chosen. That of anything else is the first.
pub const FOR_DEPTH: usize = 1;

pub const COLOUR_MAPS: [(&str, Option<colorous::Gradient>); 6] = [
    ("grey", None),
    ("viridis", Some(colorous::VIRIDIS)),
    ("magma", Some(colorous::MAGMA)),
    ("inferno", Some(colorous::INFERNO)),
    ("cividis", Some(colorous::CIVIDIS)),
    ("turbo", Some(colorous::TURBO)),
];

/// Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
const FIRST_LABELS: [[u8; 3]; 7] =
    [[230, 159, 0], [86, 180, 233], [0, 158, 115], [240, 228, 66], [204, 121, 167], [213, 94, 0], [0, 114, 178]];

/// For a mask that no longer tells classes apart. It is the colour of the patch box.
pub const BINARY_LABEL: Rgba = [88, 166, 255, 255];

pub fn colour_map(index: usize) -> [Rgba; 256] {
    std::array::from_fn(|level| {
        let [r, g, b] =
            COLOUR_MAPS[index].1.map_or([level as u8; 3], |gradient| gradient.eval_rational(level, 256).into_array());
        [r, g, b, 255]
    })
}

/// The colour of a label id other than 0.
pub fn label_colour(id: u32) -> Rgba {
    let index = id.wrapping_sub(1) % 255;
    // Steps of the golden angle keep neighbouring ids far apart.
    let far_apart = || colorous::SINEBOW.eval_continuous((f64::from(index) * 0.381_966).fract()).into_array();
    let [r, g, b] = FIRST_LABELS.get(index as usize).copied().unwrap_or_else(far_apart);
    [r, g, b, 255]
}

/// The colours of ids 1 to 255, and last that of a binary mask. Those of the `hidden` ids are clear.
pub fn label_colours(hidden: &[u32]) -> [Rgba; 256] {
    let mut colours =
        std::array::from_fn(|index| if index == 255 { BINARY_LABEL } else { label_colour(index as u32 + 1) });
    hidden.iter().for_each(|id| colours[(id.wrapping_sub(1) % 255) as usize] = [0; 4]);
    colours
}

/// A CSS gradient of a colour map, from left to right.
pub fn gradient(index: usize) -> String {
    let stops = colour_map(index).into_iter().step_by(17).map(|[r, g, b, _]| format!("rgb({r} {g} {b})"));
    format!("linear-gradient(to right, {})", Vec::from_iter(stops).join(", "))
}
