//! The jobs of all build scripts: done, running and left, and how long the rest should take.

use std::fmt;
use std::time::{Duration, Instant};

use kernelsmith_model::protocol::Event;

use crate::terminal::{BAD, GOOD, duration, printable, size};

#[derive(Default)]
pub(super) struct Board {
    /// The jobs that are not cached, with the time that each took in an earlier build.
    left: Vec<(String, Option<Duration>)>,
    running: Vec<Running>,
    done: usize,
    /// The time of each job that was compiled in this build.
    times: Vec<Duration>,
}

struct Running {
    title: String,
    last_time: Option<Duration>,
    /// When it began, or when it stopped waiting for memory.
    since: Instant,
    stage: String,
    is_waiting: bool,
    bytes: u64,
}

/// A line in the manner of Cargo's `Compiling …`.
pub(super) struct News(anstyle::Style, &'static str, String);

impl fmt::Display for News {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(style, verb, text) = self;
        write!(f, "{style}{verb:>12}{style:#} {}", printable(text))
    }
}

impl Board {
    pub(super) fn note(&mut self, event: Event, now: Instant) -> Option<News> {
        match event {
            Event::Fetching { name, url } => {
                return Some(News(GOOD, "Fetching", format!("{name} from {url}")));
            }
            Event::Planned { jobs, cached } => {
                self.left.extend(jobs);
                self.done += cached;
            }
            Event::Job { title, .. } => {
                let at = self.left.iter().position(|(other, _)| *other == title)?;
                let (title, last_time) = self.left.remove(at);
                let stage = String::new();
                let job =
                    Running { title, last_time, since: now, stage, is_waiting: false, bytes: 0 };
                self.running.push(job);
            }
            Event::Working { title, stage, is_waiting, bytes } => {
                let job = self.running.iter_mut().find(|job| job.title == title)?;
                if job.is_waiting {
                    job.since = now;
                }
                job.stage = stage;
                job.is_waiting = is_waiting;
                job.bytes = bytes;
            }
            Event::Finished { title, is_cached, has_failed } => {
                let at = self.running.iter().position(|job| job.title == title)?;
                let time = now - self.running.remove(at).since;
                self.done += 1;
                if !is_cached && !has_failed {
                    self.times.push(time);
                }
                let (style, verb) = match (has_failed, is_cached) {
                    (true, _) => (BAD, "Failed"),
                    (false, true) => (GOOD, "Reused"),
                    (false, false) => (GOOD, "Compiled"),
                };
                return Some(News(style, verb, format!("{title} in {}", duration(time))));
            }
            Event::Reported { .. } => {}
        }
        None
    }

    /// A summary, and a line for each job that has begun. There are none while no job runs.
    pub(super) fn lines(&self, now: Instant) -> Vec<String> {
        if self.running.is_empty() {
            return Vec::new();
        }
        let (waiting, running): (Vec<_>, Vec<_>) =
            self.running.iter().partition(|job| job.is_waiting);
        let counts = format!(
            "{} done, {} running, {} left; {} in use; {}",
            self.done,
            running.len(),
            self.left.len() + waiting.len(),
            size(self.running.iter().map(|job| job.bytes).sum()),
            self.estimate(now).map_or_else(
                || "no estimate until a job has finished".to_owned(),
                |time| format!("about {} to go", duration(time))
            ),
        );
        let line = |job: &Running| {
            let state = if job.is_waiting {
                "waits for memory".to_owned()
            } else {
                format!("{}, {}, {}", job.stage, duration(now - job.since), size(job.bytes))
            };
            format!("{:13}{}", "", printable(format_args!("{}: {state}", job.title)))
        };
        let mut lines = vec![News(GOOD, "Kernels", counts).to_string()];
        lines.extend(running.into_iter().chain(waiting).map(line));
        lines
    }

    /// Hands the jobs that have yet to start, longest first, to as many lanes as there are now.
    fn estimate(&self, now: Instant) -> Option<Duration> {
        let mut known = self.times.clone();
        known.extend(self.left.iter().filter_map(|(_, last_time)| *last_time));
        known.extend(self.running.iter().filter_map(|job| job.last_time));
        let typical = known.iter().sum::<Duration>().checked_div(known.len().try_into().ok()?)?;

        let (waiting, running): (Vec<_>, Vec<_>) =
            self.running.iter().partition(|job| job.is_waiting);
        let rest_of = |job: &Running| {
            let spent = now - job.since;
            // A job that is overdue is not about to end.
            job.last_time.unwrap_or(typical).saturating_sub(spent).max(spent / 10)
        };
        let mut lanes: Vec<_> = running.into_iter().map(rest_of).collect();
        lanes.resize(lanes.len().max(1), Duration::ZERO);
        let mut queue = Vec::new();
        for (_, last_time) in &self.left {
            queue.push(last_time.unwrap_or(typical));
        }
        for job in waiting {
            queue.push(job.last_time.unwrap_or(typical));
        }
        queue.sort_unstable();
        for time in queue.into_iter().rev() {
            *lanes.iter_mut().min()? += time;
        }
        lanes.into_iter().max()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// The lines at the time of the last of `events`, each of which has its second.
    fn lines_after(events: &[(u64, Value)]) -> String {
        let mut board = Board::default();
        let start = Instant::now();
        let at = |second| start + Duration::from_secs(second);
        for (second, event) in events {
            board.note(serde_json::from_value(event.clone()).unwrap(), at(*second));
        }
        let lines = board.lines(at(events[events.len() - 1].0)).join("\n");
        anstream::adapter::strip_str(&lines).to_string()
    }

    fn planned(seconds: [Option<u64>; 4]) -> Value {
        let jobs = ["a", "b", "c", "d"].iter().zip(seconds.map(|it| it.map(Duration::from_secs)));
        json!({"event": "planned", "jobs": jobs.collect::<Vec<_>>(), "cached": 5})
    }

    fn begun(title: &str) -> Value {
        json!({"event": "job", "title": title, "number": 1, "total": 9})
    }

    fn working(title: &str, is_waiting: bool, bytes: u64) -> Value {
        json!({"event": "working", "title": title, "stage": "cicc", "is_waiting": is_waiting, "bytes": bytes})
    }

    #[test]
    fn last_time_s_jobs_are_spread_over_the_lanes_that_memory_allows() {
        let events = [
            (0, planned([100, 60, 50, 30].map(Some))),
            (0, begun("cached")),
            (0, begun("a")),
            (0, begun("b")),
            (0, begun("c")),
            (0, working("c", true, 0)),
            (20, working("a", false, 3 << 30)),
            (20, working("b", false, 1 << 30)),
        ];
        let expected = [
            "     Kernels 5 done, 2 running, 2 left; 4.0 GiB in use; about 1 min 50 s to go",
            "             a: cicc, 20.0 s, 3.0 GiB",
            "             b: cicc, 20.0 s, 1.0 GiB",
            "             c: waits for memory",
        ];
        assert_eq!(lines_after(&events), expected.join("\n"));
    }

    #[test]
    fn a_first_build_has_an_estimate_once_a_job_has_finished() {
        let finished =
            json!({"event": "finished", "title": "a", "is_cached": false, "has_failed": false});
        let events = [(0, planned([None; 4])), (0, begun("a")), (10, finished), (10, begun("b"))];
        assert!(lines_after(&events[..2]).contains("3 left; 0 B in use; no estimate"));
        assert!(
            lines_after(&events).contains("6 done, 1 running, 2 left; 0 B in use; about 30.0 s")
        );
    }
}
