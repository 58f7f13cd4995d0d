//! What an opcode says about its instruction.

use kernelsmith_model::AccessKind;

/// Where a memory instruction says that its address points.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Space {
    Generic,
    Global,
    Shared,
    Local,
    Constant,
    Parameter,
}

/// An opcode with its qualifiers: `ld.global.v2.f32`.
#[derive(Clone, Copy)]
pub(super) struct Opcode<'a>(pub(super) &'a str);

impl<'a> Opcode<'a> {
    /// The part before the qualifiers: `ld`.
    pub(super) fn name(self) -> &'a str {
        let bytes = self.0.as_bytes();
        let length = self.0.len();
        let mut end = 0;
        while end < length && bytes[end] != b'.' {
            end += 1;
        }
        &self.0[..end]
    }

    pub(super) fn has(self, qualifier: &str) -> bool {
        self.0.split('.').any(|part| part == qualifier)
    }

    /// The kind of access, for the memory instructions that have both a generic and a global form.
    pub(super) fn access(self) -> Option<AccessKind> {
        let kind = match self.0.as_bytes() {
            [b'l', b'd', b'.', ..] | [b'l', b'd', b'u', b'.', ..] => AccessKind::Load,
            // `st.async`, `st.bulk` and `red.async` reach shared memory alone.
            [b's', b't', b'.', b'a' | b'b', b's' | b'u', ..]
            | [b'r', b'e', b'd', b'.', b'a', b's', ..] => return None,
            [b's', b't', b'.', ..] => AccessKind::Store,
            [b'a', b't', b'o', b'm', b'.', ..] | [b'r', b'e', b'd', b'.', ..] => AccessKind::Atomic,
            [b'w', ..] if self.0.starts_with("wmma.load") => AccessKind::Load,
            [b'w', ..] if self.0.starts_with("wmma.store") => AccessKind::Store,
            _ => return None,
        };
        Some(kind)
    }

    pub(super) fn space(self) -> Space {
        let mut rest = self.0.as_bytes();
        while let [byte, after @ ..] = rest {
            match (byte, after) {
                (b'.', [b'g', b'l', b'o', ..]) => return Space::Global,
                (b'.', [b's', b'h', b'a', ..]) => return Space::Shared,
                (b'.', [b'l', b'o', b'c', ..]) => return Space::Local,
                (b'.', [b'c', b'o', b'n', ..]) => return Space::Constant,
                (b'.', [b'p', b'a', b'r', ..]) => return Space::Parameter,
                _ => rest = after,
            }
        }
        Space::Generic
    }

    /// The number of elements that a memory instruction moves, and the bytes of each. The bytes are
    /// 0 for a type that is not known here.
    pub(super) fn layout(self) -> (i64, i64) {
        let mut elements = None;
        let mut bits = None;
        for part in self.0.split('.') {
            match part.as_bytes() {
                [b'v', ..] if elements.is_none() => elements = part[1..].parse::<i64>().ok(),
                [b'b' | b'u' | b's' | b'f', ..] if bits.is_none() => {
                    bits = part[1..].parse::<i64>().ok();
                }
                _ => {}
            }
        }
        (elements.unwrap_or(1).min(64), bits.unwrap_or(0).min(128) / 8)
    }

    /// Whether the opcode's last type is 64 bits or wider.
    pub(super) fn is_wide(self) -> bool {
        matches!(self.0.as_bytes(), [.., b'6', b'4'] | [.., b'1', b'2', b'8'])
    }

    /// Whether the opcode's last type is `.f64`.
    pub(super) fn is_double(self) -> bool {
        matches!(self.0.as_bytes(), [.., b'f', b'6', b'4'])
    }

    /// Whether the instruction converts between a double and a narrower floating-point type.
    pub(super) fn changes_precision(self) -> bool {
        matches!(
            self.0.as_bytes(),
            [b'c', b'v', b't', b'.', .., b'f', b'3' | b'1', _, b'.', b'f', b'6', b'4']
                | [b'c', b'v', b't', b'.', .., b'f', b'6', b'4', b'.', b'f', _, _]
                | [b'c', b'v', b't', b'.', .., b'f', b'6', b'4', b'.', b'b', b'f', _, _]
        )
    }
}
