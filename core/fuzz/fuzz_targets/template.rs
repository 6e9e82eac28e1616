//! Any text is refused as a template, or renders numbers that read back as they were drawn.
#![no_main]

use leaf_core::kinds::{Kind, Layout, Spec};
use leaf_core::time::LocalTime;

libfuzzer_sys::fuzz_target!(|input: (u64, bool, &str)| {
    let (pick, scramble, text) = input;
    let (template, time_zone, key) = (Some(text.to_owned()), Some("UTC".to_owned()), scramble.then(|| vec![7; 16]));
    let Ok(Layout::Format(template)) =
        Layout::new(&Spec { template, time_zone, scramble, key, ..Spec::of(Kind::Format) })
    else {
        return;
    };
    let dc = "B".repeat(template.dc_width().unwrap_or(0));
    let Some(mut draft) = (0..3).find_map(|count| template.draft(&dc, &vec!["- "; count]).ok()) else { return };
    let position = pick % template.bounds(LocalTime(0)).unwrap().ceiling + 1;
    let number = std::str::from_utf8(template.render(&mut draft, position, 3)).unwrap();
    let reading = template.read(number).unwrap();
    assert_eq!((reading.position, &*reading.canonical), (position, number));
});
