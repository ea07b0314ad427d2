use super::{Context, arguments::CallIds, output};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    calls: CallIds,
    /// Send a call even if that leaves the receiver with outdated values
    #[arg(long)]
    force: bool,
}

pub async fn run(context: &mut Context, args: Args) -> Result<()> {
    let copies = context.operator().await?.replay(&args.calls.ids, args.force).await?;
    copies.iter().try_for_each(|id| output::line(format_args!("Wrote call {id}.")))
}
