//! Rules with B0 on finite boards, whose cells go in and come out in their true states.

use lifestream::proto::*;
use tonic::Code;

use crate::cli::run;
use crate::common::reference::Reference;
use crate::common::*;
use crate::sessions::{cells, edit, step};

fn under(rule: &str, topology: Topology, board: Board) -> Board {
    Board { rule: rule.into(), topology: topology.into(), ..board }
}

fn relative(encoding: Encoding) -> View {
    View { relative_to_background: true, ..view(encoding) }
}

#[tokio::test]
async fn random_rules_agree_with_the_reference_from_any_generation() {
    let server = Process::start(&[]);
    let life = server.life();
    for seed in 0..200_u32 {
        let (birth, survival) =
            (seed.wrapping_mul(2_654_435_761) >> 9 | 1, seed.wrapping_mul(40_503) >> 3);
        let digits = |counts: u32| {
            (0..9).filter(|n| counts >> n & 1 == 1).map(|n| n.to_string()).collect::<String>()
        };
        let (rule, wraps) = (format!("B{}/S{}", digits(birth), digits(survival)), seed % 2 == 0);
        let topology = if wraps { Topology::Torus } else { Topology::Bounded };
        let start =
            live_cells(&advance(&life, torus(11), view(Encoding::Points), 0).await.unwrap());
        let mut reference = Reference::new(11, 11, wraps, &start);
        let board =
            Board { generation: Some(u64::from(seed % 3)), ..under(&rule, topology, torus(11)) };
        let request = until(u64::from(seed % 3) + 4, board, view(Encoding::Points));
        for frame in frames(&life, request).await.unwrap() {
            let expected = reference.live();
            assert_eq!(
                (frame.population(), frame.background_alive),
                (expected.len() as u64, false)
            );
            assert_eq!(live_cells(&frame), expected, "{rule} on {topology:?}");
            reference.step_by(
                |alive, ring| if alive { survival } else { birth } >> ring.count_ones() & 1 == 1,
            );
        }
    }
}

#[tokio::test]
async fn an_empty_torus_comes_alive_and_is_not_extinct() {
    let server = Process::start(&[]);
    let (mut life, board) =
        (server.life(), under("B0/S8", Topology::Torus, pattern("[[0,0,0],[0,0,0],[0,0,0]]")));
    let frame = advance(&life, board.clone(), View::default(), 1).await.unwrap();
    assert_eq!((text(&frame), frame.population()), ("[[1,1,1],[1,1,1],[1,1,1]]", 9));
    let frame = advance(&life, board.clone(), relative(Encoding::Matrix), 1).await.unwrap();
    assert_eq!((text(&frame), frame.background_alive), ("[[0,0,0],[0,0,0],[0,0,0]]", true));
    let reply = life.analyze(AnalyzeRequest { board: Some(board), max_generations: 0 }).await;
    let fate = reply.unwrap().into_inner().fate.unwrap();
    assert_eq!((fate.kind(), fate.generation(), fate.population()), (FateKind::Still, 1, 9));
}

#[tokio::test]
async fn objects_are_still_what_differs_from_the_background() {
    let server = Process::start(&[]);
    // Life with its two states swapped.
    let board =
        Some(Board { rule: "B0123478/S01234678:T20,20".into(), ..pattern("x=20,y=20\n2$2b3o!") });
    let reply = server
        .life()
        .identify(IdentifyRequest { board, max_generations: 0 })
        .await
        .unwrap()
        .into_inner();
    let cycle = reply.cycle.unwrap();
    assert_eq!(
        (&*cycle.apgcode, cycle.min_population, &*reply.objects[0].apgcode),
        ("xp2_7", 397, "xp2_7")
    );
}

#[tokio::test]
async fn dead_edges_have_no_rle_and_gollys_edges_are_a_grid_of_their_own() {
    let server = Process::start(&[]);
    let mut life = server.life();
    let golly = Board { rule: "B03/S23:P9,9".into(), ..pattern(GLIDER) };
    let dead = Board { topology: Topology::Bounded.into(), ..golly.clone() };
    let mut replies = Vec::new();
    for board in [golly, dead.clone()] {
        let request = AdvanceRequest { board: Some(board), view: None, generations: Some(2) };
        let AdvanceResponse { info, frame } = life.advance(request).await.unwrap().into_inner();
        let info = info.unwrap();
        replies.push((
            info.topology(),
            info.encoding(),
            info.rule,
            info.grid,
            frame.unwrap().population(),
        ));
    }
    let populations = (replies[0].4, replies[1].4);
    assert_ne!(populations.0, populations.1);
    assert_eq!(
        replies,
        [
            (Topology::Other, Encoding::Rle, "B03/S23:P9,9".into(), "P9,9".into(), populations.0),
            (Topology::Bounded, Encoding::Bitmap, "B03/S23".into(), String::new(), populations.1),
        ]
    );
    for encoding in [Encoding::Rle, Encoding::Macrocell] {
        let refused = advance(&life, dead.clone(), view(encoding), 0).await;
        assert_refused(refused, Code::InvalidArgument, "UNSUPPORTED", "no RLE or macrocell form");
    }
    assert!(run("run --soup 5x5 --rule B03/S23 -n 1", "").unwrap().contains("generation 1"));
}

#[tokio::test]
async fn edits_set_true_states_unless_they_are_relative_or_rle() {
    let server = Process::start(&[]);
    let sessions = server.sessions();
    let empty = Board { width: 3, height: 1, ..Board::default() };
    create(&sessions, "a", under("B0/S", Topology::Torus, empty), None).await;
    step(&sessions, "a", 1, "").await.unwrap();
    let stamp = |text: &str| EditSessionRequest {
        stamp: Some(Stamp { pattern: text.into(), x: 2, ..Default::default() }),
        ..setting("a", &[])
    };
    for (change, expected) in [
        (
            EditSessionRequest { relative_to_background: true, ..setting("a", &[(0, 0)]) },
            vec![(1, 0), (2, 0)],
        ),
        (stamp("o!"), vec![(1, 0)]),
        (EditSessionRequest { clear_all: true, ..setting("a", &[(0, 0)]) }, vec![(0, 0)]),
        (stamp("[[1]]"), vec![(0, 0), (2, 0)]),
    ] {
        edit(&sessions, change).await.unwrap();
        assert_eq!(cells(&sessions, "a").await, expected);
    }
}
