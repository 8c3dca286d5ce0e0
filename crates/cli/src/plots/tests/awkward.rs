//! Every figure stays on its page, with no label over another, whatever the rows.

use super::{
    reader::assert_all_legible,
    rows::{DEVICE, changed, draw, modelled, rows, size},
};
use crate::{
    bench::campaign::row::Row,
    plots::{Catalogue, Kind, PlotContext, canvas::Role, context::Roofs},
};
use kernelgate::internal::Clock;
use kernelgate_core::{base::units::Micros, plan::CaseId};

fn check(scene: &str, rows: &[Row]) {
    assert_all_legible(scene, &Catalogue::new(rows, &PlotContext::default()));
}

#[test]
fn ordinary_rows() {
    let ladder = "n=8:1024 batch=1,8,64,512,4096";
    let typed = [("cholesky::f32", 1.0), ("cholesky::f64", 2.2), ("cholesky::f16", 0.7)];
    let mut all: Vec<_> = typed.into_iter().flat_map(|(op, slowness)| modelled(op, ladder, slowness)).collect();
    all.extend(
        ["m=4096 n=16", "m=100000 n=90", "m=16384 n=256", "m=1000000 n=32"]
            .map(|it| modelled("gram::f32", it, 3.0))
            .concat(),
    );
    let plane = modelled("qr::f32", "rows=16:4096 cols=16:4096", 1.5);
    let (wide, tall): (Vec<_>, Vec<_>) =
        plane.into_iter().partition(|it| size(&it.shape, "cols") > size(&it.shape, "rows"));
    all.extend(tall.into_iter().filter(|row| size(&row.shape, "cols") < 2048.0));
    let undefined = wide.into_iter().map(|row| (row.package, CaseId { op: row.op, shape: row.shape })).collect();
    let roofs = Roofs { peak_gbps: Some(3350.0), copy_gbps: Some(2900.0), f32_gflops: Some(6.7e4), peak_gflops: None };
    let context = PlotContext { undefined, roofs: [(DEVICE.to_owned(), roofs)].into(), ..PlotContext::default() };
    assert_all_legible("ordinary", &Catalogue::new(&all, &context));
}

#[test]
fn an_axis_that_never_moves_is_no_part_of_the_size() {
    let shapes = ["rows=64 cols=256 mean=0", "rows=1024 cols=1024 mean=0", "rows=4096 cols=4096 mean=0"];
    let all = shapes.map(|shape| rows("norm", shape, "resident", |it| size(it, "rows"))).concat();
    let summary = draw(&all, "summary.gb-s");
    assert_eq!(summary.texts(Role::YTick), ["norm · rows×cols · mean=0"]);
    assert_eq!(summary.texts(Role::Value).len(), 3);
    assert_eq!(draw(&all, "norm.throughput").texts(Role::XTick)[0], "64×256");
}

#[test]
fn a_grouped_summary_keeps_the_largest_sizes_and_counts_the_rest() {
    let mut all = rows("ladder", "n=1:32768", "resident", |it| 1.0 + size(it, "n").log2());
    all.extend(rows("cube", "m=64 n=64 k=64", "resident", |_| 1.0));
    let summary = draw(&all, "summary.gb-s");
    assert!(summary.texts(Role::Value).contains(&"62.5"), "a megabyte in 16 µs");
    assert_eq!(summary.texts(Role::XTick).iter().filter(|tick| tick.starts_with('≥')).count(), 8);
    assert!(summary.texts(Role::YTick).contains(&"cube · m=n=k"));
    assert!(summary.texts(Role::Note).concat().contains("8 smaller sizes not shown"));
}

#[test]
fn a_quick_campaign_of_unlike_ops() {
    let ops: [(&str, &[&str]); 7] = [
        ("saxpy::f32", &["n=4096,65536,1048576"]),
        ("softmax::f16", &["rows=64 cols=256", "rows=1024 cols=1024", "rows=4096 cols=4096"]),
        ("softmax_masked::f32", &["rows=1024 cols=256,4096 scores=spread"]),
        ("sgemm", &["m=64 n=64 k=64", "m=256 n=256 k=256", "m=4096 n=4096 k=4096"]),
        ("scan", &["n=16384,262144,16777216 chunk=8192"]),
        ("fft_step::f64", &["grid=256,512,2048"]),
        ("cholesky", &["batch=4096 n=8,16,64"]),
    ];
    let mut all: Vec<_> =
        ops.iter().flat_map(|(op, shapes)| shapes.iter().flat_map(move |it| modelled(op, it, 1.0))).collect();
    all = changed(all, |shape, it| {
        it.clock = if it.clock == Clock::CpuTuned && shape.axes.len() == 3 { Clock::CpuReference } else { it.clock };
    });
    let summary = draw(&all, "summary.over-cpu");
    assert!(summary.texts(Role::YTick).contains(&"sgemm · m=n=k · CPU reference"));
    assert_eq!(summary.texts(Role::Value).len(), 20);
    summary.assert_legible("quick");
    let diagonal = draw(&all, "softmax.speedup.resident-over-cpu");
    assert_eq!((diagonal.texts(Role::XTick)[0], diagonal.traces(Role::Line)[0].len()), ("64×256", 3));
    diagonal.assert_legible("quick");
}

#[test]
fn few_points_and_zeros() {
    check("point", &modelled("one", "n=64", 1.0));
    let mut shapeless = modelled("none", "n=64", 1.0);
    shapeless.iter_mut().for_each(|row| row.shape.axes.clear());
    check("shapeless", &shapeless);
    check("series", &rows("lone", "n=1024:268435456", "resident", |shape| 3.0 + size(shape, "n").ln()));
    let empty = modelled("empty", "n=0,1,2,100 batch=0,1,4", 1.0);
    check("zero-size", &empty);
    let figure = draw(&empty, "empty.throughput");
    assert_eq!(figure.texts(Role::XTick), ["0", "1", "2", "100"]);
    assert!(
        figure.texts(Role::Note).contains(&"Off the log scale: 5 values of zero."),
        "{:?}",
        figure.texts(Role::Note)
    );
    check(
        "zero-work",
        &changed(modelled("idle", "n=1:8 batch=1,2", 1.0), |_, it| (it.work.bytes, it.work.flops) = (Some(0), Some(0))),
    );
    let instant = rows("instant", "n=1:8", "resident", |shape| size(shape, "n") - 1.0);
    check("zero-time", &[instant, rows("instant", "n=1:8", "cpu", |_| 1.0)].concat());
    check(
        "equal",
        &["resident", "cpu"]
            .map(|arm| changed(rows("same", "m=1,2 n=1,2", arm, |_| 1.0), |_, it| it.samples.clear()))
            .concat(),
    );
}

#[test]
fn extreme_values() {
    let shapes = "n=1,1000,1001,9000000000000000000 batch=1,2";
    let wild = rows("wild", shapes, "resident", |shape| 1e-8 * size(shape, "n"));
    let wild = changed(wild, |_, it| (it.work.flops, it.samples) = (Some(u64::MAX), vec![Micros(1e300); 3]));
    check("extreme", &[wild, rows("wild", shapes, "cpu", |_| 1e9)].concat());
}

#[test]
fn many_ops_sizes_and_arms() {
    let op = |op: usize| {
        modelled(&format!("operation_{op}::f32"), &format!("n={}:{}", 3 + op, 64 << (op % 12)), 1.0 + op as f64)
    };
    let all: Vec<_> = (0..30).flat_map(op).collect();
    let catalogue = Catalogue::new(&all, &PlotContext::default());
    for entry in catalogue.entries().filter(|entry| entry.op.is_none()) {
        let figure = catalogue.draw(&entry.id).unwrap();
        figure.assert_legible("ops");
        if entry.id == "summary.over-cpu" {
            assert_eq!(figure.texts(Role::XTick)[..2], ["≥1", "≥4"]);
            assert_eq!(
                figure.texts(Role::YTick),
                Vec::from_iter((0..30).rev().map(|op| format!("operation_{op}::f32 · n")))
            );
        }
        if entry.kind == Kind::Summary {
            assert_eq!(figure.texts(Role::Value).len(), figure.forms(Role::Cell).count());
        }
    }
    check("sizes", &modelled("fine", "m=8:320:8 n=8:320:8", 1.0));
    check("ladder", &modelled("long", "n=1:300:1", 1.0));
    check(
        "scatter",
        &Vec::from_iter((1..40).flat_map(|it| modelled("odd", &format!("m={} n={}", it * it, 50 - it), 1.0))),
    );
    let variant = |it: u8| {
        rows("tiles", "n=1:64", &format!("variant:tile{it}"), move |shape| f64::from(it) + 64.0 / size(shape, "n"))
    };
    check("arms", &Vec::from_iter((1..14).flat_map(variant)));
}

#[test]
fn long_and_hostile_names() {
    let name = format!("../</svg><script>alert(\"&\")</script>\u{0}\u{202e}é矩阵\n{}", "W".repeat(300));
    let mut all =
        [modelled("a::f32", "m=8:32 n=8:32 batch=1,8", 1.0), modelled("a::f32", "m=3 n=5 batch=1", 1.0)].concat();
    for row in &mut all {
        row.case = (size(&row.shape, "m") == 3.0).then(|| name.clone());
        (row.op.name, row.device, row.shape.axes[0].0) = (name.clone(), Some(name.clone()), name.clone());
        if row.arm.to_string().starts_with("vendor") {
            row.arm = format!("vendor:{}", "M".repeat(100)).parse().unwrap();
        }
    }
    let catalogue = Catalogue::new(&all, &PlotContext::default());
    assert_all_legible("hostile", &catalogue);
    for entry in catalogue.entries() {
        let is_safe = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_.".contains(&byte);
        assert!(entry.id.len() < 130 && entry.id.bytes().all(is_safe) && !entry.id.starts_with('.'), "{}", entry.id);
        let svg = catalogue.draw(&entry.id).unwrap().svg();
        let document = resvg::usvg::roxmltree::Document::parse(&svg).unwrap();
        assert!(document.descendants().all(|node| node.tag_name().name() != "script"));
    }
}
