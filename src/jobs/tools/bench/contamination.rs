//! Whether another process or throttling has distorted an arm's samples.

use crate::{
    base::units::Micros,
    device::{GpuConditions, conditions::Throttle},
    measure::{Estimator, SingleTiming, Timer},
};

/// A sample this long seldom fits between the time slices of a busy process.
const ALWAYS_SLICED: Micros = Micros(1000.0);

/// Why the samples cannot be trusted. An idle process or a GPU at its power limit is only worth a note.
pub(crate) fn cause(single: &SingleTiming, timer: Timer, seen: Option<&GpuConditions>) -> Option<String> {
    let mut sorted: Vec<_> = single.samples.iter().map(|sample| sample.0).collect();
    sorted.sort_by(f64::total_cmp);
    // The median is what is reported, so a few interrupted samples do no harm.
    let excess = sorted.get(sorted.len() / 2)? / single.least.0 - 1.0;
    let is_sliced = single.estimator == Estimator::Minimum && timer != Timer::Wall;
    // The host's clock scatters by itself.
    let is_far = excess > if timer == Timer::Wall { 0.25 } else { 0.02 };
    let is_uneven = is_far && (is_sliced || 4 * single.discarded > single.rounds);
    let figure = format!("the median lies {:.0} % over the least sample", 100.0 * excess);
    match seen {
        Some(seen) if seen.throttles.iter().any(|throttle| *throttle != Throttle::Power) => Some(described(seen)),
        Some(seen) if seen.is_shared() && is_uneven => Some(format!("{}, and {figure}", described(seen))),
        // Another process's time slices lengthen all of these samples alike, so their evenness shows nothing.
        Some(seen) if seen.is_time_sliced && (timer == Timer::Wall || single.least >= ALWAYS_SLICED) => {
            Some(described(seen))
        }
        None if is_sliced && excess > 0.25 => Some(format!("{figure}, as when another program takes turns on the GPU")),
        _ => None,
    }
}

/// As in "the GPU was slowed by heat".
pub(crate) fn described(seen: &GpuConditions) -> String {
    format!("the GPU was {}", seen.to_string().trim_start_matches("not shared; "))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        base::Result,
        jobs::tools::bench::sampling,
        measure::{Arm, SampleSource},
        results::arm_result::Effort,
    };
    use std::time::Duration;

    /// A kernel of 2 ms, which this many of every four runs take twice as long for.
    struct Sliced(usize);

    impl SampleSource for Sliced {
        fn time(&mut self, order: &[Arm]) -> Result<Vec<Option<Micros>>> {
            let sample = |at: usize| Some(Micros(at as f64 / 10.0 + if at % 4 < self.0 { 4000.0 } else { 2000.0 }));
            Ok((0..order.len()).map(sample).collect())
        }

        fn elapsed(&self) -> Duration {
            Duration::ZERO
        }
    }

    fn judged(slow: usize, seen: Option<GpuConditions>) -> Option<String> {
        let single = sampling::sample(&mut Sliced(slow), Effort { repeats: Some(40), ..Effort::default() }).unwrap();
        cause(&single, Timer::Cupti, seen.as_ref())
    }

    #[test]
    fn a_neighbour_counts_only_when_it_moves_the_median() {
        let shared = || Some(GpuConditions::from_nvml(2, 0));
        assert_eq!((judged(0, shared()), judged(1, shared())), (None, None));
        assert!(judged(3, shared()).unwrap().contains("1 other program, and the median lies 100 % over"));
        assert!(judged(3, None).unwrap().contains("takes turns"));
        // With nobody else there, the two speeds are the kernel's own.
        assert_eq!(judged(3, Some(GpuConditions::default())), None);
    }

    #[test]
    fn time_slices_spoil_a_long_kernel_however_even_its_samples_are() {
        let hidden = || GpuConditions::combine(Some(GpuConditions::from_nvml(1, 0)), true);
        for slow in [3, 4] {
            assert!(judged(slow, hidden()).unwrap().contains("a busy program that NVML does not list"));
        }
        let mut short = sampling::sample(&mut Sliced(0), Effort::default()).unwrap();
        short.samples.iter_mut().chain([&mut short.least]).for_each(|time| time.0 /= 100.0);
        assert_eq!(cause(&short, Timer::Cupti, hidden().as_ref()), None);
        assert!(cause(&short, Timer::Wall, hidden().as_ref()).is_some());
    }

    #[test]
    fn heat_counts_and_the_power_limit_does_not() {
        assert!(judged(0, Some(GpuConditions::from_nvml(1, 0x20))).unwrap().contains("heat"));
        assert_eq!(judged(0, Some(GpuConditions::from_nvml(1, 0x04))), None);
    }
}
