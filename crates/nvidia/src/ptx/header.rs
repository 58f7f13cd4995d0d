//! The head of a function: its name, its parameters and its launch bounds.

use kernelsmith_model::LaunchBounds;

use super::lex::first_name;

#[derive(Default)]
pub(super) struct Header<'a> {
    pub(super) symbol: &'a str,
    pub(super) is_kernel: bool,
    pub(super) results: Vec<Declared<'a>>,
    pub(super) parameters: Vec<Declared<'a>>,
    pub(super) launch_bounds: Option<LaunchBounds>,
    pub(super) required_block: Option<[u32; 3]>,
    pub(super) register_cap: Option<u32>,
}

/// A parameter or a result.
pub(super) struct Declared<'a> {
    pub(super) name: &'a str,
    pub(super) size: Option<u32>,
    pub(super) alignment: Option<u32>,
    /// The type is an array of bytes, which is how a struct is passed.
    pub(super) is_struct: bool,
    /// The parameter is marked `.ptr`. Older compilers do not mark pointers.
    pub(super) is_pointer: bool,
    pub(super) storage: Storage,
}

/// The state space that a name is declared in.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Storage {
    #[default]
    Register,
    Parameter,
    Local,
    Shared,
    DynamicShared,
    /// Global or constant memory.
    Module,
}

impl Storage {
    /// `None` if the directive declares no variable.
    pub(super) fn declared_by(tokens: &[&str]) -> Option<Self> {
        for &token in tokens {
            match token {
                ".reg" => return Some(Self::Register),
                ".param" => return Some(Self::Parameter),
                ".local" => return Some(Self::Local),
                ".shared" if tokens.contains(&".extern") => return Some(Self::DynamicShared),
                ".shared" => return Some(Self::Shared),
                ".global" | ".const" => return Some(Self::Module),
                _ => {}
            }
        }
        None
    }
}

impl<'a> Header<'a> {
    /// `None` if the directive declares no function.
    pub(super) fn parse(tokens: &[&'a str]) -> Option<Self> {
        let keyword = tokens.iter().position(|token| matches!(*token, ".entry" | ".func"))?;
        let mut rest = &tokens[keyword + 1..];
        if rest.first() == Some(&".attribute") {
            rest = split_list(&rest[1..]).1;
        }
        let (results, rest) = split_list(rest);
        let (symbol, rest) = rest.split_first()?;
        let (parameters, tuning) = split_list(rest);
        let launch_bounds = shape_after(tuning, ".maxntid").map(|[x, y, z]| LaunchBounds {
            max_threads: x.saturating_mul(y).saturating_mul(z),
            min_blocks: number_after(tuning, ".minnctapersm"),
        });
        Some(Self {
            symbol,
            is_kernel: tokens[keyword] == ".entry",
            results: Declared::list(results),
            parameters: Declared::list(parameters),
            launch_bounds,
            required_block: shape_after(tuning, ".reqntid"),
            register_cap: number_after(tuning, ".maxnreg"),
        })
    }
}

impl<'a> Declared<'a> {
    fn list(tokens: &[&'a str]) -> Vec<Self> {
        let mut list = Vec::new();
        for declaration in tokens.split(|token| *token == ",") {
            if let Some(declared) = Self::parse(declaration) {
                list.push(declared);
            }
        }
        list
    }

    fn parse(tokens: &[&'a str]) -> Option<Self> {
        let name = first_name(tokens)?;
        let element = tokens.iter().find_map(|token| type_bytes(token));
        let is_struct = tokens.contains(&"[");
        let is_pointer = tokens.iter().any(|token| token.starts_with(".ptr"));
        let length = if is_struct { number_after(tokens, "[") } else { Some(1) };
        // After `.ptr`, `.align` is about the memory that is pointed at.
        let stated_alignment = if is_pointer { None } else { number_after(tokens, ".align") };
        Some(Self {
            name,
            size: element.and_then(|element| element.checked_mul(length?)),
            alignment: stated_alignment.or(element),
            is_struct,
            is_pointer,
            storage: Storage::declared_by(tokens).unwrap_or_default(),
        })
    }
}

/// The size of a type such as `.u32`.
fn type_bytes(token: &str) -> Option<u32> {
    let [b'.', b'b' | b'u' | b's' | b'f', ..] = token.as_bytes() else { return None };
    let bits: u32 = token[2..].parse().ok()?;
    Some(bits / 8)
}

/// The inside of the parentheses that `tokens` starts with, if it does, and what follows.
pub(super) fn split_list<'t, 'a>(tokens: &'t [&'a str]) -> (&'t [&'a str], &'t [&'a str]) {
    let mut depth = 0;
    for (at, token) in tokens.iter().enumerate() {
        match *token {
            "(" => depth += 1,
            _ if depth == 0 => break,
            ")" if depth == 1 => return (&tokens[1..at], &tokens[at + 1..]),
            ")" => depth -= 1,
            _ => {}
        }
    }
    (&[], tokens)
}

/// The list of numbers that follows the first `keyword`.
fn numbers_after(tokens: &[&str], keyword: &str) -> Vec<u32> {
    let mut numbers = Vec::new();
    let Some(at) = tokens.iter().position(|token| *token == keyword) else { return numbers };
    for &token in &tokens[at + 1..] {
        match token.parse() {
            Ok(number) => numbers.push(number),
            Err(_) if token == "," => {}
            Err(_) => break,
        }
    }
    numbers
}

fn number_after(tokens: &[&str], keyword: &str) -> Option<u32> {
    numbers_after(tokens, keyword).first().copied()
}

/// A size that is left out is 1.
fn shape_after(tokens: &[&str], keyword: &str) -> Option<[u32; 3]> {
    match numbers_after(tokens, keyword)[..] {
        [] => None,
        [x] => Some([x, 1, 1]),
        [x, y] => Some([x, y, 1]),
        [x, y, z, ..] => Some([x, y, z]),
    }
}
