use std::io::Cursor;

use image::imageops::{self, FilterType};
use image::{DynamicImage, ImageBuffer, ImageFormat, Luma, Rgba, RgbaImage};

use super::ImageOptions;
use crate::engine::testing::*;
use crate::error::Result;
use crate::pattern::tests::load_spec;
use crate::pattern::{BoardSpec, ReadOptions, Source};
use crate::proto::Alive;

const CELLS: [(i64, i64); 5] = [(4, 2), (5, 2), (3, 3), (4, 3), (4, 4)];
const BLACK: [u8; 4] = [0, 0, 0, 255];
const WHITE: [u8; 4] = [255; 4];

fn drawn(alive: [u8; 4], dead: [u8; 4]) -> RgbaImage {
    RgbaImage::from_fn(10, 8, |x, y| {
        Rgba(if CELLS.contains(&(x.into(), y.into())) { alive } else { dead })
    })
}

fn read_bytes(file: Vec<u8>, image: ImageOptions) -> Result<Cells> {
    let (source, options) = (Source::File(file.into()), ReadOptions { format: None, image });
    load_spec(BoardSpec { source, options, ..BoardSpec::default() }).map(|board| live(&board))
}

fn read(
    image: impl Into<DynamicImage>,
    format: ImageFormat,
    alive: Alive,
    cell_size: Option<u32>,
) -> Result<Cells> {
    let mut file = Cursor::new(Vec::new());
    image.into().write_to(&mut file, format).unwrap();
    read_bytes(file.into_inner(), ImageOptions { alive, cell_size })
}

fn read_png(image: impl Into<DynamicImage>) -> Result<Cells> {
    read(image, ImageFormat::Png, Alive::Unspecified, None)
}

#[test]
fn the_background_is_dead_whatever_its_colour() {
    let (blue, yellow, red, clear) =
        ([0, 0, 255, 255], [255, 255, 0, 255], [200, 0, 0, 255], [9, 9, 9, 0]);
    for (alive, dead) in [
        (BLACK, WHITE),
        (WHITE, BLACK),
        (blue, BLACK),
        (yellow, WHITE),
        (red, blue),
        (WHITE, clear),
        (BLACK, clear),
    ] {
        for format in [ImageFormat::Png, ImageFormat::Gif, ImageFormat::Bmp] {
            let cells = read(drawn(alive, dead), format, Alive::Unspecified, None);
            assert_eq!(cells.unwrap(), CELLS, "{alive:?} on {dead:?} as {format:?}");
        }
    }
    // In an array of 0 and 1, the ones are alive however many they are.
    let ones = ImageBuffer::from_fn(3, 3, |x, y| Luma([u16::from(x + y > 0)]));
    assert_eq!(read_png(ones).unwrap().len(), 8);
}

#[test]
fn with_no_clear_background_the_request_says_which_is_alive() {
    let tight = imageops::crop_imm(&drawn(WHITE, BLACK), 3, 2, 3, 3).to_image();
    assert!(read_png(tight.clone()).unwrap_err().to_string().contains("--alive"));
    for (alive, count) in [(Alive::Light, 5), (Alive::Dark, 4)] {
        assert_eq!(read(tight.clone(), ImageFormat::Png, alive, None).unwrap().len(), count);
    }
    assert_eq!(
        read_bytes("P1 3 1 1 1 0".into(), ImageOptions::default()).unwrap(),
        [(0, 0), (1, 0)]
    );
}

#[test]
fn an_enlarged_image_is_refused_with_its_cell_size_and_read_with_it() {
    for size in [2, 3, 8, 16] {
        let plain =
            imageops::resize(&drawn(BLACK, WHITE), 10 * size, 8 * size, FilterType::Nearest);
        let lined = |line: [u8; 4]| {
            RgbaImage::from_fn(10 * size + 1, 8 * size + 1, |x, y| {
                if x % size == 0 || y % size == 0 { Rgba(line) } else { plain[(x, y)] }
            })
        };
        let with_lines = [lined([190, 190, 190, 255]), lined(WHITE), lined(BLACK)]
            .into_iter()
            .filter(|_| size > 3);
        for image in with_lines.chain([plain.clone()]) {
            let refusal = read_png(image.clone()).unwrap_err().to_string();
            assert!(refusal.contains(&format!("about {size} pixels")), "{size}: {refusal}");
            assert_eq!(
                read(image, ImageFormat::Png, Alive::Unspecified, Some(size)).unwrap(),
                CELLS
            );
        }
    }
    for filter in [FilterType::Nearest, FilterType::Triangle] {
        assert!(read_png(imageops::resize(&drawn(BLACK, WHITE), 75, 60, filter)).is_err());
    }
}

#[test]
fn other_image_formats_are_named() {
    for (start, name) in [
        (&b"\xff\xd8\xff\xe0\0"[..], "JPEG"),
        (b"II*\0\x08\0", "TIFF"),
        (b"RIFF\0\0\0\0WEBPVP8 ", "WEBP"),
    ] {
        let refusal = read_bytes(start.into(), ImageOptions::default()).unwrap_err().to_string();
        assert!(refusal.contains(name) && refusal.contains("PNG"), "{refusal}");
    }
}
