//! `mbarrier`s, bulk copies, clusters and dependent launches: each rule with a kernel that breaks it, and its twin.

mod clusters;
mod copies;
mod dependent;
mod mbarriers;

use kernelgate_emulator::{BufferRole, Device, Fault, Kernel, Launch, Module, Options, Schedule};

use crate::support::module;

/// Blocks have two warps. `%first` holds in thread 0, `%producer` in warp 0 and `%leader` in the block of rank 0. `%own`
/// is a thread's word of `tile`, `%other` that of its twin in the other warp, and `%in` and `%out` its words of `a` and `b`.
const PROLOGUE: &str = ".shared .align 128 .b8 tile[512]; .shared .align 8 .b64 full, empty; \
    .reg .pred %first, %producer, %leader, %done; .reg .b32 %own, %other, %rank, %peer, %v; .reg .b64 %in, %out; \
    setp.eq.u32 %first, %r2, 0; setp.lt.u32 %producer, %r2, 32; mov.u32 %v, %r2; \
    mov.u32 %rank, %cluster_ctarank; setp.eq.u32 %leader, %rank, 0; xor.b32 %peer, %rank, 1; \
    mov.u32 %r0, tile; mad.lo.u32 %own, %r2, 4, %r0; xor.b32 %other, %own, 128; \
    mad.wide.u32 %in, %i, 4, %a; mad.wide.u32 %out, %i, 4, %b;";

/// Words that stand for the long instructions.
const SHORTHAND: [(&str, &str); 9] = [
    ("INIT", "@%first mbarrier.init.shared.b64"),
    ("ARRIVE", "mbarrier.arrive.shared.b64 _,"),
    ("EXPECT", "@%first mbarrier.arrive.expect_tx.shared.b64 _,"),
    ("LOAD", "@%first cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"),
    ("STORE", "@%first cp.async.bulk.global.shared::cta.bulk_group"),
    ("WAIT(", "{ again: mbarrier.try_wait.shared.b64.parity"),
    (")!", "; @!%done bra again; }"),
    ("CLUSTER_SYNC", "barrier.cluster.arrive; barrier.cluster.wait"),
    ("USE", "st.global.u32 [%out], %v"),
];

/// A kernel in which each `<wrong|right>` is one or the other. Its message must name each line that ends in `// !`.
struct Twins<'a> {
    body: &'a str,
    cluster: u32,
}

fn twins(body: &str) -> Twins<'_> {
    Twins { body, cluster: 1 }
}

impl Twins<'_> {
    fn in_clusters_of(self, cluster: u32) -> Self {
        Self { cluster, ..self }
    }

    fn text(&self, is_wrong: bool) -> String {
        let choose = |part: &str| match part.split_once('>') {
            Some((choice, rest)) => format!("{}{rest}", choice.split('|').nth(usize::from(!is_wrong)).unwrap()),
            None => part.to_owned(),
        };
        let body: String = self.body.split('<').map(choose).collect();
        module(&SHORTHAND.iter().fold(format!("{PROLOGUE}\n{body}"), |text, (short, long)| text.replace(short, long)))
    }

    fn kernel(&self, is_wrong: bool) -> Kernel {
        Module::parse(&self.text(is_wrong))
            .and_then(|module| module.kernel("k"))
            .unwrap_or_else(|error| panic!("{error}"))
    }

    /// Runs one cluster on a scratch `a` that counts up from 0, and returns `b` as far as it is defined.
    fn run(&self, is_wrong: bool, schedule: Schedule) -> Result<Vec<u32>, Box<Fault>> {
        let mut device = Device::default();
        let [a, b] = ["a", "b"].map(|name| device.alloc(name, 4, 4096).unwrap());
        device.write(a, 0, &(0..1024_u32).flat_map(u32::to_le_bytes).collect::<Vec<_>>()).unwrap();
        let mut launch = Launch::new([self.cluster, 1, 1], [64, 1, 1]).role(b, BufferRole::Result);
        launch.parameters = [a, b].map(|buffer| device.address(buffer).to_le_bytes().into()).into();
        launch.cluster = Some([self.cluster, 1, 1]);
        device.launch(&self.kernel(is_wrong), &launch, &Options { schedule, ..Options::default() })?;
        let defined = device.defined(b).into_iter().take_while(|&is_defined| is_defined).count();
        Ok(device.read(b)[..defined].as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect())
    }

    /// The right kernel passes in both orders of warps, and gives this.
    #[track_caller]
    fn gives(self, want: impl IntoIterator<Item = u32>) -> Self {
        let want: Vec<_> = want.into_iter().collect();
        for schedule in [Schedule::Forward, Schedule::Reversed] {
            assert_eq!(self.run(false, schedule).unwrap_or_else(|fault| panic!("{schedule:?}: {fault}")), want);
        }
        self
    }

    /// The right kernel passes and the wrong one fails, in both orders.
    #[track_caller]
    fn fails(self, headline: &str, advice: &str) {
        assert!(self.run(true, Schedule::Reversed).is_err(), "it passed when reversed");
        self.fails_in_the_usual_order(headline, advice);
    }

    /// The right kernel passes in both orders. The wrong one's message starts with `headline`, and holds `advice`.
    #[track_caller]
    fn fails_in_the_usual_order(self, headline: &str, advice: &str) {
        for schedule in [Schedule::Forward, Schedule::Reversed] {
            self.run(false, schedule).unwrap_or_else(|fault| panic!("the twin, {schedule:?}: {fault}"));
        }
        let message = self.run(true, Schedule::Forward).unwrap_err().to_string();
        assert!(message.starts_with(headline) && message.contains(advice), "{message}");
        for (number, _) in (1..).zip(self.text(true).lines()).filter(|(_, line)| line.ends_with("// !")) {
            assert!(message.contains(&format!("PTX line {number},")), "line {number} is not in: {message}");
        }
    }
}
