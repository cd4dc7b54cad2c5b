use tokio::time::timeout;

use super::{Priority::*, *};

const HOUR: Duration = Duration::from_secs(3600);

fn key(text: &str) -> Key {
    let (namespace, name) = text.split_once('/').unwrap();
    Key::new(namespace, name)
}

fn queue_of(keys: &[(&str, Priority)]) -> Queue {
    let queue = Queue::new("test");
    keys.iter().for_each(|&(text, priority)| queue.add(key(text), priority));
    queue
}

/// Starts every key that can start within an hour, and finishes none.
async fn start_all(queue: &Queue, per_namespace: usize) -> Vec<String> {
    let mut started = Vec::new();
    while let Ok(key) = timeout(HOUR, queue.next(per_namespace)).await {
        started.push(key.to_string());
    }
    started
}

#[tokio::test(start_paused = true)]
async fn keys_start_once_by_priority_and_namespaces_take_turns() {
    type Case = (&'static [(&'static str, Priority)], &'static [&'static str]);
    let cases: &[Case] = &[
        (&[("a/1", Normal), ("a/2", Normal), ("a/1", Normal)], &["a/1", "a/2"]),
        (&[("a/old", Low), ("a/new", Normal)], &["a/new", "a/old"]),
        (&[("a/1", Low), ("a/2", Low), ("a/2", Normal), ("a/2", Low)], &["a/2", "a/1"]),
        (
            &[("a/1", Normal), ("a/2", Normal), ("a/3", Normal), ("b/1", Normal)],
            &["a/1", "b/1", "a/2", "a/3"],
        ),
    ];
    for (added, expected) in cases {
        assert_eq!(start_all(&queue_of(added), 9).await, *expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_of_news_does_not_starve_a_key_of_low_priority() {
    let queue = queue_of(&[("a/old", Low)]);
    (0..9).for_each(|index| queue.add(key(&format!("a/{index}")), Normal));
    assert_eq!(start_all(&queue, 99).await[3..6], ["a/3", "a/old", "a/4"]);
}

#[tokio::test(start_paused = true)]
async fn one_namespace_cannot_take_every_worker() {
    let queue = queue_of(&[("a/1", Normal), ("a/2", Normal), ("a/3", Normal), ("b/1", Low)]);
    assert_eq!(start_all(&queue, 2).await, ["a/1", "a/2", "b/1"]);
    queue.finish(key("a/1"), Some(Action::Done));
    assert_eq!(start_all(&queue, 2).await, ["a/3"]);
}

#[tokio::test(start_paused = true)]
async fn a_key_added_while_it_runs_runs_again_afterwards() {
    let queue = queue_of(&[("a/1", Normal)]);
    let running = queue.next(9).await;
    queue.add(running.clone(), Normal);
    assert!(start_all(&queue, 9).await.is_empty());
    queue.finish(running, Some(Action::Done));
    assert_eq!(start_all(&queue, 9).await, ["a/1"]);
}

#[tokio::test(start_paused = true)]
async fn a_deadline_fires_unless_a_later_run_drops_it() {
    let queue = queue_of(&[("a/1", Normal)]);
    queue.finish(queue.next(9).await, Some(Action::After(Duration::from_secs(90))));
    let before = Instant::now();
    queue.finish(queue.next(9).await, Some(Action::After(Duration::from_secs(90))));
    assert_eq!(before.elapsed().as_secs(), 90);

    queue.add(key("a/1"), Normal);
    queue.finish(queue.next(9).await, Some(Action::Done));
    assert!(start_all(&queue, 9).await.is_empty());
    assert!(queue.0.state.lock().entries.is_empty());
}

#[tokio::test(start_paused = true)]
async fn failures_back_off_up_to_a_cap_and_success_forgets_them() {
    let queue = queue_of(&[("a/1", Normal)]);
    let running = queue.next(9).await;
    let wait_after = async |action| {
        let before = Instant::now();
        queue.finish(running.clone(), action);
        queue.next(9).await;
        before.elapsed()
    };
    let mut waits = Vec::new();
    for _ in 0..40 {
        waits.push(wait_after(None).await);
    }
    assert!(waits[..12].is_sorted() && waits[0] <= 2 * BACKOFF.first, "{waits:?}");
    assert!(waits[39] >= BACKOFF.longest / 2 && waits[39] <= BACKOFF.longest + BACKOFF.first);
    wait_after(Some(Action::After(Duration::ZERO))).await;
    assert!(wait_after(None).await <= 2 * BACKOFF.first);
}

#[tokio::test(start_paused = true)]
async fn a_new_leader_takes_news_before_what_it_gathered() {
    let queue = queue_of(&[("a/gathered", Normal)]);
    queue.demote_all();
    queue.add(key("a/news"), Normal);
    assert_eq!(start_all(&queue, 9).await, ["a/news", "a/gathered"]);
}
