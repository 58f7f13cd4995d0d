//! The value that each name has in one function.

use std::collections::HashMap;

use super::program::Value;

/// The registers of a family that is larger than this are looked up by name.
const MAX_FAMILY: usize = 1_000_000;

#[derive(Default)]
pub(super) struct Scope<'a> {
    by_name: HashMap<&'a str, Option<Value>>,
    /// Nearly every name is of one of these, and hashing it would take longer than all else.
    families: Vec<Family<'a>>,
}

/// The registers of `.reg .b32 %r<9>`.
struct Family<'a> {
    prefix: &'a [u8],
    count: usize,
    /// By number, as far as they have been named.
    values: Vec<Option<Value>>,
}

impl<'a> Scope<'a> {
    /// Does nothing unless these are the tokens of a family's declaration.
    pub(super) fn declare_family(&mut self, directive: &[&'a str]) {
        if let [".reg", _, prefix, "<", count, ">"] = *directive
            && let Ok(count @ ..MAX_FAMILY) = count.parse()
            && !self.families.iter().any(|family| family.prefix == prefix.as_bytes())
        {
            self.families.push(Family { prefix: prefix.as_bytes(), count, values: Vec::new() });
        }
    }

    pub(super) fn slot(&mut self, name: &'a str) -> &mut Option<Value> {
        if let Some((prefix, number)) = split_number(name) {
            for family in &mut self.families {
                if family.prefix == prefix && number < family.count {
                    if family.values.len() <= number {
                        family.values.resize(number + 1, None);
                    }
                    return &mut family.values[number];
                }
            }
        }
        self.by_name.entry(name).or_default()
    }
}

/// `%r` and 12 for `%r12`.
fn split_number(name: &str) -> Option<(&[u8], usize)> {
    let mut prefix = name.as_bytes();
    let mut number = 0;
    let mut unit = 1;
    while let [rest @ .., digit @ b'0'..=b'9'] = prefix
        && unit < MAX_FAMILY
    {
        number += unit * (*digit - b'0') as usize;
        unit *= 10;
        prefix = rest;
    }
    if unit == 1 { None } else { Some((prefix, number)) }
}
