//! Reads the structs that hold a compiler's answers to [`Questions`](crate::Questions).

use kernelsmith_model::Scalar;

use crate::graph::{Body, Declarations, Id, Node, Record, Role};

/// How the name of an answer's struct starts.
pub(crate) const ANSWER: &str = "kernelsmith_answer";

struct Answer {
    about: Id,
    align: Option<u64>,
    is_trivial_for_calls: bool,
    integer: Option<Scalar>,
}

impl Declarations {
    /// Moves each answer to the type that it is about.
    pub(crate) fn take_answers(&mut self) {
        let mut answers = Vec::new();
        for node in self.nodes.values() {
            if let Node::Record(Record { body: Some(body), .. }) = node
                && let Some(answer) = self.answer(body)
            {
                answers.push(answer);
            }
        }
        for answer in &answers {
            match self.nodes.get_mut(&answer.about) {
                Some(Node::Enum { integer, .. }) => *integer = answer.integer.unwrap_or(*integer),
                Some(Node::Record(Record { body: Some(body), .. })) => {
                    // In C, a typedef can be aligned to more than its struct's size allows.
                    let most = 1_u64.checked_shl(body.size.trailing_zeros()).unwrap_or(u64::MAX);
                    body.align = match answer.align {
                        Some(align) if align.is_power_of_two() => Some(align.min(most)),
                        _ => None,
                    };
                    body.is_trivial_for_calls = answer.is_trivial_for_calls;
                }
                _ => {}
            }
        }
    }

    /// `None` if `body` is that of another struct.
    fn answer(&self, body: &Body) -> Option<Answer> {
        let about = self.element(type_of_field(body, "kernelsmith_type")?).id;
        let integer = match self.node_of_field(body, "kernelsmith_integer") {
            Some(Node::Scalar(integer)) => Some(*integer),
            _ => None,
        };
        Some(Answer {
            about,
            align: self.length_of_field(body, "kernelsmith_align"),
            is_trivial_for_calls: self.length_of_field(body, "kernelsmith_trivial") == Some(2),
            integer,
        })
    }

    fn node_of_field(&self, body: &Body, name: &str) -> Option<&Node> {
        Some(self.node(self.unaliased(type_of_field(body, name)?)))
    }

    fn length_of_field(&self, body: &Body, name: &str) -> Option<u64> {
        match self.node_of_field(body, name)? {
            Node::Array { length, .. } => Some(*length),
            _ => None,
        }
    }
}

fn type_of_field(body: &Body, wanted: &str) -> Option<Id> {
    for member in &body.members {
        if matches!(&member.role, Role::Field(name) if name == wanted) {
            return Some(member.of);
        }
    }
    None
}
