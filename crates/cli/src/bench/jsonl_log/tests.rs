use super::*;
use serde::Deserialize;
use std::{fs, path::PathBuf};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Note {
    format: u32,
    text: String,
}

impl Entry for Note {
    const FORMAT: u32 = 1;

    fn format(&self) -> u32 {
        self.format
    }
}

const A: &str = r#"{"format":1,"text":"a"}"#;
const B: &str = r#"{"format":1,"text":"é"}"#;

fn note(text: &str) -> Note {
    Note { format: 1, text: text.to_owned() }
}

fn log(bytes: impl AsRef<[u8]>) -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log.jsonl");
    fs::write(&path, bytes).unwrap();
    (folder, path)
}

#[test]
fn a_log_cut_at_any_byte_keeps_its_whole_lines_and_takes_more() {
    let whole = format!("{A}\n{B}\n");
    for cut in 0..=whole.len() {
        let (_folder, path) = log(&whole.as_bytes()[..cut]);
        let kept = usize::from(cut >= A.len()) + usize::from(cut >= whole.len() - 1);
        let (mut reader, mut followed) = (Reader::new(&path), Vec::new());
        assert_eq!(reader.read_on(|it| followed.push(it)), Ok(kept));
        append(&path, &[note("c")]).unwrap();
        assert!(!reader.rewind_if_replaced());
        assert_eq!(reader.read_on(|it| followed.push(it)), Ok(1));
        let expected: Vec<_> = ["a", "é"][..kept].iter().chain(&["c"]).map(|text| note(text)).collect();
        assert_eq!((&followed, &read(&path).unwrap()), (&expected, &expected));
    }
}

#[test]
fn a_log_reads_the_same_however_it_was_saved_or_joined() {
    for text in [
        format!("\u{feff}{A}\r\n\r\n {B} "),
        format!("{A}\r{B}\r"),
        format!("{A}\n\u{feff}{B}\n"),
        format!("{A}\n{}{B}\n", &A[..15]),
        format!("{A}\n{B}\n\0\0\0"),
    ] {
        assert_eq!(read(&log(&text).1), Ok(vec![note("a"), note("é")]), "{text:?}");
    }
}

#[test]
fn what_cannot_be_read_is_named() {
    let utf16: Vec<u8> = format!("\u{feff}{A}\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, named) in [
        (format!("{A}\n<<<<<<< HEAD\n{B}\n").into_bytes(), "merge conflict at line 2"),
        (format!("{A}\n\n{{\"format\":1}}\n").into_bytes(), "line 3 of"),
        (b"{\"format\":2,\"text\":\"a\"}\n".to_vec(), "newer kernelgate"),
        (b"{\"format\":2}\n".to_vec(), "newer kernelgate"),
        (b"some other file".to_vec(), "line 1 of"),
        (utf16, "UTF-16"),
        (vec![b'{'; LONGEST_LINE + 1], "limit of 16 MiB"),
    ] {
        let message = read::<Note>(&log(bytes).1).unwrap_err().to_string();
        assert!(message.contains(named), "{message}");
    }
}

#[test]
fn writers_take_turns() {
    let (_folder, path) = log("");
    let next = || Ok(vec![note(&format!("{:>60000}", read::<Note>(&path)?.len()))]);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..2).for_each(|_| append_with(&path, next).unwrap()));
        }
    });
    let counts: Vec<usize> = read::<Note>(&path).unwrap().iter().map(|it| it.text.trim().parse().unwrap()).collect();
    assert_eq!(counts, (0..8).collect::<Vec<_>>());
}

#[test]
fn a_log_of_several_pieces_is_read_whole_and_its_replacement_is_noticed() {
    let (_folder, path) = log("");
    let notes: Vec<_> = (0..500).map(|n| note(&format!("{n:9000}"))).collect();
    append(&path, &notes).unwrap();
    let (mut reader, mut followed) = (Reader::<Note>::new(&path), Vec::new());
    reader.read_on(|it| followed.push(it)).unwrap();
    assert!(followed == notes);
    fs::write(&path, format!("{A}\n")).unwrap();
    assert!(reader.rewind_if_replaced());
    assert_eq!(reader.read_on(drop), Ok(1));
}

#[test]
fn a_full_disk_is_named() {
    let message = append("/dev/full".as_ref(), &[note("a")]).unwrap_err().to_string();
    assert!(message.contains("No space left") && message.contains("free some space"), "{message}");
}
