//! The keys with which a layout says where a field's voxels lie, or where to look that up.

use indexmap::IndexMap;
use patchlens_world::{AffineRows, unit_name};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::axes::{is_valid_spacing, spatial_rank};
use super::given_space::{GivenSpace, affine_of_numbers, parse_directions};
use super::pattern::Pattern;
use super::words::Words;
use crate::Geometry;
use crate::document::{Document, Parsed, Span, Table};

pub(super) const KEYS: &[&str] = &[
    "spacing",
    "unit",
    "origin",
    "orientation",
    "affine",
    "spacing_attributes",
    "origin_attributes",
    "orientation_attributes",
    "affine_attributes",
    "spacing_from",
];

/// What one `[fields.NAME]` says of space.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SpaceRule {
    /// The values that the layout itself gives.
    fixed: GivenSpace,
    spans: Spans,
    /// The names of attributes that may hold the spacing, each with its unit.
    spacing_attributes: IndexMap<String, String>,
    origin_attributes: Vec<String>,
    orientation_attributes: Vec<String>,
    affine_attributes: Vec<String>,
    /// Patterns for the name of a JSON file that lies beside the field's own, and has its spacing.
    pub(crate) spacing_from: Vec<Pattern>,
}

/// Where the layout gives each value, or names the attributes that hold it.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Spans {
    spacing: Span,
    origin: Span,
    orientation: Span,
    affine: Span,
}

impl SpaceRule {
    pub(super) fn parse(table: &Table, words: &Words) -> Parsed<Self> {
        let letters: Option<String> = table.get("orientation")?;
        let directions = letters.as_deref().map(parse_directions).transpose();
        let rows: Option<Vec<[f64; 4]>> = table.get("affine")?;
        let affine = rows.map(|rows| affine_of_numbers(rows.as_flattened())).transpose();
        let fixed = GivenSpace {
            spacing: table.get("spacing")?,
            unit: table.get::<String>("unit")?.map(|unit| unit_name(&unit)),
            origin: table.get("origin")?,
            directions: directions.map_err(|cause| table.error("orientation", cause))?,
            affine: affine.map_err(|cause| table.error("affine", cause))?,
        };
        if fixed.spacing.as_deref().is_some_and(|spacing| !is_valid_spacing(spacing)) {
            return Err(table.error("spacing", "`spacing` must be numbers above zero"));
        }
        if fixed.origin.iter().flatten().any(|position| !position.is_finite()) {
            return Err(table.error("origin", "`origin` must be finite numbers"));
        }
        if fixed.affine.is_some() && (fixed.spacing.is_some() || fixed.origin.is_some() || letters.is_some()) {
            let cause = "`affine` holds the spacing, the origin and the orientation; give either it or those";
            return Err(table.error("affine", cause));
        }
        let span_of = |key: &str| {
            let is_fixed = table.keys().any(|own| own.eq_ignore_ascii_case(key));
            if is_fixed { table.span_of(key) } else { table.span_of(&format!("{key}_attributes")) }
        };
        Ok(Self {
            fixed,
            spans: Spans {
                spacing: span_of("spacing"),
                origin: span_of("origin"),
                orientation: span_of("orientation"),
                affine: span_of("affine"),
            },
            spacing_attributes: table.get("spacing_attributes")?.unwrap_or_default(),
            origin_attributes: table.list("origin_attributes")?,
            orientation_attributes: table.list("orientation_attributes")?,
            affine_attributes: table.list("affine_attributes")?,
            spacing_from: Pattern::parse_list(table, "spacing_from", words)?,
        })
    }

    /// The unit of a field whose file names none. The first image's is also the one to which all fields are converted.
    pub(crate) fn unit(&self) -> Option<&str> {
        self.fixed.unit.as_deref()
    }

    /// Whether the layout itself gives the size of a voxel.
    pub(crate) fn has_spacing(&self) -> bool {
        self.fixed.spacing.is_some()
    }

    /// Whether the rule says more than the size of a voxel: where the field lies, or which way it faces.
    pub(crate) fn places_field(&self) -> bool {
        let GivenSpace { origin, directions, affine, .. } = &self.fixed;
        origin.is_some() || directions.is_some() || affine.is_some() || self.placing_attributes().next().is_some()
    }

    /// Whether the rule is meant to replace some of what a file's header says.
    pub(crate) fn overrides_header(&self) -> bool {
        self.has_spacing() || self.places_field()
    }

    fn placing_attributes(&self) -> impl Iterator<Item = &String> {
        self.origin_attributes.iter().chain(&self.orientation_attributes).chain(&self.affine_attributes)
    }

    /// The names of all the attributes that the rule looks at.
    pub(crate) fn attribute_names(&self) -> impl Iterator<Item = &String> {
        self.spacing_attributes.keys().chain(self.placing_attributes())
    }

    /// Adds to `found` the values that it lacks and `attributes` have. The error names an attribute that is malformed.
    ///
    /// A malformed spacing is passed over, since built-in layouts look for it under common names.
    pub(crate) fn read_attributes(
        &self,
        attributes: &Map<String, Value>,
        found: &mut GivenSpace,
    ) -> Result<(), String> {
        for (name, unit) in &self.spacing_attributes {
            if found.spacing.is_none()
                && let Some(sizes) = attributes.get(name).and_then(list_of_numbers)
            {
                found.spacing = Some(sizes);
                found.unit = Some(unit_name(unit)).filter(|unit| !unit.is_empty());
            }
        }
        if found.origin.is_none() {
            let origin_of =
                |value: &Value| list_of_numbers(value).ok_or("an origin is a list of finite numbers".into());
            found.origin = first_attribute(attributes, &self.origin_attributes, origin_of)?;
        }
        if found.directions.is_none() {
            let directions_of = |value: &Value| parse_directions(value.as_str().unwrap_or(&value.to_string()));
            found.directions = first_attribute(attributes, &self.orientation_attributes, directions_of)?;
        }
        if found.affine.is_none() {
            found.affine = first_attribute(attributes, &self.affine_attributes, affine_of_attribute)?;
        }
        Ok(())
    }

    /// Replaces parts of `geometry` with the layout's own values, or else with those that were `found` in attributes or
    /// a JSON file. If they do not fit the array at `location`, the error points into `layout`.
    pub(crate) fn apply(
        &self,
        found: &GivenSpace,
        geometry: &mut Geometry,
        layout: &Document,
        location: &str,
    ) -> Parsed<()> {
        let rank = spatial_rank(&geometry.axes);
        let given = self.fixed.or_else(found, rank);
        let misfit = |span: &Span, what: String| {
            let cause = format!("{what}, but {location} has {rank} spatial axes ({})", geometry.axes);
            Err(layout.error(span.clone(), cause))
        };
        if let Some(spacing) = given.spacing.as_ref().filter(|spacing| spacing.len() != rank) {
            return misfit(&self.spans.spacing, format!("`spacing` has {} numbers", spacing.len()));
        }
        if let Some(directions) = given.directions.as_ref().filter(|directions| directions.len() != rank) {
            return misfit(&self.spans.orientation, format!("`orientation` has {} letters", directions.len()));
        }
        let is_in_patient = given.affine.is_some() || given.directions.is_some() || geometry.affine.is_some();
        match given.origin.as_ref().map(Vec::len) {
            Some(count) if is_in_patient && count != 3 => {
                let cause = format!("`origin` has {count} numbers, but {location} lies in a patient; give R, A and S");
                return Err(layout.error(self.spans.origin.clone(), cause));
            }
            Some(count) if !is_in_patient && count != rank => {
                return misfit(&self.spans.origin, format!("`origin` has {count} numbers"));
            }
            _ => {}
        }
        let is_usable = given.apply_to(geometry);
        if !is_usable {
            let cause = format!("the affine of {location} is singular, so its voxels would have no volume");
            return Err(layout.error(self.spans.affine.clone(), cause));
        }
        Ok(())
    }
}

/// What `parse` makes of the first of the attributes called `names` that exists.
fn first_attribute<T>(
    attributes: &Map<String, Value>,
    names: &[String],
    parse: impl Fn(&Value) -> Result<T, String>,
) -> Result<Option<T>, String> {
    let Some((name, value)) = names.iter().find_map(|name| attributes.get_key_value(name)) else { return Ok(None) };
    parse(value).map(Some).map_err(|cause| format!("its attribute `{name}` cannot be used: {cause}"))
}

/// The attribute may have the matrix as rows, or as one list.
fn affine_of_attribute(attribute: &Value) -> Result<AffineRows, String> {
    let of_rows = || attribute.as_array()?.iter().map(list_of_numbers).collect::<Option<Vec<_>>>();
    let rows = of_rows().filter(|rows| rows.iter().all(|row| row.len() == 4));
    affine_of_numbers(&rows.map(|rows| rows.concat()).or_else(|| list_of_numbers(attribute)).unwrap_or_default())
}

pub(crate) fn list_of_numbers(value: &Value) -> Option<Vec<f64>> {
    value.as_array()?.iter().map(Value::as_f64).collect()
}
