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
