//! Every `sql` block in the README and under docs/ runs, in order, on a new server for each page.
//!
//! A statement that ends in `-- → text` must return that text as its last row, where `…` stands
//! for anything. A block that begins `-- On the coordinator` runs on a second server.

use std::fs;
use std::path::Path;

use leaf_id_tests::*;

fn is_like(row: &str, pattern: &str) -> bool {
    match pattern.split_once('…') {
        None => row == pattern,
        Some((head, tail)) => row
            .strip_prefix(head)
            .is_some_and(|rest| (0..=rest.len()).any(|at| rest.get(at..).is_some_and(|rest| is_like(rest, tail)))),
    }
}

fn run_page(page: &Path) -> usize {
    let text = fs::read_to_string(page).unwrap();
    let blocks: Vec<&str> = text.split("```sql\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    let start = || {
        let (server, mut db) = Config::test().password_for("shard").start().and("CREATE ROLE app");
        if text.contains("CREATE EXTENSION leaf_id;") {
            db.run("DROP EXTENSION leaf_id");
        }
        (server, db)
    };
    let mut servers = [start(), start()];
    let coordinator = format!("host '127.0.0.1', port '{}', dbname 'postgres'", servers[1].0.port);
    for block in &blocks {
        let db = &mut servers[usize::from(block.starts_with("-- On the coordinator"))].1;
        let block = block.replace("host 'ids-a,ids-b', port '5432', dbname 'ids'", &coordinator);
        let mut statement = String::new();
        for line in block.lines() {
            statement += &format!("{line}\n");
            if line.split("--").next().unwrap().trim_end().ends_with(';')
                && statement.matches("$$").count().is_multiple_of(2)
            {
                let last = db.rows(&std::mem::take(&mut statement)).pop().unwrap_or_default();
                let expected = line.split_once("-- → ").map(|(_, expected)| expected);
                assert!(
                    expected.is_none_or(|expected| is_like(&last, expected)),
                    "{}: {line}\ngave {last}",
                    page.display()
                );
            }
        }
        assert!(
            statement.lines().all(|line| line.is_empty() || line.starts_with("--")),
            "{}: unfinished: {statement}",
            page.display()
        );
    }
    blocks.len()
}

#[test]
fn every_example_runs() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    assert!(run_page(&root.join("README.md")) > 0);
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let blocks: usize = pages
        .filter(|page| page.extension().is_some_and(|extension| extension == "md"))
        .map(|page| run_page(&page))
        .sum();
    assert!(blocks > 20);
}
