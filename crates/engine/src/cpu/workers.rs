//! Multithreaded search on a CPU. Each sentence is decoded entirely by one thread.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, RwLock};
use std::thread;
use std::time::{Duration, Instant};

use super::ensemble::{Ensemble, EnsembleMember};
use crate::{Hypothesis, SearchJob, SearchOptions, search_jobs};

/// With fewer sentences, a thread is limited by memory bandwidth rather than by computation.
const MIN_SENTENCES_PER_THREAD: usize = 4;
/// The minimum interval between calls to `check_interrupt`.
const INTERRUPT_POLL_INTERVAL: Duration = Duration::from_millis(50);
const POISON_MESSAGE: &str = "last_poll should not be poisoned: only the calling thread locks it";

/// Searches `jobs` with the ensemble of `members` under `options`, at most `batch_size` at a time.
/// Returns each job's index and n-best list.
///
/// A `max_threads` of 0 means one thread per core. `check_interrupt` is polled on the calling
/// thread, and its error aborts the search.
pub fn search_in_parallel<E: Send>(
    members: &[EnsembleMember],
    jobs: &[SearchJob],
    options: &SearchOptions,
    batch_size: usize,
    max_threads: usize,
    check_interrupt: impl Fn() -> Result<(), E> + Sync,
) -> Result<Vec<(usize, Vec<Hypothesis>)>, E> {
    let batch_size = batch_size.min(jobs.len()).max(1);
    let thread_count =
        threads::choose_thread_count(max_threads, batch_size / MIN_SENTENCES_PER_THREAD);
    let caller_id = thread::current().id();
    // The time and the result of the last call to `check_interrupt`.
    let last_poll = Mutex::new((Instant::now(), Ok(())));
    let (stop_flag, search_lock) = (AtomicBool::new(false), RwLock::new(()));
    let results = threads::run_with_queue(thread_count, jobs.iter().enumerate(), |queue| {
        let is_caller = thread::current().id() == caller_id;
        let is_interrupted = || {
            if is_caller && !stop_flag.load(Relaxed) {
                let mut last_poll = last_poll.lock().expect(POISON_MESSAGE);
                if last_poll.0.elapsed() > INTERRUPT_POLL_INTERVAL {
                    *last_poll = (Instant::now(), check_interrupt());
                    stop_flag.store(last_poll.1.is_err(), Relaxed);
                }
            }
            stop_flag.load(Relaxed)
        };
        let search_guard = search_lock.read();
        let results = search_jobs(
            &mut Ensemble::new(members, &is_interrupted),
            queue,
            options,
            batch_size / thread_count,
        );
        drop(search_guard);
        // Only the calling thread can detect an interrupt, so it polls until all searches finish.
        while is_caller && search_lock.try_write().is_err() && !is_interrupted() {
            thread::sleep(Duration::from_micros(50));
        }
        results.unwrap_or_default()
    });
    last_poll.into_inner().expect(POISON_MESSAGE).1?;
    Ok(results.into_iter().flatten().collect())
}
