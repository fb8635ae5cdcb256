//! How the pages of a TIFF file are arranged along time, depth and channel axes. For example, 120 pages may be 3 time
//! points of 40 slices. ImageJ, OME and tifffile each record this in the file's `ImageDescription` tag.

use serde_json::Value;

use crate::picture::decoder::DecodeResult;
use crate::picture::structure::StackAxis;

/// Each axis of the stack that is longer than 1, the outermost first. Fails unless the product of their lengths is
/// `page_count`.
pub(super) fn axes(description: &str, page_count: u64, samples_per_pixel: u64) -> DecodeResult<Vec<StackAxis>> {
    let mut axes = if description.starts_with("ImageJ=") {
        imagej_axes(description)
    } else if let Some(axes) = ome_axes(description, samples_per_pixel) {
        axes
    } else {
        unnamed_axes(description, page_count, samples_per_pixel)?
    };
    axes.retain(|axis| axis.len > 1);

    let described_pages = axes.iter().try_fold(1u64, |product, axis| product.checked_mul(axis.len));
    let has_channels_twice = samples_per_pixel != 1 && axes.iter().any(|axis| axis.letter == 'c');
    if described_pages != Some(page_count) || has_channels_twice {
        let cause =
            format!("its {page_count} pages are not the stack that it describes; save it as one OME-TIFF or npy file");
        return Err(cause.into());
    }
    Ok(axes)
}

/// ImageJ writes lines such as `slices=40`. For a stack with one axis it may give only the number of images.
fn imagej_axes(description: &str) -> Vec<StackAxis> {
    let axis = |letter: char, key: &str| StackAxis { letter, len: number_after(description, key).unwrap_or(1) };
    let named = vec![axis('t', "\nframes="), axis('z', "\nslices="), axis('c', "\nchannels=")];
    if named.iter().all(|axis| axis.len == 1) { vec![axis('z', "\nimages=")] } else { named }
}

/// OME's XML has attributes such as `DimensionOrder="XYZCT"`, which lists the innermost axis first, and `SizeZ="40"`.
fn ome_axes(description: &str, samples_per_pixel: u64) -> Option<Vec<StackAxis>> {
    let (_, after_xy) = description.split_once("DimensionOrder=\"XY")?;
    let mut axes = Vec::new();
    for letter in after_xy.get(..3)?.chars().rev().filter(|letter| "ZCT".contains(*letter)) {
        let mut len = number_after(description, &format!(" Size{letter}=\"")).unwrap_or(1);
        // OME counts the samples within a pixel as channels too.
        if letter == 'C' {
            len /= samples_per_pixel;
        }
        axes.push(StackAxis { letter: letter.to_ascii_lowercase(), len });
    }
    Some(axes)
}

/// Treats the pages as slices along `z`. Fails if tifffile's JSON states a shape with more axes than such a stack has.
fn unnamed_axes(description: &str, page_count: u64, samples_per_pixel: u64) -> DecodeResult<Vec<StackAxis>> {
    let json: Value = serde_json::from_str(description).unwrap_or_default();
    let lengths = json["shape"].as_array().into_iter().flatten();
    let long_axes = lengths.filter(|len| len.as_u64() > Some(1)).count();
    let explained_axes = if samples_per_pixel > 1 { "zyxc" } else { "zyx" };
    if long_axes > explained_axes.len() {
        return Err("its pages stand for several axes that it does not name; save it as OME-TIFF or npy".into());
    }
    Ok(vec![StackAxis { letter: 'z', len: page_count }])
}

/// The number that directly follows the first `key` in `text`.
fn number_after(text: &str, key: &str) -> Option<u64> {
    let (_, rest) = text.split_once(key)?;
    let digits = rest.split(|character: char| !character.is_ascii_digit()).next()?;
    digits.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn axes_text(description: &str, page_count: u64, samples_per_pixel: u64) -> Option<String> {
        let axes = axes(description, page_count, samples_per_pixel).ok()?;
        Some(axes.iter().map(|axis| format!("{}{}", axis.letter, axis.len)).collect())
    }

    #[test]
    fn each_writer_names_the_axes_in_its_own_way() {
        let ome = r#"<Pixels DimensionOrder="XYZCT" SizeC="3" SizeT="2" SizeZ="4">"#;
        assert_eq!(axes_text(ome, 24, 1).unwrap(), "t2c3z4");
        assert_eq!(axes_text(ome, 8, 3).unwrap(), "t2z4");
        assert_eq!(axes_text("ImageJ=1\nimages=6\nchannels=2\nslices=3", 6, 1).unwrap(), "z3c2");
        assert_eq!(axes_text("", 5, 1).unwrap(), "z5");
    }

    #[test]
    fn pages_that_do_not_fit_the_description_are_refused() {
        assert_eq!(axes_text("ImageJ=1\nimages=6", 5, 1), None);
        assert_eq!(axes_text(r#"{"shape": [2, 3, 8, 8]}"#, 6, 1), None);
    }
}
