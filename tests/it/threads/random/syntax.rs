//! The programs that are generated. All values are unsigned and have 32 bits.

/// The first two are those that a sound program keeps the same for all threads.
pub(super) const VARIABLES: usize = 4;
pub(super) const UNIFORM_VARIABLES: usize = 2;
pub(super) const THREADS: u32 = 128;
/// The length of the read-only input.
pub(super) const INPUTS: u32 = 64;

pub(super) struct Program {
    pub is_sound: bool,
    pub kernel: Vec<Statement>,
    /// It has one parameter, and returns its first variable.
    pub helper: Vec<Statement>,
}

pub(super) enum Expression {
    Constant(u32),
    Variable(usize),
    /// The counter of the loop at this depth.
    Counter(usize),
    /// In the helper, its parameter. In the kernel, the first input.
    Argument,
    Thread,
    Input(Box<Self>),
    Binary(&'static str, Box<Self>, Box<Self>),
}

pub(super) enum Statement {
    Assign(usize, Expression),
    /// Assigns what the helper returns for an argument.
    Call(usize, Expression),
    /// An atomic on an element of its own, which keeps a compiler from merging what is around it.
    Effect(u32, Expression),
    Barrier(u32),
    /// On the lowest bit.
    If(Expression, Vec<Self>, Vec<Self>),
    /// As many rounds as the two lowest bits say.
    For(Expression, Vec<Self>),
    Break,
    Continue,
    Return,
}
