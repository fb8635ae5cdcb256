//! What is wrong with a dataset: unreadable or missing fields, odd shapes, grids and values, rare classes, and leaks.
//!
//! A [`Profile`] sums up one field of one sample. It comes from a store's index, or from reading every value. If the
//! field could be read, the profile holds [`Measurements`]: its shape, its dtype, and the
//! [`Statistics`](crate::statistics::Statistics) of its values, which a [`Tally`](crate::statistics::Tally)
//! accumulates.
//!
//! [`Report::new`] then runs each check on the profiles alone. The viewer also shows some figures from the profiles as
//! columns, which [`crate::table`] calls *measures*.

mod checker;
mod checks;
mod exif;
mod label_values;
mod labels;
mod placing;
mod presence;
mod profile;
mod report;
mod scan;
mod shapes;
mod splits;
mod values;
mod world;

pub use placing::Placing;
pub use profile::{Measurements, Profile};
pub use report::{Balance, Class, Context, Finding, Report, Severity};
