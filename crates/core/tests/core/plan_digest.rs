//! The digest of a plan is part of every stored baseline's identity, so it is pinned to the first release's value.

use kernelgate_core::plan::Plan;

/// Every kind of step and argument, and every optional field both set and left out.
const PLAN: &str = r#"{
  "buffers": [
    {"name": "x", "role": "input", "element": "f16", "dims": [8, 64], "strides": [72, 1], "offset": 8,
     "fill": {"sprinkled": {"base": {"normal": {"mean": 0.0, "sd": 1.5}}, "values": ["-inf"], "share": 0.1}}},
    {"name": "y", "role": "inout", "element": "f32", "dims": [512], "fill": {"uniform": {"lo": -1.0, "hi": 1.0}}},
    {"name": "z", "role": "output", "element": "f32", "dims": [512]},
    {"name": "t", "role": "scratch", "element": "u8", "dims": [16]}
  ],
  "steps": [
    {"memset": {"to": {"buffer": 3}, "byte": 0, "bytes": 16}},
    {"launch": {
      "source": {"file": "kernels/k.cu", "defines": [["N", "4"]]},
      "kernel": "k<float>", "grid": [4, 2, 1], "block": [128, 1, 1],
      "shared": 1024, "cooperative": true, "cluster": [2, 1, 1], "carve_out": 50,
      "arguments": [
        {"scalar": {"element": "f32", "bytes": "0000c03f"}},
        {"pointer": {"buffer": 1, "offset": 4}},
        "null",
        {"struct": [{"raw": "0102"}, {"table": [{"buffer": 2}]}]},
        {"tensor-map": {"buffer": 0, "tile": [8, 16], "swizzle": 32}}
      ],
      "constants": [{"symbol": "taps", "bytes": "01000000"}]
    }},
    {"launch": {"source": {"file": "k.ptx"}, "kernel": "plain", "grid": [1, 1, 1], "block": [1, 1, 1], "arguments": []}},
    {"copy": {"from": {"buffer": 1}, "to": {"buffer": 2}, "bytes": 2048}},
    {"host": {"name": "finish"}}
  ],
  "facts": {"multiprocessors": 132}
}"#;

#[test]
fn it_is_that_of_the_first_release_wherever_the_source_lies() {
    for text in [PLAN, &PLAN.replace("kernels/k.cu", "elsewhere/k.cu")] {
        let digest = serde_json::from_str::<Plan>(text).unwrap().digest();
        assert_eq!(digest.to_string(), "9bca91a57b09715bbe280af609abd602b3b9b93391918c12db6304600cd6cb07");
    }
}
