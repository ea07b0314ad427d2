//! The console's buttons. Each does one operation, and returns to its page with a notice of the result.

use super::{
    access::go_back,
    failure::{Answer, Failure},
    queries::CallQuery,
    sessions::{Notice, Session},
};
use crate::operate::{Operator, Refusal, TriedAgain};
use anyhow::{Result, anyhow, bail, ensure};
use axum::{
    Extension, Form,
    extract::{Path, State},
    http::StatusCode,
    response::Redirect,
};
use serde::Deserialize;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verb {
    TryAgain,
    TryAgainAnyway,
    TryAllAgain,
    Replay,
    ReplayAnyway,
    Cancel,
    Test,
    Poll,
    Reset,
    Confirm,
    Pause,
    Resume,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Button {
    form_key: String,
    /// A name, the id of a call, or the filters of a search.
    subject: String,
    back: String,
}

pub async fn perform(
    State(operator): State<Operator>,
    Path(verb): Path<Verb>,
    session: Option<Extension<Session>>,
    Form(button): Form<Button>,
) -> Answer<Redirect> {
    let stale = Failure::new(StatusCode::FORBIDDEN, "this form is not from your login; load its page again");
    let Extension(session) = session.filter(|session| session.made_form(&button.form_key)).ok_or(stale)?;
    session.tell(match act(&operator, verb, &button.subject).await {
        Ok(text) => Notice { is_good: true, text },
        Err(error) => Notice { is_good: false, text: explain(&error) },
    });
    Ok(go_back(&button.back))
}

async fn act(operator: &Operator, verb: Verb, subject: &str) -> Result<String> {
    let id = || subject.parse::<i64>().map(|id| [id]);
    Ok(match verb {
        Verb::TryAgain | Verb::TryAgainAnyway => {
            operator.try_again(&id()?, verb == Verb::TryAgainAnyway).await?;
            format!("Call {subject} will be tried again.")
        }
        Verb::TryAllAgain => try_all_again(operator, subject).await?,
        Verb::Replay | Verb::ReplayAnyway => {
            let copies = operator.replay(&id()?, verb == Verb::ReplayAnyway).await?;
            format!("Call {subject} is replayed as call {}.", copies[0])
        }
        Verb::Cancel => match operator.cancel(&id()?).await? {
            0 => bail!("Call {subject} was no longer waiting."),
            _ => format!("Cancelled call {subject}."),
        },
        Verb::Test => {
            let reply = Operator::test(&operator.config, subject).await?;
            ensure!(reply.code.is_success(), "The test call of {subject} failed. {}", reply.summary());
            format!("The test call of {subject} arrived. {}", reply.summary())
        }
        Verb::Poll => operator.poll(&[subject.to_owned()]).await.map(|()| format!("Polled {subject}."))?,
        Verb::Reset => operator.reset(subject).await.map(|()| format!("Reset {subject}."))?,
        Verb::Confirm => {
            operator.confirm(subject).await?;
            format!("The next poll of {subject} sends what the flood guard held.")
        }
        Verb::Pause => operator.set_paused(subject, true).await.map(|()| format!("Paused {subject}."))?,
        Verb::Resume => operator.set_paused(subject, false).await.map(|()| format!("Resumed {subject}."))?,
    })
}

async fn try_all_again(operator: &Operator, filters: &str) -> Result<String> {
    let search =
        serde_urlencoded::from_str::<CallQuery>(filters)?.search().map_err(|failure| anyhow!(failure.message))?;
    let TriedAgain { flagged, outdated } = operator.try_again_matching(&search, None, false).await?;
    let done = format!("{flagged} {} will be tried again.", if flagged == 1 { "call" } else { "calls" });
    ensure!(outdated == 0, "{done} Skipped {outdated}, whose values a later call has outdated.");
    Ok(done)
}

fn explain(error: &anyhow::Error) -> String {
    match error.downcast_ref() {
        Some(Refusal::Outdated(id)) => {
            format!("A later call has newer values than those of call {id}. Its page can send the old ones anyway.")
        }
        _ => format!("{error:#}"),
    }
}
