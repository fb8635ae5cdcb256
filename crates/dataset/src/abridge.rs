//! Shortening a long list of names, so that it fits into a message.

const ITEMS_SHOWN: usize = 5;

/// The first few of `items` with commas between them, and how many more there are: `a, b, c, d, e and 2 more`.
pub fn abridged(items: impl IntoIterator<Item = impl ToString>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(ITEMS_SHOWN).map(|item| item.to_string()).collect();
    let shown = shown.join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
