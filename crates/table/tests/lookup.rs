//! Reading tables as people save them, and looking shapes up.

use kernelgate_table::{Point, Table};

const TEXT: &str = r#"format = 1
op = "gemm::f32"
device = "GPU"
cells = [
    { shape = "m=64 n=64 mode=fast", pick = "tile=16" },
    { shape = "m=256 n=64 mode=fast", pick = "tile=32" },
    { shape = "m=4096 n=4096 mode=fast", pick = "tile=128" },
    { shape = "m=64 n=64 mode=exact", pick = "tile=8" },
]
"#;

#[test]
fn the_nearest_cell_is_found_by_ratio_among_equal_choices() {
    let table: Table = TEXT.parse().unwrap();
    let nearest = |shape: &str| table.nearest(&shape.parse().unwrap()).and_then(|pick| pick.size("tile"));
    for (shape, tile) in [
        ("n=64 mode=fast m=256", Some(32)),
        ("m=128 n=64 mode=fast", Some(16)),
        ("m=129 n=64 mode=fast", Some(32)),
        ("m=1000 n=1000 mode=fast", Some(128)),
        ("m=0 n=18446744073709551615 mode=exact", Some(8)),
        ("m=64 n=64 mode=other", None),
        ("m=64 n=64", None),
        ("m=64 n=64 k=1 mode=fast", None),
    ] {
        assert_eq!(nearest(shape), tile, "{shape}");
    }
    let shape = Point::new().with_size("n", 64).with_size("m", 256).with_choice("mode", "fast");
    assert_eq!(table.exact(&shape), Some(&Point::new().with_size("tile", 32)));
    assert_eq!(table.nearest_where(&shape, |pick| pick.size("tile") > Some(32)).unwrap().to_string(), "tile=128");
    assert_eq!(table.exact(&shape.with_size("m", 255)), None);
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let saved = format!("\u{feff}{}", TEXT.replace('\n', "  \r\n").replace(" n=", "\t n="));
    assert_eq!(saved.parse::<Table>(), TEXT.parse());
}

#[test]
fn what_cannot_be_read_is_named() {
    for (from, to, named) in [
        ("format = 1", "format = 2", "upgrade kernelgate-table"),
        ("format = 1", "", "lacks `format = 1`"),
        ("device = ", "<<<<<<< ", "line 3"),
        ("m=256", "m=64", "twice"),
        ("tile=8", "tile=1.5", "`tile=1.5` is invalid"),
        ("pick = \"tile=8\"", "tier = 1", "missing field `pick`"),
    ] {
        let message = TEXT.replace(from, to).parse::<Table>().unwrap_err().to_string();
        assert!(message.contains(named), "{message}");
    }
}
