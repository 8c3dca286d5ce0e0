//! A suite for which every device is the emulator, so that what needs a GPU's name can be tested without one.

use kernelgate::{
    internal::for_tests::{Emulator, run_on},
    prelude::*,
};

/// Names a file of ops that replace the usual ones. Each line has a name, a kernel file and the shapes to check.
const OPS_VARIABLE: &str = "KERNELGATE_TEST_OPS";

fn main() -> std::process::ExitCode {
    let suite = match std::env::var(OPS_VARIABLE) {
        Ok(file) => Suite::new().ops(std::fs::read_to_string(file).unwrap().lines().map(listed)),
        Err(_) => {
            let whole = halve("halve", "halve.cu").check("n=1,33,64").check(Shapes::gpu_only("n=65"));
            Suite::new().op(whole.fuzz("n=1..=40").golden("n=3")).op(halve("weak", "halve.cu").check("n=64"))
        }
    };
    run_on(suite, |_, settings| Ok(Box::new(Emulator::new(settings))))
}

fn listed(line: &str) -> Op {
    let [name, file, shapes] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
    halve(name, file).check(shapes)
}

/// While the file `hang` holds an op's name, its reference makes the file `hanging` and never ends.
fn hang_if_told(name: &str) {
    if std::fs::read_to_string("hang").is_ok_and(|told| told == name) {
        std::fs::write("hanging", "").unwrap();
        std::thread::sleep(std::time::Duration::from_secs(600));
    }
}

fn halve(name: &str, file: &str) -> Op {
    let (own_name, file) = (name.to_owned(), file.to_owned());
    Op::new(name, move |case| {
        let n = case.size("n");
        let (x, y) = (case.input::<f32>("x", [n], Fill::uniform(1.0, 2.0)), case.output::<f32>("y", [n]));
        case.launch(&file, "halve").grid(n.div_ceil(32)).block(32).arg(x).arg(y).arg(n as i32);
        let name = own_name.clone();
        case.reference(move |host| {
            hang_if_told(&name);
            // The stand-in for compute-sanitizer learns from this which cases its worker ran.
            println!("case of {n}");
            host.expect(y, host.values(x).iter().map(|x| x / 2.0).collect::<Vec<_>>());
        });
    })
}
