//! PNG, GIF, BMP and Netpbm. The size is checked before any pixel is decoded.

mod cell_size;
mod colours;
mod pixels;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::io::{BufReader, Cursor};

use image::codecs::{bmp::BmpDecoder, gif::GifDecoder, png::PngDecoder, pnm::PnmDecoder};
use image::{AnimationDecoder, ColorType, ImageDecoder, ImageFormat, Limits};

use super::text::CheckedRead;
use super::{Format, Pattern, Reader, fault, several_boards};
use crate::error::{Error, Reason, Result};
use crate::proto::Alive;
use pixels::Pixels;

/// The names of the notes in which our own images say how many pixels wide a cell is, and how wide
/// they were when they were written. Their live cells are dark.
pub const CELL_SIZE_KEYWORD: &str = "Pixels per cell";
pub const WIDTH_KEYWORD: &str = "Width in pixels";

/// What a request says about an image.
#[derive(Clone, Copy, Default, Hash)]
pub struct ImageOptions {
    pub alive: Alive,
    pub cell_size: Option<u32>,
}

/// None unless the bytes are an image.
pub fn format_of(bytes: &[u8]) -> Result<Option<Format>> {
    // Some signatures are only two letters, with which a text may start.
    let is_binary = bytes.iter().take(512).any(|&byte| byte == 0 || byte == 0xff);
    Ok(Some(match image::guess_format(bytes) {
        Ok(ImageFormat::Png) => Format::Png,
        Ok(ImageFormat::Pnm) if bytes.get(2).is_some_and(u8::is_ascii_whitespace) => Format::Pbm,
        Ok(ImageFormat::Gif) => Format::Gif,
        Ok(ImageFormat::Bmp) if is_binary => Format::Bmp,
        Ok(other) if is_binary => {
            let name = format!("{other:?}").to_uppercase();
            let message = format!(
                "the file is an image in the {name} format, which is not supported; save it as PNG"
            );
            return Err(Reason::Unsupported.because(message));
        }
        _ => return Ok(None),
    }))
}

fn unreadable(error: impl Display) -> Error {
    fault(format!("the image cannot be read: {error}"))
}

pub fn read(reader: Reader, format: Format, bytes: &[u8]) -> Result<Pattern> {
    let mut memory = reader.scratch.empty_reservation();
    let mut make_room = |decoder: &dyn ImageDecoder, copies: u64| {
        memory.grow_to(decoder.total_bytes().saturating_mul(copies))
    };
    // A kilobyte may unpack to a few megabytes, so each is followed by a check.
    let check = |_: &[u8]| reader.check.allows(usize::MAX);
    let source = BufReader::with_capacity(1024, CheckedRead(Cursor::new(bytes), check));
    let mut limits = Limits::default();
    let pixels = match format {
        Format::Png => {
            limits.max_alloc = Some((16 << 20) + bytes.len() as u64);
            let decoder = PngDecoder::with_limits(source, limits).map_err(unreadable)?;
            if decoder.is_apng().map_err(unreadable)? {
                return Err(several_boards("the image is animated"));
            }
            make_room(&decoder, 1)?;
            decode(decoder)?
        }
        Format::Gif => {
            let mut decoder = GifDecoder::new(source).map_err(unreadable)?;
            make_room(&decoder, 4)?;
            limits.max_alloc = Some(4 * decoder.total_bytes());
            decoder.set_limits(limits).map_err(unreadable)?;
            let mut frames = decoder.into_frames();
            let first = frames.next().ok_or_else(|| unreadable("it has no frame"))?;
            let image = first.map_err(unreadable)?.into_buffer();
            if frames.next().is_some() {
                return Err(several_boards("the image is animated"));
            }
            Pixels::new(image.dimensions(), ColorType::Rgba8, image.into_raw())
        }
        Format::Bmp => {
            let decoder = BmpDecoder::new(source).map_err(unreadable)?;
            make_room(&decoder, 1)?;
            decode(decoder)?
        }
        _ => {
            let decoder = PnmDecoder::new(source).map_err(unreadable)?;
            let (width, height) = decoder.dimensions();
            if u64::from(width) * u64::from(height) > 8 * bytes.len() as u64 {
                return Err(unreadable(format!("it is too short for {width} by {height} pixels")));
            }
            make_room(&decoder, 2)?;
            decode(decoder)?
        }
    };

    let own_cell_size = own_cell_size(format, bytes, pixels.width);
    let ImageOptions { mut alive, cell_size } = reader.image;
    let is_pbm = bytes.starts_with(b"P1") || bytes.starts_with(b"P4");
    if alive == Alive::Unspecified && (is_pbm || own_cell_size.is_some()) {
        alive = Alive::Dark;
    }
    let stated = cell_size.map(|size| Ok(size as usize)).or(own_cell_size).transpose()?;
    let grid = cell_size::cell_grid(&pixels, stated, reader.check)?;
    let (drawing, warnings) = colours::live_cells(&pixels, &grid, alive, reader)?;
    let size = (grid.columns as u64, grid.rows as u64);
    Ok(Pattern { warnings, ..Pattern::boxed(format, drawing, size) })
}

fn decode(decoder: impl ImageDecoder) -> Result<Pixels> {
    let (size, colour) = (decoder.dimensions(), decoder.color_type());
    let mut bytes = vec![0; decoder.total_bytes() as usize];
    decoder.read_image(&mut bytes).map_err(unreadable)?;
    Ok(Pixels::new(size, colour, bytes))
}

/// None unless we wrote the image. The error is for one whose note no longer holds.
fn own_cell_size(format: Format, bytes: &[u8], width: usize) -> Option<Result<usize>> {
    let start = &bytes[..bytes.len().min(4096)];
    let note = |keyword: &str| {
        let at = start.windows(keyword.len()).position(|window| window == keyword.as_bytes())?;
        // The low byte of a note's length is 5 bytes before it in a PNG, and just before it in a GIF.
        let length = start[at.checked_sub(if format == Format::Png { 5 } else { 1 })?];
        let value = start.get(at + keyword.len() + 1..at + usize::from(length))?;
        Some(String::from_utf8_lossy(value).parse::<usize>().ok())
    };
    note(CELL_SIZE_KEYWORD).map(|size| {
        let is_as_written = note(WIDTH_KEYWORD).is_none_or(|written| written == Some(width));
        size.filter(|&size| size > 0 && width.is_multiple_of(size) && is_as_written).ok_or_else(
            || fault("the image was zoomed out or resized, so it no longer shows single cells"),
        )
    })
}
