//! A transaction's counters, against a model that copies them all at each savepoint.

use std::collections::BTreeMap;

use leaf_core::tally::Tally;
use proptest::prelude::*;

use crate::seeded;

#[derive(Debug, Clone)]
enum Step {
    Draw(u8),
    Savepoint,
    Release,
    RollBack,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![3 => (0..4u8).prop_map(Step::Draw), 2 => Just(Step::Savepoint), 1 => Just(Step::Release), 1 => Just(Step::RollBack)];
    prop::collection::vec(step, 0..60)
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_rollback_restores_what_its_savepoint_saw(steps in steps()) {
        let (mut tally, mut model) = (Tally::default(), BTreeMap::<u8, i64>::new());
        let (mut savepoints, mut levels) = (Vec::new(), 2..);
        for step in steps {
            let level = savepoints.last().map_or(1, |&(level, _)| level);
            match step {
                Step::Draw(key) => {
                    let held = tally.find(&key).or_else(|| tally.take(key, None, 1, level)).unwrap();
                    tally.set(held, Some(tally.last(held).unwrap_or(0) + 1), level).unwrap();
                    *model.entry(key).or_default() += 1;
                }
                Step::Savepoint => savepoints.push((levels.next().unwrap(), model.clone())),
                Step::Release => drop(savepoints.pop()),
                Step::RollBack => {
                    if let Some((level, seen)) = savepoints.pop() {
                        tally.roll_back(level);
                        model = seen;
                    }
                }
            }
            let counts: BTreeMap<_, _> = tally.iter().map(|(&key, counter)| (key, counter.last.unwrap())).collect();
            prop_assert_eq!(&counts, &model);
        }
    }
}
