//! The cache: never the same work twice, and never a wrong hit.

mod hits;
mod misses;
mod store;
