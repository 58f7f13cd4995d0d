impl NAME {
    /// The name that settings and reports use.
    #[must_use]
    pub const fn as_str(self) -> &'static str {
        match self {
ARMS        }
    }
}

impl ::core::fmt::Display for NAME {
    fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
        f.pad(self.as_str())
    }
}

impl PartialEq<&str> for NAME {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == *other
    }
}
