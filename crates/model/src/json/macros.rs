//! Implements [`ToJson`](super::ToJson) and [`FromJson`](super::FromJson) from a list of fields.

/// Makes a struct an object with a member for each field, in the order of the list.
///
/// ```text
/// impl_json!(Field { name, ty as "type", offset, bits: optional });
/// ```
///
/// A field is `required` unless it is marked `optional` or `defaulted`. For an enum, the member
/// after `tagged` names the variant.
#[macro_export]
macro_rules! impl_json {
    ($name:ident { $($field:ident $(as $key:literal)? $(: $kind:ident)?),* $(,)? }) => {
        impl $crate::json::ToJson for $name {
            fn write_json(&self, out: &mut String) {
                let mut object = $crate::json::ObjectWriter::begin(out);
                $($crate::json_member!(object.$($kind)?, $field $(as $key)?, &self.$field);)*
                object.end();
            }
        }

        impl $crate::json::FromJson for $name {
            fn from_json(
                value: $crate::json::RawJsonValue<'_, '_>,
            ) -> ::std::result::Result<Self, $crate::json::JsonError> {
                let mut members = $crate::json::Members::of(value)?;
                Ok(Self { $($field: $crate::json_member!(members.$($kind)?, $field $(as $key)?)?),* })
            }
        }
    };
    (enum $name:ident tagged $tag:literal {
        $($variant:ident as $text:literal { $($field:ident),* }),* $(,)?
    }) => {
        impl $crate::json::ToJson for $name {
            fn write_json(&self, out: &mut String) {
                let mut object = $crate::json::ObjectWriter::begin(out);
                match self {
                    $(Self::$variant { $($field),* } => {
                        object.required($tag, &$text);
                        $(object.required(stringify!($field), $field);)*
                    })*
                }
                object.end();
            }
        }

        impl $crate::json::FromJson for $name {
            fn from_json(
                value: $crate::json::RawJsonValue<'_, '_>,
            ) -> ::std::result::Result<Self, $crate::json::JsonError> {
                let mut members = $crate::json::Members::of(value)?;
                match members.required::<String>($tag)?.as_str() {
                    $($text => Ok(Self::$variant { $($field: members.required(stringify!($field))?),* }),)*
                    other => Err($crate::json::JsonError::unknown(value, $tag, other)),
                }
            }
        }
    };
}

/// Calls the method for a field's kind with its key, and fills in the defaults of both.
#[doc(hidden)]
#[macro_export]
macro_rules! json_member {
    ($object:ident., $($rest:tt)*) => { $crate::json_member!($object.required, $($rest)*) };
    ($object:ident.$kind:ident, $field:ident as $key:literal $(, $value:expr)?) => {
        $object.$kind($key $(, $value)?)
    };
    ($object:ident.$kind:ident, $field:ident $(, $value:expr)?) => {
        $object.$kind(stringify!($field) $(, $value)?)
    };
}

/// [`impl_json!`] and [`impl_binary!`](crate::impl_binary), for a struct that is both reported and cached.
#[macro_export]
macro_rules! impl_stored {
    ($name:ident { $($field:ident $(as $key:literal)? $(: $kind:ident)?),* $(,)? }) => {
        $crate::impl_json!($name { $($field $(as $key)? $(: $kind)?),* });
        $crate::impl_binary!($name { $($field),* });
    };
}
