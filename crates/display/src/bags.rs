//! Finds the fields of a dataset that make a *bag*: a feature vector for each tile of a microscope slide, and the
//! tiles' coordinates. The fields are recognised by their names, such as `features` and `coords`.

use patchlens_dataset::{Role, Schema};

/// The names of the fields of one bag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BagFields<'a> {
    pub coordinates: &'a str,
    pub features: Option<&'a str>,
}

/// Each field of coordinates, with the field of features whose name ends in the same number, if there is one.
pub fn bags(schema: &Schema) -> Vec<BagFields<'_>> {
    let arrays = schema.fields.iter().filter(|(_, meaning)| meaning.role == Role::Array);
    pair_by_name(&Vec::from_iter(arrays.map(|(name, _)| name.as_str())))
}

fn pair_by_name<'a>(names: &[&'a str]) -> Vec<BagFields<'a>> {
    let starts_with = |name: &str, start: &str| name.to_lowercase().starts_with(start);
    let is_features = |name: &str| starts_with(name, "fea") || starts_with(name, "emb");
    let mut bags = Vec::new();
    for &coordinates in names {
        if starts_with(coordinates, "coord") {
            let is_partner = |name: &&str| is_features(name) && from_first_digit(name) == from_first_digit(coordinates);
            bags.push(BagFields { coordinates, features: names.iter().copied().find(is_partner) });
        }
    }
    bags
}

fn from_first_digit(name: &str) -> &str {
    name.trim_start_matches(|letter: char| !letter.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn coordinates_find_the_features_with_their_number() {
        let bags = pair_by_name(&["Features_20", "coords_5", "coords_20", "label"]);
        let expected = [
            BagFields { coordinates: "coords_5", features: None },
            BagFields { coordinates: "coords_20", features: Some("Features_20") },
        ];
        assert_eq!(bags, expected);
    }
}
