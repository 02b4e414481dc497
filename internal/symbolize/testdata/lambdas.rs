// Each body is on a line of its own, which ends with the name that it must get.
use std::hint::black_box;
use std::task::{Context, Waker};

#[inline(always)]
fn spin(line: u32) { for i in 0..12_000_000 { black_box(i + line); } }
#[inline(never)]
fn run(f: impl Fn()) { f(); black_box(0); }
#[inline(never)]
fn wait(f: impl Future) { let _ = std::pin::pin!(f).poll(&mut Context::from_waker(Waker::noop())); }
// EDIT
struct Job;
trait Take<T> { fn take(&self); }
impl Take<u8> for Job {
    #[inline(never)] fn take(&self) { spin(line!()) } // <lambdas::Job as lambdas::Take<u8>>::take
}
impl Take<u16> for Job {
    #[inline(never)] fn take(&self) { spin(line!()) } // <lambdas::Job as lambdas::Take<u16>>::take
}

fn each<T>(_: T) {
    run(|| spin(line!())); // lambdas::each::{closure#0}
    run(#[inline(never)] || spin(line!())); // lambdas::each::{closure#1}
}

fn main() {
    run(|| spin(line!())); // lambdas::main::{closure#0}
    run(|| {
        run(|| spin(line!())); // lambdas::main::{closure#1}::{closure#0}
        run(#[inline(never)] || spin(line!())); // lambdas::main::{closure#1}::{closure#1}
    });
    wait(async { spin(line!()) }); // lambdas::main::{closure#2}
    wait(async { spin(line!()) }); // lambdas::main::{closure#3}
    Take::<u8>::take(&Job);
    Take::<u16>::take(&Job);
    each(1);
}
