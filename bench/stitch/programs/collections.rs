//! Work for rustc: generic code to check, instantiate and optimize.
use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::fmt::Debug;
use std::hash::Hash;

fn rank<T: Ord + Hash + Clone + Debug>(items: impl Iterator<Item = T>) -> String {
    let mut counts: HashMap<T, usize> = HashMap::new();
    for item in items {
        *counts.entry(item).or_default() += 1;
    }
    let mut ranks: BTreeMap<usize, BinaryHeap<T>> = BTreeMap::new();
    for (item, count) in counts {
        ranks.entry(count).or_default().push(item);
    }
    let mut all: Vec<T> = ranks.values().flatten().cloned().collect();
    all.sort();
    format!("{ranks:?} {all:?}")
}

fn main() {
    println!("{}", rank(std::env::args()));
    println!("{}", rank(std::env::args().map(|a| a.len())));
    println!("{}", rank(std::env::vars()));
    println!("{}", rank(std::env::args().map(|a| (a.len() as u8, a.into_bytes()))));
    println!("{}", rank(std::env::args().map(std::path::PathBuf::from)));
}
