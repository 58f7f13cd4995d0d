//! The names and decorations of ids, and of the members of struct types.

use kernelsmith_model::SortedMap;
use spirv::{Decoration, Op};

use crate::instruction::Instruction;
use crate::words::{Id, MAX_ID};

#[derive(Default)]
pub(crate) struct Annotations {
    by_id: Vec<Option<Box<Annotated>>>,
}

#[derive(Default)]
struct Annotated {
    itself: Annotation,
    members: SortedMap<u32, Annotation>,
}

/// What the module says about one id or one member.
#[derive(Default)]
pub(crate) struct Annotation {
    /// The index of the instruction that names it.
    pub name_at: Option<usize>,
    /// The first operand of each kind. Only known kinds are kept, and each once, which bounds what a
    /// group can hand to each of its targets.
    decorations: Vec<(Decoration, u32)>,
}

impl Annotations {
    /// Takes note of `instruction`, whose index is `at`, if it is a name or a decoration.
    pub(crate) fn add(&mut self, instruction: &Instruction<'_>, at: usize) {
        match (instruction.op, instruction.operands) {
            (Some(Op::Name), &[id, ..]) => self.name(id, None, at),
            (Some(Op::MemberName), &[id, member, ..]) => self.name(id, Some(member), at),
            (Some(Op::Decorate), &[id, kind, ..]) => {
                self.decorate(id, None, kind, instruction.operand(2));
            }
            (Some(Op::MemberDecorate), &[id, member, kind, ..]) => {
                self.decorate(id, Some(member), kind, instruction.operand(3));
            }
            (Some(Op::GroupDecorate), &[group, ref targets @ ..]) => {
                let Some(group) = self.get(group, None) else { return };
                let shared = group.decorations.clone();
                for &id in targets {
                    for &(kind, operand) in &shared {
                        self.decorate(id, None, kind as u32, operand);
                    }
                }
            }
            _ => {}
        }
    }

    pub(crate) fn get(&self, id: Id, member: Option<u32>) -> Option<&Annotation> {
        let Some(Some(annotated)) = self.by_id.get(id as usize) else { return None };
        match member {
            Some(member) => annotated.members.get(&member),
            None => Some(&annotated.itself),
        }
    }

    fn name(&mut self, id: Id, member: Option<u32>, at: usize) {
        if let Some(annotation) = self.get_or_insert(id, member) {
            annotation.name_at = Some(at);
        }
    }

    fn decorate(&mut self, id: Id, member: Option<u32>, kind: u32, operand: u32) {
        if let Some(kind) = Decoration::from_u32(kind)
            && let Some(annotation) = self.get_or_insert(id, member)
            && annotation.decoration(kind).is_none()
        {
            annotation.decorations.push((kind, operand));
        }
    }

    /// `None` for an id that no module can define.
    fn get_or_insert(&mut self, id: Id, member: Option<u32>) -> Option<&mut Annotation> {
        if id > MAX_ID {
            return None;
        }
        while self.by_id.len() <= id as usize {
            self.by_id.push(None);
        }
        let annotated = self.by_id[id as usize].get_or_insert_default();
        match member {
            Some(member) => Some(annotated.members.entry(member).or_default()),
            None => Some(&mut annotated.itself),
        }
    }
}

impl Annotation {
    /// The first operand of a decoration, or 0 for one that has none.
    pub(crate) fn decoration(&self, wanted: Decoration) -> Option<u32> {
        for &(kind, operand) in &self.decorations {
            if kind == wanted {
                return Some(operand);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_hands_on_each_known_kind_of_decoration_once() {
        let mut annotations = Annotations::default();
        let mut add = |op, operands: &[u32]| {
            annotations.add(&Instruction { op: Some(op), ty: 0, id: 0, operands }, 0);
        };
        for n in 8..100 {
            add(Op::Decorate, &[1, Decoration::Binding as u32, n]);
            add(Op::Decorate, &[1, 1_000_000 + n]);
        }
        add(Op::GroupDecorate, &[1, 2, 3, 3]);
        assert_eq!(annotations.get(3, None).unwrap().decorations, [(Decoration::Binding, 8)]);
    }
}
