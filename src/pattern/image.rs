//! PBM and PNG, with dark for alive. The size is checked before any pixel is decoded.

use std::fmt::Display;
use std::io::Cursor;

use image::ImageDecoder;
use image::codecs::pnm::PnmDecoder;

use super::{CELL_SIZE_KEYWORD, Format, Pattern, Reader, fault};
use crate::engine::Drawing;
use crate::error::{Error, Result};
use crate::work::PeriodicCheck;

/// Two shades closer than this, of 255, are the same colour with noise.
const NOISE: u8 = 32;

pub fn format_of(bytes: &[u8]) -> Option<Format> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some(Format::Png),
        [b'P', b'1'..=b'6', space, ..] if space.is_ascii_whitespace() => Some(Format::Pbm),
        _ => None,
    }
}

fn unreadable(error: impl Display) -> Error {
    fault(format!("the image cannot be read: {error}"))
}

/// From black to white, over a white background.
fn shade(pixel: &[u8]) -> u8 {
    let sample = |index: usize| u32::from(pixel[index]);
    let grey = if pixel.len() < 3 {
        sample(0)
    } else {
        (54 * sample(0) + 183 * sample(1) + 19 * sample(2)) / 256
    };
    let opacity = if pixel.len().is_multiple_of(2) { sample(pixel.len() - 1) } else { 255 };
    (255 - (255 - grey) * opacity / 255) as u8
}

/// A cell is a square of `scale` pixels a side, and each pixel has `samples` bytes.
fn draw(
    reader: Reader,
    format: Format,
    pixels: &[u8],
    (width, samples): (usize, usize),
    scale: usize,
) -> Result<Pattern> {
    let (mut drawing, mut checks) = (Drawing::new(reader.scratch), PeriodicCheck::new(reader.host));
    let (mut size, mut is_seen) = ((0, 0), [false; 256]);
    for (y, row) in (0..).zip(pixels.chunks_exact((width * samples).max(1)).step_by(scale)) {
        for (x, pixel) in (0..).zip(row.chunks_exact(samples).step_by(scale)) {
            checks.tick()?;
            let shade = shade(pixel);
            (size, is_seen[usize::from(shade)]) = ((x as u64 + 1, y as u64 + 1), true);
            if shade < 128 {
                drawing.cell(x, y)?;
            }
        }
    }
    let shades: Vec<u8> = (0..=255).filter(|&shade| is_seen[usize::from(shade)]).collect();
    if let [darkest, .., lightest] = shades[..]
        && lightest - darkest > NOISE
        && (darkest < 128) == (lightest < 128)
    {
        return Err(fault(
            "the image's colours are all dark or all light; draw live cells in black on white",
        ));
    }
    let warning = (shades.len() > 2).then(|| {
        format!("the image has {} shades; each dark pixel was taken as one live cell", shades.len())
    });
    Ok(Pattern { warnings: warning.into_iter().collect(), ..Pattern::boxed(format, drawing, size) })
}

pub fn read_pbm(reader: Reader, bytes: &[u8]) -> Result<Pattern> {
    reader.host.check()?;
    let decoder = PnmDecoder::new(Cursor::new(bytes)).map_err(unreadable)?;
    let (colour, (width, height)) = (decoder.color_type(), decoder.dimensions());
    if u64::from(width) * u64::from(height) > 8 * bytes.len() as u64 {
        return Err(unreadable(format!("it is too short for {width} by {height} pixels")));
    }
    if colour.bytes_per_pixel() != colour.channel_count() {
        return Err(unreadable("it has 16 bits a sample; save it as PBM"));
    }
    // The decoder may hold a copy.
    let _pixels = reader.scratch.reserve(2 * decoder.total_bytes())?;
    reader.host.check()?;
    let mut pixels = vec![0; decoder.total_bytes() as usize];
    decoder.read_image(&mut pixels).map_err(unreadable)?;
    draw(reader, Format::Pbm, &pixels, (width as usize, colour.channel_count().into()), 1)
}

pub fn read_png(reader: Reader, bytes: &[u8]) -> Result<Pattern> {
    let limits = png::Limits { bytes: (16 << 20) + bytes.len() };
    let mut decoder = png::Decoder::new_with_limits(Cursor::new(bytes), limits);
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    decoder.set_ignore_iccp_chunk(true);
    let header = decoder.read_header_info().map_err(unreadable)?;
    let (width, height) = (header.width as usize, header.height as usize);
    let mut png = decoder.read_info().map_err(unreadable)?;
    if png.info().is_animated() {
        return Err(super::several_boards("the image is animated"));
    }
    let mut notes = png.info().uncompressed_latin1_text.iter();
    let scale = notes
        .find(|note| note.keyword == CELL_SIZE_KEYWORD)
        .map_or(Ok(1), |note| note.text.parse());
    let scale =
        scale.ok().filter(|&scale: &usize| scale > 0 && width % scale == 0 && height % scale == 0);
    let scale = scale.ok_or_else(|| {
        fault("the image was zoomed out or resized, so it no longer shows single cells")
    })?;

    let samples = png.output_color_type().0.samples();
    let _pixels =
        reader.scratch.reserve((width as u64 * height as u64).saturating_mul(samples as u64))?;
    let (mut pixels, mut y) = (vec![0; width * height * samples], 0);
    while let Some(row) = png.next_interlaced_row().map_err(unreadable)? {
        reader.host.check()?;
        match row.interlace() {
            png::InterlaceInfo::Adam7(pass) => png::expand_interlaced_row(
                &mut pixels,
                width * samples,
                row.data(),
                pass,
                8 * samples as u8,
            ),
            png::InterlaceInfo::Null(_) => {
                pixels[y * width * samples..][..width * samples].copy_from_slice(row.data())
            }
        }
        y += 1;
    }
    draw(reader, Format::Png, &pixels, (width, samples), scale)
}
