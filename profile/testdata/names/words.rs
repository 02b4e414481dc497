use std::collections::BTreeMap;
use std::hint::black_box;

#[inline(never)]
fn index<K: Ord>(keys: Vec<K>) -> usize {
    let mut counts = BTreeMap::new();
    keys.into_iter().for_each(|key| *counts.entry(key).or_insert(0) += 1);
    counts.len()
}

#[inline(never)]
fn count() -> usize {
    let mut all: Vec<_> = (0..5000).filter(|i| i % 500 != 0).map(|i| (i * 7919 % 1009).to_string()).collect();
    all.sort_by(|a, b| b.cmp(a));
    black_box(index(all))
}

fn main() {
    let total = std::thread::spawn(|| (0..600).map(|_| count()).sum::<usize>());
    println!("{}", total.join().unwrap());
}
