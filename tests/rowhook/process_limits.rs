//! The limit on open files.

use crate::support::Process;
use crate::support::shop::Shop;

#[test]
fn more_query_runs_and_endpoints_than_the_soft_limit_of_open_files() {
    const ENDPOINT_COUNT: usize = 60;
    let shop = Shop::new("");
    let url = shop.crm.url();
    let tables = (1..ENDPOINT_COUNT).map(|index| {
        format!(
            "[query_run.q{index}]\nsource = 'erp'\ntable = 'orders'\n[endpoint.e{index}]\nurl = '{url}'\n\
             [webhook.w{index}]\nfrom = 'q{index}'\nendpoint = 'e{index}'\n"
        )
    });
    shop.edit_config("[endpoint.crm]", &(tables.collect::<String>() + "[endpoint.crm]"));
    shop.poll();
    shop.create(1..=1);

    let daemon = Process::spawn(&mut shop.shell("ulimit -Sn 48 && exec \"$0\" run"));
    shop.wait_for_statuses(&["Success"; ENDPOINT_COUNT]);
    assert!(daemon.open_files() > 48);
    assert!(!daemon.stop().text().contains("open files"));
}

#[test]
fn the_unit_raises_the_limit_of_open_files() {
    let mut lines = include_str!("../../systemd/rowhook.service").lines();
    let limit = lines.find_map(|line| line.strip_prefix("LimitNOFILE=")?.parse::<u32>().ok());
    assert!(limit >= Some(65_536), "{limit:?}");
}
