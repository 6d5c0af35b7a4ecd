//! Endless inputs: growing files, idle splits, and time that passes with no records.

use std::fs;
use std::sync::{Arc, Mutex};

use tokio::io::AsyncReadExt;
use weir_connectors::SharedStream;
use weir_job::{Environment, Notice};

use crate::{Site, component, environment, run_during, wait};

const PREAMBLE: &str = "parallelism = 3\n[checkpoints]\ninterval = '100ms'\n";

/// Windows of 10 ms over a followed folder, with no disorder.
fn windows(input_settings: &str) -> String {
    format!(
        "{PREAMBLE}[inputs.items]\npath = 'in'\ntime = 't'\ndisorder = '0s'\nfollow = true\n{input_settings}\n\
         [operators.windows]\ncomponent = '{}'\nkey = 'k'\nwindow = {{ tumbling = '10ms', late = 'output' }}\n\
         [outputs.closed]\npath = 'out'\n[outputs.late]\npath = 'late'",
        component("tests/guests/windows")
    )
}

fn probe() -> String {
    format!(
        "{PREAMBLE}[inputs.commands]\npath = 'in'\nfollow = true\n\
         [operators.probe]\ncomponent = '{}'\nkey = 'k'\n[outputs.answers]\npath = 'out'",
        component("tests/guests/probe")
    )
}

fn items(times: impl IntoIterator<Item = i64>) -> String {
    times.into_iter().map(|time| format!("{{\"k\":\"k\",\"n\":{time},\"t\":{time}}}\n")).collect()
}

fn field(site: &Site, folder: &str, name: &str) -> Vec<String> {
    let value =
        |line: &String| serde_json::from_str::<serde_json::Value>(line).unwrap()[name].to_string().replace('"', "");
    site.lines(folder).iter().map(value).collect()
}

#[tokio::test(start_paused = true)]
async fn more_tasks_than_files_do_not_stall_event_time() {
    let site = Site::new();
    site.append("in/a.jsonl", items([1, 2, 10]));
    let script = async {
        wait(500).await;
        assert_eq!(field(&site, "out", "items"), ["1,2"]);
    };
    assert!(run_during(&site, &windows(""), environment(), script).await.unwrap().was_stopped);
}

#[tokio::test(start_paused = true)]
async fn a_silent_split_holds_event_time_and_is_named() {
    let site = Site::new();
    site.append("in/busy.jsonl", items([1, 50]));
    site.append("in/silent.jsonl", items([2]));
    let named = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&named);
    let on_notice = move |notice: Notice<'_>| {
        if let Notice::HeldBack { split, .. } = notice {
            sink.lock().unwrap().push(split.to_owned());
        }
    };
    let script = wait(60_000);
    run_during(&site, &windows(""), Environment { on_notice: Arc::new(on_notice), ..environment() }, script)
        .await
        .unwrap();
    assert!(site.lines("out").is_empty());
    assert_eq!(*named.lock().unwrap(), [site.path("in/silent.jsonl").display().to_string()]);
}

#[tokio::test(start_paused = true)]
async fn the_watermark_does_not_depend_on_the_order_in_which_splits_go_idle() {
    for (first, second) in [(15, 35), (35, 15)] {
        let site = Site::new();
        site.append("in/a.jsonl", items([first]));
        site.append("in/b.jsonl", items([second]));
        let script = async {
            wait(700).await;
            site.append("in/b.jsonl", "\n");
            wait(5000).await;
        };
        let summary = run_during(&site, &windows("idle-timeout = '1s'"), environment(), script).await.unwrap();
        assert_eq!(summary.watermark.unwrap().0, 34);
        assert_eq!(field(&site, "out", "items"), ["15"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_split_that_wakes_or_joins_behind_the_watermark_does_not_take_it_back() {
    let site = Site::new();
    site.append("in/a.jsonl", items([1]));
    site.append("in/b.jsonl", items([45]));
    let script = async {
        wait(3000).await;
        site.append("in/a.jsonl", items([5, 41]));
        site.append("in/c.jsonl", items([25, 60]));
        wait(3000).await;
    };
    run_during(&site, &windows("idle-timeout = '1s'"), environment(), script).await.unwrap();
    assert_eq!(field(&site, "out", "items"), ["1", "45,41"]);
    assert_eq!(field(&site, "late", "t"), ["25", "5"]);
}

#[tokio::test(start_paused = true)]
async fn backpressure_for_longer_than_the_idle_timeout_makes_nothing_late() {
    let site = Site::new();
    site.append("in/a.jsonl", items((0..4000).map(|time| time * 2)));
    site.append("in/b.jsonl", items((0..400).map(|time| time * 20 + 1)));
    let (stdout, mut reader) = tokio::io::duplex(64);
    let job = format!("batch-size = 2\n{}", windows("idle-timeout = '1s'").replace("path = 'out'", "path = '-'"));
    let script = async {
        let mut lines = 0;
        while lines < 799 {
            wait(if lines % 100 == 0 { 5000 } else { 0 }).await;
            let mut bytes = [0; 64];
            let length = reader.read(&mut bytes).await.unwrap();
            lines += bytes[..length].iter().filter(|&&byte| byte == b'\n').count();
        }
    };
    let summary = run_during(&site, &job, Environment { stdout: SharedStream::new(stdout), ..environment() }, script)
        .await
        .unwrap();
    assert_eq!((summary.records_read, summary.late_records), (4400, 0));
}

fn echo(text: &str) -> String {
    format!("{{\"k\":\"k\",\"op\":\"echo\",\"text\":\"{text}\"}}\n")
}

#[tokio::test(start_paused = true)]
async fn a_followed_folder_gives_each_whole_line_once_through_renames_and_restarts() {
    let site = Site::new();
    site.append("in/log.jsonl", &(echo("1") + &echo("2"))[..50]);
    let script = async {
        wait(500).await;
        assert_eq!(field(&site, "out", "answer"), ["1"], "an unterminated line waits");
        site.append("in/log.jsonl", &(echo("1") + &echo("2"))[50..]);
        fs::rename(site.path("in/log.jsonl"), site.path("in/log.1.jsonl")).unwrap();
        site.append("in/log.jsonl", echo("3"));
        site.append("in/.hidden.jsonl", echo("hidden"));
        site.append("in/later/new.csv", "k,op,text\n");
        wait(500).await;
        site.append("in/later/new.csv", "k,echo,4\n");
        site.append("in/log.1.jsonl", echo("5"));
        fs::remove_file(site.path("in/log.1.jsonl")).unwrap();
        wait(500).await;
    };
    run_during(&site, &probe(), environment(), script).await.unwrap();
    site.append("in/later/new.csv", "k,echo,6\n");
    run_during(&site, &probe(), environment(), wait(500)).await.unwrap();
    assert_eq!(field(&site, "out", "answer"), ["1", "2", "3", "4", "5", "6"]);
}

#[tokio::test(start_paused = true)]
async fn a_followed_file_that_is_truncated_or_rewritten_stops_the_job() {
    for (content, change) in [(String::new(), "truncated"), (echo("b") + &echo("c"), "rewritten")] {
        let site = Site::new();
        site.append("in/log.jsonl", echo("a"));
        let script = async {
            wait(500).await;
            fs::write(site.path("in/log.jsonl"), content).unwrap();
            wait(500).await;
        };
        let error = run_during(&site, &probe(), environment(), script).await.unwrap_err().to_string();
        assert!(error.contains(&format!("log.jsonl has been {change}")), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_silent_keys_timer_fires_on_time_and_once_across_a_kill() {
    let site = Site::new();
    site.append(
        "in/a.jsonl",
        [1000, 60_000].map(|delay| format!("{{\"k\":\"k\",\"op\":\"clock-timer-in\",\"n\":{delay}}}\n")).concat(),
    );
    let (job, environment) = (probe(), environment());
    let script = async {
        wait(900).await;
        assert_eq!(site.lines("out").len(), 0);
        wait(300).await;
        assert_eq!(site.lines("out").len(), 1);
    };
    tokio::select! {
        outcome = site.run(&job, Default::default(), environment.clone()) => panic!("{outcome:?}"),
        () = script => {}
    }
    wait(120_000).await;
    for _ in 0..2 {
        run_during(&site, &job, environment.clone(), wait(300)).await.unwrap();
        assert_eq!(site.lines("out").len(), 2);
    }
}

#[tokio::test(start_paused = true)]
async fn an_endless_broadcast_input_is_read_first_and_holds_no_watermark() {
    let site = Site::new();
    site.append("control.jsonl", (1..=3000).map(|n| format!("{{\"op\":\"share\",\"n\":{n}}}\n")).collect::<String>());
    site.append(
        "in.jsonl",
        "{\"k\":\"k\",\"op\":\"shared\",\"t\":1}\n{\"k\":\"k\",\"op\":\"timer\",\"n\":5,\"t\":9}\n",
    );
    let job = format!(
        "batch-size = 4\n{PREAMBLE}[inputs.control]\npath = 'control.jsonl'\nfollow = true\n\
         [inputs.commands]\npath = 'in.jsonl'\nfollow = true\ntime = 't'\ndisorder = '0s'\n\
         [operators.census]\ncomponent = '{}'\nkey = 'k'\n[outputs.answers]\npath = 'out'",
        component("tests/guests/census")
    );
    let script = async {
        wait(500).await;
        site.append("control.jsonl", "{\"op\":\"share\",\"n\":-1}\n");
        wait(500).await;
        site.append("in.jsonl", "{\"k\":\"k\",\"op\":\"shared\",\"t\":9}\n");
        wait(500).await;
    };
    run_during(&site, &job, environment(), script).await.unwrap();
    assert_eq!(field(&site, "out", "answer"), ["Some(-1)", "Some(3000)", "timer 5"]);
}

#[tokio::test(start_paused = true)]
async fn a_followed_file_that_comes_back_or_is_replaced_by_a_longer_copy_is_not_read_again() {
    let site = Site::new();
    site.append("in/log.jsonl", echo("1"));
    let move_and_wait = async |from, to| {
        fs::rename(site.path(from), site.path(to)).unwrap();
        wait(500).await;
    };
    let script = async {
        wait(500).await;
        site.append("copy", echo("1") + &echo("2"));
        move_and_wait("copy", "in/log.jsonl").await;
        move_and_wait("in/log.jsonl", "away").await;
        site.append("away", echo("3"));
        move_and_wait("away", "in/back.jsonl").await;
    };
    run_during(&site, &probe(), environment(), script).await.unwrap();
    assert_eq!(field(&site, "out", "answer"), ["1", "2", "3"]);
}

#[tokio::test(start_paused = true)]
async fn a_followed_file_that_is_rewritten_just_after_a_resume_stops_the_job() {
    let site = Site::new();
    site.append("in/log.jsonl", echo("a"));
    run_during(&site, &probe(), environment(), wait(500)).await.unwrap();
    let script = async {
        wait(500).await;
        fs::write(site.path("in/log.jsonl"), echo("b") + &echo("c")).unwrap();
        wait(500).await;
    };
    assert!(run_during(&site, &probe(), environment(), script).await.unwrap_err().to_string().contains("rewritten"));
}

#[tokio::test(start_paused = true)]
async fn a_job_that_has_returned_holds_no_folder() {
    let site = Site::new();
    site.append("in/a.jsonl", items([1]));
    run_during(&site, &windows(""), environment(), wait(500)).await.unwrap();
    for folder in ["out", "late", "out/.weir"] {
        let folder = fs::File::open(site.path(folder)).unwrap();
        folder.try_lock().unwrap();
    }
}
