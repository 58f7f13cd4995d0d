//! The head of a function: its name, its parameters and its launch bounds.

use kernelsmith_model::LaunchBounds;

use super::lex::is_name;

#[derive(Debug, Default)]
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
#[derive(Debug, Default)]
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
        tokens.iter().find_map(|token| match *token {
            ".reg" => Some(Self::Register),
            ".param" => Some(Self::Parameter),
            ".local" => Some(Self::Local),
            ".shared" if tokens.contains(&".extern") => Some(Self::DynamicShared),
            ".shared" => Some(Self::Shared),
            ".global" | ".const" => Some(Self::Module),
            _ => None,
        })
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
        let number = |name| numbers_after(tuning, name).next();
        let shape = |name| {
            let mut sizes = numbers_after(tuning, name);
            Some([sizes.next()?, sizes.next().unwrap_or(1), sizes.next().unwrap_or(1)])
        };
        Some(Self {
            symbol,
            is_kernel: tokens[keyword] == ".entry",
            results: Declared::list(results),
            parameters: Declared::list(parameters),
            launch_bounds: shape(".maxntid").map(|shape| LaunchBounds {
                max_threads: shape.into_iter().fold(1, u32::saturating_mul),
                min_blocks: number(".minnctapersm"),
            }),
            required_block: shape(".reqntid"),
            register_cap: number(".maxnreg"),
        })
    }
}

impl<'a> Declared<'a> {
    fn list(tokens: &[&'a str]) -> Vec<Self> {
        tokens.split(|token| *token == ",").filter_map(Self::parse).collect()
    }

    fn parse(tokens: &[&'a str]) -> Option<Self> {
        let name = tokens.iter().find(|token| is_name(token))?;
        let element = tokens.iter().find_map(|token| {
            let bits: u32 =
                token.strip_prefix('.')?.strip_prefix(['b', 'u', 's', 'f'])?.parse().ok()?;
            Some(bits / 8)
        });
        let is_struct = tokens.contains(&"[");
        let is_pointer = tokens.iter().any(|token| token.starts_with(".ptr"));
        let length = if is_struct { numbers_after(tokens, "[").next() } else { Some(1) };
        // After `.ptr`, `.align` is about the memory that is pointed at.
        let stated = numbers_after(tokens, ".align").next().filter(|_| !is_pointer);
        Some(Self {
            name,
            size: element.zip(length).and_then(|(element, length)| element.checked_mul(length)),
            alignment: stated.or(element),
            is_struct,
            is_pointer,
            storage: Storage::declared_by(tokens).unwrap_or_default(),
        })
    }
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

fn numbers_after(tokens: &[&str], name: &str) -> impl Iterator<Item = u32> {
    let after = tokens.iter().skip_while(move |token| **token != name).skip(1);
    after.filter(|token| **token != ",").map_while(|token| token.parse().ok()).fuse()
}
