//! The sizes of types, and the places of their parts.

use std::cell::RefCell;
use std::collections::HashMap;

use super::syntax::{inside, items, words};

/// Types that are nested deeper than this have no size.
const MAX_DEPTH: u32 = 64;

#[derive(Clone, Copy)]
pub(super) struct Layout {
    /// With the padding up to the next one in an array.
    pub size: u32,
    align: u32,
}

/// A member or an element.
pub(super) struct Part<'a> {
    pub ty: &'a str,
    pub offset: u32,
}

#[derive(Default)]
pub(super) struct Types<'a> {
    pub named: HashMap<&'a str, &'a str>,
    layouts: RefCell<HashMap<&'a str, Option<Layout>>>,
}

/// The width of an integer type.
pub(super) fn bits(ty: &str) -> Option<u32> {
    ty.strip_prefix('i')?.parse().ok().filter(|bits| (1..=64).contains(bits))
}

/// The address space of a pointer type, which a typed operand starts with.
pub(super) fn address_space(ty: &str) -> u32 {
    let number =
        words(ty).into_iter().find_map(|word| word.strip_prefix("addrspace(")?.split_once(')'));
    number.and_then(|(number, _)| number.parse().ok()).unwrap_or(0)
}

impl<'a> Types<'a> {
    pub(super) fn size(&self, ty: &'a str) -> Option<u32> {
        Some(self.layout(ty, MAX_DEPTH)?.size)
    }

    fn layout(&self, ty: &'a str, depth: u32) -> Option<Layout> {
        if let Some(&known) = self.layouts.borrow().get(ty) {
            return known;
        }
        let layout = self.measure(ty, depth.checked_sub(1)?);
        self.layouts.borrow_mut().insert(ty, layout);
        layout
    }

    fn measure(&self, ty: &'a str, depth: u32) -> Option<Layout> {
        let definition = self.definition(ty);
        let size = match definition {
            _ if ty.starts_with("ptr") || ty.ends_with('*') => {
                if matches!(address_space(ty), 2 | 3 | 5 | 6) { 4 } else { 8 }
            }
            _ if members(definition).is_some() => {
                return Some(self.members_before(ty, usize::MAX, depth)?.0);
            }
            "half" | "bfloat" => 2,
            "float" => 4,
            "double" => 8,
            _ if definition.starts_with('i') => definition[1..].parse::<u32>().ok()?.div_ceil(8),
            _ => {
                let (count, element) = elements(definition)?;
                let element = self.layout(element, depth)?;
                let size = count.checked_mul(element.size)?;
                if definition.starts_with('[') {
                    return Some(Layout { size, ..element });
                }
                size
            }
        };
        let size = size.checked_next_power_of_two()?;
        Some(Layout { size, align: size })
    }

    fn definition(&self, ty: &'a str) -> &'a str {
        if ty.starts_with('%') { self.named.get(ty).copied().unwrap_or(ty) } else { ty }
    }

    /// The layout of a struct's first members, padded to the next one or to its end, and that next one.
    fn members_before(&self, ty: &'a str, index: usize, depth: u32) -> Option<(Layout, &'a str)> {
        let definition = self.definition(ty);
        let is_packed = definition.starts_with('<');
        let mut whole = Layout { size: 0, align: 1 };
        for (at, member) in members(definition)?.into_iter().enumerate() {
            let layout = self.layout(member, depth)?;
            let align = if is_packed { 1 } else { layout.align };
            whole = Layout {
                size: whole.size.checked_next_multiple_of(align)?,
                align: whole.align.max(align),
            };
            if at == index {
                return Some((whole, member));
            }
            whole.size = whole.size.checked_add(layout.size)?;
        }
        Some((Layout { size: whole.size.checked_next_multiple_of(whole.align)?, ..whole }, ""))
    }

    /// `None` if `ty` is no struct.
    pub(super) fn member(&self, ty: &'a str, index: usize) -> Option<Part<'a>> {
        let (before, member) = self.members_before(ty, index, MAX_DEPTH)?;
        Some(Part { ty: member, offset: before.size })
    }

    /// The type of the elements of an array or a vector.
    pub(super) fn element(&self, ty: &'a str) -> Option<&'a str> {
        Some(elements(self.definition(ty))?.1)
    }
}

fn members(definition: &str) -> Option<Vec<&str>> {
    let braces = if definition.starts_with("<{") { inside(definition) } else { definition };
    braces.starts_with('{').then(|| items(inside(braces)))
}

/// Reads `[4 x float]` or `<4 x float>`.
fn elements(definition: &str) -> Option<(u32, &str)> {
    if !definition.starts_with(['[', '<']) {
        return None;
    }
    let (count, element) = inside(definition).split_once(" x ")?;
    Some((count.parse().ok()?, element))
}
