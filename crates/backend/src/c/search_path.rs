//! The header search path, as the preprocessors of GCC and clang print it for `-v`.

use std::path::PathBuf;

#[derive(Debug, Default, PartialEq)]
pub struct SearchPath {
    /// Searched first, and only for `#include "…"`.
    pub quoted: Vec<PathBuf>,
    pub angled: Vec<PathBuf>,
    /// Folders that do not exist, or repeat another. They would be searched if that changed.
    pub ignored: Vec<PathBuf>,
}

enum Line<'a> {
    Quoted(&'a str),
    Angled(&'a str),
    Ignored(&'a str),
    End,
    /// Part of the listing, with no folder in it.
    Frame,
    Message,
}

impl SearchPath {
    /// A compiler that runs several preprocessors lists a path for each, and these are joined.
    pub fn read(output: &str) -> Option<Self> {
        let mut path = Self::default();
        let mut is_whole = false;
        for (_, line) in lines(output) {
            match line {
                Line::Quoted(folder) => path.quoted.push(folder.into()),
                Line::Angled(folder) => path.angled.push(folder.into()),
                Line::Ignored(folder) => path.ignored.push(folder.into()),
                Line::End => is_whole = true,
                Line::Frame | Line::Message => {}
            }
        }
        is_whole.then_some(path)
    }

    pub fn into_folders(self) -> Vec<PathBuf> {
        [self.quoted, self.angled, self.ignored].concat()
    }
}

/// What the compiler would have printed without `-v`.
pub fn without_listing(output: &str) -> String {
    lines(output).filter(|(_, line)| matches!(line, Line::Message)).map(|(text, _)| text).collect()
}

fn lines(output: &str) -> impl Iterator<Item = (&str, Line<'_>)> {
    // Inside a list, whether it is that of the angled includes.
    let mut list = None;
    output.split_inclusive('\n').map(move |text| {
        let line = text.trim_end_matches(['\r', '\n']);
        let folder = line.strip_prefix(' ').map(|it| it.trim_end_matches(" (framework directory)"));
        let kind = match (list, folder) {
            (Some(false), Some(folder)) => Line::Quoted(folder),
            (Some(true), Some(folder)) => Line::Angled(folder),
            _ if line.starts_with("#include ") && line.ends_with(" search starts here:") => {
                list = Some(line.contains('<'));
                Line::Frame
            }
            _ if line == "End of search list." => {
                list = None;
                Line::End
            }
            _ if line.starts_with("clang -cc1 version ")
                || line.starts_with("  as it is a non-system directory") =>
            {
                Line::Frame
            }
            _ => ignored_folder(line).map_or(Line::Message, Line::Ignored),
        };
        (text, kind)
    })
}

fn ignored_folder(line: &str) -> Option<&str> {
    line.strip_prefix("ignoring ")?.split_once(" directory \"")?.1.strip_suffix('"')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_listing_is_read_and_taken_out_of_the_messages() {
        let warning = "k.cu:1:2: warning: old\n    1 | #warning old\n";
        let output = format!(
            "ignoring nonexistent directory \"not yet\"\r\n#include \"...\" search starts here:\n q\n\
             #include <...> search starts here:\n a b\n /usr/include\nEnd of search list.\n{warning}"
        );
        let folders = SearchPath::read(&output).unwrap().into_folders();
        assert_eq!(folders, ["q", "a b", "/usr/include", "not yet"].map(PathBuf::from));
        assert_eq!(without_listing(&output), warning);
        assert_eq!(SearchPath::read(&output.replace("End of", "")), None);
    }
}
