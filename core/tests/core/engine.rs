//! The slot and the planner, against a row that is only a few numbers.

use std::time::Duration;

use leaf_core::engine::*;
use leaf_core::time::{Timestamp, Uptime};
use proptest::prelude::*;

use crate::seeded;

const CALLER: Process = Process(1);
const STEPS: Steps = Steps { min: 1000, max: 4_000_000 };

fn exactly(gap: u64) -> Skip {
    Skip { gap: Some(gap), ..Skip::default() }
}

/// One tag on one server.
struct World {
    slot: Slot,
    cursor: Cursor,
    window: Window,
    bounds: Bounds,
    steps: Steps,
    reserved: Position,
    version: i64,
    detours: Detours,
    stock: Option<Stock>,
    now: Uptime,
    pause: Duration,
}

impl World {
    fn new(bounds: Bounds, steps: Steps) -> Self {
        let (slot, cursor, window, detours, stock, pause) = Default::default();
        Self {
            slot,
            cursor,
            window,
            bounds,
            steps,
            reserved: 0,
            version: 0,
            detours,
            stock,
            now: Uptime::ZERO + Duration::from_secs(1),
            pause,
        }
    }

    fn version(&self) -> RowVersion {
        RowVersion { version: self.version, max_id: self.reserved as i64 }
    }

    fn record(&self) -> RowSnapshot<'_> {
        RowSnapshot {
            version: self.version(),
            reserved: self.reserved,
            steps: self.steps,
            detours: &self.detours,
            stock: self.stock.as_ref(),
        }
    }

    fn write(&mut self, reserved: Position) {
        (self.reserved, self.version) = (reserved, self.version + 1);
    }

    fn refill(&mut self, needed: u64) -> Result<Plan, PlanError> {
        let snapshot = self.slot.snapshot(&self.cursor, self.now);
        let plan = plan(&snapshot, &self.record(), &self.bounds, needed)?;
        self.write(self.reserved.max(plan.segment.through));
        let leap = Segment { after: plan.reached, through: self.bounds.lift(plan.reached) };
        self.detours.note(leap, (leap.size() > 0).then_some(Leap { over: leap, since: Timestamp(0) }));
        self.slot.record(snapshot.generation, &plan, self.version());
        assert!(self.slot.serve(&self.cursor, snapshot.generation, &plan, None, self.now));
        Ok(plan)
    }

    /// Draws as a backend does, with a worker that answers at once.
    fn draw(&mut self, count: u64) -> Option<Position> {
        let mut miss = Miss::default();
        if count == 1 && self.bounds.rhythm == Rhythm::Free {
            match self.cursor.draw(self.window) {
                Ok(position) => return Some(position),
                Err(missed) => miss = missed,
            }
        }
        for _ in 0..1000 {
            let want = TakeArgs { count, bounds: self.bounds, caller: CALLER, prefetch_at: 10, now: self.now };
            match self.slot.take(&self.cursor, std::mem::take(&mut miss), &want) {
                Ok(drawn) => {
                    (self.window, self.pause) = (drawn.window, drawn.pause);
                    if drawn.prefetch {
                        self.refill(0).ok();
                    }
                    return Some(drawn.first);
                }
                Err(TakeError::Exhausted) => return None,
                Err(TakeError::Dry) => match self.refill(count) {
                    Err(PlanError::Exhausted(position)) => self.slot.exhaust(position),
                    Err(PlanError::NoStock) => return None,
                    Ok(_) => {}
                },
            }
        }
        panic!("the caller and the worker go round in circles");
    }

    fn crash(&mut self) {
        (self.slot, self.cursor, self.window) = Default::default();
    }

    fn become_copy(&mut self, skip: Skip) {
        self.crash();
        self.write(skip.landing(self.reserved, &self.bounds, &self.detours));
    }

    fn stop_cleanly(&mut self) {
        let detours = Detours::default();
        let row = RowSnapshot {
            version: self.version(),
            reserved: self.reserved,
            steps: self.steps,
            stock: None,
            detours: &detours,
        };
        let position = self.slot.hand_back(&self.cursor, &row, self.now);
        self.write(position);
        self.crash();
    }
}

#[derive(Debug, Clone)]
enum Event {
    Draw(u64),
    Range(u64),
    Crash,
    CleanStop,
    RolledBackEdit,
    Outsider(u64),
    Copy(u64),
}

fn events() -> impl Strategy<Value = Vec<Event>> {
    let event = prop_oneof![
        4 => (1..300u64).prop_map(Event::Draw),
        2 => (1..3000u64).prop_map(Event::Range),
        1 => Just(Event::Crash),
        1 => Just(Event::CleanStop),
        1 => Just(Event::RolledBackEdit),
        1 => (1..500u64).prop_map(Event::Outsider),
        1 => (0..5000u64).prop_map(Event::Copy),
    ];
    prop::collection::vec(event, 1..40)
}

proptest! {
    #![proptest_config(seeded(2000))]

    /// Half of the cases start within reach of the end of `bigint`.
    #[test]
    fn positions_only_rise_and_stay_reserved(
        events in events(),
        min in 1..2000u64,
        start in prop_oneof![Just(0), (0..20_000u64).prop_map(|left| i64::MAX as u64 - left)],
    ) {
        let ceiling = i64::MAX as u64;
        let mut world = World::new(Bounds::up_to(ceiling), Steps { min, max: min * 50 });
        world.reserved = start;
        let (mut last, mut may_skip) = (start, false);
        for event in events {
            let (calls, count) = match event {
                Event::Draw(calls) => (calls, 1),
                Event::Range(count) => (1, count),
                other => {
                    may_skip |= !matches!(other, Event::CleanStop | Event::RolledBackEdit);
                    match other {
                        Event::Crash => world.crash(),
                        Event::CleanStop => world.stop_cleanly(),
                        Event::Outsider(taken) => {
                            world.slot.close(&world.cursor);
                            last = (world.reserved + taken).min(ceiling);
                            world.write(last);
                        }
                        Event::Copy(gap) => world.become_copy(exactly(gap)),
                        _ => world.slot.close(&world.cursor),
                    }
                    continue;
                }
            };
            for _ in 0..calls {
                let Some(first) = world.draw(count) else {
                    prop_assert!(may_skip || ceiling - last < count, "gave up with room left");
                    continue;
                };
                prop_assert!(first > last);
                prop_assert!(may_skip || first == last + 1, "a gap from {last} to {first}");
                (last, may_skip) = (first + count - 1, false);
                prop_assert!(last <= world.reserved && world.reserved <= ceiling);
            }
        }
    }

    #[test]
    fn a_periodic_tag_never_repeats_or_spills_whatever_the_clock_does(
        moves in prop::collection::vec((0..6u64, any::<bool>(), 0..120u64, 0..8u8), 1..30),
    ) {
        const SIZE: u64 = 99;
        let mut world = World::new(Bounds::up_to(0), Steps { min: 1, max: 1000 });
        let (mut last, mut latest_period) = (0, 0);
        for (period, is_ending, calls, mishap) in moves {
            let floor = period * SIZE + 1;
            let horizon = if is_ending { floor + SIZE } else { 0 };
            world.bounds = Bounds { floor, carry: 0, horizon, ceiling: 1000 * SIZE, rhythm: Rhythm::Periodic { size: SIZE } };
            latest_period = latest_period.max(period + u64::from(is_ending));
            match mishap {
                0 => world.crash(),
                1 => world.stop_cleanly(),
                _ => {}
            }
            for position in (0..calls).filter_map(|_| world.draw(1)) {
                prop_assert!(position > last && position >= floor);
                prop_assert!(position <= (latest_period + 1) * SIZE);
                last = position;
            }
        }
    }
}

fn sizes(world: &mut World, draws_a_second: u64, seconds: u64) -> Vec<u64> {
    let mut sizes = Vec::new();
    for _ in 0..seconds * 10 {
        world.now = world.now + Duration::from_millis(100);
        world.draw(draws_a_second / 10).unwrap();
        sizes.extend(world.slot.step());
    }
    sizes.dedup();
    sizes
}

#[test]
fn the_step_grows_eightfold_settles_at_a_minute_and_shrinks_by_halves() {
    let mut world = World::new(Bounds::up_to(1 << 60), STEPS);
    let growing = sizes(&mut world, 5000, 200);
    assert_eq!(growing[..3], [8000, 64_000, 300_000]);
    assert!((290_000..=310_000).contains(growing.last().unwrap()), "{growing:?}");

    let shrinking = sizes(&mut world, 10, 100_000);
    assert!(shrinking.windows(2).all(|pair| pair[1] >= pair[0] / 2), "{shrinking:?}");
    assert_eq!(shrinking.last(), Some(&1000));
}

#[test]
fn a_bounded_tag_takes_a_hundredth_of_its_room_unless_its_step_is_larger() {
    let mut world = World::new(Bounds::up_to(1_000_000), STEPS);
    assert!(sizes(&mut world, 5000, 60).iter().all(|&size| size <= 10_000));
    let mut world = World::new(Bounds::up_to(1_000_000), Steps { min: 50_000, ..STEPS });
    assert_eq!(sizes(&mut world, 5000, 60), [50_000]);
}

#[test]
fn a_copy_skips_its_gap_or_a_tenth_of_its_room_from_the_floor() {
    let first_on_copy = |bounds| {
        let mut world = World::new(bounds, STEPS);
        world.reserved = 100;
        world.become_copy(exactly(10_000_000));
        world.draw(1).unwrap()
    };
    assert_eq!(first_on_copy(Bounds::up_to(1 << 60)), 10_000_101);
    assert_eq!(first_on_copy(Bounds::up_to(10_100)), 1101);
    let later = Bounds { floor: 50_001, ..Bounds::up_to(1 << 60) };
    assert_eq!(first_on_copy(Bounds { rhythm: Rhythm::Periodic { size: 10_000 }, ..later }), 51_001);
    assert_eq!(first_on_copy(Bounds { rhythm: Rhythm::Paced { per_second: 100 }, ..later }), 57_002);
}

#[test]
fn a_burst_runs_five_seconds_ahead_and_is_then_paced_even_if_the_clock_stands_still() {
    let mut world =
        World::new(Bounds { floor: 1001, rhythm: Rhythm::Paced { per_second: 100 }, ..Bounds::up_to(1 << 60) }, STEPS);
    let pause_after =
        |world: &mut World, draws| (0..draws).map(|_| world.draw(1).map(|_| world.pause)).last().flatten().unwrap();
    assert_eq!(pause_after(&mut world, 500), Duration::ZERO);
    // Running dry forgives nothing.
    world.slot.close(&world.cursor);
    assert_eq!(pause_after(&mut world, 100), Duration::from_secs(1));
    world.now = world.now + Duration::from_secs(3);
    assert_eq!(pause_after(&mut world, 200), Duration::ZERO);

    // A day of rest earns no more than the same five seconds.
    world.now = world.now + Duration::from_secs(86_400);
    assert_eq!(pause_after(&mut world, 501), Duration::ZERO);
    assert!(pause_after(&mut world, 1) > Duration::ZERO);
}

#[test]
fn a_shard_draws_its_blocks_and_nothing_between_them_across_clean_stops() {
    let mut world = World::new(Bounds::up_to(1 << 60), Steps { min: 7, max: 7 });
    world.stock = Some(Stock(vec![Segment { after: 100, through: 120 }, Segment { after: 500, through: 510 }]));
    let drawn: Vec<Position> = std::iter::from_fn(|| {
        world.stop_cleanly();
        world.draw(1)
    })
    .collect();
    assert_eq!(drawn, (101..=120).chain(501..=510).collect::<Vec<_>>());
}

#[test]
fn stock_refuses_a_block_that_overlaps_its_past() {
    let mut stock = Stock(vec![Segment { after: 100, through: 200 }]);
    assert!(!stock.add(Segment { after: 199, through: 300 }, 0));
    assert!(!stock.add(Segment { after: 200, through: 300 }, 201));
    assert!(stock.add(Segment { after: 200, through: 300 }, 150));
    assert_eq!((stock.remaining(150), stock.is_low(249), stock.is_low(250)), (150, false, true));
}

#[test]
fn a_rolled_back_private_reservation_is_not_mistaken_for_an_outsiders() {
    let mut world = World::new(Bounds::up_to(1 << 60), STEPS);
    let snapshot = world.slot.private_snapshot(&world.cursor, CALLER, world.now);
    let plan = plan(&snapshot, &world.record(), &world.bounds, 1).unwrap();
    world.write(plan.segment.through);
    world.slot.record(snapshot.generation, &plan, world.version());
    world.slot.release(&world.cursor, CALLER, false);
    // The outsider's `max_id + step` leaves the row exactly as the rolled-back write had.
    assert_eq!(world.draw(1), Some(1001));
}

#[test]
fn the_slowest_refill_is_forgotten_after_a_hundred_more() {
    let (mut refills, start) = (Refills::default(), Uptime::ZERO + Duration::from_secs(1));
    assert_eq!(refills.slowest(), None);
    for millis in [900, 900].into_iter().chain(1..=100) {
        refills.ask(RefillRequest { count: 1, node: None }, &mut None, start);
        refills.count_served(start + Duration::from_millis(millis));
    }
    assert_eq!(refills.slowest(), Some(Duration::from_millis(100)));
}

#[test]
fn a_ticket_from_another_tags_cursor_is_not_honoured() {
    let [mut old, mut new] = [1, 1000].map(|min| World::new(Bounds::up_to(1 << 60), Steps { min, max: min }));
    old.draw(1);
    let miss = old.cursor.draw(old.window).unwrap_err();
    assert_eq!([new.draw(1), new.draw(1), new.draw(1)], [Some(1), Some(2), Some(3)]);
    let want = TakeArgs { count: 1, bounds: new.bounds, caller: CALLER, prefetch_at: 10, now: new.now };
    assert_eq!(new.slot.take(&new.cursor, miss, &want).unwrap().first, 4);
}

proptest! {
    #![proptest_config(seeded(2000))]

    /// Whoever went on from the earlier copy drew at the stated limit: 100,000 a second more than ten
    /// times the recorded rate.
    #[test]
    fn a_later_copy_lands_beyond_where_an_earlier_one_has_got(per_second in 0.0..1e6, early in 0.0..1e7, gap in 1.0..1e7) {
        let size = |missed| Skip { rate: Rate { per_second, seconds: 60.0 }, missed, ..Skip::default() }.size(1 << 62);
        let drawn = (100_000.0 + 10.0 * per_second) * gap * 0.999;
        prop_assert!(size(early + gap) > size(early) + drawn as u64);
    }

    #[test]
    fn an_automatic_skip_leaves_half_of_any_room(room: u64, per_second in 0.0..1e18, missed in -1e9..1e12) {
        let size = Skip { rate: Rate { per_second, seconds: 1.0 }, missed, ..Skip::default() }.size(room);
        prop_assert!(size <= room.div_ceil(2) && size >= room.div_ceil(10).min(10_000_000));
    }

    #[test]
    fn a_clock_that_leaps_and_returns_repeats_nothing(moves in prop::collection::vec((0..12u64, 0..30u64, 0..6u8), 1..40)) {
        const SIZE: u64 = 99;
        let mut world = World::new(Bounds::up_to(0), Steps { min: 5, max: 5 });
        let mut seen = std::collections::HashSet::new();
        for (period, calls, mishap) in moves {
            let floor = period * SIZE + 1;
            world.bounds = Bounds { floor, rhythm: Rhythm::Periodic { size: SIZE }, ..Bounds::up_to(1000 * SIZE) };
            match mishap {
                0 => world.crash(),
                1 => world.stop_cleanly(),
                _ => {}
            }
            if let Some(leap) = world.detours.leap_at(floor) {
                world.detours.go_back(leap.over, world.reserved);
                world.crash();
                world.write(leap.over.after);
            }
            for position in (0..calls).filter_map(|_| world.draw(1)) {
                prop_assert!(seen.insert(position), "{position} came twice");
            }
        }
    }
}

#[test]
fn a_rate_averages_the_last_hour_and_warns_only_where_the_room_is_too_small() {
    let rate = (0..600).fold(Rate::default(), |rate, _| rate.after(6000, 60.0));
    assert!((99.9..100.1).contains(&rate.per_second) && rate.seconds == 3600.0, "{rate:?}");
    assert!(rate.after(0, 86_400.0).per_second < 5.0);
    let skip = Skip { rate, missed: 0.0, ..Skip::default() };
    assert_eq!([700_000, 800_000].map(|room| skip.falls_short(room)), [true, false]);
}

#[test]
fn a_paced_tag_reserves_a_minute_ahead_however_often_it_crashes() {
    let mut world =
        World::new(Bounds { floor: 1001, rhythm: Rhythm::Paced { per_second: 100 }, ..Bounds::up_to(1 << 60) }, STEPS);
    world.draw(1);
    assert_eq!(world.reserved, 7000);
    world.crash();
    assert_eq!(world.draw(1), Some(7001));
    assert!(world.reserved <= 7400);
}

/// Where a copy of a tag with 100 positions a second lands, in seconds, if its row showed `last` at `then`.
fn paced_landing([last, then, now]: [u64; 3], detours: &Detours) -> u64 {
    let bounds = Bounds { floor: now * 100, rhythm: Rhythm::Paced { per_second: 100 }, ..Bounds::up_to(1 << 40) };
    Skip { missed: (now - then) as f64, ..Skip::default() }.landing(last * 100, &bounds, detours) / 100
}

#[test]
fn a_paced_copy_keeps_a_far_lead_even_as_the_clock_catches_up_with_it() {
    assert_eq!(paced_landing([300_000, 1000, 299_960], &Detours::default()), 300_000 + 298_960 + 10);
}

#[test]
fn a_paced_copy_clears_the_lead_that_its_source_gained_by_stepping_over_what_it_had_used() {
    let detours = Detours { used_ahead: vec![Segment { after: 1_000_000, through: 1_360_000 }], unused: Vec::new() };
    let landings = [9000, 10_500, 13_602, 17_300].map(|now| paced_landing([1000, 1000, now], &detours) - now);
    assert_eq!(landings, [70, 3670, 3670, 70]);
}
