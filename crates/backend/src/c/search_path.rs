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

impl SearchPath {
    /// A compiler that runs several preprocessors lists a path for each, and these are joined.
    pub fn read(output: &str) -> Option<Self> {
        let Output { path, is_listed, .. } = Output::read(output);
        is_listed.then_some(path)
    }

    pub fn into_folders(mut self) -> Vec<PathBuf> {
        self.quoted.append(&mut self.angled);
        self.quoted.append(&mut self.ignored);
        self.quoted
    }
}

/// What the compiler would have printed without `-v`.
pub fn without_listing(output: &str) -> String {
    Output::read(output).messages
}

/// What a compiler printed, with the listing and the messages apart.
#[derive(Default)]
struct Output {
    path: SearchPath,
    /// A listing was read to its end.
    is_listed: bool,
    messages: String,
}

/// The list that a line is in.
#[derive(Clone, Copy)]
enum List {
    Quoted,
    Angled,
}

impl Output {
    fn read(text: &str) -> Self {
        let mut output = Self::default();
        let mut list = None;
        for with_ending in text.split_inclusive('\n') {
            let line = with_ending.trim_end_matches(['\r', '\n']);
            if let Some(list) = list
                && let Some(folder) = line.strip_prefix(' ')
            {
                let folder = PathBuf::from(folder.trim_end_matches(" (framework directory)"));
                match list {
                    List::Quoted => output.path.quoted.push(folder),
                    List::Angled => output.path.angled.push(folder),
                }
            } else if line.starts_with("#include ") && line.ends_with(" search starts here:") {
                list = Some(if line.contains('<') { List::Angled } else { List::Quoted });
            } else if line == "End of search list." {
                list = None;
                output.is_listed = true;
            } else if let Some(folder) = ignored_folder(line) {
                output.path.ignored.push(folder.into());
            } else if !line.starts_with("clang -cc1 version ")
                && !line.starts_with("  as it is a non-system directory")
            {
                output.messages.push_str(with_ending);
            }
        }
        output
    }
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
