//! Collation: putting several examples together as one batch.
//!
//! Each output has a [`Collation`] rule, which stacks, concatenates, pads or mixes it. [`Batch::collate`] applies the rules
//! that examples carry with them, and a [`Collator`] finds the rules for examples that a user's code has changed.

mod array;
mod batch;
mod beta;
mod collator;
mod mixing;
mod padding;
mod rule;
pub(crate) mod tokens;

pub use array::{BorrowedArray, ExampleArray};
pub use batch::{Batch, RowWarning};
pub use collator::{BorrowedExample, Collator};
pub(crate) use mixing::{MIX_KEY, MixMethod, MixRole, MixRule, MixedAxis, Mixing};
pub(crate) use padding::{Padding, Side};
pub(crate) use rule::Collation;
