//! The numbers of the tags and attributes that are read.

pub(super) mod tag {
    pub(crate) const ARRAY: u64 = 0x01;
    pub(crate) const CLASS: u64 = 0x02;
    pub(crate) const ENUMERATION: u64 = 0x04;
    pub(crate) const PARAMETER: u64 = 0x05;
    pub(crate) const MEMBER: u64 = 0x0d;
    pub(crate) const POINTER: u64 = 0x0f;
    pub(crate) const REFERENCE: u64 = 0x10;
    pub(crate) const UNIT: u64 = 0x11;
    pub(crate) const STRUCTURE: u64 = 0x13;
    pub(crate) const TYPEDEF: u64 = 0x16;
    pub(crate) const UNION: u64 = 0x17;
    pub(crate) const ELLIPSIS: u64 = 0x18;
    pub(crate) const INHERITANCE: u64 = 0x1c;
    pub(crate) const MEMBER_POINTER: u64 = 0x1f;
    pub(crate) const SUBROUTINE: u64 = 0x15;
    pub(crate) const BASE: u64 = 0x24;
    pub(crate) const CONST: u64 = 0x26;
    pub(crate) const SUBPROGRAM: u64 = 0x2e;
    pub(crate) const VARIABLE: u64 = 0x34;
    pub(crate) const VOLATILE: u64 = 0x35;
    pub(crate) const RESTRICT: u64 = 0x37;
    pub(crate) const UNSPECIFIED: u64 = 0x3b;
    pub(crate) const RVALUE_REFERENCE: u64 = 0x42;
}

pub(super) mod at {
    pub(crate) const NAME: u64 = 0x03;
    pub(crate) const BYTE_SIZE: u64 = 0x0b;
    pub(crate) const BIT_OFFSET: u64 = 0x0c;
    pub(crate) const BIT_SIZE: u64 = 0x0d;
    pub(crate) const CONST_VALUE: u64 = 0x1c;
    pub(crate) const UPPER_BOUND: u64 = 0x2f;
    pub(crate) const ARTIFICIAL: u64 = 0x34;
    pub(crate) const COUNT: u64 = 0x37;
    pub(crate) const MEMBER_LOCATION: u64 = 0x38;
    pub(crate) const DECLARATION: u64 = 0x3c;
    pub(crate) const ENCODING: u64 = 0x3e;
    pub(crate) const SPECIFICATION: u64 = 0x47;
    pub(crate) const TYPE: u64 = 0x49;
    pub(crate) const VIRTUALITY: u64 = 0x4c;
    pub(crate) const DATA_BIT_OFFSET: u64 = 0x6b;
    pub(crate) const LINKAGE_NAME: u64 = 0x6e;
    pub(crate) const MIPS_LINKAGE_NAME: u64 = 0x2007;
    pub(crate) const VECTOR: u64 = 0x2107;
}
