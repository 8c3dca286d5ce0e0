//! Array files that are whole, odd, damaged or hostile.

use kernelgate_core::{
    base::Result,
    plan::{
        Array,
        ElementType::*,
        arrays::{read, write},
        random::Rng,
    },
};

fn read_bytes(bytes: &[u8], key: Option<&str>) -> Result<Array> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), bytes).unwrap();
    read(file.path(), key)
}

fn written(name: &str, arrays: &[(&str, &Array)]) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    write(&folder.path().join(name), arrays).map(|()| std::fs::read(folder.path().join(name)).unwrap())
}

fn npy(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

fn safetensors(dtype: &str, shape: &str, end: u64, data: &[u8]) -> Vec<u8> {
    let header = format!(r#"{{"x":{{"dtype":"{dtype}","shape":{shape},"data_offsets":[0,{end}]}}}}"#);
    [&(header.len() as u64).to_le_bytes()[..], header.as_bytes(), data].concat()
}

fn ramp() -> Array {
    Array::from_fn(F32, &[2, 3], |index| index as f64)
}

#[test]
fn every_type_keeps_its_values_in_every_format() {
    for element in [F64, F32, F16, Bf16, F8e4m3, F8e5m2, I8, I16, I32, I64, U8, U16, U32, U64, Cf32, Cf64] {
        for dims in [&[][..], &[0, 3], &[5], &[2, 3, 4]] {
            let array = Array::from_fn(element, dims, |index| 9.0 * Rng(1).normal(index as u64));
            for name in ["a.npy", "a.NPZ", "a.safetensors"] {
                let back = read_bytes(&written(name, &[("é/y", &array)]).unwrap(), None).unwrap();
                let lacking: &[_] = if name == "a.safetensors" { &[Cf64] } else { &[Bf16, F8e4m3, F8e5m2] };
                assert_eq!(back.values(), array.values(), "{element} {name}");
                assert_eq!(back == array, !lacking.contains(&element), "{element} {name}");
            }
        }
    }
}

#[test]
fn a_wrong_or_missing_key_lists_the_arrays() {
    let other = Array::from_elements(&[7u8]);
    for name in ["a.npz", "a.safetensors"] {
        let bytes = written(name, &[("x", &other), ("y", &ramp())]).unwrap();
        assert_eq!((read_bytes(&bytes, Some("x")), read_bytes(&bytes, Some("y"))), (Ok(other.clone()), Ok(ramp())));
        for key in [None, Some("z")] {
            assert!(read_bytes(&bytes, key).unwrap_err().cause.ends_with("`x` and `y`"));
        }
    }
}

#[test]
fn what_cannot_be_read_is_refused_by_name() {
    for (bytes, want) in [
        (npy("'<U3'", "(1,)", &[0; 12]), "strings ('<U3')"),
        (npy("'|O'", "(1,)", &[0; 8]), "pickled"),
        (npy("'<f16'", "(1,)", &[0; 16]), "extended-precision"),
        (npy("'<V2'", "(1,)", &[0; 2]), "bf16"),
        (npy("[('a,)', '<i4'), ('b', '<f4')]", "(1,)", &[0; 8]), "structured"),
        (npy("'<f4'", "(-1,)", &[]), "valid `shape`"),
        (npy("'<f4'", "(1000000, 1000000)", &[0; 8]), "3.6 TiB"),
        (npy("'<f4'", "(0, 4294967296, 4294967296)", &[]), "over 16 EiB"),
        (npy("'<f4'", "(1000000000,)", &[0; 8]), "truncated"),
        (b"\x93NUMPY\x04\x00\0\0\0\0".to_vec(), "version 4.0"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(), "header of 4.0 GiB"),
        (safetensors("F8_E8M0", "[1]", 1, &[0]), "F8_E8M0"),
        (safetensors("F32", "[1000000000000]", 4_000_000_000_000, &[0; 4]), "truncated"),
        (safetensors("F32", "[2]", 4, &[0; 4]), "takes 8 bytes"),
        (b"\0\0\0\0\0\x01\0\0{}".to_vec(), "header of 1.0 TiB"),
        (b"version https://git-lfs.github.com/spec/v1\n".to_vec(), "Git LFS"),
        (b"1.0,2.0,3.0\n".to_vec(), "not a .npy"),
    ] {
        let error = read_bytes(&bytes, None).unwrap_err();
        assert!(error.cause.contains(want), "wanted `{want}`, got `{error}`");
    }
}

#[test]
fn every_truncation_is_refused_and_no_damage_panics() {
    for name in ["a.npy", "a.npz", "a.safetensors"] {
        let whole = written(name, &[("x", &ramp())]).unwrap();
        for at in 0..whole.len() {
            assert!(read_bytes(&whole[..at], None).is_err(), "{name} cut at {at}");
            let mut damaged = whole.clone();
            damaged[at] ^= 1 << (at % 8);
            // Only a zip archive has a checksum.
            if let (Ok(array), "a.npz") = (read_bytes(&damaged, None), name) {
                assert_eq!(array, ramp(), "{name} damaged at {at}");
            }
        }
    }
}

#[test]
fn an_archive_cannot_claim_more_than_deflate_gives() {
    use std::io::Write;
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    archive.start_file("x.npy", zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(&npy("'|u1'", "(4000000000,)", &[0; 1000])).unwrap();
    let mut bytes = archive.finish().unwrap().into_inner();
    assert!(read_bytes(&bytes, None).unwrap_err().cause.contains("truncated"));
    let entry = bytes.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
    bytes[entry + 24..][..4].copy_from_slice(&4_000_000_100u32.to_le_bytes());
    assert!(read_bytes(&bytes, None).unwrap_err().cause.contains("claims 3.7 GiB"));
}

#[test]
fn one_tensor_is_read_from_a_file_larger_than_memory() {
    let header = r#"{"x":{"dtype":"U8","shape":[2],"data_offsets":[0,2]},
        "huge":{"dtype":"U8","shape":[200000000000],"data_offsets":[2,200000000002]}}"#;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &[4, 5]].concat()).unwrap();
    file.as_file().set_len(8 + header.len() as u64 + 200_000_000_002).unwrap();
    assert_eq!(read(file.path(), Some("x")).unwrap().bytes, [4, 5]);
}

#[test]
fn what_cannot_be_written_is_refused() {
    let array = ramp();
    for (name, second, want) in [("a.npy", "y", "one array"), ("a.npz", "x", "two arrays"), ("a.csv", "y", "no format")]
    {
        assert!(written(name, &[("x", &array), (second, &array)]).unwrap_err().cause.contains(want));
    }
}
