//! The user's program, as the stand-in sees it: memory to read and write, a stack, and functions to call.
//!
//! The stand-in never follows one of the program's pointers itself. It asks the C library in the program to, through a
//! [`Channel`]. So the same code serves a program in this process and one in another, and all `unsafe` is in here.

mod in_process;
mod mailbox;
mod shared_memory;
mod sites;

pub(crate) use in_process::InProcess;
pub(crate) use mailbox::Mailbox;
pub(crate) use shared_memory::{SharedMemory, page_bytes};
pub use sites::HostLine;
pub(crate) use sites::{Site, Sites, file_name};

use std::ops::Range;
use std::path::PathBuf;

/// The words that a call hands over, whatever it takes.
pub(crate) const ARGUMENTS: usize = 14;
/// The most bytes that one request carries each way.
const DATA_BYTES: usize = 256 << 10;
/// The bytes of `struct noticed` in `connection.c`: two words and a name.
const NOTICED_BYTES: usize = 16 + 128;

/// One call of the program, as it arrives.
pub(crate) struct RawCall {
    pub name: String,
    pub arguments: [u64; ARGUMENTS],
    /// The calling thread's number in its process.
    pub thread: u64,
}

/// What a host function did that the stand-in could not answer, as it was waiting for that function.
pub(crate) struct Noticed {
    /// The first protected address that it touched, and whether it wrote there.
    pub access: Option<(u64, bool)>,
    /// Its first call to CUDA.
    pub call: Option<String>,
}

/// What the C library can be asked to do, as `enum request` in `connection.c`.
#[derive(Clone, Copy)]
enum Request {
    Return,
    Read,
    Write,
    ReadText,
    Gather,
    Stack,
    Locate,
    Call,
    Keep,
    Find,
    Map,
    Retire,
    Protect,
    Print,
    IsMapped,
    WorkingFolder,
}

/// The way to the thread of the program that is making a call.
pub(crate) trait Channel {
    /// Has the thread carry out a request, which reads `sent` and fills `received`.
    fn request(&mut self, words: [u64; 5], sent: &[u8], received: &mut [u8]) -> u64;

    /// Whether the program has ended, so that answers mean nothing.
    fn is_closed(&self) -> bool {
        false
    }
}

/// What the host may do with a page, as `mprotect` takes it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Protection {
    NoAccess = 0,
    ReadOnly = 1,
    Open = 3,
}

/// The calling thread of the program.
pub(crate) struct Program<'a>(pub &'a mut dyn Channel);

impl Program<'_> {
    fn ask(&mut self, request: Request, [first, second]: [u64; 2], sent: &[u8], received: &mut [u8]) -> u64 {
        self.0.request([request as u64, first, second, 0, 0], sent, received)
    }

    fn ask_about_text(&mut self, request: Request, text: &str, number: u64) -> u64 {
        self.ask(request, [0, number], &[text.as_bytes(), &[0]].concat(), &mut [])
    }

    pub(crate) fn read(&mut self, address: u64, bytes: usize) -> Vec<u8> {
        let mut all = vec![0; bytes];
        for (part, at) in all.chunks_mut(DATA_BYTES).zip((address..).step_by(DATA_BYTES)) {
            self.ask(Request::Read, [at, part.len() as u64], &[], part);
        }
        all
    }

    pub(crate) fn write(&mut self, address: u64, bytes: &[u8]) {
        for (part, at) in bytes.chunks(DATA_BYTES).zip((address..).step_by(DATA_BYTES)) {
            self.ask(Request::Write, [at, part.len() as u64], part, &mut []);
        }
    }

    pub(crate) fn read_words(&mut self, address: u64, count: usize) -> Vec<u64> {
        words(&self.read(address, 8 * count))
    }

    /// The bytes before the first NUL.
    pub(crate) fn read_text(&mut self, address: u64) -> Vec<u8> {
        let (mut text, mut wanted) = (Vec::new(), 256);
        loop {
            let start = text.len();
            text.resize(start + wanted, 0);
            let got = self.ask(Request::ReadText, [address + start as u64, wanted as u64], &[], &mut text[start..]);
            text.truncate(start + got as usize);
            if (got as usize) < wanted {
                return text;
            }
            wanted = (4 * wanted).min(DATA_BYTES);
        }
    }

    /// The values that an array of pointers points to, given the size of each. Together they must fit one request.
    pub(crate) fn gather(&mut self, pointers: u64, sizes: &[usize]) -> Vec<Vec<u8>> {
        let listed: Vec<u8> = sizes.iter().flat_map(|&size| (size as u32).to_le_bytes()).collect();
        let mut all = vec![0; sizes.iter().sum()];
        assert!(all.len().max(listed.len()) <= DATA_BYTES, "a kernel's parameters are at most 32 KiB");
        if !sizes.is_empty() {
            self.ask(Request::Gather, [pointers, sizes.len() as u64], &listed, &mut all);
        }
        let mut rest = all.as_slice();
        sizes.iter().map(|&size| rest.split_off(..size).unwrap_or_default().to_vec()).collect()
    }

    pub(crate) fn call(&mut self, function: u64, [first, second, third]: [u64; 3]) -> Noticed {
        let mut noticed = [0; NOTICED_BYTES];
        self.0.request([Request::Call as u64, function, first, second, third], &[], &mut noticed);
        let (access, call) = (words(&noticed[..16]), text_of(&noticed[16..]));
        Noticed {
            access: (access[0] != 0).then(|| (access[0], access[1] != 0)),
            call: Some(call).filter(|call| !call.is_empty()),
        }
    }

    /// The address of a copy of the text that is never freed.
    pub(crate) fn keep(&mut self, text: &str) -> u64 {
        let address = self.ask(Request::Keep, [0, text.len() as u64 + 1], &[], &mut []);
        if address != 0 {
            self.write(address, text.as_bytes());
        }
        address
    }

    /// The address of a function of the stand-in's `libcuda.so.1`.
    pub(crate) fn find(&mut self, name: &str) -> Option<u64> {
        Some(self.ask_about_text(Request::Find, name, 0)).filter(|&address| address != 0)
    }

    /// Makes memory that both the program and the stand-in see. Returns it, and its address in the program.
    pub(crate) fn share(&mut self, bytes: usize, slack: usize) -> Option<(SharedMemory, u64)> {
        let (memory, file) = SharedMemory::new(bytes, slack).ok()?;
        let address = self.ask_about_text(Request::Map, &file.path(), (bytes + slack) as u64);
        (address != 0).then_some((memory, address))
    }

    /// Gives back shared memory. Its addresses stay taken and unusable, so a stale pointer is known for one.
    pub(crate) fn retire(&mut self, range: Range<u64>) {
        self.ask(Request::Retire, [range.start, range.end - range.start], &[], &mut []);
    }

    pub(crate) fn protect(&mut self, pages: Range<u64>, protection: Protection) {
        let words = [Request::Protect as u64, pages.start, pages.end - pages.start, protection as u64, 0];
        self.0.request(words, &[], &mut []);
    }

    pub(crate) fn is_mapped(&mut self, address: u64) -> bool {
        self.ask(Request::IsMapped, [address / page_bytes() * page_bytes(), 0], &[], &mut []) != 0
    }

    pub(crate) fn working_folder(&mut self) -> PathBuf {
        let mut path = [0; 4096];
        self.ask(Request::WorkingFolder, [0, path.len() as u64], &[], &mut path);
        text_of(&path).into()
    }

    /// Writes to the program's own standard output, in order with what it prints itself.
    pub(crate) fn print(&mut self, text: &str) {
        for part in text.as_bytes().chunks(DATA_BYTES) {
            self.ask(Request::Print, [0, part.len() as u64], part, &mut []);
        }
    }
}

fn words(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect()
}

/// The text of a C array of `char`.
fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}
