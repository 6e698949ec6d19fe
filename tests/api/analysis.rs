//! Long jumps, and how boards end.

use lifestream::proto::*;
use tonic::Code;

use crate::common::*;

async fn fate(server: &Process, board: Board, max_generations: u64) -> Fate {
    let request = AnalyzeRequest { board: Some(board), max_generations };
    server.life().analyze(request).await.unwrap().into_inner().fate.unwrap()
}

#[tokio::test]
async fn published_fates() {
    let server = Process::start(&[]);
    for row in include_str!("../fixtures/cases/fates.tsv").lines().skip(1) {
        let (described, rle) = row.rsplit_once('\t').unwrap();
        let (name, expected) = described.split_once('\t').unwrap();
        let fate = fate(&server, pattern(rle), 0).await;
        let kind = fate.kind().as_str_name().trim_start_matches("FATE_KIND_");
        let found = format!(
            "{kind}\t{}\t{}\t{}\t{}\t{}",
            fate.generation(),
            fate.population(),
            fate.period,
            fate.dx,
            fate.dy
        );
        assert_eq!(found, expected, "{name}");
        if let Some((_, ships)) =
            [("R-pentomino", 6), ("acorn", 13)].into_iter().find(|&(known, _)| known == name)
        {
            assert_eq!(fate.escaping_ships, ships);
        }
    }
}

#[tokio::test]
async fn a_gun_stays_undecided() {
    let server = Process::start(&[]);
    let fate = fate(&server, Board { generation: Some(7), ..pattern(GOSPER_GUN) }, 3000).await;
    assert_eq!(
        (fate.kind(), fate.generation(), fate.population(), fate.period),
        (FateKind::Undecided, 3007, 536, 0)
    );
}

#[tokio::test]
async fn long_jumps() {
    let server = Process::start(&[]);
    let (life, with_bounds) = (server.life(), View { bounds: true, ..checksums() });
    let gun = advance(&life, pattern(GOSPER_GUN), view(Encoding::Macrocell), 1_000_000_000)
        .await
        .unwrap();
    assert_eq!(gun.population(), 166_666_713);
    let later = advance(&life, pattern(text(&gun)), View { zoom: 22, ..View::default() }, 30)
        .await
        .unwrap();
    assert_eq!((later.generation(), later.population()), (1_000_000_030, 166_666_718));

    let glider = advance(&life, pattern(GLIDER), with_bounds, 4_000_000_000_000_000).await.unwrap();
    assert_eq!(
        glider.bounds,
        Some(Rect { x: 1_000_000_000_000_000, y: 1_000_000_000_000_000, width: 3, height: 3 })
    );

    let (settled, far) = (fate(&server, torus(64), 0).await, 1_000_000_000_000_000);
    let same_phase = settled.generation() + (far - settled.generation()) % settled.period;
    let near = advance(&life, torus(64), with_bounds, same_phase).await.unwrap();
    assert_eq!(advance(&life, torus(64), with_bounds, far).await.unwrap().checksum, near.checksum);
}

#[tokio::test]
async fn what_would_overflow_is_out_of_range() {
    let server = Process::start(&[]);
    let (life, numbers) = (server.life(), view(Encoding::None));
    let near_rim = pattern("#CXRLE Pos=4611686018427387000,0\nbo$2bo$3o!");
    assert_refused(
        advance(&life, near_rim, numbers, 1 << 20).await,
        Code::OutOfRange,
        "OVERFLOW",
        "plane",
    );
    assert_refused(
        advance(&life, pattern(GLIDER), numbers, 1 << 63).await,
        Code::OutOfRange,
        "OVERFLOW",
        "generations",
    );
    let spreading = Board { rule: "B12345678/S012345678".into(), ..pattern("o!") };
    assert_refused(
        advance(&life, spreading, numbers, 1 << 40).await,
        Code::OutOfRange,
        "OVERFLOW",
        "population",
    );
}
