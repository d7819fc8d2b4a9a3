use streaming_core::prelude::*;
use streaming_tests::postgres::Database;

stream! {
    #[batch(1s)]
    fn count_words(lines: DStream<&str>, out: Sink<(&str, u64)>) {
        lines.flat_map(|line| line.split(' ')).map(|word| (word, 1_u64)).write_to(out);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn words_from_files_are_counted_in_a_table_from_inside_a_tokio_runtime() {
    let (db, input) = (Database::shared(), tempfile::tempdir().unwrap());
    db.query("CREATE TABLE counts (word text PRIMARY KEY, count bigint)");
    std::fs::write(input.path().join("a"), "to be or not to be\n".repeat(20_000)).unwrap();
    let out = postgres::sink(&db.url, "counts").upsert(["word"]).adding(["count"]);
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let context = StreamingContext::new().max_batch_bytes(100_000);
        context.run_until_caught_up(count_words(files::source(input.path()).text(), out)).unwrap();
    });
    assert_eq!(db.query("SELECT * FROM counts ORDER BY word"), ["be|40000", "not|20000", "or|20000", "to|40000"]);
}
