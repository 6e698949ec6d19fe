use std::pin::pin;
use std::sync::mpsc;

use futures_util::FutureExt;
use futures_util::future::try_join_all;

use super::testing::{callers, work};
use super::*;

#[tokio::test]
async fn a_panic_is_an_error_and_frees_its_core() {
    let work = work(&callers(1, 1 << 30), 1);
    for cost in [cost_of(1, 1), UNKNOWN_COST] {
        let failure = work.run(cost, |_| -> Result<()> { panic!("on purpose") }).await;
        assert_eq!(failure.unwrap_err().reason(), Reason::Panic);
        assert_eq!(work.run(cost, |_| Ok(7)).await.unwrap(), 7);
    }
}

#[tokio::test]
async fn endless_work_gives_way_and_stops_when_dropped() {
    let callers = callers(1, 1 << 30);
    let (running, mut is_running) = tokio::sync::mpsc::unbounded_channel();
    let (first, second) = (work(&callers, 1), work(&callers, 1));
    let endless = first.run(UNKNOWN_COST, move |turn| -> Result<()> {
        running.send(()).unwrap();
        loop {
            turn.check()?;
        }
    });
    let newcomer = async {
        is_running.recv().await;
        second.run(UNKNOWN_COST, |_| Ok(7)).await
    };
    tokio::select! {
        _ = endless => panic!("endless work ended"),
        answer = newcomer => assert_eq!(answer.unwrap(), 7),
    }
    assert_eq!(is_running.recv().await, None);
    assert_eq!(first.run(UNKNOWN_COST, |_| Ok(8)).await.unwrap(), 8);
}

/// A saturated network thread is slow to poll a task. The job's core must not stand idle meanwhile.
#[tokio::test]
async fn a_queued_job_starts_without_its_task_being_polled() {
    let callers = callers(1, 1 << 30);
    let (first, second) = (work(&callers, 1), work(&callers, 2));
    let ((release, released), (start, started)) = (mpsc::channel(), mpsc::channel());
    let mut holding = pin!(first.run(UNKNOWN_COST, move |_| Ok(released.recv())));
    let mut queued = pin!(second.run(UNKNOWN_COST, move |_| Ok(start.send(()))));
    assert!((&mut holding).now_or_never().is_none() && (&mut queued).now_or_never().is_none());
    release.send(()).unwrap();
    started.recv_timeout(Duration::from_secs(30)).expect("the queued job has not started");
}

#[tokio::test]
async fn the_cost_alone_chooses_the_thread_and_workers_keep_their_priority() {
    let work = work(&callers(1, 1 << 30), 1);
    let is_worker = |_: &Turn| Ok(std::thread::current().name() == Some("worker"));
    assert!(!work.run(MAX_INLINE_COST, is_worker).await.unwrap());
    assert!(work.run(MAX_INLINE_COST + cost_of(1, 1), is_worker).await.unwrap());
    #[cfg(target_os = "linux")]
    {
        let priority = || rustix::process::getpriority_process(None).unwrap();
        assert_eq!(work.run(UNKNOWN_COST, move |_| Ok(priority())).await.unwrap(), priority());
    }
}

#[tokio::test]
async fn far_more_jobs_than_threads_wait_and_none_is_refused() {
    // This budget pays for 16 threads.
    let callers = callers(1, 1 << 20);
    let job = async |number: u64| {
        let outlast_a_turn = move |turn: &Turn| {
            let started = Instant::now();
            while started.elapsed() < Duration::from_millis(6) {
                turn.check()?;
            }
            Ok(number)
        };
        work(&callers, (number % 3) as u8).run(UNKNOWN_COST, outlast_a_turn).await
    };
    assert_eq!(try_join_all((0..100).map(job)).await.unwrap(), Vec::from_iter(0..100));
}

#[tokio::test]
async fn a_job_that_is_dropped_in_the_queue_gives_back_what_it_was_granted() {
    let callers = callers(1, 1 << 20);
    for _ in 0..100 {
        let works = [(); 3].map(|()| work(&callers, 1));
        let mut jobs = works.each_ref().map(|work| Box::pin(work.run(UNKNOWN_COST, |_| Ok(()))));
        for job in &mut jobs {
            drop(job.now_or_never());
        }
    }
    assert_eq!(work(&callers, 1).run(UNKNOWN_COST, |_| Ok(7)).await.unwrap(), 7);
}
