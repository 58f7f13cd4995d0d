//! serde's traits for what programs pass around, in the shape of its JSON.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::Value;

use crate::protocol::{Event, Request, Timings};
use crate::{
    Backend, Figure, Finding, Image, Interface, Kernel, Level, Module, Report, Rule, Target, Waived,
};

macro_rules! impl_serde {
    ($($name:ty),*) => {$(
        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                let value = serde_json::from_str::<Value>(&super::to_string(self));
                value.map_err(ser::Error::custom)?.serialize(to)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let text = Value::deserialize(from)?.to_string();
                super::parse(&text).map_err(|error| de::Error::custom(error.problem()))
            }
        }
    )*};
}

impl_serde!(Report, Module, Image, Kernel, Finding, Waived, Interface, Request, Event, Timings);
impl_serde!(Backend, Figure, Level, Rule, Target);
