//! Built with `rustc --test`, as `cargo test` does. The harness runs each test on a thread.
use std::{process::Command, sync::mpsc, thread};

#[test]
fn a_channel_loses_nothing() {
    let (sender, receiver) = mpsc::channel();
    for i in 0..4 {
        let sender = sender.clone();
        thread::spawn(move || (0..50000u64).for_each(|j| sender.send(i * j).unwrap()));
    }
    drop(sender);
    assert_eq!(receiver.iter().sum::<u64>(), 6 * 49999 * 50000 / 2);
}

#[test]
#[should_panic]
fn a_panic_unwinds() {
    panic!("as it should")
}

#[test]
fn a_child_gives_its_status() {
    assert_eq!(Command::new("false").status().unwrap().code(), Some(1));
}
