//! The retry policy: what a reply does to a call.

use super::{Code, Hold, Reply, Standing, Status, Time};
use schemars::JsonSchema;
use serde::Deserialize;
use std::time::Duration;

/// This many refusals without a success point at the endpoint rather than at the records.
const REFUSALS_TOLERATED: u32 = 20;
/// The statuses that judge a request's content. Any other 4xx that is not retried is a refusal: it may be about the
/// URL, the method or the account.
const CONTENT_STATUSES: [u16; 5] = [400, 409, 412, 413, 422];
const SHORTEST_RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    #[default]
    Time,
    Strict,
    Record,
}

impl Order {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Time => "time",
            Self::Strict => "strict",
            Self::Record => "record",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub backoff: Vec<Duration>,
    pub retry_on: Vec<u16>,
    pub order: Order,
    /// The last wait repeats, so that no outage is too long.
    pub is_endless: bool,
}

/// An endpoint's latest replies.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Streak {
    pub failures: u32,
    pub refusals: u32,
}

impl Streak {
    pub fn after(self, code: Code) -> Self {
        let refusals = match code {
            _ if code.is_success() => return Self::default(),
            Code::Unsendable => return self,
            Code::Http(status) if is_refusal(status) => self.refusals.saturating_add(1),
            _ => self.refusals,
        };
        Self { failures: self.failures.saturating_add(1), refusals }
    }

    fn is_endpoint_refusing(self, code: Code) -> bool {
        self.refusals >= REFUSALS_TOLERATED && matches!(code, Code::Http(status) if is_refusal(status))
    }
}

fn is_transient(status: u16) -> bool {
    matches!(status, 0..=399 | 401 | 408 | 429 | 500..)
}

fn is_refusal(status: u16) -> bool {
    !is_transient(status) && !CONTENT_STATUSES.contains(&status)
}

/// The wait that a throttled reply asks for. Some APIs, such as GitHub's, throttle with 403.
fn get_throttle_delay(reply: &Reply) -> Option<Duration> {
    reply.retry_after.filter(|_| matches!(reply.code, Code::Http(403 | 429 | 503)))
}

impl Policy {
    /// Where a call stands after an attempt in its regular schedule. `streak` is from before that attempt.
    pub fn after(&self, before: Standing, reply: &Reply, streak: Streak, now: Time) -> Standing {
        let retry_count = before.next_retry;
        let ended = |status| Standing { status, retry_count, next_retry: retry_count, next_call_at: None, hold: None };
        if reply.code.is_success() {
            return ended(Status::Success);
        }
        match self.wait(retry_count, reply).filter(|_| self.is_retryable(reply, streak)) {
            None => ended(Status::FailFinal),
            Some((wait, next_retry)) => Standing {
                status: Status::FailRetry,
                retry_count,
                next_retry,
                next_call_at: Some(now + wait),
                hold: Some(self.hold(before, reply, streak)),
            },
        }
    }

    /// No retry is ever set further ahead than this.
    pub fn longest_wait(&self) -> Duration {
        self.backoff.iter().copied().fold(SHORTEST_RETRY_AFTER, Duration::max)
    }

    /// Whether a batch's reply points at one of its records, so that its halves should be tried apart. `scheduled` is
    /// the result of [`Self::after`].
    pub fn should_split(&self, before: Standing, scheduled: Standing, reply: &Reply, streak: Streak) -> bool {
        let (is_final, is_isolated) = (scheduled.status == Status::FailFinal, before.hold == Some(Hold::Record));
        match reply.code {
            Code::Http(408 | 500..) => is_final || is_isolated,
            Code::Http(_) | Code::Unsendable => is_final,
            // The receiver may have taken the batch, and the halves get new ids. So other requests must be succeeding.
            Code::Unreachable(_) => {
                let is_healthy = self.order == Order::Time || streak.failures == 0;
                reply.is_unanswered && ((is_final && before.hold.is_some()) || (is_isolated && is_healthy))
            }
        }
    }

    fn is_retryable(&self, reply: &Reply, streak: Streak) -> bool {
        match reply.code {
            Code::Unsendable => false,
            Code::Unreachable(_) => true,
            code if streak.is_endpoint_refusing(code) => true,
            Code::Http(status) => {
                is_transient(status) || self.retry_on.contains(&status) || get_throttle_delay(reply).is_some()
            }
        }
    }

    /// The wait before the next attempt, and that attempt's retry count.
    fn wait(&self, retry_count: u32, reply: &Reply) -> Option<(Duration, u32)> {
        let longest = *self.backoff.iter().max()?;
        let step = self.backoff.get(retry_count as usize).or(self.backoff.last().filter(|_| self.is_endless)).copied();
        match get_throttle_delay(reply).map(|asked| asked.min(longest).max(SHORTEST_RETRY_AFTER)) {
            Some(asked) if asked < step.unwrap_or(longest) => Some((asked, retry_count)),
            asked => step.map(|step| (asked.unwrap_or(step), retry_count + 1)),
        }
    }

    fn hold(&self, before: Standing, reply: &Reply, streak: Streak) -> Hold {
        let may_concern_record = match reply.code {
            Code::Http(..=399 | 401 | 429) => false,
            Code::Http(403) => reply.retry_after.is_none(),
            Code::Http(_) => true,
            Code::Unreachable(_) | Code::Unsendable => reply.is_unanswered,
        };
        let concerns_endpoint = match reply.code {
            Code::Http(403 | 429) if reply.retry_after.is_some() => true,
            code => streak.is_endpoint_refusing(code),
        };
        match (self.order, before.hold) {
            (Order::Record, Some(_)) if concerns_endpoint && may_concern_record => Hold::Probe,
            (Order::Record, _) if concerns_endpoint => Hold::Endpoint,
            (Order::Record, _) | (Order::Time, Some(Hold::Record)) => Hold::Record,
            (Order::Time, Some(_)) if may_concern_record => Hold::Probe,
            _ => Hold::Endpoint,
        }
    }
}

/// Why a request is made.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    Regular,
    /// If it fails, the call returns to where it was in its schedule.
    TryAgain,
    /// If it fails, the call stays Pending.
    Probe,
}

impl Reason {
    /// `scheduled` is what the policy makes of the reply.
    pub fn standing_after(self, before: Standing, scheduled: Standing, code: Code) -> Standing {
        match self {
            Self::Regular => scheduled,
            _ if !code.is_success() => before,
            Self::TryAgain => Standing { retry_count: before.retry_count, ..scheduled },
            Self::Probe => scheduled,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy() -> Policy {
        let backoff = [15, 60, 120, 1440].map(Duration::from_mins).into();
        Policy { backoff, retry_on: Vec::new(), order: Order::Time, is_endless: false }
    }

    fn fail(before: Standing, status: u16, retry_after: Option<u64>) -> Standing {
        let reply = Reply { retry_after: retry_after.map(Duration::from_secs), ..Reply::new(Code::Http(status), "") };
        policy().after(before, &reply, Streak::default(), Time::UNIX_EPOCH)
    }

    fn wait(standing: Standing) -> Option<i64> {
        standing.next_call_at.map(|time| time.timestamp())
    }

    #[test]
    fn four_retries_and_then_final() {
        let mut standing = Standing::PENDING;
        for minutes in [15, 60, 120, 1440] {
            standing = fail(standing, 500, None);
            assert_eq!(wait(standing), Some(minutes * 60));
        }
        standing = fail(standing, 500, None);
        assert_eq!((standing.status, standing.retry_count), (Status::FailFinal, 4));
    }

    #[test]
    fn retry_after_is_bounded_and_free_when_shorter() {
        for (asked, waited, next_retry) in [(0, 1, 0), (30, 30, 0), (3_600, 3_600, 1), (999_999, 86_400, 1)] {
            let standing = fail(Standing::PENDING, 429, Some(asked));
            assert_eq!((wait(standing), standing.next_retry), (Some(waited), next_retry));
        }
    }
}
