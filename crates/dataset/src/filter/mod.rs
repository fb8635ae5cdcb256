//! Choosing some of a dataset's samples: by [`Condition`]s on their columns, and by an [`IdList`].

mod condition;
mod id_list;
mod matcher;
mod selection;

pub use condition::{Comparison, Condition};
pub(crate) use id_list::lookup_by_id;
pub use id_list::{IdList, ListEffect};
pub(crate) use matcher::Matcher;
pub use selection::{Selected, select};
