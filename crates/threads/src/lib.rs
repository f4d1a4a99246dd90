//! Scoped threads. No thread outlives a call, so a process may fork between calls.
//! Rayon's global pool would deadlock in the child process.
#![warn(missing_docs)]

use std::sync::Mutex;
use std::thread;

/// Returns the number of threads to use for `work_unit_count` units of work, each large enough to
/// amortize a thread's start-up. `max_threads` is the limit, or 0 for one thread per core.
pub fn choose_thread_count(max_threads: usize, work_unit_count: usize) -> usize {
    match (max_threads, work_unit_count) {
        (_, 0 | 1) => 1,
        (0, _) => thread::available_parallelism().map_or(1, usize::from).min(work_unit_count),
        _ => max_threads.min(work_unit_count),
    }
}

/// Runs `worker` on `thread_count` threads and returns their results, the calling thread's first.
///
/// A panic in any thread is propagated. If a thread cannot be spawned there are fewer results, so
/// `worker` should take its jobs from a shared queue and never wait for another thread to start.
///
/// ```
/// let ids = threads::run_workers(3, || std::thread::current().id());
/// assert_eq!((ids.len(), ids[0]), (3, std::thread::current().id()));
///
/// let assert_main_thread = || assert_eq!(std::thread::current().id(), ids[0]);
/// assert!(std::panic::catch_unwind(|| threads::run_workers(2, assert_main_thread)).is_err());
/// ```
pub fn run_workers<R: Send>(thread_count: usize, worker: impl Fn() -> R + Sync) -> Vec<R> {
    thread::scope(|scope| {
        let spawn_worker = |_| thread::Builder::new().spawn_scoped(scope, &worker).ok();
        let handles: Vec<_> = (1..thread_count).map_while(spawn_worker).collect();
        let mut results = vec![worker()];
        for handle in handles {
            results.push(handle.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    })
}

/// Runs `worker` on `thread_count` threads that share a queue of `jobs`, and returns their results.
///
/// Each thread takes the next job when it is idle, so a thread that starts late blocks no other.
pub fn run_with_queue<J, R: Send>(
    thread_count: usize,
    jobs: impl Iterator<Item = J> + Send,
    worker: impl Fn(&mut dyn Iterator<Item = J>) -> R + Sync,
) -> Vec<R> {
    let queue = Mutex::new(jobs);
    run_workers(thread_count, || worker(&mut std::iter::from_fn(|| queue.lock().ok()?.next())))
}

/// Calls `process_job` on every item of `jobs`, on `thread_count` threads.
pub fn parallel_for_each<J>(
    thread_count: usize,
    jobs: impl Iterator<Item = J> + Send,
    process_job: impl Fn(J) + Sync,
) {
    match thread_count {
        1 => jobs.for_each(process_job),
        _ => drop(run_with_queue(thread_count, jobs, |queue| queue.for_each(&process_job))),
    }
}

/// Calls `process_job` on every item of `jobs`, on `thread_count` threads, one of which first runs
/// `serial_task`. Returns the result of `serial_task`.
pub fn join_with_jobs<J, R: Send>(
    thread_count: usize,
    serial_task: impl FnOnce() -> R + Send,
    jobs: impl Iterator<Item = J> + Send,
    process_job: impl Fn(J) + Sync,
) -> R {
    let serial_task = Mutex::new(Some(serial_task));
    let results = run_with_queue(thread_count, jobs, |queue| {
        let task = serial_task.lock().ok()?.take();
        let result = task.map(|task| task());
        queue.for_each(&process_job);
        result
    });
    results.into_iter().flatten().next().expect("the first thread should have run serial_task")
}
