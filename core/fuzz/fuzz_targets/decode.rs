//! Whatever a decoder accepts, the tag renders again in its canonical form.
#![no_main]

use leaf_core::kinds::{Kind, Layout, Spec};
use leaf_core::time::Timestamp;

fn spec(choice: u8) -> Spec {
    let key = Some(vec![7; 16]);
    let format = |text: &str| Spec {
        template: Some(text.to_owned()),
        time_zone: Some("UTC".to_owned()),
        ..Spec::of(Kind::Format)
    };
    let size = i32::from(choice / 8);
    match choice % 8 {
        0 => Spec { start: 5, increment: i64::from(size) + 1, ..Spec::of(Kind::Plain) },
        1 => Spec { bits: Some(32 + size), key, ..Spec::of(Kind::Opaque) },
        2 => {
            let (epoch, bits) = (Some(Timestamp(0)), Some(63));
            Spec {
                epoch,
                bits,
                node_bits: Some(size % 11),
                sequence_bits: Some(4 + size / 2),
                ..Spec::of(Kind::Snowflake)
            }
        }
        3 => Spec { code_length: Some(4 + size % 9), check_char: size > 15, key, ..Spec::of(Kind::Code) },
        4 => format("{yyyyMMddHHmmss}{seq:9}"),
        5 => format("İ-{dc:1}{yy/MM} {arg:2}{node:1}{seq:1}"),
        6 => format("{seq:18}"),
        _ => Spec { scramble: true, key, ..format("{yy}{seq:6}") },
    }
}

libfuzzer_sys::fuzz_target!(|input: (u8, i64, &str)| {
    let (choice, id, typed) = input;
    let layout = Layout::new(&spec(choice)).unwrap();
    let renders_id = |(position, node)| assert_eq!(layout.id(position, node), Some(id));
    match &layout {
        Layout::Plain(plain) => plain.read(id).map(|position| renders_id((position, 0))),
        Layout::Opaque(opaque) => opaque.read(id).map(|position| renders_id((position, 0))),
        Layout::Snowflake(snowflake) => snowflake.read(id).map(renders_id),
        Layout::Code(code) => {
            code.read(typed).map(|(position, read)| assert!(code.code(position).is_none_or(|drawn| drawn == read)))
        }
        Layout::Format(template) => template.read(typed).map(|reading| {
            let mut draft = template.draft(&reading.dc.unwrap_or_default(), &reading.args).unwrap();
            assert_eq!(
                template.render(&mut draft, reading.position, reading.node.unwrap_or(0)),
                reading.canonical.as_bytes()
            );
        }),
    };
});
