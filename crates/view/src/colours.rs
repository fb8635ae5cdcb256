//! Colour maps, and the colours of labels.

pub type Rgba = [u8; 4];

/// Grey comes first, and is the default.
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
const BINARY_LABEL: Rgba = [88, 166, 255, 255];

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

/// The colours of ids 1 to 255, and last that of a binary mask.
pub fn label_colours() -> [Rgba; 256] {
    std::array::from_fn(|index| if index == 255 { BINARY_LABEL } else { label_colour(index as u32 + 1) })
}

/// RGBA pixels of a store's thumbnails: the labels over the grey image. Either may be empty.
pub fn thumbnail_pixels(image: &[u8], labels: &[u8]) -> Vec<u8> {
    let pixel = |n: usize| {
        let grey = image.get(n).copied().unwrap_or(0);
        let label = labels.get(n).filter(|&&id| id != 0).map(|&id| label_colour(id.into()));
        let [r, g, b, _] = label.map_or([grey; 4], |colour| colour.map(|part| part.midpoint(part.midpoint(grey))));
        [r, g, b, 255]
    };
    (0..image.len().max(labels.len())).flat_map(pixel).collect()
}
