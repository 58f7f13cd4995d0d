//! The paths of one commit, and where its links lead.

use kernelsmith_model::SortedMap;

/// As many links as Linux follows in one path.
const MOST_LINKS: usize = 40;

pub(super) struct Tree(SortedMap<String, Entry>);

enum Entry {
    File,
    Folder,
    Link,
    /// With the id of its commit.
    Submodule(String),
}

/// Where a path leads.
#[derive(Debug, PartialEq)]
pub(super) enum Destination {
    /// A file or a folder, by a path that has no link in it.
    File(String),
    Folder(String),
    /// The path goes through this link, which has not been checked out.
    UnreadLink(String),
    Submodule {
        path: String,
        commit: String,
    },
    /// The commit has nothing there, or the path leaves it.
    Nowhere,
}

impl Tree {
    /// `listing` is what `git ls-tree -r -t -z` prints.
    pub(super) fn parse(listing: &str) -> Self {
        let mut entries = Vec::new();
        for line in listing.split('\0') {
            let Some((about, path)) = line.split_once('\t') else { continue };
            let (mode, object) = about.split_once(' ').unwrap_or((about, ""));
            let entry = match object.split_once(' ') {
                _ if mode == "120000" => Entry::Link,
                Some(("tree", _)) => Entry::Folder,
                Some(("commit", id)) => Entry::Submodule(id.to_owned()),
                _ => Entry::File,
            };
            entries.push((path.to_owned(), entry));
        }
        Self(SortedMap::from_iter(entries))
    }

    /// The links below `folder`, which is empty for the root.
    pub(super) fn links_in(&self, folder: &str) -> Vec<String> {
        let start = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let mut links = Vec::new();
        for (path, entry) in &self.0 {
            if matches!(entry, Entry::Link) && path.starts_with(&start) {
                links.push(path.clone());
            }
        }
        links
    }

    /// Follows `path` as the system would in a full checkout. `read_link` gives a link's text.
    pub(super) fn follow(
        &self,
        path: &str,
        read_link: &dyn Fn(&str) -> Option<String>,
    ) -> Destination {
        let mut reached: Vec<String> = Vec::new();
        let mut ahead = Vec::new();
        push_parts(&mut ahead, path);
        let mut links_followed = 0;
        while let Some(part) = ahead.pop() {
            match &*part {
                "" | "." => continue,
                ".." if reached.pop().is_some() => continue,
                ".." => return Destination::Nowhere,
                _ => reached.push(part),
            }
            let path = reached.join("/");
            match self.0.get(&path) {
                Some(Entry::Folder) => {}
                Some(Entry::File) if ahead.is_empty() => return Destination::File(path),
                Some(Entry::Submodule(commit)) => {
                    return Destination::Submodule { path, commit: commit.clone() };
                }
                Some(Entry::Link) if links_followed < MOST_LINKS => {
                    let Some(target) = read_link(&path) else {
                        return Destination::UnreadLink(path);
                    };
                    if target.starts_with('/') {
                        return Destination::Nowhere;
                    }
                    links_followed += 1;
                    reached.pop();
                    push_parts(&mut ahead, &target);
                }
                _ => return Destination::Nowhere,
            }
        }
        Destination::Folder(reached.join("/"))
    }
}

/// Pushes the parts of `path` so that its first part is on top.
fn push_parts(stack: &mut Vec<String>, path: &str) {
    for part in path.rsplit('/') {
        stack.push(part.to_owned());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_followed_through_links_and_never_out_of_the_commit() {
        let links = SortedMap::from([
            ("include/a.h", "../lib/a.h"),
            ("lib", "src/."),
            ("include/up.h", "../../a.h"),
            ("include/root.h", "/src/a.h"),
            ("include/loop.h", "loop.h"),
        ]);
        let others = "040000 tree 1\tinclude\0 040000 tree 2\tsrc\0 100644 blob 3\tsrc/a.h\0 \
                      160000 commit 4\tcub\0 120000 blob 5\tunread\0";
        let mut listing = others.replace("\0 ", "\0");
        listing.extend(links.keys().flat_map(|path| ["120000 blob 6\t", path, "\0"]));
        let tree = Tree::parse(&listing);
        let submodule = Destination::Submodule { path: "cub".into(), commit: "4".into() };
        for (path, expected) in [
            ("", Destination::Folder(String::new())),
            ("lib", Destination::Folder("src".into())),
            ("include/a.h", Destination::File("src/a.h".into())),
            ("unread/a.h", Destination::UnreadLink("unread".into())),
            ("cub/include", submodule),
            ("include/up.h", Destination::Nowhere),
            ("include/root.h", Destination::Nowhere),
            ("include/loop.h", Destination::Nowhere),
            ("src/a.h/b", Destination::Nowhere),
        ] {
            let read_link = |link: &str| links.get(link).map(|&it| it.to_owned());
            assert_eq!(tree.follow(path, &read_link), expected, "{path}");
        }
        assert_eq!(tree.links_in("include").len(), 4);
    }
}
