use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

/// The source of wall-clock time. It schedules work and stamps records; correctness never rests on it.
#[derive(Clone)]
pub struct Clock(Arc<dyn Fn() -> i64 + Send + Sync>);

impl Clock {
    /// A clock that reads milliseconds since the Unix epoch from `now_ms`.
    pub fn new(now_ms: impl Fn() -> i64 + Send + Sync + 'static) -> Self {
        Self(Arc::new(now_ms))
    }

    #[expect(clippy::disallowed_methods)]
    pub fn system() -> Self {
        Self::new(|| SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64))
    }

    pub fn now_ms(&self) -> i64 {
        (self.0)()
    }
}
