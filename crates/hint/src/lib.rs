//! Messages that tell a user what to change, without knowing how that user calls patchlens.
//!
//! The same advice is a flag on the command line, an argument in Python and a control on the page. So a library puts a
//! typed [`Hint`] into its [`Message`], and each front end turns the hints into its own words with [`Message::worded`].
//!
//! ```
//! use patchlens_hint::{Hint, Message};
//!
//! let message = Message::from("a store is already there; replace it with ").hint(Hint::Overwrite);
//! assert_eq!(message.worded(Hint::command_line), "a store is already there; replace it with --overwrite");
//! assert_eq!(message.worded(|_| "the button".into()), "a store is already there; replace it with the button");
//! ```

mod hint;
mod message;

pub use hint::Hint;
pub use message::Message;
