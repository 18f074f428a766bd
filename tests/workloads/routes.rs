//! A second or two of ordinary Rust: shortest paths over a graph with named nodes.
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};

type Graph = HashMap<String, Vec<(String, u64)>>;

const TOWNS: u64 = 20_000;

fn town(number: u64) -> String {
    format!("town-{}", number % TOWNS)
}

fn distances<'a>(graph: &'a Graph, start: &'a str) -> BTreeMap<&'a str, u64> {
    let mut settled = BTreeMap::new();
    let mut queue = BinaryHeap::from([Reverse((0, start))]);
    while let Some(Reverse((distance, name))) = queue.pop() {
        if !settled.contains_key(name) {
            settled.insert(name, distance);
            queue.extend(graph[name].iter().map(|(to, km)| Reverse((distance + km, to.as_str()))));
        }
    }
    settled
}

fn main() {
    let roads = |from: u64| (1..6).map(|k| (town(from * k * 31 + k), from * k % 97)).collect();
    let graph: Graph = (0..TOWNS).map(|from| (town(from), roads(from))).collect();
    let total: u64 = (0..30).map(|n| distances(&graph, &town(n)).values().sum::<u64>()).sum();
    println!("{total}");
}
