use std::time::Duration;

use streaming_core::prelude::*;

/// Only a test that fails waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);
pub const SECOND: Duration = Duration::from_secs(1);

stream! {
    #[batch(interval)]
    pub fn visits(pages: DStream<&str>, interval: Duration, out: Sink<(&str, u64)>) {
        let totals: DStream<(&str, u64)> = pages.map(|page| (page, ())).map_with_state::<&str, u64>(|page, _, total| {
            *total.or_default() += 1;
            (page, *total.or_default())
        });
        totals.write_to(out);
    }
}

/// Runs `test` on tokio with a single thread, so that whatever blocks it hangs the test's other tasks.
pub fn on_tokio<T>(test: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { tokio::time::timeout(PATIENCE, test).await.unwrap() })
}

#[track_caller]
pub fn assert_says(error: impl ToString, parts: &[&str]) {
    let message = error.to_string();
    parts.iter().for_each(|part| assert!(message.contains(part), "`{part}` is not in: {message}"));
}
