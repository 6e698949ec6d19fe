use std::collections::BTreeSet;

use proptest::prelude::*;

use super::*;
use crate::engine::testing::{self, account, board, seeded, setup, shifted, soup};
use crate::engine::{Board, Rule, Size};
use crate::error::Reason;
use crate::work::Uninterrupted;

fn camera(board: &Board, encoding: Encoding, view: ViewSpec) -> Camera {
    let view = ViewSpec { encoding: Some(encoding), ..view }.resolve(
        Kind::Other,
        board.setup().shape,
        &board.setup().rule,
    );
    Camera::new(view.unwrap(), account(1 << 30))
}

fn parts(camera: &mut Camera, board: &Board) -> Vec<Frame> {
    let mut parts = vec![camera.next_part(board, &Uninterrupted).unwrap()];
    while camera.is_in_mid_frame() {
        parts.push(camera.next_part(board, &Uninterrupted).unwrap());
    }
    parts
}

fn decode(frame: &Frame) -> testing::Cells {
    let rectangle =
        |x: i64, y: i64, width: usize, height: usize, alive: &dyn Fn(usize, usize) -> bool| {
            let all = (0..height).flat_map(|row| (0..width).map(move |column| (column, row)));
            all.filter(|&(column, row)| alive(column, row))
                .map(|(c, r)| (x + c as i64, y + r as i64))
                .collect()
        };
    match frame.cells.as_ref().unwrap() {
        Cells::Points { x, y, .. } => x.iter().copied().zip(y.iter().copied()).collect(),
        Cells::Grid { x, y, rows } => {
            let width = rows.first().map_or(0, String::len);
            rectangle(*x, *y, width, rows.len(), &|column, row| {
                rows[row].as_bytes()[column] == b'O'
            })
        }
        Cells::Bitmap { x, y, width, height, bits } => {
            let row_bytes = width.div_ceil(8) as usize;
            assert_eq!(bits.len(), row_bytes * *height as usize);
            let alive =
                |column: usize, row| bits[row * row_bytes + column / 8] << (column % 8) >= 0x80;
            rectangle(*x, *y, row_bytes * 8, *height as usize, &alive)
        }
        Cells::States { x, y, width, height, cells } => {
            rectangle(*x, *y, *width as usize, *height as usize, &|column, row| {
                cells[row * *width as usize + column] == 1
            })
        }
        Cells::Text(text) => panic!("unexpected text {text}"),
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn all_encodings_and_their_deltas_show_the_same_cells(
        width in 1..600_u32, height in 1..50_u32, seed: u64, zoom in 0..3_u32, infinite: bool,
        corner in proptest::option::of((-70..70_i64, -9..9_i64)),
    ) {
        let (shape, offset) = if infinite { (Shape::PLANE, (-37, -5)) } else { (Shape::torus(Size { width, height }), (0, 0)) };
        let mut board = board(setup(shape, Rule::life()), &shifted(&soup(width, height, seed), offset));
        let viewport = corner.map(|(left, top)| Rect { left, top, right: left + 99, bottom: top + 20 });
        let view = ViewSpec { viewport, zoom, checksum: true, ..ViewSpec::default() };
        let mut cameras = [
            camera(&board, Encoding::Grid, view),
            camera(&board, Encoding::Bitmap, view),
            camera(&board, Encoding::Points, view),
            camera(&board, Encoding::Bitmap, ViewSpec { deltas: true, ..view }),
            camera(&board, Encoding::Points, ViewSpec { deltas: true, ..view }),
        ].map(|camera| (camera, BTreeSet::new()));
        for _ in 0..6 {
            let zoomed = testing::live(&board).into_iter().map(|(x, y)| (x >> zoom, y >> zoom));
            let expected: BTreeSet<_> =
                zoomed.filter(|&(x, y)| viewport.is_none_or(|area| area.contains(Rect::cell(x, y)))).collect();
            let mut checksums = BTreeSet::new();
            for (camera, picture) in &mut cameras {
                let frame = camera.next_part(&board, &Uninterrupted).unwrap();
                let cells = decode(&frame).into_iter().collect();
                *picture = if frame.delta { &*picture ^ &cells } else { cells };
                prop_assert_eq!(&*picture, &expected);
                checksums.insert(frame.checksum);
            }
            prop_assert_eq!(checksums.len(), 1);
            board.step(&Uninterrupted).unwrap();
        }
    }
}

#[test]
fn the_checksum_of_the_contract() {
    let board = board(setup(Shape::PLANE, Rule::life()), &[(0, 0), (-1, 2)]);
    let mut camera =
        camera(&board, Encoding::None, ViewSpec { checksum: true, ..ViewSpec::default() });
    assert_eq!(
        camera.next_part(&board, &Uninterrupted).unwrap().checksum,
        Some(17921787208105288636)
    );
}

#[test]
fn large_frames_come_in_parts_or_are_refused() {
    let in_parts = ViewSpec { allow_parts: true, ..ViewSpec::default() };
    for (encoding, cells) in [
        (Encoding::Points, shifted(&soup(1000, 600, 1), (1 << 60, -1 << 60))),
        (Encoding::Bitmap, vec![(-3, -3), (6000, 6000)]),
        (Encoding::Bitmap, vec![(-3, 0), (20_000_000, 0), (9_000_000, 1)]),
        (Encoding::Grid, vec![(-3, 0), (2_500_000, 0), (5, 1)]),
    ] {
        let board = board(setup(Shape::PLANE, Rule::life()), &cells);
        let parts = parts(&mut camera(&board, encoding, in_parts), &board);
        assert!(parts.len() > 1 && parts.iter().all(|part| part.wire_bytes() < MAX_MESSAGE_BYTES));
        assert_eq!(parts.iter().flat_map(decode).collect::<Vec<_>>(), cells);

        let refusal =
            camera(&board, encoding, ViewSpec::default()).next_part(&board, &Uninterrupted);
        assert_eq!(refusal.unwrap_err().reason(), Reason::FrameTooLarge);
    }
}

#[test]
fn a_matrix_is_compact_json_however_wide() {
    let board = board(setup(Shape::PLANE, Rule::life()), &[(0, 0), (1_199_999, 1)]);
    let viewport = Some(Rect { left: 0, top: 0, right: 1_199_999, bottom: 1 });
    let view = ViewSpec { viewport, allow_parts: true, ..ViewSpec::default() };
    let text: String = parts(&mut camera(&board, Encoding::Matrix, view), &board)
        .into_iter()
        .map(|part| if let Some(Cells::Text(text)) = part.cells { text } else { String::new() })
        .collect();
    assert!(text == format!("[[1{}],[{}1]]", ",0".repeat(1_199_999), "0,".repeat(1_199_999)));
}
