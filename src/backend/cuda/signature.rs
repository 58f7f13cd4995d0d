//! Finds the names of a kernel's arguments in the preprocessed source, as PTX does not have them.

use std::collections::HashMap;

use crate::inspect::preprocessed::marker;
use crate::model::Kernel;

/// How far a declaration is read. Macros make long lines.
const MAX_DECLARATION_BYTES: usize = 4096;

/// Names the parameters of the kernels that have a finding about one, unless the declaration is
/// ambiguous.
pub(crate) fn name_parameters(kernels: &mut [Kernel], preprocessed: &str) {
    let is_blamed = |kernel: &&mut Kernel| kernel.unexcused_sites().any(|at| at.argument.is_some());
    let mut blamed: Vec<_> = kernels.iter_mut().filter(is_blamed).collect();
    if blamed.is_empty() {
        return;
    }
    let lines = source_lines(preprocessed);
    for kernel in &mut blamed {
        let (Some(location), Some(parameters)) = (&kernel.location, &mut kernel.parameters) else {
            continue;
        };
        let name = &unqualified(&kernel.name);
        let pieces = lines.get(&(file_name(&location.file), location.line)).into_iter().flatten();
        let mut candidates = pieces
            .flat_map(|&(start, line)| line.match_indices(name).map(move |(at, _)| start + at))
            .filter(|&at| !preprocessed[..at].ends_with(is_word_character))
            .filter_map(|at| parameter_names(&tokens(&preprocessed[at..]), name))
            .filter(|names| names.len() == parameters.len());
        // A macro can put overloads on one line.
        if let Some(names) = candidates.next()
            && candidates.all(|others| others == names)
        {
            for (parameter, name) in parameters.iter_mut().zip(names) {
                parameter.name = name.map(str::to_owned);
            }
        }
    }
}

/// By file name and line, the pieces of text that came from there, each with its offset.
fn source_lines(preprocessed: &str) -> HashMap<(&str, u32), Vec<(usize, &str)>> {
    let mut lines: HashMap<_, Vec<_>> = HashMap::new();
    let (mut file, mut number, mut offset) = ("", 1_u32, 0);
    for line in preprocessed.split_inclusive('\n') {
        if let Some(marker) = marker(line) {
            (file, number) = (file_name(marker.file), marker.line);
        } else {
            if line.len() > 1 {
                lines.entry((file, number)).or_default().push((offset, line));
            }
            number = number.saturating_add(1);
        }
        offset += line.len();
    }
    lines
}

/// Line markers and PTX spell folders differently, so only file names are compared. The line number
/// and the kernel's name tell files of the same name apart.
fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// `scale` for `blas::scale<float>(float*)`.
fn unqualified(name: &str) -> String {
    let name = name.replace("(anonymous namespace)", "");
    let path = name.split(['<', '(']).next().unwrap_or_default();
    path.rsplit("::").next().unwrap_or_default().to_owned()
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}

/// The words and marks up to the first `{` or `;`, without line markers.
fn tokens(text: &str) -> Vec<&str> {
    let (mut tokens, mut rest) = (Vec::new(), text);
    while let Some(first) =
        rest.chars().next().filter(|_| text.len() - rest.len() < MAX_DECLARATION_BYTES)
    {
        let length = match first {
            '#' => rest.find('\n'),
            _ if is_word_character(first) => rest.find(|next| !is_word_character(next)),
            _ => Some(first.len_utf8()),
        };
        let token;
        (token, rest) = rest.split_at(length.unwrap_or(rest.len()));
        if first != '#' && !first.is_whitespace() {
            tokens.push(token);
        }
        if matches!(first, '{' | ';') {
            break;
        }
    }
    tokens
}

/// The name of each parameter, if `tokens` define the function `name` and it takes no pack.
fn parameter_names<'a>(tokens: &[&'a str], name: &str) -> Option<Vec<Option<&'a str>>> {
    let [first, rest @ .., "{"] = tokens else { return None };
    if *first != name || !matches!(rest.first(), Some(&("(" | "<"))) || rest.contains(&".") {
        return None;
    }
    // What lies directly inside the first pair of parentheses, with only the marks that close
    // what is nested deeper.
    let (mut outer, mut open) = (Vec::new(), Vec::new());
    for &token in rest {
        match (token, open.last().copied()) {
            ("(" | "[" | "<", _) => open.push(token),
            (")", Some("(")) if open.len() == 1 => {
                return Some(outer.split(|token| *token == ",").map(declared_name).collect());
            }
            (")", Some("(")) | ("]", Some("[")) | (">", Some("<")) => drop(open.pop()),
            (")" | "]", _) => return None,
            _ => {}
        }
        if open == ["("] && token != "(" {
            outer.push(token);
        }
    }
    None
}

/// The name in the declaration of one parameter, if it has one.
fn declared_name<'a>(declaration: &[&'a str]) -> Option<&'a str> {
    const QUALIFIERS: &[&str] =
        &["const", "volatile", "struct", "class", "enum", "typename", "__restrict__", "__restrict"];
    const TYPES: &[&str] = &["char", "short", "int", "long", "double", "signed", "unsigned"];
    let mut words = Vec::new();
    for &token in declaration.iter().take_while(|token| **token != "=") {
        match (words.last(), token) {
            (Some(&("__attribute__" | "__declspec")), ")") => drop(words.pop()),
            _ if token == "]" || QUALIFIERS.contains(&token) => {}
            _ => words.push(token),
        }
    }
    let [.., before, name] = words[..] else { return None };
    (before != ":" && name.starts_with(is_word_character) && !TYPES.contains(&name)).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inspect::nvcc::{kernel, module_of, ptx_of};
    use crate::inspect::vendor::run;

    /// The same text with the markers that MSVC writes.
    fn as_msvc(preprocessed: &str) -> String {
        let line = |line: &str| match line.strip_prefix("# ").and_then(|at| at.rsplit_once('"')) {
            Some((marker, _)) => format!("#line {}\"\r\n", marker.replace('/', r"\\")),
            None => format!("{line}\r\n"),
        };
        preprocessed.lines().map(line).collect()
    }

    #[test]
    fn arguments_get_the_names_of_the_definition_and_none_if_it_is_ambiguous() {
        let module = module_of(&ptx_of("signatures", "-arch=sm_90"));
        let made = run("nvcc -E -arch=sm_90 fixtures/cuda/signatures.cu -o OUT", "");
        let preprocessed = String::from_utf8(made.file).unwrap();
        for text in [as_msvc(&preprocessed), preprocessed] {
            let mut kernels = module.kernels.clone();
            name_parameters(&mut kernels, &text);
            for (name, expected) in [
                ("plain", "views k"),
                ("templated", "two in views rows k"),
                ("made_first", "left k"),
                ("made_first_too", "right k"),
                ("outer::unnamed", "? ? ? ? views size"),
                ("twin", "? ?"),
                ("packed", "? ?"),
                ("clean", "?"),
            ] {
                let parameters = kernel(&kernels, name).parameters.iter().flatten();
                let names: Vec<_> =
                    parameters.map(|it| it.name.as_deref().unwrap_or("?")).collect();
                assert_eq!(names.join(" "), expected, "{name}");
            }
        }
    }

    #[test]
    fn a_kernel_is_looked_for_without_its_namespaces() {
        assert_eq!(unqualified("a::(anonymous namespace)::fill<b::C>(b::C*)"), "fill");
    }
}
