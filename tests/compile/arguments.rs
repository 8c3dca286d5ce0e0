//! A launch's arguments against the parameters that the compiler reports.

use crate::*;
use kernelgate::internal::for_tests::check_arguments;
use kernelgate_core::plan::{
    Argument,
    ElementType::{self, *},
    LaunchStep, Plan,
    step::HexBytes,
};

const KERNELS: &str = "#include <cuda_fp16.h>
#define BODY (float* x, size_t n, int i, float a, __half h, bool b) { if (b && i < n) x[i] = a + (float)h; }
extern \"C\" __global__ void c BODY
__global__ void cpp BODY";

fn scalar(element: ElementType) -> Argument {
    Argument::Scalar { element, bytes: HexBytes(vec![1; element.size()]) }
}

fn check(project: &Project, kernel: &str, edit: impl FnOnce(&mut Vec<Argument>)) -> Result<()> {
    let mut arguments = vec![Argument::Null, scalar(U64), scalar(I32), scalar(F32), scalar(F16), scalar(U8)];
    edit(&mut arguments);
    let launch = LaunchStep { kernel: kernel.to_owned(), arguments, ..LaunchStep::default() };
    let parameters = project.kernel("k.cu", kernel).parameters.clone();
    assert_eq!(parameters, project.ptx("k.cu", kernel).unwrap().parameters);
    check_arguments(&launch, &Plan::default(), &parameters)
}

#[test]
fn wrong_arguments_are_refused_and_right_ones_are_not() {
    let project = Project::with(&[("k.cu", KERNELS)]);
    let raw = |size| Argument::Raw(HexBytes(vec![1; size]));
    for kernel in ["c", "cpp"] {
        let with = |at: usize, argument| check(&project, kernel, |arguments| arguments[at] = argument);
        for (at, argument) in [(1, scalar(I64)), (1, Argument::Null), (2, scalar(U32)), (3, raw(4)), (4, scalar(U16))] {
            assert_eq!(with(at, argument), Ok(()));
        }
        for (at, element) in [(0, U64), (0, F64), (1, I32), (1, F64), (2, F32), (3, I32), (3, F64), (4, F32), (5, I32)]
        {
            assert_fails(with(at, scalar(element)), &["wrong argument", &format!("argument {} is", at + 1)]);
        }
        assert_fails(check(&project, kernel, |all| all.truncate(5)), &["takes 6 arguments and was given 5"]);
    }
    assert_fails(check(&project, "cpp", |all| all[4] = scalar(Bf16)), &["takes __half", "type f16"]);
    assert_eq!(
        check(&project, "cpp", |all| *all = vec![Argument::Null, Argument::Null, raw(2), raw(4), raw(2), raw(1)])
            .unwrap_err()
            .to_string(),
        "wrong argument for cpp: argument 3 is 2 raw bytes, but the kernel takes int (2 bytes for 4)
      the kernel takes  it was given
   1  float*            null
   2  unsigned long     null
   3  int               2 raw bytes  <-
   4  float             4 raw bytes
   5  __half            2 raw bytes
   6  bool              1 raw bytes
next: pass an i32 or u32 as argument 3, or check the arguments' order"
    );
}
