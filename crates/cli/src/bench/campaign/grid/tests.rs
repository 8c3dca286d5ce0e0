use super::{choose::OpGrid, expand::expand_with, *};
use clap::Parser;
use kernelgate_core::{
    base::{Result, units::Bytes},
    plan::{
        ElementType, Work,
        shape::AxisValue,
        sweep::{Grid, PlannedCell},
    },
};

#[derive(Parser)]
struct Line {
    #[command(flatten)]
    grid: GridArgs,
}

fn request(flags: &str) -> Result<Request> {
    let words = ["bench"].into_iter().chain(flags.split_whitespace()).map(|word| word.replace('+', " "));
    Line::try_parse_from(words).map_err(|error| Error::usage(error.to_string()))?.grid.request()
}

/// A cell takes 1 KiB for each unit of its size. `solve` admits batches up to 5000, and no `n` of 13.
fn plan(requests: &[Request]) -> Result<GridPlan> {
    let op_grid = |name: &str, dtype, shapes: &str, batch: Option<&str>, case: (&str, &str)| {
        let (op, cases) = (OpId { name: name.into(), dtype: Some(dtype) }, vec![(case.0.into(), case.1.into())]);
        let grid = Grid { op, shapes: vec![shapes.into()], batch: batch.map(Into::into), cases };
        OpGrid { suite: 0, package: "demo".into(), grid }
    };
    let op_grids = [
        op_grid("solve", ElementType::F32, "n=4:64 batch=2,8", Some("batch"), ("odd", "n=7 batch=3")),
        op_grid("resolve", ElementType::F64, "m=2,4 n=2 mode=a,b", None, ("wide", "m=1 n=99 mode=a")),
    ];
    let outline = |shape: &Shape| {
        let size = |axis| if let Some(AxisValue::Size(size)) = shape.get(axis) { *size as u64 } else { 1 };
        let device_bytes = Bytes((size("m") * size("n") * size("batch")) << 10);
        let arms = vec![ArmId::Resident, ArmId::Vendor("lib".into()), ArmId::Cpu];
        match () {
            _ if size("batch") > 5000 => PlannedCell::Excluded,
            _ if size("n") == 13 => PlannedCell::Invalid(Error::usage("unlucky")),
            _ => PlannedCell::Cell(CellPlan { arms, device_bytes, work: Work::default(), sources: Digest::of(b"") }),
        }
    };
    expand_with(requests, &op_grids, &[], &mut |_, _, shapes| Ok(shapes.iter().map(outline).collect()))
}

fn values(flags: &str) -> String {
    let values = |cell: &Cell| Vec::from_iter(cell.shape.axes.iter().map(|(_, value)| value.to_string())).join(",");
    Vec::from_iter(plan(&[request(flags).unwrap()]).unwrap().cells.iter().map(values)).join(" ")
}

#[test]
fn flags_name_their_cells() {
    for (flags, cells) in [
        ("--preset smoke", "4,2 2,2,a 2,2,b"),
        ("--op solve", "4,8 16,8 64,8"),
        ("--op olve --dtype F64", "2,2,a 2,2,b 4,2,a 4,2,b"),
        ("--op solve --preset full --where n<=8", "4,2 4,8 8,2 8,8 7,3"),
        ("--op solve --preset saturation --mem-gib 0.01", "4,2621 8,1310 16,655 32,327 64,163"),
        ("--op solve --preset saturation --shapes n=4,1024", "4,5000 1024,1024"),
        ("--op solve --shapes n=100 --batch max --where batch%32==0 --mem-gib 0.01", "100,96"),
        ("--op solve --shapes n=64 --batch ladder --mem-gib 0.01", "64,1 64,4 64,16 64,64"),
        ("--op solve --preset smoke --batch 3,16:32", "4,3 4,16 4,32"),
        ("--op solve --preset smoke --shapes batch=5,6 --mem-gib 1", "4,5 4,6"),
        ("--shapes n=1..=4 --op solve", "1,8 2,8 3,8 4,8"),
        ("--shapes n=1:4+m=1:4 --where m>n --where mode==b", "2,1,b 4,1,b 4,2,b"),
        ("--case wide,odd", "7,3 1,99,a"),
        ("--case odd --batch 9", "7,9"),
        ("--op solve --shapes n=13,14", "13,8 14,8"),
    ] {
        assert_eq!(values(flags), cells, "{flags}");
    }
}

#[test]
fn what_is_left_out_is_on_record() {
    let plan =
        plan(&[request("--shapes m=1,2,2000+n=1,2 --where m>=n --where mode=a --mem-gib 0.001").unwrap()]).unwrap();
    assert_eq!((plan.cells.len(), plan.excluded[0].shapes.len()), (3, 7));
    assert_eq!(
        plan.notes,
        ["left out 2 shapes with buffers over 1.0 MiB", "left out the ops that lack an axis of --shapes: solve"]
    );
}

#[test]
fn requests_add_up_and_shards_divide() {
    let both = plan(&["--case odd --arm cpu", "--case odd --arm vendor"].map(|it| request(it).unwrap())).unwrap();
    assert_eq!((both.cells.len(), both.cells[0].case.as_deref()), (1, Some("odd")));
    assert_eq!(both.cells[0].arms, [ArmId::Vendor("lib".into()), ArmId::Cpu]);
    let whole = request("--op solve --shapes n=20..=79").unwrap();
    let shard = |index| Request { shard: Some(Shard { index, count: 3 }), ..whole.clone() };
    let sizes = [1, 2, 3].map(|index| plan(&[shard(index)]).unwrap().cells.len());
    assert!(sizes.iter().sum::<usize>() == 60 && sizes.iter().all(|size| *size > 10), "{sizes:?}");
    assert_eq!(plan(&[1, 2, 3].map(shard)).unwrap().cells.len(), 60);
}

#[test]
fn a_request_that_cannot_be_met_says_what_can() {
    for (flags, named) in [
        ("--op gemm", "choose from resolve and solve"),
        ("--op solve --dtype f64", "choose from f32"),
        ("--dtype float", "expected one of `f64`"),
        ("--case tall", "choose from odd and wide"),
        ("--shapes k=1", "`m n mode` and `n batch`"),
        ("--shapes n=1..=400+m=1..=200", "more than 100000 shapes"),
        ("--where k>1", "choose from batch, m, mode and n"),
        ("--where n>999", "leaves no cell"),
        ("--op resolve --batch max", "no chosen op has a batch axis"),
        ("--batch 0", "is not a batch"),
        ("--mem-gib NaN", "above 0"),
        ("--mem-gib 1e-9", "with buffers over 1 B"),
        ("--arm graph", "choose from cpu, resident and vendor:lib"),
        ("--arm gpu", "is not an arm"),
        ("--repeats 0", "--repeats cannot be 0"),
        ("--op solve --shapes n=13", "solve::f32 at n=13 batch=8: unlucky"),
    ] {
        let message = request(flags).and_then(|request| plan(&[request])).unwrap_err().to_string();
        assert!(message.contains(named), "{flags}: {message}");
    }
}
