use super::{Context, output};
use crate::deliver;
use anyhow::Result;

pub async fn run(context: &mut Context) -> Result<()> {
    let operator = context.operator().await?;
    let deleted = deliver::clean_up(&operator.store, &operator.config).await?;
    output::line(format_args!("Deleted {}.", output::count(deleted, "Success call")))
}
