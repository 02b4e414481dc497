use std::collections::BTreeMap;

fn main() {
    let mut counts = BTreeMap::new();
    for word in std::env::args().filter(|w| w.len() > 1) {
        *counts.entry(word).or_insert(0) += 1;
    }
    println!("{counts:?}");
}
