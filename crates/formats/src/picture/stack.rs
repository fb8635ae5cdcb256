//! The axes that a TIFF file's pages stand for, from what ImageJ, OME or tifffile put in its description.

use super::Decoded;

/// The letter and length of each axis that is longer than 1, the outermost first. `samples` are those of a pixel.
pub(super) fn axes(description: &str, pages: u64, samples: u64) -> Decoded<Vec<(char, u64)>> {
    let after = |key: &str| description.split_once(key).map(|(_, rest)| rest);
    let number = |key: &str| {
        after(key)
            .and_then(|rest| rest.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok())
            .unwrap_or(1)
    };
    let mut axes: Vec<(char, u64)> = if description.starts_with("ImageJ=") {
        let named =
            [('t', "\nframes="), ('z', "\nslices="), ('c', "\nchannels=")].map(|(letter, key)| (letter, number(key)));
        if named.iter().all(|(_, len)| *len == 1) { vec![('z', number("\nimages="))] } else { named.into() }
    } else if let Some(order) = after("DimensionOrder=\"XY").and_then(|rest| rest.get(..3)) {
        let len = |letter: char| number(&format!(" Size{letter}=\"")) / if letter == 'C' { samples } else { 1 };
        order
            .chars()
            .rev()
            .filter(|letter| "ZCT".contains(*letter))
            .map(|letter| (letter.to_ascii_lowercase(), len(letter)))
            .collect()
    } else {
        let shape = serde_json::from_str::<serde_json::Value>(description)
            .ok()
            .and_then(|json| json["shape"].as_array().cloned());
        let long = shape.iter().flatten().filter(|len| len.as_u64() > Some(1)).count();
        if long > 3 + usize::from(samples > 1) {
            return Err("its pages stand for several axes that it does not name; save it as OME-TIFF or npy".into());
        }
        vec![('z', pages)]
    };
    axes.retain(|(_, len)| *len > 1);
    match axes.iter().try_fold(1u64, |product, (_, len)| product.checked_mul(*len)) {
        Some(product) if product == pages && (samples == 1 || axes.iter().all(|(letter, _)| *letter != 'c')) => {
            Ok(axes)
        }
        _ => Err(format!("its {pages} pages are not the stack that it describes; save it as one OME-TIFF or npy file")
            .into()),
    }
}
