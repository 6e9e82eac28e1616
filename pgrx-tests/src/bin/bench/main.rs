//! `make bench`: leaf_id beside what a user would write without it, on one server and in one run.
//!
//! Prints Markdown tables. Arguments pick sections by name.

mod chart;
mod cluster;
mod doors;
mod headline;
mod latency;
mod measure;
mod scale;

const SECTIONS: [(&str, fn()); 11] = [
    ("headline", headline::per_value),
    ("uuidv7", headline::uuidv7),
    ("sustained", headline::sustained),
    ("statement", latency::statement),
    ("tail", latency::tail),
    ("startup", latency::startup),
    ("doors", doors::by_kind),
    ("functions", doors::other_functions),
    ("clients", scale::clients),
    ("tags", scale::tags),
    ("cluster", cluster::attached),
];

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    let names = SECTIONS.map(|(name, _)| name);
    assert!(wanted.iter().all(|name| names.contains(&name.as_str())), "the sections are {names:?}");
    for (name, section) in SECTIONS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            println!("\n## {name}");
            section();
        }
    }
}
