//! One folder per kernel language: it finds the compiler, makes its commands and reads its messages.

pub(crate) mod cuda;
