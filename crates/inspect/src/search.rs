//! A text search that is fast in a build script.

/// Where `word` is. A search for a string is slow when unoptimised, and one for its rare `letter` is not.
pub fn occurrences<'a>(
    text: &'a str,
    word: &'a str,
    letter: char,
) -> impl Iterator<Item = usize> + 'a {
    let offset = word.find(letter).unwrap_or_default();
    let starts = text.match_indices(letter).filter_map(move |(at, _)| at.checked_sub(offset));
    starts.filter(|start| text.as_bytes()[*start..].starts_with(word.as_bytes()))
}
