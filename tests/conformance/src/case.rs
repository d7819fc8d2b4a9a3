//! One case: its inputs and parameters, and a record of its outputs.

use std::sync::Mutex;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use streaming_core::memory::{Borrowed, Given, Values};
use streaming_core::prelude::*;
use streaming_core::{ManualClock, Result};

#[derive(Deserialize)]
pub struct Case {
    id: String,
    pub pipeline: String,
    params: Value,
    inputs: Vec<Vec<Vec<Value>>>,
    #[serde(skip)]
    threads: usize,
    #[serde(skip)]
    cluster: Option<Cluster>,
    #[serde(skip)]
    outputs: Mutex<Vec<Vec<Value>>>,
}

impl Case {
    pub fn read(line: &str, threads: usize, cluster: &Cluster) -> serde_json::Result<Self> {
        Ok(Self { threads, cluster: Some(cluster.clone()), ..serde_json::from_str(line)? })
    }

    /// An input, in two partitions as Spark had it.
    pub fn input(&self, number: usize) -> Values<Given<&Vec<Value>, Value>, Borrowed> {
        memory::source(&self.inputs[number]).partitions(2).borrowed()
    }

    pub fn param<T: DeserializeOwned>(&self, name: &str) -> T {
        T::deserialize(&self.params[name]).unwrap_or_else(|error| panic!("{}: {name}: {error}", self.id))
    }

    pub fn duration(&self, name: &str) -> Duration {
        Duration::from_millis(self.param(name))
    }

    /// Runs a pipeline that has so many outputs.
    pub fn run(&self, outputs: usize, graph: impl Graph) -> Result<()> {
        self.outputs.lock().unwrap().resize(outputs, Vec::new());
        let context = StreamingContext::new().cluster(self.cluster.clone().unwrap());
        context.threads(self.threads).clock(ManualClock::new()).run_until_caught_up(graph)
    }

    pub fn record(&self, output: usize, time: Time, rdd: impl Rdd<Item: Serialize + Send>) {
        let batch = json!({"time_ms": time, "records": rdd.collect()});
        self.outputs.lock().unwrap()[output].push(batch);
    }

    pub fn answer(&self) -> Value {
        json!({"id": self.id, "outputs": *self.outputs.lock().unwrap()})
    }
}

pub fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(' ').filter(|word| !word.is_empty())
}

pub fn running_sum(values: &[i64], sum: Option<i64>) -> Option<i64> {
    Some(sum.unwrap_or(0) + values.iter().sum::<i64>())
}
