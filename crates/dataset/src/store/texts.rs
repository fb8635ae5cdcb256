//! A list of strings in one allocation, which is how a segment's ids and columns are held in memory.

/// A text for each row of a segment, end to end.
pub(super) struct Texts {
    all: String,
    /// Where each row starts within `all`, and then where the last one ends.
    starts: Vec<usize>,
}

impl Texts {
    /// `None` unless every row of `bytes` is UTF-8. `starts` must be in ascending order.
    pub(super) fn new(bytes: &[u8], starts: Vec<usize>) -> Option<Self> {
        let all = str::from_utf8(bytes).ok()?;
        if !starts.iter().all(|&start| all.is_char_boundary(start)) {
            return None;
        }
        Some(Self { all: all.into(), starts })
    }

    pub(super) fn get(&self, row: usize) -> &str {
        &self.all[self.starts[row]..self.starts[row + 1]]
    }
}

/// The entries of all of a segment's samples.
pub(super) struct EntryTexts {
    pub(super) ids: Texts,
    /// The cells of each column of the segment's own schema.
    pub(super) columns: Vec<Texts>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_may_not_start_within_a_letter() {
        assert_eq!(Texts::new("éa".as_bytes(), vec![0, 2, 3]).unwrap().get(1), "a");
        assert!(Texts::new("éa".as_bytes(), vec![0, 1, 3]).is_none());
    }
}
