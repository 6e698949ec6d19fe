//! A decoded image, whatever its depth.

use image::ColorType;

/// Lightness, from 0 up to [`WHITE`]. It is so fine that colours which differ have different shades.
pub type Shade = u32;

pub const WHITE: Shade = 0xffff * 256;

/// The shade of a pixel that is wholly transparent. Others are taken as lying on white.
pub const CLEAR: Shade = WHITE + 1;

pub struct Pixels {
    pub width: usize,
    pub height: usize,
    colour: ColorType,
    bytes: Vec<u8>,
}

impl Pixels {
    pub fn new((width, height): (u32, u32), colour: ColorType, bytes: Vec<u8>) -> Self {
        Self { width: width as usize, height: height as usize, colour, bytes }
    }

    /// The shade of the grey whose value is 1, as in an array of 0 and 1 that was saved unscaled.
    pub fn shade_of_one(&self) -> Shade {
        if self.colour.bytes_per_pixel() == self.colour.channel_count() { 257 * 256 } else { 256 }
    }

    pub fn shade(&self, x: usize, y: usize) -> Shade {
        let (size, channels): (usize, usize) =
            (self.colour.bytes_per_pixel().into(), self.colour.channel_count().into());
        let pixel = &self.bytes[(y * self.width + x) * size..][..size];
        let sample = |index: usize| match size == channels {
            true => u64::from(pixel[index]) * 257,
            false => u16::from_ne_bytes([pixel[2 * index], pixel[2 * index + 1]]).into(),
        };
        let grey = if channels < 3 {
            256 * sample(0)
        } else {
            54 * sample(0) + 183 * sample(1) + 19 * sample(2)
        };
        match if self.colour.has_alpha() { sample(channels - 1) } else { 0xffff } {
            0 => CLEAR,
            opacity => WHITE - ((u64::from(WHITE) - grey) * opacity / 0xffff) as Shade,
        }
    }
}
