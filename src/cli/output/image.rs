//! Pictures of a board: as PNG or as an animated GIF.

use std::borrow::Cow;

use clap::Args;

use super::Credits;
use crate::cli::Outcome;
use crate::cli::raster::Raster;
use crate::pattern::{CELL_SIZE_KEYWORD, WIDTH_KEYWORD};
use crate::proto::{BoardInfo, Encoding, Frame, Rect, View};

/// White for dead, and a dark blue for alive. A rule with more states has its own colours.
const TWO_COLOURS: [u32; 2] = [0xffffff, 0x16202b];

/// A small board is enlarged to about this many pixels a side.
const DEFAULT_SIDE_PIXELS: u64 = 640;
const LARGEST_DEFAULT_CELL: u64 = 16;
const MAX_SIDE_PIXELS: u64 = 16_384;

/// Viewers show a shorter delay as a tenth of a second.
const SHORTEST_DELAY_CENTISECONDS: f64 = 2.0;

#[derive(Args)]
pub struct ImageFlags {
    /// Pixels a cell in a .png or .gif [default: what makes it about 640 wide]
    #[arg(long, value_name = "N", requires = "output", value_parser = clap::value_parser!(u64).range(1..=256))]
    cell_size: Option<u64>,
}

/// Which cells a picture shows, and how large.
pub struct Canvas {
    /// In squares of 2^`zoom` cells.
    area: Rect,
    zoom: u32,
    cell_size: u64,
    encoding: Encoding,
    /// Red, green and blue for each state.
    palette: Vec<u8>,
}

impl Canvas {
    /// Covers the viewport, or else a whole finite board, or else `life` (the live cells' bounds)
    /// with a margin. An area of over `max_side_cells` a side is zoomed out.
    pub fn new(
        info: &BoardInfo,
        viewport: Option<Rect>,
        life: Option<Rect>,
        max_side_cells: u64,
        flags: &ImageFlags,
    ) -> Outcome<Self> {
        let board = Rect { x: 0, y: 0, width: info.width.into(), height: info.height.into() };
        let with_margin = |Rect { x, y, width, height }| Rect {
            x: x - 1,
            y: y - 1,
            width: width + 2,
            height: height + 2,
        };
        let cells = viewport
            .or((info.width > 0 && info.height > 0).then_some(board))
            .unwrap_or_else(|| with_margin(life.unwrap_or_default()));
        let zoom =
            cells.width.max(cells.height).div_ceil(max_side_cells).next_power_of_two().ilog2();
        let span = |first: i64, count: u64| {
            let last = (i128::from(first) + i128::from(count) - 1) >> zoom;
            (first >> zoom, (last - i128::from(first >> zoom) + 1) as u64)
        };
        let ((x, width), (y, height)) = (span(cells.x, cells.width), span(cells.y, cells.height));
        let side = width.max(height).max(1);
        let cell_size =
            flags.cell_size.unwrap_or((DEFAULT_SIDE_PIXELS / side).clamp(1, LARGEST_DEFAULT_CELL));
        if side * cell_size > MAX_SIDE_PIXELS {
            return Err(format!(
                "--cell-size: the picture would be over {MAX_SIDE_PIXELS} pixels a side"
            )
            .into());
        }
        let colours = if info.states > 2 { &info.colors[..] } else { &TWO_COLOURS };
        let palette =
            colours.iter().flat_map(|colour| colour.to_be_bytes().into_iter().skip(1)).collect();
        Ok(Self {
            area: Rect { x, y, width, height },
            zoom,
            cell_size,
            encoding: Raster::encoding(info),
            palette,
        })
    }

    pub fn view(&self) -> View {
        let (viewport, zoom) = (Some(self.area), self.zoom);
        View {
            encoding: self.encoding.into(),
            viewport,
            zoom,
            allow_parts: true,
            ..View::default()
        }
    }

    fn size(&self) -> (usize, usize) {
        ((self.area.width * self.cell_size) as usize, (self.area.height * self.cell_size) as usize)
    }

    /// The state of each pixel. `parts` are one frame in [`Self::view`].
    fn pixels(&self, parts: &[Frame]) -> Vec<u8> {
        let ((width, height), side) = (self.size(), self.cell_size as usize);
        let mut pixels = vec![0; width * height];
        for raster in parts.iter().filter_map(Raster::of) {
            let cells = (0..raster.height).flat_map(|row| {
                (0..raster.width).map(move |column| (column, row, raster.state(column, row)))
            });
            for (column, row, state) in cells.filter(|&(.., state)| state != 0) {
                let left = (raster.x.abs_diff(self.area.x) as usize + column as usize) * side;
                let top = (raster.y.abs_diff(self.area.y) as usize + row as usize) * side;
                for line in pixels.chunks_exact_mut(width).skip(top).take(side) {
                    line.iter_mut().skip(left).take(side).for_each(|pixel| *pixel = state);
                }
            }
        }
        pixels
    }

    /// What lets the picture be read back as dark cells on white. One in colours has none.
    fn notes(&self) -> Vec<(&'static str, String)> {
        if self.encoding == Encoding::States {
            return Vec::new();
        }
        let cell_size =
            if self.zoom == 0 { self.cell_size as f64 } else { 0.5_f64.powi(self.zoom as i32) };
        vec![(CELL_SIZE_KEYWORD, cell_size.to_string()), (WIDTH_KEYWORD, self.size().0.to_string())]
    }

    pub fn png(&self, parts: &[Frame], credits: &Credits) -> Outcome<Vec<u8>> {
        let ((width, height), mut file) = (self.size(), Vec::new());
        let mut encoder = png::Encoder::new(&mut file, width as u32, height as u32);
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_palette(&self.palette);
        let encode = || {
            for (keyword, value) in self.notes() {
                encoder.add_text_chunk(keyword.into(), value)?;
            }
            if !credits.is_empty() {
                encoder
                    .add_itxt_chunk("Comment".into(), credits.lines(["Name: ", "Author: ", ""]))?;
            }
            let mut writer = encoder.write_header()?;
            writer.write_image_data(&self.pixels(parts))?;
            writer.finish()
        };
        encode().map_err(|error| error.to_string())?;
        Ok(file)
    }
}

/// A GIF that loops for ever.
pub struct Animation {
    canvas: Canvas,
    encoder: gif::Encoder<Vec<u8>>,
    delay_centiseconds: u16,
}

impl Animation {
    pub fn new(canvas: Canvas, frames_per_second: f64) -> Outcome<Self> {
        let (width, height) = canvas.size();
        let mut encoder =
            gif::Encoder::new(Vec::new(), width as u16, height as u16, &canvas.palette)
                .map_err(|error| error.to_string())?;
        encoder.set_repeat(gif::Repeat::Infinite).map_err(|error| error.to_string())?;
        for (keyword, value) in canvas.notes() {
            let comment = format!("{keyword} {value}");
            encoder
                .write_raw_extension(gif::Extension::Comment.into(), &[comment.as_bytes()])
                .map_err(|error| error.to_string())?;
        }
        let delay = if frames_per_second > 0.0 { 100.0 / frames_per_second } else { 0.0 };
        Ok(Self {
            canvas,
            encoder,
            delay_centiseconds: delay.round().max(SHORTEST_DELAY_CENTISECONDS) as u16,
        })
    }

    pub fn add(&mut self, parts: &[Frame]) -> Outcome {
        let (width, height) = self.canvas.size();
        let frame = gif::Frame {
            width: width as u16,
            height: height as u16,
            delay: self.delay_centiseconds,
            buffer: Cow::Owned(self.canvas.pixels(parts)),
            ..gif::Frame::default()
        };
        Ok(self.encoder.write_frame(&frame).map_err(|error| error.to_string())?)
    }

    pub fn finish(self) -> Outcome<Vec<u8>> {
        Ok(self.encoder.into_inner().map_err(|error| error.to_string())?)
    }
}
