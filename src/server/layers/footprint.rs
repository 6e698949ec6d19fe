//! How much memory a protobuf message will take once it is decoded, worked out from its bytes and
//! its descriptor. An empty string in a list is two bytes that become dozens, so the length alone
//! says little.

use prost::encoding::{WireType, decode_key, decode_varint, skip_field};
use prost_reflect::{Kind, MessageDescriptor};

/// The bytes that each part of a message takes in some decoded form.
#[derive(Clone, Copy)]
pub struct DecodedSizes {
    pub message: u64,
    pub number: u64,
    /// A string or `bytes`, without its contents.
    pub string: u64,
    pub text_byte: u64,
    pub binary_byte: u64,
}

impl DecodedSizes {
    /// The generated structs, with the spare capacity of their lists.
    pub const STRUCTS: Self =
        Self { message: 192, number: 12, string: 40, text_byte: 1, binary_byte: 1 };

    /// The generated structs plus a clone of them, which shares their `bytes` fields.
    pub const STRUCTS_AND_CLONE: Self =
        Self { message: 320, number: 20, string: 72, text_byte: 2, binary_byte: 1 };

    /// A `DynamicMessage`, and its JSON text.
    pub const JSON: Self =
        Self { message: 1024, number: 128, string: 128, text_byte: 4, binary_byte: 4 };

    /// For a malformed message, this counts what a decoder would read before it fails.
    pub fn bytes(self, descriptor: &MessageDescriptor, mut wire: &[u8]) -> u64 {
        self.message + std::iter::from_fn(|| self.next_field(descriptor, &mut wire)).sum::<u64>()
    }

    fn next_field(self, descriptor: &MessageDescriptor, wire: &mut &[u8]) -> Option<u64> {
        let (number, wire_type) = decode_key(wire).ok()?;
        if wire_type != WireType::LengthDelimited {
            skip_field(wire_type, number, wire, Default::default()).ok()?;
            return Some(self.number);
        }
        let length = decode_varint(wire).ok()?;
        let contents = wire.split_off(..usize::try_from(length).ok()?)?;
        Some(match descriptor.get_field(number).map(|field| field.kind()) {
            None => 0,
            Some(Kind::Message(inner)) => self.bytes(&inner, contents),
            Some(Kind::String) => self.string + self.text_byte * length,
            Some(Kind::Bytes) => self.string + self.binary_byte * length,
            // A packed list of varints, each of which ends in a byte below 128.
            Some(_) => self.number * contents.iter().filter(|&&byte| byte < 0x80).count() as u64,
        })
    }
}
