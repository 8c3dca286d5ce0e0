//! Ops with candidates. On the modelled GPU, larger cases want larger blocks, and the family `deep`.

use crate::ops::Doubling;
use kernelgate::prelude::*;

pub fn ops() -> [Op; 5] {
    [
        scale(),
        troubled("troubled", "none,wrong,tail,fault,hang,abort,spoils,faults-timed,tires,unloadable,unbuilt,huge"),
        troubled("hopeless", "wrong,fault"),
        troubled("fickle", "none,fickle"),
        // The first candidate takes no `check` shape, and none of the op's own.
        troubled("unvouched", "wrong,none")
            .perf_without_reference()
            .constraint(|it| it.choice("bug") == "none" || it.size("n") > 2048),
    ]
}

fn scale() -> Op {
    Op::new("scale", |case| {
        let launch =
            Doubling::<f32>::new(case, [case.size("rows"), case.size("cols")]).launch(case, case.size("block"));
        if case.choice("family") == "deep" {
            let launch = launch.define("LATENCY", 120).define("EFFICIENCY", 0.5);
            if crate::knob("DEEP_BUG", 0) > 0 {
                launch.define("BUG", "wrong");
            }
        } else {
            launch.define("LATENCY", 20).define("EFFICIENCY", 0.15);
        }
    })
    .dtype::<f32>()
    .candidates("family=plain block=32:512")
    .candidates("family=deep block=128:512")
    .constraint(|it| it.size("block") <= it.size("rows") * it.size("cols"))
    .tune("rows=1,16,256 cols=64:1024")
    .check("rows=3 cols=200")
    .perf("rows=256 cols=1000", Budget::percent(2.0))
}

/// Each candidate with a bug is faster than the one with none.
fn troubled(name: &str, bugs: &str) -> Op {
    Op::new(name, |case| {
        let (n, bug) = (case.size("n"), case.choice("bug"));
        let launch = Doubling::<f32>::new(case, [1, n]).launch(case, if bug == "huge" { 2048 } else { 64 });
        let launch = launch.define("LATENCY", if bug == "none" { 100 } else { 80 });
        match bug {
            "tail" if n == 33 => launch.define("BUG", "wrong"),
            "unbuilt" => launch.define("i", "?"),
            _ => launch.define("BUG", bug),
        };
    })
    .candidates(format!("bug={bugs}"))
    .bench("n=1024,2048")
    .check("n=33")
}
