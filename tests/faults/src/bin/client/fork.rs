//! Real forks, with no exec, of a process whose other threads are minting.

use snowmint_fault_tests::{Forks, Note, record};
use snowmint_test_support::PATIENCE;

use crate::minter::Minter;

/// Mints, forks the children, and waits until they have all exited.
pub fn run_children(minter: &Minter, forks: Forks) {
    let children: Vec<_> = (0..forks.children)
        .map(|_| {
            std::thread::sleep(forks.pause);
            for _ in 0..forks.after {
                minter.mint(0, 1, &mut None);
            }
            // SAFETY: the child uses only the allocator, which the C library makes safe, and Snowmint, whose
            // safety after a fork is what is under test.
            match unsafe { libc::fork() } {
                -1 => panic!("can't fork: {}", std::io::Error::last_os_error()),
                0 => live_as_child(minter, forks.calls),
                child => child,
            }
        })
        .collect();
    for child in children {
        let mut status = -1;
        // SAFETY: `status` is a live integer.
        unsafe { libc::waitpid(child, &raw mut status, 0) };
        assert_eq!(status, 0, "child {child} ended badly");
        record(&Note::ChildExited);
    }
}

fn live_as_child(minter: &Minter, calls: u64) -> ! {
    // SAFETY: `alarm` touches no memory. It ends a child that hangs, which the test has no handle on.
    unsafe { libc::alarm(PATIENCE.as_secs() as u32) };
    minter.forget_order();
    let mut failing = None;
    for _ in 0..calls {
        minter.mint(0, 1, &mut failing);
    }
    record(&Note::ChildDone);
    crate::read_byte();
    minter.close();
    // `exit` runs the exit handlers too, none of which may touch the parent's worker.
    std::process::exit(0)
}
