//! Weighs a file without reading the toolkit's headers, which are nearly all of a small file's text.

use kernelsmith_inspect::preprocessed::{marker, unescape};

use crate::graph::Graph;
use crate::items;
use crate::reach::Reach;
use crate::tokens::Tokens;
use crate::work::Work;

/// The weight of all the kernels. `None` if the user's text cannot be read apart from the toolkit's.
pub fn weight(text: &str, is_toolkit: &dyn Fn(&str) -> bool) -> Option<u64> {
    let own = own_text(text, is_toolkit);
    let tokens = Tokens::read(&own, &|_| false).ok()?;
    let items = items::find(&tokens).ok()?;
    let graph = Graph::new(&tokens, &items);
    let reach = Reach::new(&graph).ok()?;
    Some(Work::estimate(&graph).weight(&reach.joined().kernels))
}

fn own_text(text: &str, is_toolkit: &dyn Fn(&str) -> bool) -> String {
    let mut own = String::new();
    let mut file = "";
    // Where the current file's text began, if it is the user's.
    let mut own_start = Some(0);
    for (at, _) in text.match_indices('#') {
        let line = text[at..].split_once('\n').map_or("", |(line, _)| line);
        if let Some(marker) = marker(line)
            && marker.file != file
        {
            if let Some(start) = own_start {
                own.push_str(&text[start..at]);
            }
            file = marker.file;
            own_start = if is_toolkit(&unescape(file)) { None } else { Some(at) };
        }
    }
    if let Some(start) = own_start {
        own.push_str(&text[start..]);
    }
    own
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_user_s_files_are_read() {
        let [own, header] = ["# 1 \"k.cu\"\nint a;\n# 5 \"k.cu\"\nint b;\n", "# 1 \"/h\" 1\n{\n"];
        let text = [own, header, own].concat();
        assert_eq!(own_text(&text, &|file| file == "/h"), [own, own].concat());
        assert_eq!(
            [weight(&text, &|file| file == "/h"), weight(&text, &|_| false)],
            [Some(0), None]
        );
    }
}
