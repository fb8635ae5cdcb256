//! The names of a volume that is kept as a pair of files: `a.hdr` for the header, and `a.img` for the voxels. Either
//! may be gzipped, as `a.img.gz`.

/// The name or the key of one file of a pair.
#[derive(Clone, Copy)]
pub struct PairName<'a> {
    /// What both files' names start with, which is all that precedes the dot of `.hdr` or `.img`.
    stem: &'a str,
    pub is_header: bool,
    is_gzipped: bool,
    is_upper_case: bool,
}

impl<'a> PairName<'a> {
    /// `None` unless `name` has one of the extensions of a pair.
    pub fn parse(name: &'a str) -> Option<Self> {
        let (rest, last) = name.rsplit_once('.')?;
        let is_gzipped = last.eq_ignore_ascii_case("gz");
        let (stem, extension) = if is_gzipped { rest.rsplit_once('.')? } else { (rest, last) };
        let is_header = extension.eq_ignore_ascii_case("hdr");
        if !is_header && !extension.eq_ignore_ascii_case("img") {
            return None;
        }
        Some(Self { stem, is_header, is_gzipped, is_upper_case: extension.starts_with(char::is_uppercase) })
    }

    /// Whether the two names are those of a header and its voxels, in either order.
    pub fn are_partners(name: &str, other: &str) -> bool {
        PairName::parse(name).is_some_and(|name| name.partners().iter().any(|partner| partner == other))
    }

    /// The names that the other file may have. Those that are most like this one come first.
    pub fn partners(self) -> Vec<String> {
        let extension = if self.is_header { "img" } else { "hdr" };
        let mut names = Vec::new();
        for is_upper_case in [self.is_upper_case, !self.is_upper_case] {
            let extension = if is_upper_case { extension.to_uppercase() } else { extension.to_owned() };
            let plain = format!("{}.{extension}", self.stem);
            let gzipped = format!("{plain}.gz");
            names.extend(if self.is_gzipped { [gzipped, plain] } else { [plain, gzipped] });
        }
        names
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_partner_that_is_named_alike_comes_first() {
        let partners = |name| PairName::parse(name).map(PairName::partners);
        assert_eq!(partners("d/a.1.hdr").unwrap(), ["d/a.1.img", "d/a.1.img.gz", "d/a.1.IMG", "d/a.1.IMG.gz"]);
        assert_eq!(partners("A.IMG.gz").unwrap(), ["A.HDR.gz", "A.HDR", "A.hdr.gz", "A.hdr"]);
        assert_eq!(["a.nii.gz", "img.gz", "hdr"].map(partners), [None, None, None]);
    }
}
