//! The main job, in a crate whose one dependency goes by the name `flow`. It prints what it keeps of a topic.

use flow::prelude::*;

stream! {
    #[batch(1s)]
    fn main_job(lines: DStream<&str>) {
        let long: DStream<String> = lines.map(|line| [line, "111"].concat()).filter(|line| line.len() > 10);
        long.foreach_rdd(|rdd| rdd.collect().iter().for_each(|line| println!("{line}")));
    }
}

fn main() -> Result<(), flow::Error> {
    let arguments: Vec<_> = std::env::args().collect();
    StreamingContext::new().run_until_caught_up(main_job(kafka::source(&arguments[1], [&arguments[2]]).text()))
}
