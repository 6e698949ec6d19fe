//! The API's enums as the values of flags: `WHEN_SETTLED_RESEED` is `reseed`.

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::proto::DESCRIPTORS;

/// The flag value and number of each variant of an enum in `life.v1`, except `UNSPECIFIED`.
fn words(name: &str) -> Vec<(String, i32)> {
    let descriptor =
        DESCRIPTORS.get_enum_by_name(&format!("life.v1.{name}")).expect("it is in the protos");
    let prefix = descriptor.default_value().name().len() - "UNSPECIFIED".len();
    let values = descriptor.values().filter(|value| value.number() != 0);
    values
        .map(|value| (value.name()[prefix..].to_lowercase().replace('_', "-"), value.number()))
        .collect()
}

pub fn word(name: &str, number: i32) -> String {
    words(name).into_iter().find(|word| word.1 == number).map_or(number.to_string(), |word| word.0)
}

pub fn choice<E>(name: &str) -> impl TypedValueParser<Value = E>
where
    E: TryFrom<i32> + Default + Clone + Send + Sync + 'static,
{
    let words = words(name);
    PossibleValuesParser::new(words.iter().map(|word| word.0.clone())).map(move |given| {
        let found = words.iter().find(|word| word.0 == given);
        found.and_then(|word| E::try_from(word.1).ok()).unwrap_or_default()
    })
}
