//! Where the time goes, for `--time` and `--time-trace`.

use serde_json::json;
use std::fmt::Write;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

struct Span {
    name: &'static str,
    detail: String,
    start: Duration,
    end: Duration,
}

static ORIGIN: OnceLock<Instant> = OnceLock::new();
static SPANS: Mutex<Vec<Span>> = Mutex::new(Vec::new());

pub fn elapsed() -> Duration {
    ORIGIN.get_or_init(Instant::now).elapsed()
}

pub fn time<T>(name: &'static str, work: impl FnOnce() -> T) -> T {
    time_detail(name, String::new(), work)
}

pub fn time_detail<T>(name: &'static str, detail: String, work: impl FnOnce() -> T) -> T {
    let start = elapsed();
    let result = work();
    SPANS
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .push(Span {
            name,
            detail,
            start,
            end: elapsed(),
        });
    result
}

fn with_spans<T>(read: impl FnOnce(&[Span]) -> T) -> T {
    let mut spans = SPANS.lock().unwrap_or_else(PoisonError::into_inner);
    spans.sort_by_key(|span| span.start);
    read(&spans)
}

pub fn table() -> String {
    let milliseconds = |duration: Duration| duration.as_secs_f64() * 1e3;
    let mut rows: Vec<(&str, Vec<Duration>)> = Vec::new();
    with_spans(|spans| {
        for span in spans {
            match rows.iter_mut().find(|(name, _)| *name == span.name) {
                Some((_, durations)) => durations.push(span.end - span.start),
                None => rows.push((span.name, vec![span.end - span.start])),
            }
        }
    });
    let mut text = format!(
        "{:18}{:>6}{:>12}{:>12}\n",
        "step", "runs", "sum ms", "longest ms"
    );
    for (name, durations) in rows {
        let (sum, longest) = (
            durations.iter().sum(),
            durations.iter().copied().max().unwrap_or_default(),
        );
        let _ = writeln!(
            text,
            "{name:18}{:6}{:12.1}{:12.1}",
            durations.len(),
            milliseconds(sum),
            milliseconds(longest)
        );
    }
    text + &format!("{:24}{:12.1}", "total", milliseconds(elapsed()))
}

/// The Chrome trace format. Spans that overlap go on different rows.
pub fn trace() -> String {
    let mut rows_free_at: Vec<Duration> = Vec::new();
    let event = |span: &Span| {
        let row = rows_free_at
            .iter()
            .position(|free_at| *free_at <= span.start)
            .unwrap_or(rows_free_at.len());
        rows_free_at.resize(rows_free_at.len().max(row + 1), span.end);
        rows_free_at[row] = span.end;
        let (start, duration) = (
            span.start.as_micros() as u64,
            (span.end - span.start).as_micros() as u64,
        );
        let details = json!({ "detail": span.detail });
        json!({"name": span.name, "ph": "X", "pid": 1, "tid": row, "ts": start, "dur": duration, "args": details})
    };
    json!({ "traceEvents": with_spans(|spans| spans.iter().map(event).collect::<Vec<_>>()) })
        .to_string()
}
