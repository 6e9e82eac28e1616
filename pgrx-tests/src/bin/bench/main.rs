//! `make bench`: leaf_id beside what a user would write without it, on one server and in one run.
//!
//! Prints Markdown tables. Arguments pick sections by name. `QUICK=1` does less work, for figures that mean little.

mod calls;
mod chart;
mod clients;
mod cliffs;
mod cluster;
mod contestants;
mod crowds;
mod formats;
mod functions;
mod headline;
mod latency;
mod measure;
mod pauses;
mod sequences;
mod series;
mod tags;

const SECTIONS: &[(&str, fn())] = &[
    ("headline", headline::per_value),
    ("uuidv7", headline::uuidv7),
    ("sustained", headline::sustained),
    ("sequences", sequences::against_nextval),
    ("formats", formats::against_sql),
    ("series", series::transactions),
    ("series_limits", series::limits),
    ("series_bulk", series::bulk),
    ("series_audits", series::audits),
    ("statement", latency::statement),
    ("tail", latency::tail),
    ("startup", latency::startup),
    ("calls", calls::drawing),
    ("functions", functions::by_way),
    ("batches", functions::batches),
    ("clients", clients::by_kind),
    ("tags", tags::drawing),
    ("first", tags::first_draws),
    ("upkeep", tags::upkeep),
    ("cluster", cluster::attached),
    ("cliffs", cliffs::all),
    ("pauses", pauses::all),
    ("databases", crowds::databases),
    ("memory", crowds::memory),
    ("million", crowds::million),
];

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    let names: Vec<&str> = SECTIONS.iter().map(|(name, _)| *name).collect();
    assert!(wanted.iter().all(|name| names.contains(&name.as_str())), "the sections are {names:?}");
    for &(name, section) in SECTIONS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            println!("\n## {name}");
            println!("\nThis section took {:.0} s.", measure::seconds(section));
        }
    }
}
